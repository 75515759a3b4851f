//! A download as text: decoded by its character set, and rid of markup.

use std::{
    io::{self, Read},
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use encoding_rs::{Encoding, UTF_8};
use html2text::RcDom;
use regex::bytes::Regex;

use super::download::Download;

const DEEPEST_NESTING: usize = 256;
/// HTML's parsing rules take quadratic time on deep nesting, which shows only once it is parsed.
const LONGEST_PARSE: Duration = Duration::from_secs(10);
/// Wide enough that paragraphs are seldom broken.
const LINE_WIDTH: usize = 2000;
/// How far into a document its own declaration of a character set is looked for.
const PROLOGUE: usize = 4096;

static CHARSET: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u)(?:charset|<\?xml[^>]*encoding)\s*=\s*["']?([\w:.-]+)"#)
        .expect("a constant pattern")
});

pub(super) fn text(page: &Download) -> Result<String> {
    let content_type = page.content_type.to_ascii_lowercase();
    let kind = content_type.split(';').next().unwrap_or_default().trim();
    let is_html =
        kind.contains("html") || (kind.is_empty() && page.body.trim_ascii().starts_with(b"<"));
    let is_text = kind.is_empty()
        || kind.starts_with("text/")
        || ["json", "xml", "yaml", "javascript"]
            .iter()
            .any(|end| kind.ends_with(end));
    ensure!(is_html || is_text, "it is {kind}, not text");

    let prologue = &page.body[..page.body.len().min(PROLOGUE)];
    // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    let own = || {
        Some(
            declared(prologue)
                .filter(|_| is_html || kind.ends_with("xml"))?
                .output_encoding(),
        )
    };
    let encoding = declared(content_type.as_bytes()).or_else(own);
    // A byte order mark overrules all of these.
    let (text, used, is_lossy) = encoding.unwrap_or(UTF_8).decode(&page.body);
    let mut text = match is_html {
        true => without_markup(&text)?,
        false => text.into_owned(),
    };
    if is_lossy {
        let notice = format!("[Not valid {}: some letters show as �.]\n", used.name());
        text.insert_str(0, &notice);
    }
    Ok(text)
}

fn declared(text: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_label_no_replacement(&CHARSET.captures(text)?[1])
}

fn without_markup(html: &str) -> Result<String> {
    let config = html2text::config::plain()
        .raw_mode(true)
        .allow_width_overflow()
        .no_link_wrapping();
    let dom = config.parse_html(Timed {
        rest: html.as_bytes(),
        deadline: Instant::now() + LONGEST_PARSE,
    })?;
    check_nesting(&dom)?;
    Ok(config.render_to_string(config.dom_to_render_tree(&dom)?, LINE_WIDTH)?)
}

fn check_nesting(dom: &RcDom) -> Result<()> {
    let mut level = vec![dom.document.clone()];
    for _ in 0..DEEPEST_NESTING {
        level = (level.iter())
            .flat_map(|node| node.children.borrow().clone())
            .collect();
    }
    ensure!(
        level.is_empty(),
        "the page is nested more than {DEEPEST_NESTING} levels deep"
    );
    Ok(())
}

/// Stops the parser, which reads a little at a time, at a deadline.
struct Timed<'a> {
    rest: &'a [u8],
    deadline: Instant,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() > self.deadline {
            return Err(io::Error::other("the page takes too long to parse"));
        }
        self.rest.read(buffer)
    }
}
