//! Text as search compares it, in any script.

use sha2::{Digest, Sha256};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// Without case, accents, optional vowel marks or runs of white space.
pub(super) fn fold(text: &str) -> String {
    // Through upper case, so that ß meets SS, and ς meets σ.
    let letters = text
        .nfkd()
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .filter(|c| !is_optional(*c));
    letters
        .nfc()
        .collect::<String>()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn is_optional(c: char) -> bool {
    match c {
        // Accents.
        '\u{300}'..='\u{36f}' => true,
        // Hebrew's points.
        '\u{591}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}' => true,
        // Arabic's tatweel and vowel marks.
        '\u{640}' | '\u{64b}'..='\u{65f}' => true,
        // What cannot be seen.
        '\0' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}' => true,
        _ => false,
    }
}

/// The words of folded text. A script without spaces gives each character and each pair of them.
pub(super) fn split(folded: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    for word in folded.split(|c: char| !c.is_alphanumeric() && !is_combining_mark(c)) {
        let (mut spaced_from, mut previous) = (0, None);
        for (at, c) in word.char_indices() {
            let end = at + c.len_utf8();
            if is_unspaced(c) {
                terms.extend([
                    &word[spaced_from..at],
                    &word[at..end],
                    &word[previous.unwrap_or(end)..end],
                ]);
                spaced_from = end;
            }
            previous = is_unspaced(c).then_some(at);
        }
        terms.push(&word[spaced_from..]);
    }
    terms.retain(|term| !term.is_empty());
    terms
}

/// Put before each of a project's terms, so that its searches never read another's entries. It is
/// digits, which the stemmer passes over.
pub(super) fn prefix(project: &str) -> String {
    let hash = Sha256::digest(project);
    format!(
        "{:010}",
        u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])
    )
}

/// Thai, Lao, Tibetan, Myanmar, Khmer, kana, Han, and Hangul, whose particles join the word.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3134f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_accents_and_width_make_no_difference() {
        assert_eq!(
            fold("Příliš  ŽLUŤOUČKÝ\r\nStraße ＡＢＣ ΟΔΌΣ"),
            fold("prilis zlutoucky STRASSE abc οδος")
        );
    }

    #[test]
    fn words_keep_their_vowel_signs_and_unspaced_scripts_give_pairs() {
        assert_eq!(
            split("हिन्दी, v2東京to"),
            ["हिन्दी", "v2", "東", "京", "東京", "to"]
        );
    }
}
