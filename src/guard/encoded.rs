//! Base64 and hexadecimal that hold readable text. Hashes, ids and images do not, and pass.

use std::ops::Range;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use super::{Finding, Kind};

const SHORTEST_DECODED: usize = 24;
/// A shorter run is reported only for what it holds.
const SHORTEST_REPORTED: usize = 48;
/// Programs wrap base64 at 60 to 76 columns.
const WRAPPED_LINE: Range<usize> = 60..77;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// `inspect` gives the gravest finding in a decoded text.
pub(super) fn find(text: &[u8], inspect: impl Fn(&str) -> Option<Kind>) -> Vec<Finding> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(span) = next_run(text, at) {
        at = span.end;
        let Some(decoded) = readable(&text[span.start..][..SHORTEST_DECODED])
            .and_then(|_| readable(&text[span.clone()]))
        else {
            continue;
        };
        let kind = (inspect(&decoded).filter(|kind| kind.is_high()))
            .or((span.len() >= SHORTEST_REPORTED).then_some(Kind::Encoded));
        found.extend(kind.map(|kind| Finding { kind, span }));
    }
    found
}

fn is_digit(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() | (*byte == b'+') | (*byte == b'/')
}

/// Looks at each stretch from its end, so that most of ordinary text is never read.
fn next_run(text: &[u8], mut start: usize) -> Option<Range<usize>> {
    while let Some(other) =
        (text.get(start..start + SHORTEST_DECODED)?.iter()).rposition(|byte| !is_digit(byte))
    {
        start += other + 1;
    }
    let mut line = start;
    loop {
        let end = line
            + text[line..]
                .iter()
                .take_while(|byte| is_digit(byte))
                .count();
        let line_break = text[end..]
            .iter()
            .take(2)
            .take_while(|byte| b"\r\n".contains(byte))
            .count();
        let next = text.get(end + line_break..end + line_break + 4);
        let goes_on = line_break > 0
            && next.is_some_and(|next| next.iter().all(|byte| is_digit(byte) || *byte == b'='));
        if !(goes_on && WRAPPED_LINE.contains(&(end - line))) {
            let padding = text[end..].iter().take(2).take_while(|byte| **byte == b'=');
            return Some(start..end + padding.count());
        }
        line = end + line_break;
    }
}

fn readable(run: &[u8]) -> Option<String> {
    let mut digits: Vec<u8> = run.iter().copied().filter(is_digit).collect();
    // A last digit that completes no byte must not spoil the rest.
    let bytes = hex::decode(&digits[..digits.len() & !1]).ok().or_else(|| {
        digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
        LENIENT.decode(&digits).ok()
    })?;
    let is_legible = |byte: &&u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    (bytes.iter().filter(is_legible).count() * 10 >= bytes.len() * 9)
        .then(|| String::from_utf8_lossy(&bytes).into_owned())
}
