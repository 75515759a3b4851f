//! Writes an outgoing mail: the text, the list of its files, the disclosure, then the files.

use anyhow::Result;
use lettre::{
    Address, Message,
    message::{
        Attachment, Body, Mailbox, MultiPart, SinglePart,
        header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue},
    },
};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::thread::Heading;
use crate::syntax::Size;

pub(super) struct Draft {
    pub(super) from: Mailbox,
    pub(super) to: Address,
    pub(super) is_reply: bool,
    pub(super) heading: Heading,
    pub(super) message_id: String,
    pub(super) markdown: String,
    pub(super) disclosure: String,
}

pub(super) struct Enclosure {
    pub(super) name: String,
    pub(super) size: u64,
    /// The bytes, or why they are left out.
    pub(super) content: Result<Vec<u8>, String>,
}

/// Base64 makes four bytes of three, and breaks the line after 76. A part's headers come on top.
pub(super) fn encoded_size(bytes: u64) -> u64 {
    bytes.div_ceil(57) * 78 + 2048
}

impl Draft {
    pub(super) fn compose(&self, files: Vec<Enclosure>) -> Result<Message> {
        let header = |name, value: &str| {
            HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into())
        };
        let heading = &self.heading;
        // RFC 3834, and Exchange's own header: other robots must not answer us.
        let kind = if self.is_reply {
            "auto-replied"
        } else {
            "auto-generated"
        };
        let mut mail = Message::builder()
            .from(self.from.clone())
            .to(self.to.clone().into())
            .subject(heading.subject_line())
            .message_id(Some(format!("<{}>", self.message_id)))
            .raw_header(header("Auto-Submitted", kind))
            .raw_header(header("X-Auto-Response-Suppress", "OOF, AutoReply"));
        if let Some(parent) = heading.references.last() {
            mail = (mail.in_reply_to(format!("<{parent}>")))
                .references(format!("<{}>", heading.references.join("> <")));
        }
        let mut parts = MultiPart::mixed().multipart(self.body(&files));
        for file in files {
            if let Ok(bytes) = file.content {
                parts = parts.singlepart(attachment(file.name, bytes)?);
            }
        }
        Ok(mail.multipart(parts)?)
    }

    /// The closing lines are added after rendering, so nothing in the text can hide them.
    fn body(&self, files: &[Enclosure]) -> MultiPart {
        let list: Vec<String> = files.iter().map(Enclosure::line).collect();
        let (mut plain, mut html) = (self.markdown.trim().to_owned(), to_html(&self.markdown));
        if !list.is_empty() {
            plain += &format!("\n\nFiles:\n- {}", list.join("\n- "));
            let items: String = list
                .iter()
                .map(|line| format!("<li>{}</li>", escape(line)))
                .collect();
            html += &format!("<p>Files:</p>\n<ul>{items}</ul>\n");
        }
        plain += &format!("\n\n-- \n{}", self.disclosure);
        html += &format!("<hr>\n<p><small>{}</small></p>", escape(&self.disclosure));
        MultiPart::alternative()
            .singlepart(text_part(
                ContentType::TEXT_PLAIN,
                plain.trim_start().into(),
            ))
            .singlepart(text_part(ContentType::TEXT_HTML, html))
    }
}

impl Enclosure {
    fn line(&self) -> String {
        let (name, size) = (&self.name, Size(self.size));
        match &self.content {
            Ok(_) => format!("{name} ({size})"),
            Err(reason) => format!("{name} ({size}) is not attached: {reason}"),
        }
    }
}

/// Seven bits wide, which every server carries.
fn text_part(kind: ContentType, text: String) -> SinglePart {
    (SinglePart::builder().header(kind))
        .header(ContentTransferEncoding::QuotedPrintable)
        .body(text)
}

/// Always Base64, since any other encoding lets servers change a text file's line endings.
fn attachment(name: String, bytes: Vec<u8>) -> Result<SinglePart> {
    let guess = mime_guess::from_path(&name).first_or_octet_stream();
    let kind = match guess.type_().as_str() {
        // These may not be encoded (RFC 2046).
        "message" | "multipart" => "application/octet-stream".into(),
        "text" if str::from_utf8(&bytes).is_ok() => format!("{guess}; charset=utf-8"),
        _ => guess.to_string(),
    };
    let body = Body::new_with_encoding(bytes, ContentTransferEncoding::Base64)
        .expect("Base64 carries any bytes");
    Ok(Attachment::new(name).body(body, ContentType::parse(&kind)?))
}

/// Raw HTML stays text and an image becomes its description, so opening the mail fetches nothing.
fn to_html(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    let mut is_link_kept = false;
    let events = Parser::new_ext(markdown, options).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::SoftBreak => Some(Event::HardBreak),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            is_link_kept = ["https://", "http://", "mailto:"]
                .iter()
                .any(|scheme| dest_url.starts_with(scheme));
            is_link_kept.then_some(event)
        }
        Event::End(TagEnd::Link) => is_link_kept.then_some(event),
        _ => Some(event),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

fn escape(text: &str) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, [Event::Text(text.into())].into_iter());
    html
}
