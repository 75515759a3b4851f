//! Writes blocks as WordprocessingML. Word has no nesting: each paragraph carries its own indent.
//!
//! Lengths are in twentieths of a point. Word insists on the order of an element's properties.

use std::mem::take;

use super::runs::{Look, run};
use crate::render::document::{
    Alignment, Block, CodeLine, Direction, Document, List, Row, Span, Table, direction,
};
use crate::render::measure::{self, Band};

pub const LIST_INDENT: usize = 400;
const QUOTE_INDENT: usize = 240;
const TEXT_WIDTH: usize = 9266;
/// Of the `TableText` style.
const TABLE_EM: f32 = 190.0;

/// Word joins tables or listings that touch, and leaves no space below a table.
const GAP: &str = r#"<w:p><w:pPr><w:pStyle w:val="Gap"/></w:pPr></w:p>"#;

pub struct Numbering {
    pub level: usize,
    pub start: Option<u64>,
}

impl Numbering {
    pub const DEEPEST: usize = 8;
}

pub struct Writer<'a> {
    pub document: &'a Document,
    pub numberings: Vec<Numbering>,
    pub xml: String,
    /// The addresses that `xml` links to; the index names the relationship.
    pub urls: Vec<String>,
    /// What the next paragraph starts with.
    opening: Opening,
}

#[derive(Default)]
struct Opening {
    /// A list item's `numPr`.
    numbering: String,
    /// A note's number or a task's box.
    runs: String,
    hangs: bool,
}

#[derive(Clone, Copy)]
struct Place {
    style: &'static str,
    indent: usize,
    list_level: usize,
    /// Of the bar beside an alert.
    colour: Option<&'static str>,
}

impl Place {
    fn new(style: &'static str) -> Self {
        Self {
            style,
            indent: 0,
            list_level: 0,
            colour: None,
        }
    }
}

impl<'a> Writer<'a> {
    pub fn new(document: &'a Document) -> Self {
        let (numberings, xml, urls, opening) = Default::default();
        Self {
            document,
            numberings,
            xml,
            urls,
            opening,
        }
    }

    pub fn body(&mut self) -> (String, Vec<String>) {
        self.blocks(&self.document.blocks, Place::new("BodyText"));
        if self.xml.is_empty() {
            self.xml.push_str("<w:p/>");
        }
        (take(&mut self.xml), take(&mut self.urls))
    }

    pub fn notes(&mut self) -> (String, Vec<String>) {
        for (blocks, number) in self.document.notes.iter().zip(1..) {
            self.xml
                .push_str(&format!(r#"<w:footnote w:id="{number}">"#));
            self.opening.runs = format!(
                r#"<w:r><w:rPr><w:rStyle w:val="FootnoteReference"/></w:rPr><w:footnoteRef/></w:r>{}"#,
                run("", " ")
            );
            self.opened_blocks(blocks, Place::new("FootnoteText"));
            self.xml.push_str("</w:footnote>");
        }
        (take(&mut self.xml), take(&mut self.urls))
    }

    /// Gives the opening a paragraph of its own, unless `blocks` start with one.
    fn opened_blocks(&mut self, blocks: &[Block], place: Place) {
        if !matches!(
            blocks.first(),
            Some(Block::Paragraph(_) | Block::Heading { .. })
        ) {
            self.paragraph(place, None, "", |_| {});
        }
        self.blocks(blocks, place);
    }

    fn blocks(&mut self, blocks: &[Block], place: Place) {
        for (index, block) in blocks.iter().enumerate() {
            self.block(block, place);
            if let [Block::Code(_), Block::Code(_), ..] = &blocks[index..] {
                self.xml.push_str(GAP);
            }
        }
    }

    fn block(&mut self, block: &Block, place: Place) {
        let styled = |style| Place {
            style,
            colour: None,
            ..place
        };
        match block {
            Block::Paragraph(spans) => self.text(spans, place, "", Look::default()),
            Block::Heading {
                level,
                anchor,
                spans,
            } => {
                let styles = [
                    "Heading1", "Heading2", "Heading3", "Heading4", "Heading5", "Heading6",
                ];
                let id = self.document.anchors[anchor];
                self.paragraph(styled(styles[level - 1]), direction(spans), "", |writer| {
                    writer.xml.push_str(&format!(
                        r#"<w:bookmarkStart w:id="{id}" w:name="_heading{id}"/>"#
                    ));
                    writer.spans(spans, Look::default());
                    writer
                        .xml
                        .push_str(&format!(r#"<w:bookmarkEnd w:id="{id}"/>"#));
                });
            }
            Block::Code(lines) => {
                self.paragraph(styled("SourceCode"), None, "", |this| this.code(lines))
            }
            Block::Quote { alert, blocks } => {
                let colour = alert.map(|alert| alert.colour);
                let place = Place {
                    style: "Quote",
                    indent: place.indent + QUOTE_INDENT,
                    colour,
                    ..place
                };
                if let Some(alert) = alert {
                    let label = run(
                        &format!(r#"<w:b/><w:color w:val="{}"/>"#, alert.colour),
                        alert.label,
                    );
                    self.paragraph(place, block.direction(), "", |this| {
                        this.xml.push_str(&label)
                    });
                }
                self.blocks(blocks, place);
            }
            Block::List(list) => self.list(list, place),
            Block::Table(table) => self.table(table, block.direction(), place),
            Block::Rule => self.paragraph(styled("Rule"), None, "", |_| {}),
        }
    }

    fn text(&mut self, spans: &[Span], place: Place, justification: &str, look: Look) {
        self.paragraph(place, direction(spans), justification, |writer| {
            writer.spans(spans, look)
        });
    }

    fn paragraph(
        &mut self,
        place: Place,
        direction: Option<Direction>,
        justification: &str,
        write: impl FnOnce(&mut Self),
    ) {
        let Opening {
            numbering,
            runs,
            hangs,
        } = take(&mut self.opening);
        self.xml.extend([
            r#"<w:p><w:pPr><w:pStyle w:val=""#,
            place.style,
            r#""/>"#,
            &numbering,
        ]);
        if let Some(colour) = place.colour {
            self.xml.push_str(&format!(
                r#"<w:pBdr><w:left w:val="single" w:sz="18" w:space="10" w:color="{colour}"/></w:pBdr>"#
            ));
        }
        self.xml.push_str(match direction {
            Some(Direction::RightToLeft) => "<w:bidi/>",
            _ => r#"<w:bidi w:val="0"/>"#,
        });
        if place.indent > 0 {
            let (left, hanging) = (place.indent, if hangs { LIST_INDENT } else { 0 });
            self.xml.push_str(&format!(
                r#"<w:ind w:left="{left}" w:hanging="{hanging}"/>"#
            ));
        }
        self.xml.extend([justification, "</w:pPr>", &runs]);
        write(self);
        self.xml.push_str("</w:p>");
    }

    fn code(&mut self, lines: &[CodeLine]) {
        for (index, line) in lines.iter().enumerate() {
            if index > 0 {
                self.xml.push_str("<w:r><w:br/></w:r>");
            }
            for (token, text) in line {
                let colour = token.map(|token| format!(r#"<w:color w:val="{}"/>"#, token.on_light));
                self.xml.push_str(&run(&colour.unwrap_or_default(), text));
            }
        }
    }

    fn list(&mut self, list: &List, outer: Place) {
        let level = outer.list_level.min(Numbering::DEEPEST);
        self.numberings.push(Numbering {
            level,
            start: list.start,
        });
        let id = self.numberings.len();
        let style = if list.tight && outer.style == "BodyText" {
            "ListParagraph"
        } else {
            outer.style
        };
        let place = Place {
            style,
            indent: outer.indent + LIST_INDENT,
            list_level: level + 1,
            ..outer
        };
        for item in &list.items {
            self.opening.hangs = true;
            let checkbox = item
                .done
                .map(|done| run("", if done { "☒ " } else { "☐ " }));
            match checkbox {
                Some(checkbox) if list.start.is_none() => {
                    self.opening.runs = checkbox + "<w:r><w:tab/></w:r>";
                }
                checkbox => {
                    self.opening.runs = checkbox.unwrap_or_default();
                    self.opening.numbering = format!(
                        r#"<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{id}"/></w:numPr>"#
                    );
                }
            }
            self.opened_blocks(&item.blocks, place);
        }
    }

    fn table(&mut self, table: &Table, direction: Option<Direction>, place: Place) {
        let (indent, width) = (place.indent, TEXT_WIDTH - place.indent);
        let mirrored = if direction == Some(Direction::RightToLeft) {
            "<w:bidiVisual/>"
        } else {
            ""
        };
        for band in measure::bands(table, width as f32 / TABLE_EM) {
            self.xml.push_str(&format!(
                r#"<w:tbl><w:tblPr><w:tblStyle w:val="Table"/>{mirrored}<w:tblW w:w="{width}" w:type="dxa"/><w:tblInd w:w="{indent}" w:type="dxa"/><w:tblLayout w:type="fixed"/><w:tblLook w:val="0020" w:firstRow="1"/></w:tblPr><w:tblGrid>"#
            ));
            for width in column_widths(&band) {
                self.xml.push_str(&format!(r#"<w:gridCol w:w="{width}"/>"#));
            }
            self.xml.push_str("</w:tblGrid>");
            for (index, row) in table.rows.iter().enumerate() {
                self.row(row, index == 0, &band, &table.alignments);
            }
            self.xml.extend(["</w:tbl>", GAP]);
        }
    }

    fn row(&mut self, row: &Row, is_header: bool, band: &Band, alignments: &[Alignment]) {
        self.xml.push_str(if is_header {
            "<w:tr><w:trPr><w:tblHeader/></w:trPr>"
        } else {
            "<w:tr>"
        });
        let half_points = (band.scale < 1.0).then(|| (TABLE_EM * band.scale / 10.0) as u32);
        for (column, width) in band.columns.clone().zip(column_widths(band)) {
            let justification = match alignments[column] {
                Alignment::None | Alignment::Left => "",
                Alignment::Center => r#"<w:jc w:val="center"/>"#,
                Alignment::Right => r#"<w:jc w:val="right"/>"#,
            };
            self.xml.push_str(&format!(
                r#"<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/></w:tcPr>"#
            ));
            let look = Look {
                half_points,
                ..Look::default()
            };
            self.text(&row[column], Place::new("TableText"), justification, look);
            self.xml.push_str("</w:tc>");
        }
        self.xml.push_str("</w:tr>");
    }
}

fn column_widths(band: &Band) -> impl Iterator<Item = u32> {
    band.widths
        .iter()
        .map(|ems| (ems * band.scale * TABLE_EM) as u32)
}
