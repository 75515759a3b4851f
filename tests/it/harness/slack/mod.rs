//! A loopback Slack with one app, which refuses what the real one refuses.

mod socket;
mod web;

use std::{
    collections::{HashMap, VecDeque},
    iter::repeat_n,
    sync::Arc,
};

use axum::body::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use super::{Appliance, DISCLOSURE, Fault, Loopback, PATIENCE, Upload, waiting::Watched, within};

pub struct FakeSlack {
    server: Loopback,
    state: Shared,
}

type Shared = Arc<Watched<Workspace>>;

/// A message or a file that a channel got from the app.
#[derive(Debug, Clone)]
pub struct Posted {
    pub ts: String,
    pub thread: Option<String>,
    /// In Slack's markup, with edits applied.
    pub text: String,
    pub blocks: Value,
    pub file: Option<Upload>,
}

#[derive(Default)]
struct Workspace {
    url: String,
    channels: HashMap<String, Vec<Posted>>,
    /// Envelopes not yet acknowledged, by id. Each new link is sent them all.
    envelopes: VecDeque<(u64, Value)>,
    newest_link: usize,
    /// Asks the newest link to end, with this reason.
    disconnect: Option<&'static str>,
    /// By file id: the name and length that were announced, and the bytes once they have come.
    uploads: HashMap<String, (String, usize, Option<Bytes>)>,
    hosted: HashMap<String, Bytes>,
    may_not_read_files: bool,
    faults: HashMap<String, VecDeque<Fault>>,
    counter: u64,
}

impl Workspace {
    fn next(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn new_ts(&mut self) -> String {
        format!("1798000000.{:06}", self.next())
    }
}

impl FakeSlack {
    pub const BOT: &str = "UBOT";
    pub const BOT_TOKEN: &str = "xoxb-1111-2222-botbotbotbotbotbot";
    pub const APP_TOKEN: &str = "xapp-1-A1-3333-appappappappappapp";
    pub const SIGNING_SECRET: &str = "5ec2e75ec2e75ec2e75ec2e75ec2e700";

    pub fn start() -> Self {
        let state = Shared::default();
        let server = Loopback::serve(web::router(state.clone()));
        state.with(|state| state.url = server.url());
        Self { server, state }
    }

    /// Gives a project this app, in Socket Mode. It admits `people`, however fast they write.
    pub fn connect(
        &self,
        appliance: &Appliance,
        project: &str,
        people: &[&str],
        channels: &[&str],
    ) {
        let slack = json!({
            "bot_token_file": appliance.secret("slack-bot-token", Self::BOT_TOKEN),
            "app_token_file": appliance.secret("slack-app-token", Self::APP_TOKEN),
            "api_url": format!("{}/api", self.server.url()),
            "sender_allowlist": people,
            "channel_allowlist": channels,
        });
        appliance.project(
            project,
            json!({"slack": slack, "chat": {"messages_per_minute": 0}}),
        );
        channels.iter().for_each(|channel| self.join(channel));
    }

    fn join(&self, channel: &str) {
        self.state
            .with(|state| _ = state.channels.entry(channel.into()).or_default());
    }

    /// A `message` event, to be altered and given to [`Self::push`]. A direct message's channel
    /// starts with `D`.
    pub fn message(&self, channel: &str, person: &str, text: &str) -> Value {
        self.join(channel);
        let kind = if channel.starts_with('D') {
            "im"
        } else {
            "channel"
        };
        let ts = self.state.with(Workspace::new_ts);
        json!({"type": "message", "channel": channel, "channel_type": kind, "user": person, "text": text, "ts": ts})
    }

    /// Returns the message's `ts`.
    pub fn say(&self, channel: &str, thread: Option<&str>, person: &str, text: &str) -> String {
        let mut event = self.message(channel, person, text);
        if let Some(thread) = thread {
            event["thread_ts"] = thread.into();
        }
        self.push(&event);
        event["ts"].as_str().unwrap().into()
    }

    /// As on Slack, a mention in a channel comes as two events.
    pub fn push(&self, event: &Value) {
        let mention = format!("<@{}>", Self::BOT);
        if event["channel_type"] != "im"
            && event["text"]
                .as_str()
                .is_some_and(|text| text.contains(&mention))
        {
            let mut twin = event.clone();
            twin["type"] = "app_mention".into();
            twin.as_object_mut().unwrap().remove("channel_type");
            self.offer("events_api", self.callback(&twin));
        }
        self.offer("events_api", self.callback(event));
    }

    /// An event as it is delivered, by socket or by HTTP.
    pub fn callback(&self, event: &Value) -> Value {
        json!({
            "type": "event_callback",
            "team_id": "T1",
            "event_id": format!("Ev{}", self.state.with(Workspace::next)),
            "authorizations": [{"team_id": "T1", "user_id": Self::BOT, "is_bot": true}],
            "event": event,
        })
    }

    pub fn offer(&self, kind: &str, payload: Value) {
        self.state.update(|state| {
            let id = state.next();
            let envelope = json!({"envelope_id": id.to_string(), "type": kind, "payload": payload});
            state.envelopes.push_back((id, envelope));
        });
    }

    /// What Slack sends when a person presses the button with this label.
    pub fn press(&self, channel: &str, person: &str, posted: &Posted, label: &str) -> Value {
        let buttons = posted.blocks[1]["elements"].as_array().expect("buttons");
        let mut action = buttons
            .iter()
            .find(|button| button["text"]["text"] == label)
            .unwrap()
            .clone();
        action["action_ts"] = self.state.with(Workspace::new_ts).into();
        json!({
            "type": "block_actions",
            "user": {"id": person},
            "channel": {"id": channel},
            "message": {"ts": posted.ts, "thread_ts": posted.thread, "text": posted.text, "blocks": posted.blocks},
            "actions": [action],
        })
    }

    /// Adds a private file to a message.
    pub fn attach(&self, event: &mut Value, name: &str, bytes: &[u8]) {
        let id = format!("F{}", self.state.with(Workspace::next));
        let url = format!("{}/files-pri/{id}", self.server.url());
        event["subtype"] = "file_share".into();
        event["files"] =
            json!([{"id": id, "name": name, "mimetype": "text/plain", "url_private": url}]);
        self.state
            .with(|state| state.hosted.insert(id, Bytes::copy_from_slice(bytes)));
    }

    /// As if the app lacked `files:read`.
    pub fn forbid_reading_files(&self) {
        self.state.with(|state| state.may_not_read_files = true);
    }

    /// The `X-Slack-Signature` of a request.
    pub fn signature(timestamp: i64, body: &str) -> String {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(Self::SIGNING_SECRET.as_bytes()).unwrap();
        let signed = mac
            .chain_update(format!("v0:{timestamp}:{body}"))
            .finalize();
        format!("v0={}", hex::encode(signed.into_bytes()))
    }

    /// All that a channel got, in order.
    pub fn transcript(&self, channel: &str) -> Vec<Posted> {
        self.state
            .with(|state| state.channels.get(channel).cloned().unwrap_or_default())
    }

    /// The texts that a channel got, in order, apart from the usual disclosure.
    pub fn texts(&self, channel: &str) -> Vec<String> {
        let posts = self.transcript(channel).into_iter();
        posts
            .filter(|post| post.file.is_none() && post.text != DISCLOSURE)
            .map(|post| post.text)
            .collect()
    }

    /// Waits for the first post, past or future, whose text or file's name holds `part`.
    pub async fn post_containing(&self, channel: &str, part: &str) -> Posted {
        let holds = |post: &&Posted| {
            post.file
                .as_ref()
                .map_or(&post.text, |file| &file.name)
                .contains(part)
        };
        let found = self
            .state
            .until(|state| state.channels.get(channel)?.iter().find(holds).cloned());
        (tokio::time::timeout(PATIENCE, found).await).unwrap_or_else(|_| {
            panic!(
                "{channel} never got {part:?}, only {:#?}",
                self.transcript(channel)
            )
        })
    }

    /// Waits until the app has acknowledged every envelope offered so far.
    pub async fn acknowledged(&self) {
        let drained = self
            .state
            .until(|state| state.envelopes.is_empty().then_some(()));
        within("envelopes to be acknowledged", drained).await
    }

    /// Ends the link, with a reason such as `refresh_requested`.
    pub fn disconnect(&self, reason: &'static str) {
        self.state.update(|state| state.disconnect = Some(reason));
    }

    pub fn links(&self) -> usize {
        self.state.with(|state| state.newest_link)
    }

    /// Fails the next `times` calls of a method. [`Fault::Refused`] gives its text as the error.
    pub fn fail(&self, method: &str, times: usize, fault: Fault) {
        self.state.with(|state| {
            state
                .faults
                .entry(method.into())
                .or_default()
                .extend(repeat_n(fault, times))
        });
    }
}
