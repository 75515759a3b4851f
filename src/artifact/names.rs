//! File names: made safe, stamped with their run, and kept apart.

use std::collections::HashSet;

use crate::store::Task;

/// Leaves room for a stamp within the 255 bytes that file systems allow.
const LONGEST_NAME: usize = 200;
const LONGEST_EXTENSION: usize = 16;

/// A name from outside as one path component that is harmless on any system. Accents are kept.
pub fn safe_name(name: &str) -> String {
    let reorders_text = |c| matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let cleaned: String = (name.chars())
        .filter(|&c| !c.is_control() && !reorders_text(c))
        .map(|c| if r#"/\:*?"<>|"#.contains(c) { '-' } else { c })
        .collect();
    let cleaned = cleaned
        .trim_start_matches(['.', '-', ' '])
        .trim_end_matches(['.', ' ']);
    let (stem, extension) = split_extension(if cleaned.is_empty() { "file" } else { cleaned });
    let stem = &stem[..stem.floor_char_boundary(LONGEST_NAME - extension.len())];
    format!("{stem}{extension}")
        .trim_end_matches(['.', ' '])
        .to_owned()
}

/// The date and the end of the execution's id, such as `20260817-929c`.
pub(super) fn stamp(task: &Task) -> String {
    let date = jiff::Timestamp::from(task.started_at.unwrap_or(task.created_at)).strftime("%Y%m%d");
    format!("{date}-{}", &task.execution[task.execution.len() - 4..])
}

pub fn with_suffix(name: &str, suffix: &str) -> String {
    let (stem, extension) = split_extension(name);
    format!("{stem}-{suffix}{extension}")
}

fn split_extension(name: &str) -> (&str, &str) {
    let Some(dot) = name
        .rfind('.')
        .filter(|dot| name.len() - dot <= LONGEST_EXTENSION)
    else {
        return (name, "");
    };
    name.split_at(name[..dot].strip_suffix(".tar").map_or(dot, str::len))
}

/// Hands out each name once, numbering the repeats.
#[derive(Default)]
pub(super) struct Distinct(HashSet<String>);

impl Distinct {
    pub(super) fn claim(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        let mut copy = 1;
        while !self.0.insert(candidate.clone()) {
            copy += 1;
            candidate = with_suffix(name, &copy.to_string());
        }
        candidate
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn names_keep_their_accents_and_lose_their_paths() {
        assert_eq!(safe_name("Životopis 2027.pdf"), "Životopis 2027.pdf");
        assert_eq!(safe_name("../../etc/passwd"), "etc-passwd");
        assert_eq!(safe_name("invoice\u{202e}fdp.exe"), "invoicefdp.exe");
        assert_eq!(safe_name(".."), "file");
    }

    #[test]
    fn a_suffix_goes_before_the_whole_extension() {
        assert_eq!(with_suffix("research.md", "x"), "research-x.md");
        assert_eq!(with_suffix("site.tar.gz", "x"), "site-x.tar.gz");
        assert_eq!(with_suffix("Makefile", "x"), "Makefile-x");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_name_becomes_one_short_path_component(name in r"[./\\ a-zé你\x00\n-]{0,300}") {
            let safe = safe_name(&name);
            prop_assert!((1..=LONGEST_NAME).contains(&safe.len()));
            prop_assert!(!safe.contains(['/', '\\', '\0', '\n']) && !safe.starts_with(['.', '-']));
        }
    }
}
