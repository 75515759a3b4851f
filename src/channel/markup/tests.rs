use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    channel::{slack::mrkdwn::MRKDWN, telegram::html},
    syntax::samples::{document, first_lost, jumble},
};

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

fn is_well_nested(html: &str) -> bool {
    let mut open = Vec::new();
    let closes_in_order = html.split('<').skip(1).all(|tag| {
        let name = tag.split(['>', ' ']).next().unwrap();
        match name.strip_prefix('/') {
            Some(name) => open.pop() == Some(name),
            None => {
                open.push(name);
                ["b", "i", "s", "a", "code", "pre", "blockquote"].contains(&name)
            }
        }
    });
    closes_in_order && open.is_empty()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn telegram_parts_are_valid_and_short_and_lose_nothing(markdown in jumble(), longest_text in 2..200_usize) {
        let parts = Dialect { longest_text, ..html::HTML }.split(&markdown);
        prop_assert_eq!(parts.is_empty(), markdown.trim().is_empty());
        let mut whole = String::new();
        for part in &parts {
            let seen = html::plain(part);
            prop_assert!(is_well_nested(part), "{part}");
            prop_assert!(!seen.trim().is_empty() && seen.encode_utf16().count() <= longest_text);
            whole += &seen;
        }
        prop_assert_eq!(without_spaces(&whole), without_spaces(&read::read(&markdown).text));
    }

    #[test]
    fn slack_parts_fit_and_open_nothing_but_links(markdown in jumble(), copies in 1..30_usize) {
        for part in MRKDWN.split(&markdown.repeat(copies)) {
            prop_assert!(part.chars().count() <= 3000);
            prop_assert_eq!(part.matches('<').count(), part.matches("<https://").count());
        }
    }

    #[test]
    fn every_word_reaches_both_services((markdown, words) in document(), longest_text in 2..200_usize) {
        let parts = Dialect { longest_text, ..html::HTML }.split(&markdown);
        let seen: String = parts.iter().map(|part| html::plain(part)).collect();
        prop_assert_eq!(first_lost(&words, &seen), None);
        prop_assert_eq!(first_lost(&words, &MRKDWN.split(&markdown).concat()), None);
    }

    #[test]
    fn plain_words_come_out_as_they_went_in(words in "[a-zé你👍]{1,30}( [a-z<&]{1}[0-9]? [a-zé你👍]{1,30}){0,400}") {
        let parts: Vec<String> = html::HTML.split(&words).iter().map(|part| html::plain(part)).collect();
        prop_assert_eq!(parts.join(" "), words);
    }
}

#[test]
fn heavy_markup_is_split_before_telegram_would_refuse_or_flatten_it() {
    let link = format!("[x](https://example.com/{}) ", "a".repeat(1500));
    for markdown in [
        link.repeat(100),
        "**a** b ".repeat(1000),
        ">".repeat(50_000) + " deep",
    ] {
        let parts = html::HTML.split(&markdown);
        assert!(!parts.is_empty() && parts.iter().all(|part| (html::HTML.fits)(part)));
    }
}

#[test]
fn a_pipe_in_a_cell_does_not_cost_the_rest_of_its_row() {
    let table = "| Command | Does |\n|---|---|\n| ls | wc | counts files |\n| ls | lists |";
    assert_eq!(
        read::read(table).text,
        "Command | Does\nls | wc | counts files\nls | lists"
    );
}
