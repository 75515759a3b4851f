//! Cutting text into pieces of bounded size, at the most natural break in reach.

/// In falling order of preference.
const BREAKS: [&[&str]; 4] = [
    &["\n\n", "\r\n\r\n"],
    &[". ", ".\n", "! ", "? ", "。", "！", "？", "।"],
    &["\n"],
    &[" ", "，", "、"],
];

/// Pieces of at most `size` bytes. Each repeats up to `overlap` bytes of the one before, so that a
/// phrase across a cut is whole in one of them. `overlap` must be under half of `size`.
pub(super) fn cut(text: &str, size: usize, overlap: usize) -> impl Iterator<Item = &str> {
    let mut rest = text.trim();
    std::iter::from_fn(move || {
        if rest.len() <= size {
            return Some(std::mem::take(&mut rest)).filter(|last| !last.is_empty());
        }
        let (earliest, latest) = (
            rest.ceil_char_boundary(size / 2),
            rest.floor_char_boundary(size),
        );
        let last_of = |marks: &[&str]| {
            marks
                .iter()
                .filter_map(|mark| Some(rest[earliest..latest].rfind(mark)? + mark.len()))
                .max()
        };
        let end = BREAKS
            .into_iter()
            .find_map(last_of)
            .map_or(latest, |at| earliest + at);
        let repeat_from = rest.ceil_char_boundary(end - overlap);
        let next = repeat_from
            + rest[repeat_from..end]
                .find(char::is_whitespace)
                .unwrap_or(0);
        let piece = rest[..end].trim_end();
        rest = rest[next..].trim_start();
        Some(piece)
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn pieces_are_bounded_and_lose_nothing(text in "[a-cé你。. \n]{0,400}") {
            let visible = |text: &str| text.replace(char::is_whitespace, "");
            prop_assert_eq!(visible(&cut(&text, 40, 0).collect::<String>()), visible(&text));
            prop_assert!(cut(&text, 40, 12).all(|piece| (1..=40).contains(&piece.len())));
            let (last, text) = (cut(&text, 40, 12).last(), text.trim());
            prop_assert_eq!(last.is_some_and(|last| text.ends_with(last)), !text.is_empty());
        }
    }
}
