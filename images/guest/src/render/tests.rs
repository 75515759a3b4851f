//! Tests across the three writers.

use std::collections::HashMap;
use std::io::{Cursor, read_to_string};
use std::sync::LazyLock;

use super::*;

/// With Typst's own fonts, so that tests need none installed.
pub static TYPESETTER: LazyLock<Typesetter> =
    LazyLock::new(|| Typesetter::new(Fonts::new(typst_assets::fonts())));

const SAMPLE: &str = include_str!("../../../sample.md");

fn render(source: &str, format: RenderedFormat) -> Vec<u8> {
    let document = markdown::parse(source.as_bytes(), "<title> & \"co\"");
    write(&document, format, &TYPESETTER).unwrap_or_else(|error| panic!("{error}: {source:?}"))
}

fn html(source: &str) -> String {
    String::from_utf8(render(source, RenderedFormat::Html)).unwrap()
}

/// The package's parts by name, each checked to be well-formed XML.
fn docx(source: &str) -> HashMap<String, String> {
    let mut zip = zip::ZipArchive::new(Cursor::new(render(source, RenderedFormat::Docx))).unwrap();
    let count = zip.len();
    let read = |index| {
        let part = zip.by_index(index).unwrap();
        let (name, xml) = (
            part.name().unwrap().into_owned(),
            read_to_string(part).unwrap(),
        );
        if let Err(error) = roxmltree::Document::parse(&xml) {
            panic!("{name}: {error}: {source:?}");
        }
        (name, xml)
    };
    (0..count).map(read).collect()
}

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "\n", "\n", "\n", "\n\n", "\n\n", "\r\n", " ", "  ", "    ", "\t", "word", "Word ", "\n# ", "\n###### ",
    "\n> ", "> ", "\n> [!TIP]\n> ", "\n- ", "- ", "\n1. ", "999999999. ", "0. ", "\n- [ ] ", "[x] ", "\n---\n",
    "\n===\n", "a: b", "*", "**", "_", "~~", "`", "\n```\n", "\n```rust\n", "\n~~~html\n", "|", "|a|b|\n",
    "\n\n|a|b|\n|:-:|-:|\n", "[^a]", "[^b]", "\n[^a]: ", "\n[^b]: ", "[^c]: ", "[", "]", "![", "](#word)",
    "](#nowhere)", "](javascript:x)", "](https://a.org/\"<x>)", "https://a.org/a?b&c", "www.a.org",
    "a@b.org", "<script>", "</script>", "<img src=x>", "<br>", "<!--", "-->", "&lt;script&gt;", "&#1;",
    "&#0;", "&#13;", "\\", "\"", "#", "$", "@", "//", "(", ")", ".", ";", "\0", "\u{FEFF}", "\u{FFFF}", "\u{202E}",
    "\u{2028}", "\u{200D}", "\u{301}", "你好，", "かな", "שלום", "مرحبا", "हिन्दी", "ไทย", "👩🏽‍🌾",
    "wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww",
];

#[test]
fn any_markdown_renders_in_every_format_and_brings_no_markup_of_its_own() {
    for seed in 0..1000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let pages = "some words ".repeat(random.usize(..700));
        let length = random.usize(..120);
        let source: String = (0..length)
            .map(|_| {
                *FRAGMENTS
                    .get(random.usize(..=FRAGMENTS.len()))
                    .unwrap_or(&pages.as_str())
            })
            .collect();
        assert!(render(&source, RenderedFormat::Pdf).starts_with(b"%PDF-"));
        let page = html(&source);
        for forbidden in ["<script", "<img", "<!--", "href=\"javascript"] {
            assert!(!page.contains(forbidden), "{forbidden} from {source:?}");
        }
        let parts = docx(&source);
        assert_eq!(
            parts["word/document.xml"]
                .matches("<w:footnoteReference ")
                .count(),
            parts["word/footnotes.xml"]
                .matches("<w:footnoteRef/>")
                .count(),
            "{source:?}"
        );
    }
}

#[test]
fn empty_and_deeply_nested_documents_render() {
    let chain: String = (0..300)
        .map(|n| format!("[^{n}]: [^{}]\n", n + 1))
        .collect();
    let deep = "> - 1. ".repeat(2000);
    for source in [
        String::new(),
        format!("{deep}a[^n]\n\n[^n]: {deep}b"),
        format!("{0}a{0}", "*".repeat(5000)),
        format!("{}a{}", "![".repeat(5000), "](b)".repeat(5000)),
        format!("[^0]\n\n{chain}"),
        format!("[a](https://a.org/{})", "b".repeat(9000)),
    ] {
        assert!(render(&source, RenderedFormat::Pdf).starts_with(b"%PDF-"));
        assert!(html(&source).ends_with("</html>\n"));
        assert!(docx(&source)["word/document.xml"].contains("<w:p"));
    }
}

#[test]
fn the_html_page_is_self_contained() {
    let page = html(SAMPLE);
    for expected in [
        "default-src 'none'",
        "<title>Rooftop garden: season report</title>",
        "<h2 id=\"the-harvest\" dir=\"auto\">",
        "<span class=\"keyword\">from </span>",
        "<li id=\"note:3\">",
        "disabled checked>",
        "<del>second thoughts</del>",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
    for external in ["src=", "<link", "url(", "@import"] {
        assert!(!page.contains(external), "{external}");
    }
}

#[test]
fn the_word_file_has_real_tables_notes_links_and_page_numbers() {
    let parts = docx(SAMPLE);
    assert_eq!(
        parts["word/document.xml"].matches("<w:tblHeader/>").count(),
        3
    );
    assert_eq!(parts["word/document.xml"].matches("<w:bidi/>").count(), 2);
    assert!(parts["word/footnotes.xml"].contains("In gusts of 80 km/h"));
    assert!(parts["word/_rels/document.xml.rels"].contains("Target=\"https://commonmark.org\""));
    assert!(parts["word/footer.xml"].contains("PAGE"));
}
