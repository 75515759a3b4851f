//! A mail's bytes as the text and the files that its sender meant.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use mail_parser::{Message, MessageParser, MessagePart, PartFlags, PartKind};
use regex::Regex;

use super::quotes;

const MOST_PARTS: usize = 200;
/// Parsing HTML takes time that grows with the square of its depth.
const MOST_TAGS: usize = 4000;
const LONGEST_TEXT: usize = 100_000;
/// Wide enough to leave most paragraphs unwrapped. It also bounds the nesting of lists and quotes.
const HTML_WIDTH: usize = 400;
const CUT_SHORT: &str = "\n\n[The rest of this mail was too long to read.]";

pub(super) struct Contents {
    pub(super) text: String,
    pub(super) files: Vec<(String, Vec<u8>)>,
}

/// An error's text is for the sender. With `keep_quotes`, the history is news to the conversation.
pub(super) fn read(raw: &[u8], keep_quotes: bool) -> Result<Contents> {
    let parser = MessageParser::new().max_parts(MOST_PARTS);
    let mail = parser.parse(raw).context("it is not a mail")?;
    ensure!(
        !(mail.parts()).any(|part| part.flags().contains(PartFlags::LIMIT_REACHED)),
        "it has more than {MOST_PARTS} parts, or they are nested too deeply"
    );

    let (whole, mut is_cut) = body(&mail)?;
    let mut text = match keep_quotes || is_forward(&mail, &whole) {
        true => whole.trim(),
        false => quotes::trim(&whole),
    };
    if text.len() > LONGEST_TEXT {
        (text, is_cut) = (&text[..text.floor_char_boundary(LONGEST_TEXT)], true);
    } else {
        // What was cut off may have been history anyway.
        is_cut &= whole.trim_end().ends_with(text);
    }
    Ok(Contents {
        text: format!("{text}{}", if is_cut { CUT_SHORT } else { "" }),
        files: (mail.attachments().filter(|part| !is_signature(part)))
            // `decoded` undoes only the transfer encoding, so a text file keeps its charset.
            .map(|part| (file_name(&part), part.decoded().into_owned()))
            .collect(),
    })
}

/// Also says whether some was left unread.
fn body(mail: &Message) -> Result<(String, bool)> {
    let (text, is_cut) = join(mail.text_body())?;
    // Some programs leave the plain alternative empty.
    match text.trim().is_empty() {
        true => join(mail.html_body()),
        false => Ok((text, is_cut)),
    }
}

fn join<'m>(parts: impl Iterator<Item = MessagePart<'m>>) -> Result<(String, bool)> {
    let (mut texts, mut is_cut) = (Vec::new(), false);
    for part in parts {
        match (part.kind(), part.text()) {
            (PartKind::Text, Some(text)) => texts.push(text.replace("\r\n", "\n")),
            (PartKind::Html, Some(html)) => {
                let end = html.match_indices('<').nth(MOST_TAGS).map(|(at, _)| at);
                is_cut |= end.is_some();
                texts.push(html_to_text(&html[..end.unwrap_or(html.len())])?);
            }
            _ => {}
        }
    }
    Ok((texts.join("\n").replace(['\0', '\u{feff}'], ""), is_cut))
}

fn html_to_text(html: &str) -> Result<String> {
    // Raw mode reads tables cell by cell, since mail uses them for layout. Links stay in place,
    // where trimming the history cannot part them from their addresses.
    let lines = html2text::config::rich()
        .raw_mode(true)
        .lines_from_read(html.as_bytes(), HTML_WIDTH)
        .ok()
        .context("its HTML is nested too deeply")?;
    let mut text = String::new();
    for line in lines {
        for run in line.tagged_strings() {
            text.push_str(&run.s);
            for annotation in &run.tag {
                if let html2text::render::RichAnnotation::Link(target) = annotation
                    && target.starts_with("http")
                    && *target != run.s
                    && text.len() < LONGEST_TEXT
                {
                    text.push_str(&format!(" ({target})"));
                }
            }
        }
        text.push('\n');
    }
    Ok(text)
}

/// A forwarded mail looks like quoted history, but is what the sender wants read.
fn is_forward(mail: &Message, text: &str) -> bool {
    static SUBJECT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?i)^ *(fwd?|wg|tr|rv|enc|pd|doorst) ?:").expect("a constant pattern")
    });
    SUBJECT.is_match(mail.subject().unwrap_or_default())
        || (text.lines()).any(|line| {
            let title = line.trim_matches(['-', ' ', ':']);
            title.eq_ignore_ascii_case("Forwarded message") || title == "Begin forwarded message"
        })
}

fn is_signature(part: &MessagePart) -> bool {
    ["pgp-signature", "pkcs7-signature", "x-pkcs7-signature"]
        .iter()
        .any(|subtype| part.is_content_type("application", subtype))
}

fn file_name(part: &MessagePart) -> String {
    if let Some(name) = part.attachment_name() {
        return name.into();
    }
    let subtype = part.content_type().and_then(|kind| kind.subtype());
    let extension = match subtype.map(str::to_ascii_lowercase).as_deref() {
        Some("rfc822") => "eml".into(),
        None | Some("plain") => "txt".into(),
        Some("calendar") => "ics".into(),
        Some(name) if name.chars().all(|c| c.is_ascii_alphanumeric()) => name.to_owned(),
        Some(_) => "bin".into(),
    };
    format!("attachment.{extension}")
}
