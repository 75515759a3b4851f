//! Writes spans as WordprocessingML runs.

use unicode_bidi::{BidiClass, bidi_class};

use super::blocks::Writer;
use crate::render::document::{Content, Link, Span, by_link};
use crate::render::escape::escape;

/// What a span's surroundings add to its own style.
#[derive(Clone, Copy, Default)]
pub struct Look {
    pub half_points: Option<u32>,
    pub linked: bool,
}

pub fn run(properties: &str, text: &str) -> String {
    format!(
        r#"<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{}</w:t></w:r>"#,
        escape(text)
    )
}

impl Writer<'_> {
    pub fn spans(&mut self, spans: &[Span], look: Look) {
        for (link, group) in by_link(spans) {
            let target = link.and_then(|link| self.target(link));
            let look = Look {
                linked: target.is_some(),
                ..look
            };
            let runs: String = group.iter().map(|span| runs(span, look)).collect();
            match target {
                Some(target) => {
                    self.xml
                        .extend(["<w:hyperlink ", &target, ">", &runs, "</w:hyperlink>"])
                }
                None => self.xml.push_str(&runs),
            }
        }
    }

    fn target(&mut self, link: &Link) -> Option<String> {
        Some(match link {
            Link::Anchor(name) => {
                format!(r#"w:anchor="_heading{}""#, self.document.anchors.get(name)?)
            }
            Link::Url(url) => {
                self.urls.push(url.clone());
                format!(r#"r:id="link{}""#, self.urls.len() - 1)
            }
        })
    }
}

fn runs(span: &Span, look: Look) -> String {
    const MARK: &str = r#"<w:rStyle w:val="FootnoteReference"/>"#;
    match &span.content {
        Content::Text(text) | Content::Code(text) => {
            let properties = properties(span, look);
            let directed = |(right_to_left, text)| {
                run(
                    &format!(
                        "{properties}{}",
                        if right_to_left { "<w:rtl/>" } else { "" }
                    ),
                    text,
                )
            };
            by_direction(text).into_iter().map(directed).collect()
        }
        Content::LineBreak => "<w:r><w:br/></w:r>".to_owned(),
        Content::Note {
            number,
            first: true,
        } => {
            format!(r#"<w:r><w:rPr>{MARK}</w:rPr><w:footnoteReference w:id="{number}"/></w:r>"#)
        }
        Content::Note {
            number,
            first: false,
        } => run(MARK, &number.to_string()),
    }
}

fn properties(span: &Span, look: Look) -> String {
    let is_code = matches!(span.content, Content::Code(_));
    let size = look
        .half_points
        .map(|size| format!(r#"<w:sz w:val="{size}"/><w:szCs w:val="{size}"/>"#));
    let properties = [
        (look.linked, r#"<w:rStyle w:val="Hyperlink"/>"#),
        (
            is_code && !look.linked,
            r#"<w:rStyle w:val="VerbatimChar"/>"#,
        ),
        (span.style.bold, "<w:b/><w:bCs/>"),
        (span.style.italic, "<w:i/><w:iCs/>"),
        (span.style.struck, "<w:strike/>"),
        (true, size.as_deref().unwrap_or_default()),
    ];
    properties
        .iter()
        .filter_map(|(on, xml)| on.then_some(*xml))
        .collect()
}

/// Word takes the direction of spaces and punctuation from their run, not from their neighbours.
fn by_direction(text: &str) -> Vec<(bool, &str)> {
    if text.is_ascii() {
        return vec![(false, text)];
    }
    let mut stretches = Vec::new();
    let (mut start, mut current) = (0, None);
    for (index, character) in text.char_indices() {
        let right_to_left = match bidi_class(character) {
            BidiClass::R | BidiClass::AL => true,
            BidiClass::L => false,
            _ => continue,
        };
        if current.replace(right_to_left) == Some(!right_to_left) {
            stretches.push((!right_to_left, &text[start..index]));
            start = index;
        }
    }
    stretches.push((current.unwrap_or(false), &text[start..]));
    stretches
}
