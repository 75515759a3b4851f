//! Mail as a person writes it and as they get it.

use base64::{Engine, engine::general_purpose::STANDARD};
use mail_parser::{Message, MessageParser};

use super::BOT;

#[derive(Clone)]
pub struct Draft {
    pub from: String,
    /// Without angle brackets.
    pub id: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    files: Vec<(String, Vec<u8>)>,
}

impl Draft {
    pub fn new(from: &str, subject: &str, body: impl AsRef<[u8]>) -> Self {
        let id = format!("{}@people.test", fastrand::u64(..));
        let draft = Self {
            from: from.into(),
            id: id.clone(),
            headers: Vec::new(),
            body: body.as_ref().into(),
            files: Vec::new(),
        };
        (draft.header("From", from).header("To", BOT))
            .header("Subject", subject)
            .header("Message-ID", &format!("<{id}>"))
            .header("Content-Type", "text/plain; charset=utf-8")
    }

    /// Replaces any header of that name.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.without(name).also(name, value)
    }

    pub fn also(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.headers.retain(|(other, _)| other != name);
        self
    }

    pub fn attach(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.files.push((name.into(), content.as_ref().into()));
        self
    }

    pub(super) fn bytes(&self) -> Vec<u8> {
        let mut draft = self.clone();
        if !self.files.is_empty() {
            let mut body = format!("--b\n\n{}\n", str::from_utf8(&self.body).unwrap());
            for (name, content) in &self.files {
                let kind = mime_guess::from_path(name).first_or_octet_stream();
                let name: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
                body += &format!(
                    "--b\nContent-Type: {kind}\nContent-Transfer-Encoding: base64\n\
                     Content-Disposition: attachment; filename*=utf-8''{name}\n\n"
                );
                body.extend(content.chunks(57).map(|line| STANDARD.encode(line) + "\n"));
            }
            draft = draft.header("Content-Type", "multipart/mixed; boundary=b");
            draft.body = (body + "--b--").into();
        }
        let headers = draft
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\n"));
        let text = [String::from_iter(headers).as_bytes(), b"\n", &draft.body].concat();
        Vec::from_iter(text.split(|&byte| byte == b'\n')).join(&b"\r\n"[..])
    }
}

pub struct Received(Message<'static>);

impl Received {
    pub(super) fn parse(bytes: &[u8]) -> Self {
        Self(MessageParser::new().parse(bytes).unwrap().into_owned())
    }

    /// Unfolded, and empty if it is absent.
    pub fn header(&self, name: &str) -> String {
        let header = self.0.headers().get(name);
        let value = String::from_utf8_lossy(header.map_or(&[], |it| it.raw_value()));
        Vec::from_iter(value.split_whitespace()).join(" ")
    }

    /// Whom the server was told to deliver it to.
    pub fn recipient(&self) -> String {
        self.header("Envelope-to")
    }

    pub fn subject(&self) -> &str {
        self.0.subject().unwrap_or_default()
    }

    pub fn text(&self) -> String {
        self.0.body_text(0).unwrap().replace("\r\n", "\n")
    }

    pub fn html(&self) -> String {
        self.0.body_html(0).unwrap().into()
    }

    pub fn files(&self) -> Vec<(&str, Vec<u8>)> {
        (self.0.attachments())
            .map(|part| (part.attachment_name().unwrap(), part.decoded().into_owned()))
            .collect()
    }

    pub fn is_in_thread_of(&self, mail: &Draft) -> bool {
        self.header("References")
            .contains(&format!("<{}>", mail.id))
    }

    /// As its recipient's mail program would write it.
    pub fn reply(&self, body: &str) -> Draft {
        let id = self.header("Message-ID");
        Draft::new(
            &self.recipient(),
            &format!("Re: {}", self.subject().trim_start_matches("Re: ")),
            body,
        )
        .header("In-Reply-To", &id)
        .header(
            "References",
            format!("{} {id}", self.header("References")).trim(),
        )
    }
}
