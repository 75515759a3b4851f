//! Which conversation a mail belongs to, and what a reply needs to join its thread.
//!
//! A conversation is one person in one thread. Thread headers choose only among that person's
//! conversations, so naming someone else's thread leads nowhere.

use anyhow::{Context, Result};
use lettre::Address;
use mail_parser::{Message, TextList};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Our message ids are `vornik.THREAD.MAIL@domain`, so any reply to one names its thread.
const OWN_ID: &str = "vornik.";
const KEY_LENGTH: usize = 24;
const MOST_REFERENCES: usize = 20;
const LONGEST_ID: usize = 500;
const LONGEST_SUBJECT: usize = 400;

/// A conversation's address.
pub(super) struct Thread {
    pub(super) person: Address,
    key: String,
}

/// What the next mail in a conversation answers.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Heading {
    pub(super) subject: String,
    /// Without angle brackets, the parent last.
    pub(super) references: Vec<String>,
    /// Set by `send_email`, until the person answers.
    pub(super) is_fresh: bool,
}

impl Thread {
    /// `origin` is whatever tells this thread from the person's others.
    pub(super) fn begun_by(person: Address, origin: &str) -> Self {
        Self {
            person,
            key: digest(origin),
        }
    }

    /// `identity` stands in for the id of a mail that has none.
    pub(super) fn of(person: Address, heading: &Heading, identity: &str) -> Self {
        let ours = heading.references.iter().rev().find_map(|id| {
            let key = id.strip_prefix(OWN_ID)?.split_once('.')?.0;
            (key.len() == KEY_LENGTH && key.bytes().all(|b| b.is_ascii_hexdigit())).then_some(key)
        });
        match ours {
            Some(key) => Self {
                person,
                key: key.into(),
            },
            None => Self::begun_by(
                person,
                heading.references.first().map_or(identity, |root| root),
            ),
        }
    }

    pub(super) fn at(address: &str) -> Result<Self> {
        let (person, key) = address.rsplit_once('/').context("not a mail thread")?;
        Ok(Self {
            person: person.parse()?,
            key: key.into(),
        })
    }

    pub(super) fn address(&self) -> String {
        format!("{}/{}", self.person, self.key)
    }

    /// The same `delivery` gets the same id, by which mail programs drop a second copy.
    pub(super) fn message_id(&self, delivery: &str, from: &Address) -> String {
        format!(
            "{OWN_ID}{}.{}@{}",
            self.key,
            digest(delivery),
            from.domain()
        )
    }

    /// The id of the mail with which `send_email` began this thread, if it did.
    pub(super) fn fresh_id(&self, from: &Address) -> String {
        self.message_id("fresh", from)
    }
}

impl Heading {
    pub(super) fn of_updates(project: &str) -> Self {
        Self {
            subject: one_line(&format!("Update from {project}")),
            ..Self::default()
        }
    }

    pub(super) fn to_state(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub(super) fn subject_line(&self) -> String {
        let is_marked =
            (self.subject.get(..3)).is_some_and(|start| start.eq_ignore_ascii_case("re:"));
        match self.is_fresh || self.references.is_empty() || is_marked {
            true => self.subject.clone(),
            false => format!("Re: {}", self.subject).trim_end().into(),
        }
    }

    /// Whether the mail that this was read from is itself a reply to `id`.
    pub(super) fn answers(&self, id: &str) -> bool {
        self.references
            .iter()
            .rev()
            .take(2)
            .any(|parent| parent == id)
    }

    pub(super) fn follows_ours(&self) -> bool {
        self.references.iter().any(|id| id.starts_with(OWN_ID))
    }

    /// RFC 5322, 3.6.4: the parent's references, then the parent.
    pub(super) fn answering(mail: &Message) -> Self {
        let ids = |header: Option<TextList>| -> Vec<String> {
            let listed = header.iter().flat_map(TextList::iter);
            listed.filter_map(message_id).collect()
        };
        let mut references = ids(mail.references());
        let parent = ids(mail.in_reply_to()).into_iter().next();
        references.extend(parent.filter(|parent| !references.contains(parent)));
        references.extend(mail.message_id().and_then(message_id));
        if references.len() > MOST_REFERENCES {
            references.drain(1..=references.len() - MOST_REFERENCES);
        }
        Self {
            subject: one_line(mail.subject().unwrap_or_default()),
            references,
            is_fresh: false,
        }
    }
}

/// An id that can be written back into a header, without its angle brackets.
pub(super) fn message_id(text: &str) -> Option<String> {
    let id = text.trim().trim_start_matches('<').trim_end_matches('>');
    let is_plain = id
        .bytes()
        .all(|b| b.is_ascii_graphic() && b != b'<' && b != b'>');
    (is_plain && (1..=LONGEST_ID).contains(&id.len())).then(|| id.into())
}

pub(super) fn one_line(subject: &str) -> String {
    let words = subject.split(|c: char| c.is_whitespace() || c.is_control());
    let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    line.chars().take(LONGEST_SUBJECT).collect()
}

pub(super) fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..KEY_LENGTH / 2])
}
