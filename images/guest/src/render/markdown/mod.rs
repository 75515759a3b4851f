//! Reads GitHub-flavoured markdown into a [`Document`]. All sanitising happens here, once.

pub mod highlight;
mod inlines;
mod links;
mod notes;
#[cfg(test)]
mod tests;

use std::iter::Peekable;

use pulldown_cmark::{BlockQuoteKind, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::document::{Alert, Alignment, Block, Document, Item, List, Span, Table, plain_text};
use highlight::Highlighter;
use links::Anchors;
use notes::Notes;

/// Lists and quotes nested deeper keep their text and lose their indent: a page is only so wide.
const MAX_NESTING: usize = 10;

const GFM: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_FOOTNOTES)
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_GFM);

/// `fallback_title` is for a document with no heading.
pub fn parse(source: &[u8], fallback_title: &str) -> Document {
    let source = String::from_utf8_lossy(source)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let source = printable(source.trim_start_matches('\u{FEFF}'));
    let (front_matter, body) = split_front_matter(&source);
    let mut reader = Reader {
        events: Parser::new_ext(body, GFM).peekable(),
        highlighter: Highlighter::new(),
        anchors: Anchors::default(),
        notes: Notes::default(),
        title: None,
        in_note: false,
    };
    let mut blocks = Vec::new();
    blocks.extend(front_matter.map(|text| Block::Code(reader.highlighter.lines(text, ""))));
    blocks.extend(reader.container(0).blocks);
    let notes = reader.notes.number(&mut blocks);
    let anchors = reader.anchors.into_positions();
    let title = reader.title.unwrap_or_else(|| printable(fallback_title));
    Document {
        title,
        blocks,
        notes,
        anchors,
    }
}

/// Without the characters that no font draws and XML forbids.
fn printable(text: &str) -> String {
    let keep = |character| match character {
        '\n' | '\t' => Some(character),
        '\0' | '\u{FFFE}' | '\u{FFFF}' => Some(char::REPLACEMENT_CHARACTER),
        _ => (!character.is_control()).then_some(character),
    };
    text.chars().filter_map(keep).collect()
}

/// A document that merely opens with a rule has no `key:` right below it.
fn split_front_matter(source: &str) -> (Option<&str>, &str) {
    let mut lines = source.split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else {
        return (None, source);
    };
    if lines
        .clone()
        .find(|line| !line.starts_with('#'))
        .is_some_and(|line| line.contains(':'))
    {
        let mut end = opening.len();
        for line in lines {
            if matches!(line.trim_end(), "---" | "...") {
                return (
                    Some(&source[opening.len()..end]),
                    &source[end + line.len()..],
                );
            }
            end += line.len();
        }
    }
    (None, source)
}

struct Reader<'a> {
    events: Peekable<Parser<'a>>,
    highlighter: Highlighter,
    anchors: Anchors,
    notes: Notes,
    title: Option<String>,
    in_note: bool,
}

#[derive(Default)]
struct Container {
    blocks: Vec<Block>,
    /// The items of a tight list hold their text without paragraphs.
    has_paragraphs: bool,
}

impl Reader<'_> {
    /// Reads up to and including the end of the current quote, item, note or document.
    fn container(&mut self, depth: usize) -> Container {
        let mut container = Container::default();
        let mut flattened = 0;
        loop {
            let spans = self.spans();
            if !spans.is_empty() {
                container.blocks.push(Block::Paragraph(spans));
            }
            match self.events.next() {
                Some(Event::Start(Tag::Paragraph)) => container.has_paragraphs = true,
                Some(Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::Item))
                    if depth >= MAX_NESTING =>
                {
                    flattened += 1;
                }
                Some(Event::Start(Tag::FootnoteDefinition(_))) if self.in_note => flattened += 1,
                Some(Event::Start(tag)) => container.blocks.extend(self.block(tag, depth)),
                Some(Event::Rule) => container.blocks.push(Block::Rule),
                Some(Event::End(TagEnd::Paragraph | TagEnd::HtmlBlock)) => {}
                Some(Event::End(_)) if flattened > 0 => flattened -= 1,
                Some(Event::End(_)) | None => return container,
                Some(_) => {}
            }
        }
    }

    fn block(&mut self, tag: Tag, depth: usize) -> Option<Block> {
        match tag {
            Tag::Heading { level, .. } => Some(self.heading(level as usize)),
            Tag::CodeBlock(kind) => Some(self.code(&kind)),
            Tag::BlockQuote(kind) => {
                let blocks = self.container(depth + 1).blocks;
                Some(Block::Quote {
                    alert: kind.map(alert),
                    blocks,
                })
            }
            Tag::List(start) => Some(self.list(start, depth)),
            Tag::Table(alignments) => Some(self.table(alignments)),
            Tag::FootnoteDefinition(label) => {
                self.in_note = true;
                let blocks = self.container(depth).blocks;
                self.in_note = false;
                self.notes.define(&label, blocks);
                None
            }
            _ => None,
        }
    }

    fn spans(&mut self) -> Vec<Span> {
        inlines::read(&mut self.events, &mut self.notes)
    }

    fn heading(&mut self, level: usize) -> Block {
        let spans = self.spans();
        self.events.next();
        if self.in_note {
            return Block::Paragraph(spans);
        }
        let text = plain_text(&spans);
        let anchor = self.anchors.add(&text);
        if self.title.is_none() && !text.trim().is_empty() {
            self.title = Some(text);
        }
        Block::Heading {
            level,
            anchor,
            spans,
        }
    }

    fn code(&mut self, kind: &CodeBlockKind) -> Block {
        let mut code = String::new();
        while let Some(Event::Text(text)) = self.events.next() {
            code.push_str(&text);
        }
        let language = match kind {
            CodeBlockKind::Fenced(info) => info.split([' ', ',', ':']).next().unwrap_or_default(),
            CodeBlockKind::Indented => "",
        };
        Block::Code(self.highlighter.lines(&code, language))
    }

    fn list(&mut self, start: Option<u64>, depth: usize) -> Block {
        let mut list = List {
            start,
            tight: true,
            items: Vec::new(),
        };
        while let Some(Event::Start(Tag::Item)) = self.events.next() {
            let loose = self
                .events
                .next_if_eq(&Event::Start(Tag::Paragraph))
                .is_some();
            let marker = self
                .events
                .next_if(|event| matches!(event, Event::TaskListMarker(_)));
            let done = marker.map(|marker| marker == Event::TaskListMarker(true));
            let Container {
                blocks,
                has_paragraphs,
            } = self.container(depth + 1);
            list.tight &= !loose && !has_paragraphs;
            list.items.push(Item { done, blocks });
        }
        Block::List(list)
    }

    fn table(&mut self, alignments: Vec<Alignment>) -> Block {
        let mut rows = Vec::new();
        while let Some(Event::Start(_)) = self.events.next() {
            let mut row = Vec::new();
            while let Some(Event::Start(_)) = self.events.next() {
                row.push(self.spans());
                self.events.next();
            }
            row.resize(alignments.len(), Vec::new());
            rows.push(row);
        }
        Block::Table(Table { alignments, rows })
    }
}

fn alert(kind: BlockQuoteKind) -> Alert {
    let (label, colour) = match kind {
        BlockQuoteKind::Note => ("Note", "2f6fd0"),
        BlockQuoteKind::Tip => ("Tip", "2a8a4a"),
        BlockQuoteKind::Important => ("Important", "8759d6"),
        BlockQuoteKind::Warning => ("Warning", "b0740c"),
        BlockQuoteKind::Caution => ("Caution", "d23b40"),
    };
    Alert { label, colour }
}
