//! Anthropic's `/messages`: joins the streamed blocks into one reply.

mod request;

use std::collections::BTreeMap;

use reqwest::RequestBuilder;
use serde_json::{Map, Value};

use super::{Flow, Prompt, Wire, count_of, text_of};
use crate::model::{ModelError, Replay, Reply, ToolCall, Usage};

#[derive(Default)]
pub(in crate::model) struct Anthropic {
    seal: String,
    text: String,
    blocks: BTreeMap<u32, Map<String, Value>>,
    /// The latest value of each counter.
    counters: Map<String, Value>,
    stop_reason: Option<String>,
}

impl Wire for Anthropic {
    const PATH: &str = "messages";
    const KEY_HEADER: (&str, &str) = ("x-api-key", "");

    fn start(prompt: &Prompt<'_>, post: RequestBuilder) -> (RequestBuilder, Self) {
        let (body, seal) = request::body(prompt);
        let post = post.header("anthropic-version", "2023-06-01").json(&body);
        (
            post,
            Self {
                seal,
                ..Self::default()
            },
        )
    }

    fn add(&mut self, data: &str) -> Result<Flow, ModelError> {
        let event: Value = serde_json::from_str(data)?;
        let index = count_of(&event["index"]);
        match text_of(&event["type"]) {
            "message_start" => self.count(&event["message"]["usage"]),
            "content_block_start" => self.open(index, &event["content_block"]),
            "content_block_delta" => self.extend(index, &event["delta"]),
            "message_delta" => self.stop(&event["delta"], &event["usage"]),
            "message_stop" => return Ok(Flow::Ended),
            "message" => {
                let blocks = event["content"].as_array().into_iter().flatten();
                (0..)
                    .zip(blocks)
                    .for_each(|(index, block)| self.open(index, block));
                self.stop(&event, &event["usage"]);
            }
            "error" => return Err(ModelError::from_event(&event["error"])),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn text(&self) -> &str {
        &self.text
    }

    fn finish(self) -> Result<(Reply, Option<Usage>), ModelError> {
        let cut_short = match self.stop_reason.as_deref() {
            None => return Err(ModelError::broke_off()),
            Some("model_context_window_exceeded") => return Err(ModelError::ContextOverflow),
            // Asked again over the same history, it would decline again.
            Some("refusal") => return Err(ModelError::Invalid("it declined to answer".into())),
            Some(reason) => matches!(reason, "max_tokens" | "pause_turn"),
        };
        let mut blocks = Vec::from_iter(self.blocks.into_values().map(Value::from));
        let calls = (blocks
            .iter_mut()
            .filter(|block| block["type"] == "tool_use"))
        .map(take_call)
        .collect();
        let has_thought =
            (blocks.iter()).any(|block| text_of(&block["type"]).ends_with("thinking"));
        let reply = Reply {
            text: self.text,
            calls,
            replay: (has_thought && !cut_short).then(|| Replay::new(self.seal, blocks)),
            cut_short,
            ..Reply::default()
        };
        let counter = |name| self.counters.get(name).map_or(0, count_of);
        let cache_read = counter("cache_read_input_tokens");
        let cache_write = counter("cache_creation_input_tokens");
        let usage = Usage {
            input: (counter("input_tokens").saturating_add(cache_read)).saturating_add(cache_write),
            cache_read,
            cache_write,
            output: counter("output_tokens"),
            is_estimate: false,
        };
        Ok((reply, Some(usage)))
    }
}

impl Anthropic {
    fn open(&mut self, index: u32, block: &Value) {
        self.text += text_of(&block["text"]);
        self.blocks
            .extend(block.as_object().map(|block| (index, block.clone())));
    }

    fn extend(&mut self, index: u32, delta: &Value) {
        self.text += text_of(&delta["text"]);
        let block = self.blocks.entry(index).or_default();
        for field in ["text", "thinking", "signature", "partial_json"] {
            if let Some(piece) = delta[field].as_str()
                && let Value::String(whole) = block.entry(field).or_insert("".into())
            {
                whole.push_str(piece);
            }
        }
    }

    fn stop(&mut self, ending: &Value, usage: &Value) {
        self.stop_reason = ending["stop_reason"].as_str().map(String::from);
        self.count(usage);
    }

    fn count(&mut self, usage: &Value) {
        let given = (usage.as_object().into_iter().flatten()).filter(|(_, count)| count.is_u64());
        self.counters
            .extend(given.map(|(name, count)| (name.clone(), count.clone())));
    }
}

/// Leaves only a mark of the call's place among the blocks.
fn take_call(block: &mut Value) -> ToolCall {
    let block = std::mem::replace(block, serde_json::json!({"type": "tool_use"}));
    ToolCall {
        id: text_of(&block["id"]).into(),
        name: text_of(&block["name"]).into(),
        arguments: match text_of(&block["partial_json"]) {
            "" => block.get("input").map(Value::to_string).unwrap_or_default(),
            streamed => streamed.into(),
        },
        extra_content: None,
    }
}
