//! Cutting a text that has no pages of its own into pages.

/// About a printed page.
const PAGE_BYTES: usize = 4000;

/// Cuts after a paragraph, or else a line, or else a word. Nothing is lost but outer white space.
pub(super) fn paginate(text: &str) -> Vec<String> {
    let mut rest = text.trim();
    let mut pages = Vec::new();
    while !rest.is_empty() {
        let window = &rest[..rest.floor_char_boundary(PAGE_BYTES)];
        let after = |gap: &str| Some(window.rfind(gap)? + gap.len());
        let mut cuts = ["\n\n", "\n", " "].into_iter().filter_map(after);
        let cut = cuts.find(|&cut| window.len() < rest.len() && cut > PAGE_BYTES / 2);
        let (page, others) = rest.split_at(cut.unwrap_or(window.len()));
        pages.push(page.to_owned());
        rest = others;
    }
    pages
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_are_bounded_and_add_up_to_the_text() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["word", " ", "\n", "\n\n", "é", "你好", "👍"];
        for _ in 0..50 {
            let (kinds, length) = (random.usize(0..pieces.len()), random.usize(0..9000));
            let text: String = (0..length)
                .map(|_| pieces[random.usize(kinds..7)])
                .collect();
            let pages = paginate(&text);
            assert_eq!(pages.concat(), text.trim());
            assert!(pages.iter().all(|page| page.len() <= PAGE_BYTES));
            assert!((pages.iter().rev().skip(1)).all(|page| page.len() > PAGE_BYTES / 2));
        }
    }
}
