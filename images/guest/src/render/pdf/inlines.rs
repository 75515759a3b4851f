//! Writes spans as Typst source. A user's text only ever appears inside a string literal.

use unicode_segmentation::UnicodeSegmentation;

use super::source::Writer;
use crate::render::document::{Block, Content, Document, Link, Span, by_link};
use crate::render::measure::{Face, Word};

pub fn literal(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl Writer<'_> {
    pub fn spans(&mut self, spans: &[Span]) {
        let language = self.script.language(spans);
        let wrapper = language.map(|language| format!("text(lang: \"{language}\")"));
        let mut word = Word::default();
        self.call(wrapper.as_slice(), |writer| {
            for (link, group) in by_link(spans) {
                let wrapper = link.and_then(|link| writer.link_call(link));
                writer.call(wrapper.as_slice(), |writer| {
                    group.iter().for_each(|span| writer.span(span, &mut word));
                });
            }
        });
    }

    fn link_call(&self, link: &Link) -> Option<String> {
        let target = match link {
            Link::Url(url) => literal(url),
            Link::Anchor(name) => format!("\"#heading-{}\"", self.document.anchors.get(name)?),
        };
        Some(format!("linked({target})"))
    }

    fn span(&mut self, span: &Span, word: &mut Word) {
        match &span.content {
            Content::Text(text) | Content::Code(text) => {
                let face = Face::of(span, self.place.bold);
                let functions = [
                    (span.style.bold, "bold"),
                    (span.style.italic, "italic"),
                    (span.style.struck, "strike"),
                    (face == Face::Mono, "code"),
                ];
                let functions: Vec<_> = functions
                    .iter()
                    .filter_map(|(on, name)| on.then_some(name))
                    .collect();
                self.call(&functions, |writer| writer.text(text, face, word));
            }
            Content::LineBreak => {
                *word = Word::default();
                self.put("#\"\\n\"");
            }
            Content::Note { number, first } => {
                if self.overflows(&number.to_string(), Face::Regular, word) {
                    self.put("#wrap");
                }
                // Before its mark, or a note that ends a paragraph would fall outside it.
                if *first && !self.place.table_header {
                    self.note(*number);
                }
                self.put(&format!("#mark({number})"));
            }
        }
    }

    /// Writes `#f[#g[…]]` around what `write` adds.
    pub fn call(&mut self, functions: &[impl AsRef<str>], write: impl FnOnce(&mut Self)) {
        for function in functions {
            self.out.extend(["#", function.as_ref(), "["]);
        }
        write(self);
        self.out.extend(functions.iter().map(|_| "]"));
    }

    /// Typst lets a word that is wider than its line run off the page, so such a word is cut.
    pub fn text(&mut self, text: &str, face: Face, word: &mut Word) {
        let mut start = 0;
        for (index, grapheme) in text.grapheme_indices(true) {
            if self.overflows(grapheme, face, word) {
                self.out
                    .extend(["#", &literal(&text[start..index]), "#wrap"]);
                start = index;
            }
        }
        self.out.extend(["#", &literal(&text[start..])]);
    }

    /// Adds `piece` to `word`, or starts a new word with it if the line would not hold both.
    fn overflows(&self, piece: &str, face: Face, word: &mut Word) -> bool {
        piece
            .chars()
            .for_each(|character| word.push(character, face));
        let overflows = word.is_wider_than(self.place.width / self.place.size);
        if overflows {
            *word = Word::default();
            piece
                .chars()
                .for_each(|character| word.push(character, face));
        }
        overflows
    }
}

/// Chinese, Japanese and Korean draw the same characters differently; the font needs telling.
pub struct Script {
    /// For text in Han characters alone, such as a heading.
    han_language: &'static str,
}

impl Script {
    pub fn new(document: &Document) -> Self {
        let mut script = Self { han_language: "zh" };
        let languages: Vec<_> = document
            .blocks
            .iter()
            .filter_map(|block| match block {
                Block::Paragraph(spans) => script.language(spans),
                _ => None,
            })
            .collect();
        let count = |wanted: &&str| languages.iter().filter(|found| *found == wanted).count();
        script.han_language = ["ko", "ja", "zh"]
            .into_iter()
            .max_by_key(count)
            .unwrap_or("zh");
        script
    }

    fn language(&self, spans: &[Span]) -> Option<&'static str> {
        let mut language = None;
        for character in spans.iter().flat_map(|span| span.text().chars()) {
            match character {
                '\u{3041}'..='\u{30FA}' => return Some("ja"),
                '\u{AC00}'..='\u{D7A3}' => return Some("ko"),
                '\u{3400}'..='\u{9FFF}' => language = Some(self.han_language),
                _ => {}
            }
        }
        language
    }
}
