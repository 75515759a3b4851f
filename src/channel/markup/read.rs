//! Markdown as styled text. What a chat cannot show, such as HTML or a table, is kept as plain words.

use pulldown_cmark::{CodeBlockKind, Event, LinkType, Tag, TagEnd};

use super::{Style, Styled};
use crate::syntax::prose_events;

const LONGEST_LINK: usize = 2000;
const LONGEST_LANGUAGE: usize = 32;
const DEEPEST_INDENT: usize = 8;

#[derive(Default)]
struct Reader {
    out: Styled,
    styles: Vec<Style>,
    /// For each open element: whether it added a style, and the text that follows it.
    open: Vec<(bool, String)>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// Line breaks that are written only if more text comes.
    owed: usize,
    /// Nothing has followed the last list marker.
    after_marker: bool,
    cells: usize,
}

pub(super) fn read(markdown: &str) -> Styled {
    let mut reader = Reader::default();
    for event in prose_events(markdown) {
        match event {
            Event::Start(tag) => reader.start(tag),
            Event::End(tag) => reader.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => reader.write(&text),
            Event::Code(code) => {
                reader.open(Some(Style::Code), "");
                reader.write(&code);
                reader.close();
            }
            Event::SoftBreak | Event::HardBreak => reader.write("\n"),
            Event::TaskListMarker(done) => reader.write(if done { "☑ " } else { "☐ " }),
            Event::Rule => {
                reader.gap(2);
                reader.write("———");
                reader.gap(2);
            }
            _ => {}
        }
    }
    // Such as a lone link definition, which would otherwise be no message at all.
    if reader.out.text.trim().is_empty() {
        reader = Reader::default();
        reader.write(markdown.trim());
    }
    reader.out
}

impl Reader {
    fn start(&mut self, tag: Tag<'_>) {
        if matches!(
            tag,
            Tag::Paragraph | Tag::CodeBlock(_) | Tag::BlockQuote(_) | Tag::Heading { .. }
        ) {
            self.gap(1);
        }
        match tag {
            Tag::Strong | Tag::Heading { .. } | Tag::TableHead => self.open(Some(Style::Bold), ""),
            Tag::Emphasis => self.open(Some(Style::Italic), ""),
            Tag::Strikethrough => self.open(Some(Style::Struck), ""),
            Tag::BlockQuote(_) => self.open(Some(Style::Quote), ""),
            Tag::CodeBlock(kind) => self.open(Some(Style::CodeBlock(language(&kind))), ""),
            // As in `Pat <pat@example.com>`.
            Tag::Link {
                link_type: LinkType::Email,
                ..
            } => {
                self.write("<");
                self.open(None, ">");
            }
            Tag::Link {
                link_type: LinkType::Autolink,
                ..
            } => self.open(None, ""),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => match link(&dest_url) {
                Some(url) => self.open(Some(Style::Link(url)), ""),
                None if dest_url.is_empty() => self.open(None, ""),
                None => self.open(None, &format!(" ({dest_url})")),
            },
            Tag::List(first) => {
                self.lists.push(first);
                self.open(None, "");
            }
            Tag::Item => {
                self.after_marker = false;
                self.gap(1);
                self.write(&"    ".repeat((self.lists.len() - 1).min(DEEPEST_INDENT)));
                let marker = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => "• ".into(),
                };
                self.write(&marker);
                self.after_marker = true;
                self.open(None, "");
            }
            Tag::TableCell => {
                if self.cells > 0 {
                    self.write(" | ");
                }
                self.cells += 1;
                self.open(None, "");
            }
            _ => self.open(None, ""),
        }
    }

    fn end(&mut self, tag: TagEnd) {
        self.close();
        match tag {
            TagEnd::List(_) => {
                self.lists.pop();
                self.after_marker = false;
                self.gap(if self.lists.is_empty() { 2 } else { 1 });
            }
            TagEnd::TableHead | TagEnd::TableRow => {
                self.cells = 0;
                self.gap(1);
            }
            TagEnd::Paragraph
            | TagEnd::Heading(_)
            | TagEnd::CodeBlock
            | TagEnd::HtmlBlock
            | TagEnd::Table => self.gap(2),
            _ => {}
        }
    }

    /// No style nests in its own kind, which also bounds how many a run can have.
    fn open(&mut self, style: Option<Style>, after: &str) {
        let kind = std::mem::discriminant::<Style>;
        let style = style.filter(|new| self.styles.iter().all(|open| kind(open) != kind(new)));
        self.open.push((style.is_some(), after.into()));
        self.styles.extend(style);
    }

    fn close(&mut self) {
        let (had_style, after) = self.open.pop().unwrap_or_default();
        if had_style {
            self.styles.pop();
        }
        self.write(&after);
    }

    fn gap(&mut self, breaks: usize) {
        if !self.after_marker {
            self.owed = self.owed.max(breaks);
        }
    }

    fn write(&mut self, text: &str) {
        let line = text.trim_end_matches('\n');
        if !line.is_empty() {
            let owed = std::mem::take(&mut self.owed);
            if let Some((_, before)) = self.out.runs.last() {
                let shared = before.iter().zip(&self.styles).take_while(|(a, b)| a == b);
                self.push(&"\n".repeat(owed), shared.count());
            }
            self.push(line, self.styles.len());
            self.after_marker = false;
        }
        self.owed += text.len() - line.len();
    }

    /// Adds text in the outermost `depth` of the open styles.
    fn push(&mut self, text: &str, depth: usize) {
        let start = self.out.text.len();
        self.out.text.push_str(text);
        let (end, styles) = (self.out.text.len(), &self.styles[..depth]);
        match self.out.runs.last_mut() {
            Some((run, last)) if last == styles || text.is_empty() => run.end = end,
            _ => self.out.runs.push((start..end, styles.to_vec())),
        }
    }
}

fn language(kind: &CodeBlockKind<'_>) -> String {
    let CodeBlockKind::Fenced(info) = kind else {
        return String::new();
    };
    let is_in_name = |c: &char| c.is_ascii_alphanumeric() || "+-#_".contains(*c);
    info.chars()
        .take_while(is_in_name)
        .take(LONGEST_LANGUAGE)
        .collect()
}

/// The target in a form that can end neither an attribute nor a Slack link.
fn link(target: &str) -> Option<String> {
    let url = url::Url::parse(target).ok()?;
    let written = url.as_str().replace('"', "%22").replace('|', "%7C");
    (matches!(url.scheme(), "http" | "https" | "mailto") && written.len() <= LONGEST_LINK)
        .then_some(written)
}
