//! What Telegram holds for one bot.

use std::{
    collections::{HashMap, VecDeque},
    fmt,
    time::Instant,
};

use axum::body::Bytes;
use serde_json::{Value, json};

/// A message that a chat got from the bot.
#[derive(Debug, Clone)]
pub struct Sent {
    pub message_id: i64,
    pub at: Instant,
    /// The text or caption as a person reads it: markup parsed, edits applied.
    pub text: String,
    /// The parameters as the bot gave them, such as `text`, `parse_mode` and `reply_markup`.
    pub params: Value,
    /// A document or a voice note.
    pub file: Option<Upload>,
    pub edits: usize,
}

#[derive(Clone)]
pub struct Upload {
    pub name: String,
    pub bytes: Bytes,
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ({} bytes)", self.name, self.bytes.len())
    }
}

/// One call of a method, whatever came of it.
#[derive(Debug, Clone)]
pub struct Call {
    pub at: Instant,
    pub params: Value,
}

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// 429, with `retry_after` in seconds.
    RateLimited(u32),
    /// A 5xx status. teloxide sleeps for 10 s on one.
    ServerError(u16),
    /// A status and its description, such as 403 "Forbidden: bot was blocked by the user".
    Refused(u16, &'static str),
    /// The connection breaks, and the call has no effect.
    Dropped,
    /// The call takes effect, but the connection breaks before the answer.
    AnswerLost,
}

#[derive(Default)]
pub(super) struct BotState {
    /// Those not yet acknowledged.
    pub updates: VecDeque<Value>,
    pub allowed_updates: Vec<Value>,
    pub newest_poll: usize,
    pub dropped_polls: usize,
    pub chats: HashMap<i64, Chat>,
    /// The supergroup that each of these groups has become.
    pub migrated: HashMap<i64, i64>,
    pub files: HashMap<String, Bytes>,
    /// By method, in lower case.
    pub calls: HashMap<String, Vec<Call>>,
    pub faults: HashMap<String, VecDeque<Fault>>,
    pub last_update_id: i64,
    last_message_id: i64,
}

#[derive(Default)]
pub(super) struct Chat {
    pub sent: Vec<Sent>,
    /// Where `next_text` and `next_document` go on from.
    pub next_text: usize,
    pub next_document: usize,
}

impl BotState {
    pub fn new_message_id(&mut self) -> i64 {
        self.last_message_id += 1;
        self.last_message_id
    }

    /// Returns the fields that every kind of file has.
    pub fn store_file(&mut self, bytes: Bytes) -> Value {
        let id = format!("file{}", self.files.len());
        let fields = file_fields(&id, &bytes);
        self.files.insert(id, bytes);
        fields
    }
}

pub(super) fn file_fields(id: &str, bytes: &[u8]) -> Value {
    json!({"file_id": id, "file_unique_id": format!("unique-{id}"), "file_size": bytes.len()})
}

/// A message with no content yet. Groups have negative ids.
pub(super) fn envelope(message_id: i64, chat: i64, from: Value) -> Value {
    let chat = match chat {
        0.. => json!({"id": chat, "type": "private", "first_name": format!("Person {chat}")}),
        _ => json!({"id": chat, "type": "supergroup", "title": "Group"}),
    };
    let date = jiff::Timestamp::now().as_second();
    json!({"message_id": message_id, "date": date, "chat": chat, "from": from})
}
