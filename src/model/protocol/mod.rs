//! The wire formats. Each writes a request and joins the events of its reply; none does I/O.

mod anthropic;
mod chunks;
mod openai;
mod responses;

use reqwest::RequestBuilder;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub(super) use self::{anthropic::Anthropic, chunks::Completion, responses::Responses};
use super::{Images, Message, ModelError, Replay, Reply, ToolDefinition, Usage};
use crate::config::Model;

/// What one model is asked.
pub(super) struct Prompt<'a> {
    pub model: &'a Model,
    pub max_tokens: Option<u32>,
    pub system: &'a str,
    pub tools: &'a [&'a ToolDefinition],
    pub messages: &'a [Message],
    pub images: Images,
}

#[derive(Debug, PartialEq)]
pub(super) enum Flow {
    More,
    Ended,
}

pub(super) trait Wire: Sized {
    /// Below the endpoint.
    const PATH: &str;
    /// The header that carries the key, and what goes before the key.
    const KEY_HEADER: (&str, &str) = ("authorization", "Bearer ");

    fn start(prompt: &Prompt<'_>, post: RequestBuilder) -> (RequestBuilder, Self);

    /// Takes one event's data, or the whole body from a server that does not stream.
    fn add(&mut self, data: &str) -> Result<Flow, ModelError>;

    /// What has been written so far. It only grows.
    fn text(&self) -> &str;

    fn finish(self) -> Result<(Reply, Option<Usage>), ModelError>;
}

impl Prompt<'_> {
    pub(super) fn weight(&self) -> usize {
        let tools = self.tools.iter().map(|tool| tool.weight());
        self.system.len()
            + tools
                .chain(self.messages.iter().map(Message::weight))
                .sum::<usize>()
    }

    /// Starts from the provider and model, which alone can read the reasoning that they wrote.
    fn seal(&self) -> Seal {
        let provider = &self.model.provider;
        let mut seal = Seal(Sha256::new());
        seal.add(&serde_json::json!([
            provider.protocol,
            provider.endpoint,
            self.model.id()
        ]));
        seal
    }
}

/// A running hash of all that a piece of reasoning is valid after.
struct Seal(Sha256);

impl Seal {
    fn add(&mut self, part: &Value) {
        self.0.update(part.to_string());
    }

    fn value(&self) -> String {
        hex::encode(&self.0.clone().finalize()[..8])
    }
}

impl Reply {
    /// Its reasoning, if that was written under this seal.
    fn replay_under(&self, seal: &str) -> Option<&Value> {
        let replay = self.replay.as_ref()?;
        (replay.seal == seal).then_some(&replay.content)
    }
}

impl Replay {
    fn new(seal: String, content: impl Into<Value>) -> Self {
        let content = content.into();
        Self { seal, content }
    }
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count_of(value: &Value) -> u32 {
    (value.as_u64()).map_or(0, |count| count.try_into().unwrap_or(u32::MAX))
}
