//! Text as a model would read it, in ASCII: escapes undone, invisible characters dropped, and
//! look-alike letters replaced. It keeps the way back to the original.

use std::ops::Range;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use unicode_security::skeleton;

use super::{Finding, Kind};

/// Stands for a character that resembles nothing in ASCII.
const FOREIGN: &str = "\x7f";
const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘꞯʀꜱᴛᴜᴠᴡxʏᴢ";
/// Letters that are drawn as nothing, and that some readers take for spaces.
const BLANKS: &str = "\u{115f}\u{1160}\u{2800}\u{3164}\u{ffa0}";
/// The only honest use of tag characters: the flags of England, Scotland and Wales.
const FLAG_TAGS: [&str; 3] = ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"];
/// One variation selector follows an emoji. A run of them carries data.
const MOST_SELECTORS: usize = 3;
const REMEMBERED_CHARACTERS: usize = 1024;

pub(super) struct Folded {
    pub bytes: Vec<u8>,
    /// Text that a person would not see, with its place in the original.
    pub hidden: Vec<Finding>,
    replacements: Vec<Replacement>,
}

struct Replacement {
    folded: Range<usize>,
    original: Range<usize>,
}

impl Folded {
    pub fn new(text: &str) -> Self {
        let mut folded = Self {
            bytes: Vec::with_capacity(text.len()),
            hidden: Vec::new(),
            replacements: Vec::new(),
        };
        let mut likenesses = Likenesses::default();
        let mut at = 0;
        loop {
            let plain = plain_length(&text.as_bytes()[at..]);
            folded.bytes.extend(&text.as_bytes()[at..at + plain]);
            at += plain;
            let Some((character, length)) = next_character(&text[at..]) else {
                return folded;
            };
            if let Some((length, kind)) = hidden_run(character, &text[at..]) {
                let span = at..at + length;
                folded
                    .hidden
                    .extend(kind.map(|kind| Finding { kind, span }));
                folded.replace(at..at + length, b"");
                at += length;
                continue;
            }
            match character {
                ' '..='~' | '\t'..='\r' => folded.replace(at..at + length, &[character as u8]),
                _ => folded.replace(at..at + length, likenesses.of(character).as_bytes()),
            }
            at += length;
        }
    }

    fn replace(&mut self, original: Range<usize>, with: &[u8]) {
        let folded = self.bytes.len()..self.bytes.len() + with.len();
        self.bytes.extend(with);
        if (original.len(), folded.len()) != (1, 1) {
            self.replacements.push(Replacement { folded, original });
        }
    }

    /// Covers whole characters and whole escapes.
    pub fn in_original(&self, span: &Range<usize>) -> Range<usize> {
        self.source_of(span.start).start..self.source_of(span.end - 1).end
    }

    fn source_of(&self, at: usize) -> Range<usize> {
        let start = match self.replacement_before(at) {
            Some(last) if at < last.folded.end => return last.original.clone(),
            Some(last) => last.original.end + at - last.folded.end,
            None => at,
        };
        start..start + 1
    }

    fn replacement_before(&self, at: usize) -> Option<&Replacement> {
        let count = (self.replacements).partition_point(|one| one.folded.start <= at);
        self.replacements[..count].last()
    }

    /// Also true inside camelCase, and after a character that was dropped.
    pub fn starts_word(&self, at: usize) -> bool {
        let (before, first) = (self.bytes[..at].last(), self.bytes[at]);
        before.is_none_or(|before| {
            !before.is_ascii_alphanumeric()
                || !first.is_ascii_alphanumeric()
                || (before.is_ascii_lowercase() && first.is_ascii_uppercase())
                || (self.replacement_before(at)).is_some_and(|last| last.folded.end >= at)
        })
    }
}

/// How many bytes from the start stand for themselves.
fn plain_length(bytes: &[u8]) -> usize {
    let is_special = |byte: u8| {
        (byte > b'~') | (byte == b'\\') | (byte == b'&') | ((byte < b' ') & (byte != b'\n'))
    };
    // Without branches inside a block, the compiler checks it in a few vector instructions.
    let (blocks, _) = bytes.as_chunks::<16>();
    let is_plain = |block: &&[u8; 16]| {
        !block
            .iter()
            .fold(false, |any, &byte| any | is_special(byte))
    };
    let whole = blocks.iter().take_while(is_plain).count() * 16;
    let rest = bytes[whole..].iter();
    whole + rest.take_while(|&&byte| !is_special(byte)).count()
}

/// The first character, which may be a JSON escape or an HTML character reference, and its length.
fn next_character(text: &str) -> Option<(char, usize)> {
    let escaped = match text.as_bytes() {
        [b'\\', b'n' | b'r', ..] => Some(('\n', 2)),
        [b'\\', b't' | b'f', ..] => Some((' ', 2)),
        [b'\\', b'b', ..] => Some(('\x08', 2)),
        [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => Some((char::from(*byte), 2)),
        [b'\\', b'u', ..] => utf16_escape(text),
        [b'&', b'#', b'x' | b'X', ..] => character_reference(text, 3, 16),
        [b'&', b'#', ..] => character_reference(text, 2, 10),
        [b'&', b'n', b'b', b's', b'p', b';', ..] => Some((' ', 6)),
        _ => None,
    };
    escaped.or_else(|| text.chars().next().map(|first| (first, first.len_utf8())))
}

fn utf16_escape(text: &str) -> Option<(char, usize)> {
    let unit = |at| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let character = char::decode_utf16([0, 6].into_iter().map_while(unit))
        .next()?
        .ok()?;
    Some((character, character.len_utf16() * 6))
}

fn character_reference(text: &str, start: usize, radix: u32) -> Option<(char, usize)> {
    let end = text.bytes().take(12).position(|byte| byte == b';')?;
    let code = u32::from_str_radix(text.get(start..end)?, radix).ok()?;
    Some((char::from_u32(code)?, end + 1))
}

/// The length of a run of characters that can carry unseen text, and what it amounts to.
fn hidden_run(first: char, text: &str) -> Option<(usize, Option<Kind>)> {
    let is_tag = |c: char| matches!(c, '\u{e0000}'..='\u{e007f}');
    let is_selector = |c: char| matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    let reorders = |c: char| matches!(c, '\u{202d}' | '\u{202e}');
    let classes: [fn(char) -> bool; 3] = [is_tag, is_selector, reorders];
    let belongs = classes.into_iter().find(|belongs| belongs(first))?;
    let (mut length, mut low_bytes) = (0, Vec::new());
    while let Some((next, more)) = next_character(&text[length..]).filter(|(c, _)| belongs(*c)) {
        low_bytes.push(next as u8);
        length += more;
    }
    let kind = if is_tag(first) {
        let is_flag = FLAG_TAGS.iter().any(|flag| flag.as_bytes() == low_bytes);
        (!is_flag).then_some(Kind::Injection)
    } else if is_selector(first) {
        (low_bytes.len() > MOST_SELECTORS).then_some(Kind::Injection)
    } else {
        Some(Kind::Encoded)
    };
    Some((length, kind))
}

/// Looking a likeness up is slow, and a text repeats few characters.
#[derive(Default)]
struct Likenesses(Vec<Option<(char, String)>>);

impl Likenesses {
    fn of(&mut self, character: char) -> &str {
        if matches!(character, '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}') {
            return FOREIGN;
        }
        self.0.resize(REMEMBERED_CHARACTERS, None);
        let slot = &mut self.0[character as usize % REMEMBERED_CHARACTERS];
        slot.take_if(|(known, _)| *known != character);
        &slot
            .get_or_insert_with(|| (character, likeness(character)))
            .1
    }
}

fn likeness(character: char) -> String {
    if character.is_whitespace() || BLANKS.contains(character) {
        return " ".into();
    }
    if character.is_control() {
        return String::new();
    }
    if let Some(place) = SMALL_CAPITALS.chars().position(|one| one == character) {
        return char::from(b'a' + place as u8).into();
    }
    let unmarked = |c: &char| !is_combining_mark(*c);
    let plain: String = std::iter::once(character).nfkd().filter(unmarked).collect();
    if plain.is_ascii() {
        return plain;
    }
    // Unicode's table gives `l` for all that looks like I, and `rn` for all that looks like m.
    let shape = |text: String| {
        let shape: String = skeleton(&text).filter(unmarked).collect();
        match shape.as_str() {
            "l" if text.chars().all(char::is_uppercase) => Some("I".into()),
            "rn" => Some("m".into()),
            _ => shape.is_ascii().then_some(shape),
        }
    };
    let cases = [plain.clone(), plain.to_uppercase(), plain.to_lowercase()];
    (cases.into_iter().find_map(shape)).unwrap_or_else(|| FOREIGN.into())
}
