use super::*;
use crate::render::document::{Content, Link};

fn read(markdown: &str) -> Document {
    parse(markdown.as_bytes(), "fallback")
}

fn paragraph(markdown: &str) -> Vec<Span> {
    match read(markdown).blocks.remove(0) {
        Block::Paragraph(spans) => spans,
        other => panic!("not a paragraph: {other:?}"),
    }
}

fn urls(markdown: &str) -> Vec<String> {
    let url = |span: &Span| match span.link.as_deref()? {
        Link::Url(url) => Some(url.clone()),
        Link::Anchor(name) => Some(format!("#{name}")),
    };
    paragraph(markdown).iter().filter_map(url).collect()
}

fn marks(block: &Block) -> Vec<(usize, bool)> {
    let Block::Paragraph(spans) = block else {
        panic!("not a paragraph: {block:?}")
    };
    let mark = |span: &Span| match span.content {
        Content::Note { number, first } => Some((number, first)),
        _ => None,
    };
    spans.iter().filter_map(mark).collect()
}

#[test]
fn raw_html_is_dropped() {
    assert_eq!(
        read("<script>\nalert(1)\n</script>\n\na <b>b</b><!-- c -->"),
        read("a b")
    );
    assert_eq!(read("- <div>x</div>\n\n  a"), read("- <div>y</div>\n\n  a"));
}

#[test]
fn a_br_tag_breaks_the_line() {
    assert_eq!(read("a<br>b<BR />c"), read("a\\\nb\\\nc"));
}

#[test]
fn an_image_becomes_its_alt_text() {
    assert_eq!(
        read("![a *cat*](https://example.org/cat.png)"),
        read("a *cat*")
    );
}

#[test]
fn front_matter_is_shown_as_plain_text() {
    let document = read("---\ntitle: <b>*x*</b>\n---\ntext");
    assert_eq!(document, read("```\ntitle: <b>*x*</b>\n```\ntext"));
    assert_eq!(read("---\n\ntext\n\n---").blocks[0], Block::Rule);
}

#[test]
fn only_web_mail_and_anchor_links_keep_their_target() {
    let kept = "[a](HTTPS://a.org/é) [b](mailto:b@a.org) [c](#Caf%C3%A9) <d@a.org>";
    assert_eq!(
        urls(kept),
        [
            "HTTPS://a.org/%C3%A9",
            "mailto:b@a.org",
            "#café",
            "mailto:d@a.org"
        ]
    );
    for target in [
        "javascript:x",
        "java&#115;cript:x",
        "file:///x",
        "//a.org",
        "x.md",
        "data:,",
    ] {
        assert_eq!(read(&format!("[a]({target})")), read("a"), "{target}");
    }
}

#[test]
fn bare_addresses_become_links_but_file_names_do_not() {
    let text = "(https://a.org/x_y_z). www.b.org, c@a.org, main.rs, ftp://a.org `http://a.org`";
    assert_eq!(
        urls(text),
        ["https://a.org/x_y_z", "http://www.b.org", "mailto:c@a.org"]
    );
    assert_eq!(plain_text(&paragraph(text)), text.replace('`', ""));
}

#[test]
fn a_bare_address_ends_at_chinese_punctuation() {
    assert_eq!(
        urls("见https://a.org/x，然后https://b.org。"),
        ["https://a.org/x", "https://b.org"]
    );
}

#[test]
fn line_endings_and_a_byte_order_mark_make_no_difference() {
    let clean = "---\na: b\n---\n# Title\n\n```sh\nls\n```\n";
    assert_eq!(
        read(&format!("\u{FEFF}{}", clean.replace('\n', "\r\n"))),
        read(clean)
    );
    assert_eq!(read(&clean.replace('\n', "\r")), read(clean));
}

#[test]
fn unprintable_bytes_are_replaced_or_dropped() {
    assert_eq!(
        parse(b"a\0b\xFFc\x1B&#1;", "fallback"),
        read("a\u{FFFD}b\u{FFFD}c")
    );
}

#[test]
fn the_title_is_the_first_heading_or_else_the_fallback() {
    assert_eq!(read("text\n\n## A *b*\n# C").title, "A b");
    assert_eq!(read("").title, "fallback");
}

#[test]
fn repeated_headings_get_anchors_of_their_own() {
    let anchors = read("# Déjà vu!\n# Déjà vu\n# Déjà vu 1").anchors;
    assert_eq!(
        ["déjà-vu", "déjà-vu-1", "déjà-vu-1-1"].map(|name| anchors[name]),
        [0, 1, 2]
    );
}

#[test]
fn notes_are_numbered_by_first_mention_and_may_refer_to_each_other() {
    let document = read("x[^b][^c][^B]\n\n[^a]: A[^b]\n[^b]: B[^a][^b]\n[^c]: C\n[^unused]: U");
    assert_eq!(
        marks(&document.blocks[0]),
        [(1, true), (2, true), (3, true), (1, false)]
    );
    assert_eq!(marks(&document.notes[0][0]), [(2, false), (1, false)]);
    assert_eq!(document.notes[2..], [read("C").blocks]);
}

#[test]
fn a_note_with_no_definition_stays_text() {
    assert_eq!(plain_text(&paragraph("x[^gone]")), "x[^gone]");
}

#[test]
fn nesting_past_the_limit_keeps_its_text() {
    let nested = |depth| read(&format!("{}deep\n\nafter", "> ".repeat(depth)));
    assert_eq!(nested(100_000), nested(MAX_NESTING));
}

#[test]
fn tasks_are_read_in_tight_and_loose_lists() {
    for (markdown, tight) in [
        ("- [x] a\n- [ ] b\n- c", true),
        ("- [x] a\n\n- [ ] b\n\n- c", false),
    ] {
        let Block::List(list) = read(markdown).blocks.remove(0) else {
            panic!("not a list")
        };
        let done: Vec<_> = list.items.iter().map(|item| item.done).collect();
        assert_eq!(
            (done, list.tight),
            (vec![Some(true), Some(false), None], tight)
        );
    }
}

#[test]
fn code_is_highlighted_in_the_common_languages() {
    let languages = "python py Rust js ts tsx jsx sh shell go c cpp csharp java ruby sql json yaml \
                     toml nix css kotlin swift";
    for language in languages.split(' ') {
        let lines = Highlighter::new().lines("x = \"a\"\n[\"a\", 1]", language);
        assert!(
            lines.iter().flatten().any(|(token, _)| token.is_some()),
            "{language}"
        );
    }
}

#[test]
fn code_in_an_unknown_language_is_plain_with_its_tabs_expanded() {
    let lines = Highlighter::new().lines("\ta\tb", "no-such-language");
    assert_eq!(lines, [[(None, "    a   b".to_owned())]]);
}
