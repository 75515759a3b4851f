//! The sanitised document that every writer reads. It has no way to hold raw HTML or an image.

use std::collections::HashMap;
use std::rc::Rc;

pub use pulldown_cmark::Alignment;

#[derive(Debug, PartialEq)]
pub struct Document {
    pub title: String,
    pub blocks: Vec<Block>,
    /// Note `n` is at index `n - 1`. Each has one first reference, and it is in `blocks`.
    pub notes: Vec<Vec<Block>>,
    /// The position of each heading among all headings, by its anchor.
    pub anchors: HashMap<String, usize>,
}

#[derive(Debug, PartialEq)]
pub enum Block {
    Paragraph(Vec<Span>),
    Heading {
        level: usize,
        anchor: String,
        spans: Vec<Span>,
    },
    Code(Vec<CodeLine>),
    Quote {
        alert: Option<Alert>,
        blocks: Vec<Block>,
    },
    List(List),
    Table(Table),
    Rule,
}

#[derive(Debug, PartialEq)]
pub struct List {
    /// The first item's number; `None` for bullets.
    pub start: Option<u64>,
    pub tight: bool,
    pub items: Vec<Item>,
}

#[derive(Debug, PartialEq)]
pub struct Item {
    /// `Some` for a task.
    pub done: Option<bool>,
    pub blocks: Vec<Block>,
}

#[derive(Debug, PartialEq)]
pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The header comes first. Every row has one cell for each alignment.
    pub rows: Vec<Row>,
}

pub type Row = Vec<Vec<Span>>;

/// Inline markup is flat, so that no depth of emphasis can exhaust a writer.
#[derive(Debug, Clone, PartialEq)]
pub struct Span {
    pub content: Content,
    pub style: Style,
    pub link: Option<Rc<Link>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Content {
    Text(String),
    Code(String),
    LineBreak,
    Note { number: usize, first: bool },
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Link {
    /// An http, https or mailto address, percent-encoded.
    Url(String),
    /// A place in this document, which may not exist.
    Anchor(String),
}

pub type CodeLine = Vec<(Option<Token>, String)>;

/// A kind of word in highlighted code. Colours are hexadecimal RGB.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Token {
    pub name: &'static str,
    pub on_light: &'static str,
    pub on_dark: &'static str,
}

/// A quote that opens with `[!NOTE]` or the like.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Alert {
    pub label: &'static str,
    pub colour: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    LeftToRight,
    RightToLeft,
}

impl Span {
    pub fn text(&self) -> &str {
        match &self.content {
            Content::Text(text) | Content::Code(text) => text,
            Content::LineBreak => " ",
            Content::Note { .. } => "",
        }
    }
}

pub fn plain_text(spans: &[Span]) -> String {
    spans.iter().map(Span::text).collect()
}

/// Splits `spans` into stretches that share a link, or have none.
pub fn by_link(spans: &[Span]) -> impl Iterator<Item = (Option<&Link>, &[Span])> {
    spans
        .chunk_by(|a, b| a.link == b.link)
        .map(|group| (group[0].link.as_deref(), group))
}

/// That of the first letter, as with HTML's `dir=auto`.
pub fn direction(spans: &[Span]) -> Option<Direction> {
    spans
        .iter()
        .find_map(|span| match unicode_bidi::get_base_direction(span.text()) {
            unicode_bidi::Direction::Ltr => Some(Direction::LeftToRight),
            unicode_bidi::Direction::Rtl => Some(Direction::RightToLeft),
            unicode_bidi::Direction::Mixed => None,
        })
}

impl Block {
    pub fn direction(&self) -> Option<Direction> {
        match self {
            Self::Paragraph(spans) | Self::Heading { spans, .. } => direction(spans),
            Self::Code(_) => Some(Direction::LeftToRight),
            Self::Quote { blocks, .. } => blocks.iter().find_map(Self::direction),
            Self::List(list) => list
                .items
                .iter()
                .flat_map(|item| &item.blocks)
                .find_map(Self::direction),
            Self::Table(table) => table.rows.iter().flatten().find_map(|cell| direction(cell)),
            Self::Rule => None,
        }
    }
}
