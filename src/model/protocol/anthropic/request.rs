//! The request to Anthropic's `/messages`.
//!
//! A thinking block is accepted back only after exactly the system prompt, tools and messages
//! that it was written after. So each is sealed with those, and left out once they differ.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::model::{
    Message, Reply, ToolDefinition,
    images::Encoded,
    protocol::{Prompt, Seal},
};

/// The API requires a limit.
const DEFAULT_MAX_TOKENS: u32 = 8192;

/// The body, and the seal for the reply's thinking.
pub(super) fn body(prompt: &Prompt<'_>) -> (Value, String) {
    let tools: Value = prompt.tools.iter().copied().map(tool).collect();
    let mut thread = Thread {
        seal: prompt.seal(),
        messages: Vec::new(),
        used_ids: HashSet::new(),
        wire_ids: HashMap::new(),
    };
    thread.seal.add(&prompt.system.into());
    thread.seal.add(&tools);
    for message in prompt.messages {
        thread.add(prompt, message);
    }

    let mut body = json!({
        "model": prompt.model.id(),
        "stream": true,
        "max_tokens": prompt.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
    });
    if let Some(effort) = &prompt.model.declared.reasoning_effort {
        body["thinking"] = json!({"type": "adaptive"});
        body["output_config"] = json!({"effort": effort});
    }
    if !prompt.tools.is_empty() {
        body["tools"] = tools;
    }
    // One cache entry serves all of an agent's threads, and the other this thread's next call.
    if let Some(mut system) = text_block(prompt.system) {
        cache_through(&mut system);
        body["system"] = json!([system]);
    }
    // A call without tools is a single question, whose end would be cached for nothing.
    if let Some((_, blocks)) = thread.messages.last_mut()
        && let Some(last) = blocks.last_mut()
        && !prompt.tools.is_empty()
    {
        cache_through(last);
    }
    body["messages"] = (thread.messages.into_iter())
        .map(|(role, blocks)| {
            Value::from_iter([("role", role.into()), ("content", Value::from(blocks))])
        })
        .collect();
    (body, thread.seal.value())
}

struct Thread<'a> {
    seal: Seal,
    messages: Vec<(&'static str, Vec<Value>)>,
    used_ids: HashSet<String>,
    /// For the latest call of each id.
    wire_ids: HashMap<&'a str, String>,
}

impl<'a> Thread<'a> {
    fn add(&mut self, prompt: &Prompt<'_>, message: &'a Message) {
        let (role, mut blocks) = match message {
            Message::User { text, images } => {
                let (text, images) = prompt.images.message(text, images);
                let images = images.iter().map(image_block);
                ("user", images.chain(text_block(&text)).collect())
            }
            Message::Tool { call_id, text, .. } => {
                let result = json!({
                    "type": "tool_result",
                    "tool_use_id": self.wire_ids.get(call_id.as_str()),
                    "content": text,
                    "is_error": text.starts_with(r#"{"error":"#),
                });
                ("user", vec![result])
            }
            Message::Assistant(reply) => ("assistant", self.said(reply)),
        };
        if blocks.is_empty() {
            blocks.extend(text_block("(nothing)"));
        }
        blocks.iter().for_each(|block| self.seal.add(block));
        match self.messages.last_mut() {
            Some((last, earlier)) if *last == role => earlier.extend(blocks),
            _ => self.messages.push((role, blocks)),
        }
    }

    fn said(&mut self, reply: &'a Reply) -> Vec<Value> {
        let calls = Vec::from_iter(reply.calls.iter().map(|call| {
            let input: Value = serde_json::from_str(call.valid_arguments()).unwrap_or(json!({}));
            let (id, name) = (self.claim(&call.id), call.valid_name());
            json!({"type": "tool_use", "id": id, "name": name, "input": input})
        }));
        let Some(Value::Array(blocks)) = reply.replay_under(&self.seal.value()) else {
            return text_block(&reply.text).into_iter().chain(calls).collect();
        };
        let mut calls = calls.into_iter();
        (blocks.iter())
            .filter_map(|block| match block["type"].as_str() {
                Some("tool_use") => calls.next(),
                Some("text") => text_block(block["text"].as_str()?),
                _ => Some(block.clone()),
            })
            .collect()
    }

    /// Other providers' ids repeat, and hold characters that are refused here.
    fn claim(&mut self, id: &'a str) -> String {
        let mut wire = id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        while !self.used_ids.insert(wire.clone()) {
            wire += &format!("_{}", self.used_ids.len());
        }
        self.wire_ids.insert(id, wire.clone());
        wire
    }
}

fn tool(tool: &ToolDefinition) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

fn image_block(image: &Encoded<'_>) -> Value {
    let source = json!({"type": "base64", "media_type": image.media_type, "data": image.base64});
    json!({"type": "image", "source": source})
}

/// A blank one is refused.
fn text_block(text: &str) -> Option<Value> {
    (!text.trim().is_empty()).then(|| json!({"type": "text", "text": text}))
}

fn cache_through(block: &mut Value) {
    block["cache_control"] = json!({"type": "ephemeral"});
}
