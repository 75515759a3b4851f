//! Numbers footnotes in the order of their first mention.

use std::collections::HashMap;

use crate::render::document::{Block, Content, Span};

/// Until [`Notes::number`] runs, a reference's `number` is an index into `notes`.
#[derive(Default)]
pub struct Notes {
    indices: HashMap<String, usize>,
    notes: Vec<Note>,
}

#[derive(Default)]
struct Note {
    blocks: Option<Vec<Block>>,
    number: Option<usize>,
}

impl Notes {
    pub fn reference(&mut self, label: &str) -> Content {
        Content::Note {
            number: self.index(label),
            first: false,
        }
    }

    /// The first definition of a label wins.
    pub fn define(&mut self, label: &str, blocks: Vec<Block>) {
        let index = self.index(label);
        self.notes[index].blocks.get_or_insert(blocks);
    }

    fn index(&mut self, label: &str) -> usize {
        *self
            .indices
            .entry(label.to_lowercase().to_uppercase())
            .or_insert_with(|| {
                self.notes.push(Note::default());
                self.notes.len() - 1
            })
    }

    /// Gives the notes that `body` leads to. Word cannot put a note in a note, so one that only
    /// another note mentions gets a mark in the body, beside the mark that led to it.
    pub fn number(mut self, body: &mut [Block]) -> Vec<Vec<Block>> {
        let mut mentioned = Vec::new();
        let mut numbered = Vec::new();
        for_each_line(body, &mut |spans| {
            for mut span in std::mem::take(spans) {
                if !self.renumber(&mut span, &mut mentioned) {
                    push_apart(spans, span);
                    continue;
                }
                while let Some(&index) = mentioned.get(numbered.len()) {
                    let mut blocks = self.notes[index].blocks.take().unwrap_or_default();
                    for_each_line(&mut blocks, &mut |inner| {
                        for mut span in std::mem::take(inner) {
                            self.renumber(&mut span, &mut mentioned);
                            push_apart(inner, span);
                        }
                    });
                    numbered.push(blocks);
                    let content = Content::Note {
                        number: numbered.len(),
                        first: true,
                    };
                    push_apart(
                        spans,
                        Span {
                            content,
                            ..span.clone()
                        },
                    );
                }
            }
        });
        numbered
    }

    /// Whether `span` is the first mention of a note.
    fn renumber(&mut self, span: &mut Span, mentioned: &mut Vec<usize>) -> bool {
        let Content::Note { number, .. } = &mut span.content else {
            return false;
        };
        let (index, known) = (*number, mentioned.len());
        *number = *self.notes[index].number.get_or_insert_with(|| {
            mentioned.push(index);
            mentioned.len()
        });
        mentioned.len() > known
    }
}

/// Keeps the marks 1 and 2 from reading as 12.
fn push_apart(spans: &mut Vec<Span>, span: Span) {
    let is_mark = |span: &Span| matches!(span.content, Content::Note { .. });
    if is_mark(&span) && spans.last().is_some_and(is_mark) {
        spans.push(Span {
            content: Content::Text(" ".to_owned()),
            ..span.clone()
        });
    }
    spans.push(span);
}

fn for_each_line(blocks: &mut [Block], visit: &mut dyn FnMut(&mut Vec<Span>)) {
    for block in blocks {
        match block {
            Block::Paragraph(spans) | Block::Heading { spans, .. } => visit(spans),
            Block::Quote { blocks, .. } => for_each_line(blocks, visit),
            Block::List(list) => {
                list.items
                    .iter_mut()
                    .for_each(|item| for_each_line(&mut item.blocks, visit));
            }
            Block::Table(table) => table.rows.iter_mut().flatten().for_each(&mut *visit),
            Block::Code(_) | Block::Rule => {}
        }
    }
}
