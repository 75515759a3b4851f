//! Flattens inline markup into spans, dropping raw HTML and reducing images to their alt text.

use std::iter::Peekable;
use std::rc::Rc;

use pulldown_cmark::{Event, LinkType, Parser, Tag, TagEnd};

use super::notes::Notes;
use super::{links, printable};
use crate::render::document::{Content, Link, Span, Style};

/// Reads up to the next event that belongs to a block.
pub fn read(events: &mut Peekable<Parser>, notes: &mut Notes) -> Vec<Span> {
    let mut line = Line::default();
    while let Some(event) = events.next_if(is_inline) {
        match event {
            Event::Text(text) => line.push_text(&text),
            Event::SoftBreak => line.push_text(" "),
            Event::Code(code) => line.push(Content::Code(code.replace('\t', " "))),
            Event::HardBreak => line.push(Content::LineBreak),
            // The only way to break a line in a table; dropping it would join two words.
            Event::InlineHtml(html) if is_br(&html) => line.push(Content::LineBreak),
            Event::FootnoteReference(label) => line.push(notes.reference(&label)),
            Event::Start(Tag::Link {
                link_type,
                dest_url,
                ..
            }) => {
                let scheme = if link_type == LinkType::Email {
                    "mailto:"
                } else {
                    ""
                };
                line.links
                    .push(links::allowed(&format!("{scheme}{dest_url}")).map(Rc::new));
            }
            Event::End(TagEnd::Link) => drop(line.links.pop()),
            Event::Start(tag) => line.nest(tag.to_end(), 1),
            Event::End(tag) => line.nest(tag, -1),
            _ => {}
        }
    }
    if line
        .spans
        .iter()
        .all(|span| matches!(&span.content, Content::Text(text) if text == " "))
    {
        return Vec::new();
    }
    links::autolink(line.spans)
}

fn is_inline(event: &Event) -> bool {
    let tag = match event {
        Event::Start(tag) => tag.to_end(),
        Event::End(tag) => *tag,
        Event::Rule => return false,
        _ => return true,
    };
    use TagEnd::{Emphasis, Image, Link, Strikethrough, Strong};
    matches!(tag, Emphasis | Strong | Strikethrough | Link | Image)
}

fn is_br(html: &str) -> bool {
    html.trim_end_matches(['>', '/', ' '])
        .eq_ignore_ascii_case("<br")
}

#[derive(Default)]
struct Line {
    spans: Vec<Span>,
    bold: i32,
    italic: i32,
    struck: i32,
    links: Vec<Option<Rc<Link>>>,
}

impl Line {
    fn nest(&mut self, tag: TagEnd, change: i32) {
        match tag {
            TagEnd::Strong => self.bold += change,
            TagEnd::Emphasis => self.italic += change,
            TagEnd::Strikethrough => self.struck += change,
            _ => {}
        }
    }

    fn span(&self, content: Content) -> Span {
        let style = Style {
            bold: self.bold > 0,
            italic: self.italic > 0,
            struck: self.struck > 0,
        };
        let is_note = matches!(content, Content::Note { .. });
        let link = self.links.last().cloned().flatten().filter(|_| !is_note);
        Span {
            content,
            style,
            link,
        }
    }

    fn push(&mut self, content: Content) {
        self.spans.push(self.span(content));
    }

    /// Joins text that the parser gave in pieces, and collapses white space as a browser does.
    fn push_text(&mut self, text: &str) {
        let next = self.span(Content::Text(String::new()));
        let continues = self.spans.last().is_some_and(|last| {
            matches!(last.content, Content::Text(_))
                && (last.style, &last.link) == (next.style, &next.link)
        });
        if !continues {
            self.spans.push(next);
        }
        if let Some(Span {
            content: Content::Text(joined),
            ..
        }) = self.spans.last_mut()
        {
            // Entities such as `&#1;` bring back what was removed from the source.
            for character in printable(text).chars() {
                if !character.is_ascii_whitespace() {
                    joined.push(character);
                } else if !joined.ends_with(' ') {
                    joined.push(' ');
                }
            }
        }
    }
}
