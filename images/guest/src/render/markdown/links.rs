//! Which link targets are kept, which bare addresses become links, and what headings are called.

use std::collections::HashMap;
use std::rc::Rc;

use linkify::{LinkFinder, LinkKind};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::render::document::{Content, Link, Span};

/// Typst refuses a longer address.
const MAX_URL_BYTES: usize = 8000;
const NOT_IN_A_URL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'`');

pub fn allowed(target: &str) -> Option<Link> {
    if let Some(name) = target.strip_prefix('#') {
        return Some(Link::Anchor(slug(
            &percent_decode_str(name).decode_utf8_lossy(),
        )));
    }
    let url = utf8_percent_encode(target, NOT_IN_A_URL).to_string();
    let known = ["http://", "https://", "mailto:"]
        .iter()
        .any(|scheme| starts_with(&url, scheme));
    (known && url.len() <= MAX_URL_BYTES).then_some(Link::Url(url))
}

fn starts_with(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

pub fn autolink(spans: Vec<Span>) -> Vec<Span> {
    let mut finder = LinkFinder::new();
    finder.url_must_have_scheme(false);
    let mut linked = Vec::with_capacity(spans.len());
    for span in spans {
        let (Content::Text(text), None) = (&span.content, &span.link) else {
            linked.push(span);
            continue;
        };
        let piece = |text: &str, link| Span {
            content: Content::Text(text.to_owned()),
            style: span.style,
            link,
        };
        let mut done = 0;
        // Same byte offsets, with a space for the punctuation that no space follows in Chinese.
        let searched = text.replace(
            [
                '，', '。', '、', '；', '：', '！', '？', '（', '）', '「', '」',
            ],
            "   ",
        );
        for found in finder.links(&searched) {
            let address = found.as_str();
            let scheme = match found.kind() {
                LinkKind::Email => "mailto:",
                _ if starts_with(address, "www.") => "http://",
                _ => "",
            };
            if let Some(link) = allowed(&format!("{scheme}{address}")) {
                linked.push(piece(&text[done..found.start()], None));
                linked.push(piece(address, Some(Rc::new(link))));
                done = found.end();
            }
        }
        linked.push(piece(&text[done..], None));
    }
    linked.retain(|span| !matches!(&span.content, Content::Text(text) if text.is_empty()));
    linked
}

/// Names headings as GitHub does, so that a table of contents written for it works.
#[derive(Default)]
pub struct Anchors {
    positions: HashMap<String, usize>,
    repeats: HashMap<String, usize>,
}

impl Anchors {
    pub fn add(&mut self, heading: &str) -> String {
        let slug = slug(heading);
        let mut anchor = slug.clone();
        while anchor.is_empty() || self.positions.contains_key(&anchor) {
            let repeats = self.repeats.entry(slug.clone()).or_default();
            *repeats += 1;
            anchor = format!("{slug}-{repeats}");
        }
        self.positions.insert(anchor.clone(), self.positions.len());
        anchor
    }

    pub fn into_positions(self) -> HashMap<String, usize> {
        self.positions
    }
}

fn slug(text: &str) -> String {
    let lowercase = text.trim().to_lowercase().replace(' ', "-");
    lowercase
        .chars()
        .filter(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
        .collect()
}
