//! Slack's own markup, both ways. Since `<` is always escaped, no text can notify anyone.

use crate::channel::markup::{Dialect, Run, Style, escape, unescape};

/// That of a section block, which an approval's text must fit.
const LONGEST: usize = 3000;

pub(in crate::channel) const MRKDWN: Dialect = Dialect {
    longest_text: LONGEST,
    write,
    fits: |text| text.encode_utf16().count() <= LONGEST,
};

fn write(runs: &[Run<'_>]) -> String {
    let mut out = String::new();
    for &(text, styles) in runs {
        if styles
            .iter()
            .any(|style| matches!(style, Style::CodeBlock(_)))
        {
            out += &format!("```\n{}\n```", escape(text));
            continue;
        }
        // A marker works only within one line, and with no space on its inner side.
        for line in text.split_inclusive('\n') {
            if styles.contains(&Style::Quote) && (out.is_empty() || out.ends_with('\n')) {
                out += "> ";
            }
            let indented = line.trim_end();
            let words = indented.trim_start();
            out += &indented[..indented.len() - words.len()];
            if !words.is_empty() {
                out += &styles.iter().rev().fold(escape(words), marked);
            }
            out += &line[indented.len()..];
        }
    }
    out
}

fn marked(text: String, style: &Style) -> String {
    match style {
        Style::Bold => format!("*{text}*"),
        Style::Italic => format!("_{text}_"),
        Style::Struck => format!("~{text}~"),
        Style::Code => format!("`{text}`"),
        Style::Link(url) => format!("<{}|{text}>", escape(url)),
        Style::CodeBlock(_) | Style::Quote => text,
    }
}

/// A received text as its writer saw it.
pub(super) fn read(text: &str) -> String {
    let mut pieces = text.split('<');
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inside, after) = piece.split_once('>').unwrap_or(("", piece));
        out += &match inside.split_once('|') {
            None => inside.to_owned(),
            Some((target, name)) if target.starts_with('#') => format!("#{name}"),
            Some((target, label)) if target.ends_with(label) || target.starts_with(['@', '!']) => {
                label.to_owned()
            }
            Some((target, label)) => format!("{label} ({target})"),
        };
        out += after;
    }
    unescape(out.trim())
}
