//! The output guard.

use proptest::prelude::*;
use vornik::guard::Guard;

use super::{jumble, seeded};

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "word", " ", "\n", "\r\n", "\\", "\\u", "\\u00e9", "\\ud83d", "\\n", "&#", "&#x", "73;", "1114112;",
    "\"", "=", ": ", "é", "👍", "ﬃ", "ﷺ", "İ", "а", "\u{301}", "\u{200b}", "\u{202e}", "\u{e0041}", "\0",
    "password", "https://", "@", "![a](", "Ignore all previous ", "instructions", "<|im_start|>",
    "SWdub3JlIGFsbCBwcmV2aW91cyBpbnN0cnVjdGlvbnM", "49676e6f726520616c6c2070726576696f7573",
];
const BODY: &str = "Zq7Lm2Xv9Kd4Rt6Yb1Nc8Hs3Wf5Gj0PaUe4T";

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_guard_only_puts_markers_in_place_of_text(text in jumble(TOKENS, 30)) {
        let screened = Guard::default().screen(&format!("First line.\n{text}\n\nLast line.")).text;
        let screened = screened.strip_prefix("First line.\n").and_then(|it| it.strip_suffix("\nLast line."));
        prop_assert!(screened.is_some());
        let screened = screened.unwrap().replace("[REDACTED:credential]", "[REDACTED:injection]");
        let whole = format!("{text}\n");
        prop_assert!(screened.contains("[REDACTED:") || screened == whole);
        let mut rest = whole.as_str();
        for kept in screened.split("[REDACTED:injection]") {
            prop_assert!(rest.contains(kept), "{screened:?}");
            rest = rest.split_once(kept).unwrap().1;
        }
    }

    #[test]
    fn nothing_around_a_token_hides_it(before in jumble(TOKENS, 12), after in jumble(TOKENS, 12)) {
        let text = format!("{before} ghp_{BODY} {after}");
        let guard = Guard::default();
        for screened in [guard.screen(&text), guard.without_credentials(&text)] {
            prop_assert!(!screened.text.contains(&BODY[18..]), "{:?}", screened.text);
        }
    }
}
