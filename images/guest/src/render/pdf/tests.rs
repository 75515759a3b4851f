use typst::layout::{Frame, FrameItem};
use typst::model::Destination;

use super::*;
use crate::render::markdown::parse;
use crate::render::tests::TYPESETTER;

fn pages(markdown: &str) -> Vec<Page> {
    TYPESETTER.pages(&parse(markdown.as_bytes(), "")).unwrap()
}

/// Everything drawn in `frame`, with its distance from the left edge.
fn items(frame: &Frame) -> Vec<(f64, &FrameItem)> {
    let mut found = Vec::new();
    for (position, item) in frame.items() {
        let inner = match item {
            FrameItem::Group(group) => items(&group.frame),
            _ => vec![(0.0, item)],
        };
        found.extend(
            inner
                .into_iter()
                .map(|(x, item)| (x + position.x.to_pt(), item)),
        );
    }
    found
}

/// Without spaces, which line breaks swallow.
fn text(page: &Page) -> String {
    let pieces = items(&page.frame)
        .into_iter()
        .filter_map(|(_, item)| match item {
            FrameItem::Text(text) => Some(text.text.as_str()),
            _ => None,
        });
    pieces.flat_map(str::split_whitespace).collect()
}

fn inner_links(page: &Page) -> usize {
    let is_inner = |item| matches!(item, &FrameItem::Link(Destination::Location(_), _));
    items(&page.frame)
        .into_iter()
        .filter(|(_, item)| is_inner(item))
        .count()
}

#[test]
fn text_that_looks_like_typst_is_printed_as_it_is() {
    let code = r#"#read("x") $5 and $10 @pat ");#panic(" \u{41} ]] // /* = ~ -- \"#;
    let escaped = code.replace('\\', "\\\\");
    for markdown in [
        escaped.clone(),
        format!("# {escaped}"),
        format!("`{code}`"),
        format!("```\n{code}\n```"),
        format!("|{escaped} |\n|-|"),
    ] {
        assert_eq!(
            text(&pages(&markdown)[0]),
            code.replace(' ', "") + "1/1",
            "{markdown}"
        );
    }
}

#[test]
fn typst_can_read_no_file_and_no_package() {
    for source in ["#read(\"Cargo.toml\")", "#import \"@preview/x:1.0.0\""] {
        let error = TYPESETTER.compile(source).unwrap_err();
        assert!(error.contains("access denied"), "{error}");
    }
}

#[test]
fn a_link_to_a_missing_heading_is_plain_text() {
    let page = &pages("# Café\n\n[a](#café) [b](#nowhere)")[0];
    assert_eq!((text(page).as_str(), inner_links(page)), ("Caféab1/1", 1));
}

#[test]
fn a_table_repeats_its_header_on_every_numbered_page() {
    let pages = pages(&format!("|Head|\n|-|\n{}", "|cell|\n".repeat(100)));
    assert!(pages.len() > 1);
    for (page, number) in pages.iter().zip(1..) {
        let text = text(page);
        assert!(text.starts_with("Headcell"), "{text}");
        assert!(
            text.ends_with(&format!("cell{number}/{}", pages.len())),
            "{text}"
        );
    }
}

#[test]
fn a_note_is_printed_once_wherever_its_mark_is() {
    let long_table = format!("- |a[^n]|\n  |-|\n{}", "  |b|\n".repeat(100));
    for body in [
        "a[^n] b[^n]",
        "[^n]",
        "# a[^n]",
        "- > a[^n]",
        "|a|\n|-|\n|[^n]|",
        "|a[^n]|\n|-|",
        &long_table,
    ] {
        let all: String = pages(&format!("{body}\n\n[^n]: Remark[^n]"))
            .iter()
            .map(text)
            .collect();
        assert_eq!(all.matches("Remark").count(), 1, "{body}");
    }
}

#[test]
fn long_words_and_wide_tables_stay_whole_and_inside_the_margins() {
    let word = "x".repeat(600);
    for markdown in [
        word.clone(),
        format!("# {word}"),
        format!("https://a.org/{word}"),
        format!("```\n{word}\n```"),
        format!("{}`{word}`", "> 1. ".repeat(20)),
        format!("a[^n]\n\n[^n]: {word}"),
        format!("|a|b|\n|-|-|\n|{word}|c|"),
        format!(
            "{}\n{}\n{}",
            "|a".repeat(60),
            "|-".repeat(60),
            "|xxxxxxxxxx".repeat(60)
        ),
    ] {
        let pages = pages(&markdown);
        assert_eq!(
            pages
                .iter()
                .map(text)
                .collect::<String>()
                .matches('x')
                .count(),
            600
        );
        for (x, item) in pages.iter().flat_map(|page| items(&page.frame)) {
            if let FrameItem::Text(text) = item {
                assert!(x + text.width().to_pt() < 530.0, "{markdown}");
            }
        }
    }
}

#[test]
fn a_hebrew_paragraph_starts_at_the_right_margin() {
    let left_edge = |markdown| {
        let pages = pages(markdown);
        let items = items(&pages[0].frame);
        items
            .iter()
            .find(|(_, item)| matches!(item, FrameItem::Text(_)))
            .unwrap()
            .0
    };
    assert!(left_edge("שלום") > 450.0);
    assert!(left_edge("hello שלום") < 70.0);
}

#[test]
fn links_and_page_numbers_span_the_parts_of_a_long_document() {
    let markdown = format!(
        "[to the end](#end)\n\n```\n{}```\n\n# End",
        "line\n".repeat(5000)
    );
    assert_eq!(source::parts(&parse(markdown.as_bytes(), "")).len(), 2);
    let pages = pages(&markdown);
    assert_eq!(inner_links(&pages[0]), 1);
    assert_eq!(
        pages
            .iter()
            .map(text)
            .collect::<String>()
            .matches("line")
            .count(),
        5000
    );
    assert!(text(pages.last().unwrap()).ends_with(&format!("End{0}/{0}", pages.len())));
}

#[test]
fn without_fonts_the_error_names_the_variable() {
    let error = Typesetter::new(Fonts::new(std::iter::empty()))
        .pdf(&parse(b"a", ""))
        .unwrap_err();
    assert!(error.contains("VORNIK_FONT_DIRS"), "{error}");
}
