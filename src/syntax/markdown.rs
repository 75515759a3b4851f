//! Markdown files made of YAML front matter and named `###` sections.

use std::collections::HashSet;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use super::{At, Report};

pub struct Document<'a> {
    /// From the start of the file, so that its line numbers are the file's.
    pub front_matter: &'a str,
    body: &'a str,
    report: &'a Report<'a>,
}

/// A `###` heading and the text below it.
pub struct Section<'a> {
    pub name: String,
    pub text: &'a str,
    pub at: At<'static>,
}

struct Heading {
    level: HeadingLevel,
    title: String,
    range: std::ops::Range<usize>,
    line: usize,
}

impl Heading {
    fn title_at(&self) -> At<'static> {
        At::Position(self.line, "### ".len() + 1)
    }
}

/// The front matter with its opening `---`, and the body after the closing one.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let mut offset = 0;
    let mut is_open = false;
    for line in text.split_inclusive('\n') {
        match (is_open, line.trim_end()) {
            (false, "---") => is_open = true,
            (true, "---" | "...") => return Some((&text[..offset], &text[offset + line.len()..])),
            (false, "") | (true, _) => {}
            (false, _) => return None,
        }
        offset += line.len();
    }
    None
}

impl<'a> Document<'a> {
    pub fn read(report: &'a Report<'a>) -> Option<Self> {
        let Some((front_matter, body)) = split(report.text()) else {
            let message = match report.text().trim_start().starts_with("---") {
                true => "the front matter is never closed",
                false => "the file does not start with front matter",
            };
            let hint = "start the file with a line of `---`, then the keys, then another `---`";
            report.error("front-matter-missing", At::Position(1, 1), message, hint);
            return None;
        };
        Some(Self {
            front_matter,
            body,
            report,
        })
    }

    /// The sections under `## title`, or `None` if there is no such heading.
    pub fn sections(&self, title: &str) -> Option<Vec<Section<'a>>> {
        let headings = self.headings();
        let mut sections = None;
        let mut names = HashSet::new();
        let mut is_inside = false;
        for (index, heading) in headings.iter().enumerate() {
            let name = &heading.title;
            if heading.level < HeadingLevel::H3 {
                is_inside = heading.level == HeadingLevel::H2 && name.eq_ignore_ascii_case(title);
                if is_inside {
                    sections.get_or_insert_with(Vec::new);
                }
                continue;
            }
            let Some(sections) = &mut sections else {
                continue;
            };
            let at = heading.title_at();
            if !is_inside {
                self.report.warning(
                    "section-ignored",
                    at,
                    format!("`### {name}` is ignored, since a heading above it ended `## {title}`"),
                    "inside a prompt, use `####` or deeper for headings",
                );
            } else if !names.insert(name) {
                let message = format!("`### {name}` is given twice");
                self.report
                    .error("duplicate-section", at, message, "rename or remove one");
            } else {
                let end = headings
                    .get(index + 1)
                    .map_or(self.body.len(), |next| next.range.start);
                let text = self.body[heading.range.end..end]
                    .trim_start_matches('\n')
                    .trim_end();
                let name = name.clone();
                sections.push(Section { name, text, at });
            }
        }
        sections
    }

    /// Where the first `###` stands, under any heading.
    pub fn first_section(&self) -> Option<At<'static>> {
        let mut headings = self.headings().into_iter();
        headings
            .find(|heading| heading.level == HeadingLevel::H3)
            .map(|heading| heading.title_at())
    }

    /// `#` to `###` headings outside code, quotes and lists. Underlined text is not one here,
    /// since a `---` in a prompt is nearly always meant as a rule.
    fn headings(&self) -> Vec<Heading> {
        let mut headings = Vec::new();
        let mut open = None;
        let mut depth = 0;
        let (mut line, mut counted) = (self.front_matter.lines().count() + 2, 0);
        for (event, range) in Parser::new(self.body).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { level, .. })
                    if depth == 0
                        && level <= HeadingLevel::H3
                        && !self.body[range.clone()].trim_end().contains('\n') =>
                {
                    line += self.body[counted..range.start].matches('\n').count();
                    counted = range.start;
                    let title = String::new();
                    open = Some(Heading {
                        level,
                        title,
                        range,
                        line,
                    });
                }
                Event::End(TagEnd::Heading(_)) if open.is_some() => headings.extend(open.take()),
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                Event::Text(text) | Event::Code(text) => {
                    if let Some(heading) = &mut open {
                        heading.title.push_str(&text);
                    }
                }
                _ => {}
            }
        }
        headings
    }
}
