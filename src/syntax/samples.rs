//! Generated markdown, for the tests of whatever converts it.

use proptest::{collection::vec, prelude::*, sample::select};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "**", "*", "_", "~~", "`", "\n```rust\n", "\n```\n", "\n", "\n\n", " ", "\n- ", "\n  1. ", "\n> ",
    "\n# ", "\n|a|b|\n|-|-|\n", "|", "[", "](https://example.com/?a&b=\")", "<", ">", "&", "&amp;",
    "<b>", "<!channel>", "<a@example.com>", "word", "Žluť", "👍", "你好", "\r\n", "![", "\"", "\\", "\t",
    "](javascript:f())", "](java&#9;script:f())", "](data:text/html,a)", "](//example.com)",
    "](a.png \"\\\" onload=\\\"f()\")", "<script>", "<img src=x onerror=f()>", "<!--", "&lt;", "&#0;",
    "\n- [ ] ", "\n[a]: b\n", "[a]", "\n999999999. ",
];
/// Each `§` becomes a word.
#[rustfmt::skip]
const INLINES: &[&str] = &[
    "§", "**§**", "*§ `§`*", "~~§~~", "[§](https://example.com)", "[§](relative)", "![§](a.png)",
    "<§>", "<b>§</b>", "`§ | §`", "|", "*", "`", "[", "<", "&", "\\", "👍",
];

/// Pieces of markup in any order, harmful ones among them.
pub fn jumble() -> impl Strategy<Value = String> {
    vec(select(PIECES), 0..120).prop_map(|pieces| pieces.concat())
}

/// Nested blocks, and the words in them that a reader must see, in order.
pub fn document() -> impl Strategy<Value = (String, Vec<String>)> {
    let line = || vec(select(INLINES), 0..5).prop_map(|more| format!("§ {}", more.join(" ")));
    let leaf = (0..5, line(), line()).prop_map(|(kind, a, b)| match kind {
        0 => format!("{a}\n{b}"),
        1 => format!("## {a}"),
        2 => format!("```rust\n{a}\n\n{b}\n```"),
        3 => format!("<div>\n{a}\n</div>"),
        _ => format!("| § | § |\n|---|---|\n| {a} | {b} |\n| {b}"),
    });
    let block = leaf.prop_recursive(4, 24, 3, |inner| {
        let markers = select(&[("> ", "\n> "), ("- ", "\n  "), ("1. ", "\n   ")][..]);
        (markers, vec(inner, 1..3)).prop_map(|((first, later), blocks)| {
            format!("{first}{}", blocks.join("\n\n").replace('\n', later))
        })
    });
    vec(block, 1..8).prop_map(|blocks| {
        let (mut text, mut words) = (String::new(), Vec::new());
        for piece in blocks.join("\n\n").split_inclusive('§') {
            let word = format!("w{}x", words.len());
            text += &piece.replace('§', &word);
            words.extend(piece.ends_with('§').then_some(word));
        }
        (text, words)
    })
}

/// The first of the words that the text lacks, or has out of order.
pub fn first_lost<'a>(words: &'a [String], mut text: &str) -> Option<&'a String> {
    words.iter().find(|word| {
        let after = text.split_once(word.as_str()).map(|(_, after)| after);
        text = after.unwrap_or_default();
        after.is_none()
    })
}
