//! Writes a document's blocks as Typst source, for the functions in `template.typ`.

use super::inlines::{Script, literal};
use crate::render::document::{
    Alignment, Block, CodeLine, Content, Direction, Document, Item, List, Row, Span, Table, Token,
    direction, plain_text,
};
use crate::render::markdown::highlight::TOKENS;
use crate::render::measure::{self, Band, CELL_PADDING, Face};

/// A part ends at the next heading once it is this long, and at any block at twice that.
const PART_BYTES: usize = 400_000;
/// A listing, list or table with more lines, items or cells can continue in the next part.
const BATCH: usize = 4000;
/// Typst takes quadratic time in the number of styled pieces in one paragraph.
const LISTING_PARAGRAPH_LINES: usize = 20;

/// In points, from `template.typ`.
const TEXT_WIDTH: f32 = 463.0;
const HEADING_SIZES: [f32; 6] = [21.0, 14.5, 12.0, 10.5, 10.0, 10.0];
/// Repeating a taller header, or refusing to split a taller row, would waste pages or lose text.
const TALL_ROW_LINES: f32 = 12.0;

/// Typst sources whose pages, put together, are the document.
pub fn parts(document: &Document) -> Vec<String> {
    let mut writer = Writer {
        document,
        parts: Vec::new(),
        out: preamble(),
        script: Script::new(document),
        place: Place {
            width: TEXT_WIDTH,
            size: 10.0,
            ..Place::default()
        },
    };
    writer.blocks(&document.blocks);
    writer.parts.push(writer.out);
    writer.parts
}

fn preamble() -> String {
    let define = |(token, _): (Token, _)| {
        format!(
            "#let t-{} = text.with(fill: rgb(\"{}\"))\n",
            token.name, token.on_light
        )
    };
    TOKENS.map(define).concat()
}

pub struct Writer<'a> {
    pub document: &'a Document,
    parts: Vec<String>,
    pub out: String,
    pub script: Script,
    pub place: Place,
}

/// What the text being written sits in.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// In points, like `size`.
    pub width: f32,
    pub size: f32,
    pub bold: bool,
    pub right_to_left: bool,
    pub table_header: bool,
    nested: bool,
}

impl Place {
    fn start_side(self) -> &'static str {
        if self.right_to_left { "right" } else { "left" }
    }

    /// By side, so that a column stays aligned when a cell runs the other way.
    fn align(self, alignment: Alignment) -> &'static str {
        match (alignment, self.right_to_left) {
            (Alignment::Center, _) => "center,",
            (Alignment::Right, false) | (Alignment::None | Alignment::Left, true) => "right,",
            _ => "left,",
        }
    }
}

impl Writer<'_> {
    pub fn put(&mut self, source: &str) {
        self.out.push_str(source);
    }

    /// Writes `[…]`, with what `write` adds set in `place`.
    fn content(&mut self, place: Place, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(
            &mut self.place,
            Place {
                nested: true,
                ..place
            },
        );
        self.put("[");
        write(self);
        self.put("]");
        self.place = outer;
    }

    fn indented(&self, points: f32) -> Place {
        Place {
            width: self.place.width - points,
            ..self.place
        }
    }

    fn end_part_past(&mut self, bytes: usize) {
        if !self.place.nested && self.out.len() > bytes {
            self.parts
                .push(std::mem::replace(&mut self.out, preamble()));
        }
    }

    fn blocks(&mut self, blocks: &[Block]) {
        for block in blocks {
            let is_heading = matches!(block, Block::Heading { .. });
            self.end_part_past(if is_heading {
                PART_BYTES
            } else {
                2 * PART_BYTES
            });
            self.directed(block.direction(), |writer| writer.block(block));
            self.put("\n\n");
        }
    }

    fn directed(&mut self, direction: Option<Direction>, write: impl FnOnce(&mut Self)) {
        let right_to_left = self.is_right_to_left(direction);
        if right_to_left == self.place.right_to_left {
            return write(self);
        }
        self.put("#");
        self.content(
            Place {
                right_to_left,
                ..self.place
            },
            |writer| {
                writer.put(&format!("#set text(dir: {});", dir(right_to_left)));
                write(writer);
            },
        );
    }

    fn is_right_to_left(&self, direction: Option<Direction>) -> bool {
        direction.map_or(self.place.right_to_left, |found| {
            found == Direction::RightToLeft
        })
    }

    fn block(&mut self, block: &Block) {
        match block {
            Block::Paragraph(spans) => self.spans(spans),
            Block::Heading {
                level,
                anchor,
                spans,
            } => self.heading(*level, anchor, spans),
            Block::Code(lines) => self.in_batches(lines, BATCH, |this, _, all| this.listing(all)),
            Block::Quote { alert, blocks } => {
                let side = self.place.start_side();
                self.put(&match alert {
                    Some(alert) => {
                        format!(
                            "#alert(\"{side}\", \"{}\", rgb(\"{}\"))",
                            alert.label, alert.colour
                        )
                    }
                    None => format!("#quotation(\"{side}\")"),
                });
                self.content(self.indented(12.0), |writer| writer.blocks(blocks));
            }
            Block::List(list) => self.in_batches(&list.items, BATCH, |writer, skipped, items| {
                writer.list(list, skipped, items);
            }),
            Block::Table(table) => self.table(table),
            Block::Rule => self.put("#rule"),
        }
    }

    /// Calls `write` at least once, with how many came before each batch.
    fn in_batches<T>(&mut self, all: &[T], size: usize, write: impl Fn(&mut Self, usize, &[T])) {
        for start in (0..all.len().max(1)).step_by(size) {
            if start > 0 {
                self.end_part_past(0);
            }
            write(self, start, &all[start..all.len().min(start + size)]);
        }
    }

    fn heading(&mut self, level: usize, anchor: &str, spans: &[Span]) {
        let (title, position) = (literal(&plain_text(spans)), self.document.anchors[anchor]);
        self.put(&format!(
            "#section({level}, [#heading(level: {level}, {title})"
        ));
        self.put(&format!("<heading-{position}>])"));
        let place = Place {
            size: HEADING_SIZES[level - 1],
            bold: true,
            ..self.place
        };
        self.content(place, |writer| writer.spans(spans));
    }

    fn listing(&mut self, lines: &[CodeLine]) {
        self.put("#listing");
        self.content(
            Place {
                size: self.place.size * 0.85,
                ..self.indented(18.0)
            },
            |writer| {
                for (index, line) in lines.iter().enumerate() {
                    if index > 0 {
                        let full = index % LISTING_PARAGRAPH_LINES == 0;
                        writer.put(if full { "\n\n" } else { "#\"\\n\"" });
                    }
                    if line.iter().all(|(_, text)| text.is_empty()) {
                        writer.put("#\" \"");
                    }
                    let mut word = measure::Word::default();
                    for (token, text) in line {
                        let function = token.map(|token| format!("t-{}", token.name));
                        writer.call(function.as_slice(), |this| {
                            this.text(text, Face::Mono, &mut word)
                        });
                    }
                }
            },
        );
    }

    fn list(&mut self, list: &List, skipped: usize, items: &[Item]) {
        let start = list.start.map(|start| start + skipped as u64);
        let has_tasks = items.iter().any(|item| item.done.is_some());
        self.put(&format!(
            "#items({}, {}, ",
            list.tight,
            self.place.start_side()
        ));
        match start {
            _ if has_tasks => self.put(&format!("tasks(({}), ", task_markers(start, items))),
            Some(start) => self.put(&format!("enum(tight: false, start: {start}, ")),
            None => self.put("list(tight: false, "),
        }
        let digits = start.map_or(1, |start| (start + items.len() as u64).to_string().len());
        let indent = 10.0 + 6.0 * digits as f32 + if has_tasks { 12.0 } else { 0.0 };
        for item in items {
            self.content(self.indented(indent), |writer| writer.blocks(&item.blocks));
            self.put(",");
        }
        self.put("))");
    }

    fn table(&mut self, table: &Table) {
        let Some((header, rows)) = table.rows.split_first() else {
            return;
        };
        // Inside a header that repeats, a note would too, and a long one would never end.
        for span in header.iter().flatten() {
            if let Content::Note {
                number,
                first: true,
            } = span.content
            {
                self.note(number);
            }
        }
        for band in measure::bands(table, self.place.width / (self.place.size * 0.9)) {
            self.end_part_past(2 * PART_BYTES);
            self.in_batches(
                rows,
                BATCH.div_ceil(band.widths.len()),
                |writer, _, rows| {
                    writer.band(&band, &table.alignments, header, rows);
                },
            );
        }
    }

    fn band(&mut self, band: &Band, alignments: &[Alignment], header: &Row, rows: &[Row]) {
        let columns: String = band
            .widths
            .iter()
            .map(|width| format!("{width:.2}fr,"))
            .collect();
        let align: String = alignments[band.columns.clone()]
            .iter()
            .map(|alignment| self.place.align(*alignment))
            .collect();
        let splittable = is_tall(band, header) || rows.iter().any(|row| is_tall(band, row));
        self.put(&format!(
            "#tabular({:.3}, {splittable}, columns: ({columns}), align: ({align}), ",
            band.scale
        ));
        self.put(&format!(
            "table.header(repeat: {}, ",
            !is_tall(band, header)
        ));
        self.row(band, header, true);
        self.put("),\n");
        rows.iter().for_each(|row| self.row(band, row, false));
        self.put(")");
    }

    fn row(&mut self, band: &Band, row: &Row, is_header: bool) {
        let size = self.place.size * 0.9 * band.scale;
        for (cell, width) in row[band.columns.clone()].iter().zip(&band.widths) {
            // The hair's breadth spares the word that the column was sized for.
            let place = Place {
                width: (width - CELL_PADDING + 0.05) * size,
                size,
                bold: is_header,
                table_header: is_header,
                ..self.place
            };
            self.put(if is_header { "th" } else { "" });
            self.content(place, |this| {
                this.directed(direction(cell), |this| this.spans(cell))
            });
            self.put(",");
        }
    }

    pub fn note(&mut self, number: usize) {
        let blocks = &self.document.notes[number - 1];
        let right_to_left = self.is_right_to_left(blocks.iter().find_map(Block::direction));
        let dir = dir(right_to_left);
        self.put(&format!(
            "#note({number}, [#metadata(none)<note-{number}>], {dir})"
        ));
        let place = Place {
            width: TEXT_WIDTH - 30.0,
            size: 8.5,
            right_to_left,
            ..Default::default()
        };
        self.content(place, |writer| writer.blocks(blocks));
    }
}

fn dir(right_to_left: bool) -> &'static str {
    if right_to_left { "rtl" } else { "ltr" }
}

fn task_markers(start: Option<u64>, items: &[Item]) -> String {
    let marker = |(item, offset): (&Item, u64)| {
        let checkbox = item.done.map(|done| if done { "done" } else { "todo" });
        match (start.map(|start| start + offset), checkbox) {
            (Some(number), Some(checkbox)) => format!("\"{number}.\" + h(0.5em) + {checkbox},"),
            (Some(number), None) => format!("\"{number}.\","),
            (None, checkbox) => format!("{},", checkbox.unwrap_or("[•]")),
        }
    };
    items.iter().zip(0..).map(marker).collect()
}

fn is_tall(band: &Band, row: &Row) -> bool {
    row[band.columns.clone()]
        .iter()
        .zip(&band.widths)
        .any(|(cell, width)| {
            let lines = cell.split(|span| span.content == Content::LineBreak);
            let wrapped = |line| (measure::cell_extent(line, true).most / width).ceil();
            lines.map(wrapped).sum::<f32>() > TALL_ROW_LINES
        })
}
