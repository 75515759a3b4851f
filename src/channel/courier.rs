//! The sending half of a connection: all that a service must do for the outbox.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::io::AsyncRead;

use super::ChannelError;
use crate::{store::Conversation, syntax::Size};

pub type Attempt<'a, T = ()> = BoxFuture<'a, Result<T, ChannelError>>;
pub type Download = Box<dyn AsyncRead + Send + Unpin>;

#[derive(Clone)]
pub enum Courier {
    Chat(Arc<dyn ChatCourier>),
    Letter(Arc<dyn LetterCourier>),
}

/// Carries texts and files one by one. An address is a chat, then `/` and a thread if it has one.
pub trait ChatCourier: Send + Sync {
    /// Markdown as the messages that carry it. The same text must always split the same way.
    fn split(&self, markdown: &str) -> Vec<String>;

    /// Adds buttons for the approval, if one is given. Returns the message's id.
    fn send_text<'a>(
        &'a self,
        address: &'a str,
        part: &'a str,
        approval: Option<&'a str>,
    ) -> Attempt<'a, String>;

    fn edit_text<'a>(&'a self, address: &'a str, message: &'a str, part: &'a str) -> Attempt<'a>;

    fn send_file<'a>(&'a self, address: &'a str, file: OutgoingFile) -> Attempt<'a>;

    /// Lasts a few seconds. Does nothing on a service that has no such sign.
    fn show_typing<'a>(&'a self, _address: &'a str) -> Attempt<'a> {
        Box::pin(async { Ok(()) })
    }

    /// Opens an attachment that is still with the service.
    fn fetch<'a>(&'a self, reference: &'a str) -> Attempt<'a, Download>;
}

/// Carries a text and the files queued before it as one message.
pub trait LetterCourier: Send + Sync {
    fn send<'a>(&'a self, letter: Letter<'a>) -> Attempt<'a>;
}

pub struct Letter<'a> {
    /// With the conversation's id, names the letter. The same each time that it is tried.
    pub number: i64,
    pub conversation: &'a Conversation,
    /// What the channel noted on the arrival that this answers, or else on the conversation.
    pub state: Option<&'a str>,
    /// False for what is sent unasked, such as a scheduled update.
    pub is_reply: bool,
    /// Empty if a turn left only files.
    pub markdown: String,
    pub files: Vec<OutgoingFile>,
    /// Ends the message.
    pub disclosure: String,
}

pub struct OutgoingFile {
    pub name: String,
    pub size: u64,
    pub is_voice_note: bool,
    pub content: crate::artifact::Reader,
}

impl OutgoingFile {
    /// Telegram and Slack take the same files.
    pub(super) fn check_size(&self, service: &str) -> Result<(), ChannelError> {
        const LARGEST: Size = Size::mib(50);
        let reason = match self.size {
            0 => format!("it is empty, and {service} takes no empty file"),
            size if size > LARGEST.0 => {
                format!(
                    "it is {}, and the limit on {service} is {LARGEST}",
                    bytesize::ByteSize(size)
                )
            }
            _ => return Ok(()),
        };
        Err(ChannelError::Rejected(reason))
    }
}

/// An address as its chat, or its correspondent, and its thread.
pub(super) fn chat_and_thread(address: &str) -> (&str, Option<&str>) {
    match address.rsplit_once('/') {
        Some((chat, thread)) => (chat, Some(thread)),
        None => (address, None),
    }
}
