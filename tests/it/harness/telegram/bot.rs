//! A test's side of one bot: what people say to it, and what they get back.

use std::{iter::repeat_n, sync::Arc, time::Instant};

use axum::body::Bytes;
use serde_json::{Value, json};

use super::state::{BotState, Call, Chat, Fault, Sent, Upload, envelope};
use crate::harness::{DISCLOSURE, PATIENCE, waiting::Watched, within};

#[derive(Clone)]
pub struct FakeBot {
    pub id: i64,
    pub username: String,
    pub token: String,
    pub api_url: String,
    pub(super) state: Arc<Watched<BotState>>,
}

/// An update that the bot can now fetch.
#[derive(Debug, Clone, Copy)]
pub struct Offered {
    pub update_id: i64,
    pub at: Instant,
}

impl FakeBot {
    /// A person writes in their private chat, whose id is their own.
    pub fn say(&self, person: i64, text: &str) -> Offered {
        self.say_in(person, person, text)
    }

    /// A group's id is negative.
    pub fn say_in(&self, chat: i64, person: i64, text: &str) -> Offered {
        self.push(json!({"message": self.message(chat, person, text)}))
    }

    /// A text message, to be altered and given to [`Self::push`].
    pub fn message(&self, chat: i64, person: i64, text: &str) -> Value {
        let mut message = self.empty_message(chat, person);
        message["text"] = text.into();
        let entities = entities(text);
        if !entities.is_empty() {
            message["entities"] = entities.into();
        }
        message
    }

    /// A message that still needs its content, such as `document` or `photo`.
    pub fn empty_message(&self, chat: i64, person: i64) -> Value {
        let from = json!({"id": person, "is_bot": false, "first_name": format!("Person {person}")});
        envelope(self.state.with(BotState::new_message_id), chat, from)
    }

    /// Makes a file downloadable. Returns its `file_id`, `file_unique_id` and `file_size`.
    pub fn host_file(&self, bytes: impl Into<Bytes>) -> Value {
        self.state.with(|state| state.store_file(bytes.into()))
    }

    /// Offers any update, numbered unless it has an `update_id`. As on Telegram, a kind that
    /// the bot left out of `allowed_updates` is lost.
    pub fn push(&self, update: Value) -> Offered {
        self.state.update(|state| {
            let given_id = update["update_id"].as_i64();
            let update_id = given_id.unwrap_or(state.last_update_id + 1);
            state.last_update_id = update_id;
            // teloxide needs the id before the content.
            let mut numbered = json!({"update_id": update_id});
            let mut wanted = state.allowed_updates.is_empty();
            for (kind, content) in update.as_object().unwrap() {
                wanted |= state.allowed_updates.contains(&json!(kind));
                if let Some(chat) = content["chat"]["id"].as_i64() {
                    state.chats.entry(chat).or_default();
                }
                numbered[kind] = content.clone();
            }
            if wanted {
                state.updates.push_back(numbered);
            }
            let at = Instant::now();
            Offered { update_id, at }
        })
    }

    /// Lets the bot write to a chat in which nobody has spoken; else it gets "chat not found".
    pub fn open_chat(&self, chat: i64) {
        self.state.with(|state| {
            state.chats.entry(chat).or_default();
        });
    }

    /// Turns a group into a supergroup, which has a new id.
    pub fn migrate(&self, from: i64, to: i64, person: i64) {
        self.state.with(|state| state.migrated.insert(from, to));
        for (chat, key, other) in [
            (from, "migrate_to_chat_id", to),
            (to, "migrate_from_chat_id", from),
        ] {
            let mut message = self.empty_message(chat, person);
            message[key] = other.into();
            self.push(json!({"message": message}));
        }
    }

    /// A person presses the button with this label, under a message that a chat got.
    pub fn press(&self, person: i64, sent: &Sent, label: &str) {
        let buttons = sent.params["reply_markup"]["inline_keyboard"][0].as_array();
        let button = buttons
            .into_iter()
            .flatten()
            .find(|button| button["text"] == label);
        let chat = sent.params["chat_id"].as_i64().unwrap();
        let mut message = envelope(sent.message_id, chat, self.user());
        message["text"] = sent.text.as_str().into();
        if let Some(topic) = sent.params["message_thread_id"].as_i64() {
            message["message_thread_id"] = topic.into();
            message["is_topic_message"] = true.into();
        }
        let presser = self.empty_message(chat, person);
        self.push(json!({"callback_query": {
            "id": presser["message_id"].to_string(),
            "from": presser["from"],
            "chat_instance": chat.to_string(),
            "message": message,
            "data": button.expect("such a button")["callback_data"],
        }}));
    }

    /// All that a chat got, in order, apart from the usual disclosure.
    pub fn sent(&self, chat: i64) -> Vec<Sent> {
        let mut sent = self.transcript(chat);
        sent.retain(|sent| sent.text != DISCLOSURE);
        sent
    }

    /// All that a chat got, in order.
    pub fn transcript(&self, chat: i64) -> Vec<Sent> {
        let sent = |state: &mut BotState| Some(state.chats.get(&chat)?.sent.clone());
        self.state.with(sent).unwrap_or_default()
    }

    /// The text messages that a chat got, in order.
    pub fn texts(&self, chat: i64) -> Vec<String> {
        let texts = self.sent(chat).into_iter().filter(|s| s.file.is_none());
        texts.map(|sent| sent.text).collect()
    }

    /// Waits for a text message, other than the usual disclosure, that this has not yet returned.
    pub async fn next_text(&self, chat: i64) -> Sent {
        self.in_chat(chat, "a text", |chat| {
            advance(&chat.sent, &mut chat.next_text, |sent| {
                sent.file.is_none() && sent.text != DISCLOSURE
            })
        })
        .await
    }

    /// Waits for a file that this method has not yet returned.
    pub async fn next_document(&self, chat: i64) -> Upload {
        self.in_chat(chat, "a document", |chat| {
            advance(&chat.sent, &mut chat.next_document, |s| s.file.is_some())?.file
        })
        .await
    }

    /// Waits for the first message, past or future, whose text or caption holds `part`.
    pub async fn text_containing(&self, chat: i64, part: &str) -> Sent {
        self.in_chat(chat, &format!("{part:?}"), |chat| {
            chat.sent.iter().find(|s| s.text.contains(part)).cloned()
        })
        .await
    }

    async fn in_chat<T>(&self, id: i64, what: &str, find: impl Fn(&mut Chat) -> Option<T>) -> T {
        let found = self.state.until(|state| find(state.chats.get_mut(&id)?));
        tokio::time::timeout(PATIENCE, found)
            .await
            .unwrap_or_else(|_| panic!("chat {id} never got {what}, only {:#?}", self.sent(id)))
    }

    /// Every call of a method, refused and failed ones too.
    pub fn calls(&self, method: &str) -> Vec<Call> {
        let calls = |state: &mut BotState| state.calls.get(&method.to_lowercase()).cloned();
        self.state.with(calls).unwrap_or_default()
    }

    /// Waits for a method's call of that index, counted from 0.
    pub async fn call(&self, method: &str, index: usize) -> Call {
        let key = method.to_lowercase();
        let made = |state: &mut BotState| state.calls.get(&key)?.get(index).cloned();
        within(&format!("{method} call {index}"), self.state.until(made)).await
    }

    pub async fn first_poll(&self) -> Call {
        self.call("getUpdates", 0).await
    }

    pub fn polls(&self) -> usize {
        self.calls("getUpdates").len()
    }

    /// Long polls that the bot hung up on, as it does when its channel is stopped.
    pub fn dropped_polls(&self) -> usize {
        self.state.with(|state| state.dropped_polls)
    }

    /// Waits until the bot has acknowledged every update offered so far.
    pub async fn acknowledged(&self) {
        let drained = |state: &mut BotState| state.updates.is_empty().then_some(());
        within("updates to be acknowledged", self.state.until(drained)).await
    }

    /// Fails the next `times` calls of a method, after any faults already queued for it.
    pub fn fail(&self, method: &str, times: usize, fault: Fault) {
        self.state.with(|state| {
            let queue = state.faults.entry(method.to_lowercase()).or_default();
            queue.extend(repeat_n(fault, times));
        });
    }

    pub fn clear_faults(&self) {
        self.state.with(|state| state.faults.clear());
    }

    /// The bot as a Telegram user.
    pub fn user(&self) -> Value {
        json!({"id": self.id, "is_bot": true, "first_name": "Bot", "username": self.username})
    }
}

fn advance(sent: &[Sent], next: &mut usize, wanted: impl Fn(&Sent) -> bool) -> Option<Sent> {
    *next += sent[*next..].iter().position(wanted)? + 1;
    Some(sent[*next - 1].clone())
}

/// Telegram marks commands and mentions, counting in UTF-16 units.
fn entities(text: &str) -> Vec<Value> {
    let mut entities = Vec::new();
    let mut offset = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        let kind = match word.chars().next() {
            Some('/') => Some("bot_command"),
            Some('@') => Some("mention"),
            _ => None,
        };
        if let Some(kind) = kind {
            let in_name = |c: &char| c.is_ascii_alphanumeric() || "_@".contains(*c);
            let length = 1 + word[1..].chars().take_while(in_name).count();
            if length > 1 {
                entities.push(json!({"type": kind, "offset": offset, "length": length}));
            }
        }
        offset += word.encode_utf16().count();
    }
    entities
}
