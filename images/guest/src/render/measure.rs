//! Estimates how wide text is, to size table columns and find words that fit no line.
//!
//! Widths are in ems and err on the wide side. Estimating spares Typst a trial layout of each cell.

use std::ops::Range;

use unicode_width::UnicodeWidthChar;

use super::document::{Content, Span, Table};

/// Both sides of a cell together.
pub const CELL_PADDING: f32 = 1.3;
/// A column need not be wide enough for a longer word, which is then broken.
const LONGEST_WHOLE_WORD: f32 = 12.0;
const NOTE_MARK: f32 = 1.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Face {
    Regular,
    Bold,
    Mono,
}

impl Face {
    pub fn of(span: &Span, in_bold: bool) -> Self {
        match span.content {
            Content::Code(_) => Self::Mono,
            _ if in_bold || span.style.bold => Self::Bold,
            _ => Self::Regular,
        }
    }

    pub fn width(self, character: char) -> f32 {
        let regular = match character {
            ' '..='~' if self == Self::Mono => 0.6,
            ' ' | 'i' | 'j' | 'l' | '.' | ',' | ':' | ';' | '!' | '\'' => 0.28,
            'f' | 't' | 'I' | 'J' | '(' | ')' | '[' | ']' | '-' | '/' => 0.37,
            'c' | 'r' | 's' | 'z' => 0.49,
            'm' | 'w' | 'M' | 'W' | '@' | '%' => 0.94,
            'A'..='Z' | '&' | '#' => 0.76,
            '0'..='9' | 'a' | 'e' | 'k' | 'v' | 'x' | 'y' => 0.575,
            '!'..='~' | 'à'..='ÿ' => 0.62,
            '—' | '…' | 'Ж' | 'Ш' | 'Щ' | 'Ю' | '\u{2190}'..='\u{27BF}' => 1.25,
            '\u{1F000}'..='\u{1FAFF}' => 1.25,
            _ => [0.0, 0.76, 1.0][character.width().unwrap_or(0).min(2)],
        };
        if self == Self::Bold {
            regular * 1.08
        } else {
            regular
        }
    }
}

/// The width of the text since the last place where a line may break.
#[derive(Default)]
pub struct Word {
    pub width: f32,
    after_space: bool,
}

impl Word {
    pub fn push(&mut self, character: char, face: Face) {
        // No line starts with closing punctuation, even after a space.
        let starts_word = self.after_space && !"!?,.:;)]}/ ".contains(character);
        if starts_word || is_written_without_spaces(character) {
            self.width = 0.0;
        }
        self.after_space = character == ' ';
        self.width += face.width(character);
    }

    /// Without the space that follows it.
    pub fn is_wider_than(&self, width: f32) -> bool {
        !self.after_space && self.width > width
    }
}

/// Chinese and Japanese; Thai and Lao; Burmese; Khmer.
fn is_written_without_spaces(character: char) -> bool {
    matches!(character,
        '\u{3041}'..='\u{30FA}' | '\u{3400}'..='\u{9FFF}' | '\u{0E01}'..='\u{0EFF}'
        | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}')
}

/// The widths, padding included, between which a column looks right.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Holds the longest word.
    pub least: f32,
    /// Holds the longest line.
    pub most: f32,
}

pub fn cell_extent(spans: &[Span], in_bold: bool) -> Extent {
    let (mut least, mut most) = (1.5_f32, 1.5_f32);
    for line in spans.split(|span| span.content == Content::LineBreak) {
        let (mut word, mut width) = (Word::default(), 0.0);
        for span in line {
            let face = Face::of(span, in_bold);
            for character in span.text().chars() {
                word.push(character, face);
                width += face.width(character);
                least = least.max(word.width);
            }
            if matches!(span.content, Content::Note { .. }) {
                width += NOTE_MARK;
                least = least.max(word.width + NOTE_MARK);
            }
        }
        most = most.max(width);
    }
    // Prose set one word to a line is unreadable, however short the words.
    let least = least.max((most / 4.0).min(7.0)).min(LONGEST_WHOLE_WORD);
    Extent {
        least: least + CELL_PADDING,
        most: most.max(least) + CELL_PADDING,
    }
}

/// Neighbouring columns that fit across the page together.
pub struct Band {
    pub columns: Range<usize>,
    /// The size of its text, as a fraction of the usual size.
    pub scale: f32,
    /// In ems of the scaled text.
    pub widths: Vec<f32>,
}

/// Fits a table into `available` ems: by wrapping cells, then by smaller text, and last by
/// continuing the remaining columns below.
pub fn bands(table: &Table, available: f32) -> Vec<Band> {
    const SMALLEST_SCALE: f32 = 0.66;
    const SCALE_WHEN_SPLIT: f32 = 0.8;
    let extents = column_extents(table);
    let total: f32 = extents.iter().map(|extent| extent.least).sum();
    let count = if total * SMALLEST_SCALE <= available {
        1.0
    } else {
        (total * SCALE_WHEN_SPLIT / available).ceil()
    };
    let mut bands = Vec::new();
    let (mut start, mut filled) = (0, 0.0);
    for (index, extent) in extents.iter().enumerate() {
        let boundary = total * (bands.len() + 1) as f32 / count;
        if index > start && filled + extent.least / 2.0 > boundary {
            bands.push(band(&extents, start..index, available));
            start = index;
        }
        filled += extent.least;
    }
    bands.push(band(&extents, start..extents.len(), available));
    bands
}

fn column_extents(table: &Table) -> Vec<Extent> {
    let mut extents = vec![
        Extent {
            least: 0.0,
            most: 0.0
        };
        table.alignments.len()
    ];
    for (index, row) in table.rows.iter().enumerate() {
        for (column, cell) in extents.iter_mut().zip(row) {
            let cell = cell_extent(cell, index == 0);
            column.least = column.least.max(cell.least);
            column.most = column.most.max(cell.most);
        }
    }
    extents
}

fn band(extents: &[Extent], columns: Range<usize>, available: f32) -> Band {
    let extents = &extents[columns.clone()];
    let least: f32 = extents.iter().map(|extent| extent.least).sum();
    let most: f32 = extents.iter().map(|extent| extent.most).sum();
    let scale = (available / least).min(1.0);
    let available = available / scale;
    let widths = if most <= available {
        extents
            .iter()
            .map(|extent| extent.most * available / most)
            .collect()
    } else {
        // The root keeps one very long cell from starving the other columns.
        let want = |extent: &Extent| (extent.most - extent.least).sqrt() + f32::EPSILON;
        let spare = (available - least).max(0.0) / extents.iter().map(want).sum::<f32>();
        extents
            .iter()
            .map(|extent| extent.least + spare * want(extent))
            .collect()
    };
    Band {
        columns,
        scale,
        widths,
    }
}
