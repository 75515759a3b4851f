//! Telegram's HTML.

use crate::channel::markup::{Dialect, Run, Style, escape, unescape};

const LONGEST_SOURCE: usize = 32 << 10;
/// Telegram drops the formatting past this many.
const MOST_ENTITIES: usize = 100;

pub(in crate::channel) const HTML: Dialect = Dialect {
    longest_text: 4096,
    write,
    fits: |html| html.len() <= LONGEST_SOURCE && html.matches("</").count() <= MOST_ENTITIES,
};

fn write(runs: &[Run<'_>]) -> String {
    let mut html = String::new();
    let mut open: &[Style] = &[];
    for &(text, styles) in runs.iter().chain([&("", &[][..])]) {
        let kept = open.iter().zip(styles).take_while(|(a, b)| a == b).count();
        html.extend(open[kept..].iter().rev().map(|style| tags(style).1));
        html.extend(styles[kept..].iter().map(|style| tags(style).0));
        html += &escape(text);
        open = styles;
    }
    html
}

fn tags(style: &Style) -> (String, &'static str) {
    match style {
        Style::Bold => ("<b>".into(), "</b>"),
        Style::Italic => ("<i>".into(), "</i>"),
        Style::Struck => ("<s>".into(), "</s>"),
        Style::Code => ("<code>".into(), "</code>"),
        Style::Quote => ("<blockquote>".into(), "</blockquote>"),
        Style::Link(url) => (format!("<a href=\"{}\">", escape(url)), "</a>"),
        Style::CodeBlock(language) if language.is_empty() => ("<pre>".into(), "</pre>"),
        Style::CodeBlock(language) => (
            format!("<pre><code class=\"language-{language}\">"),
            "</code></pre>",
        ),
    }
}

/// The words of HTML that was written here.
pub(in crate::channel) fn plain(html: &str) -> String {
    let words = html
        .split('<')
        .map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
    unescape(&words.collect::<String>())
}
