//! Anthropic's `/v1/messages`: its reasons to refuse a request, and its events.

use std::collections::HashSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Request,
    reply::{Said, pieces},
    request::{list, string},
};

/// The same request as a chat completion, which is what scripts read.
pub(super) fn as_chat(body: &Value) -> Value {
    let mut messages = vec![json!({"role": "system", "content": list(&body["system"])})];
    for message in list(&body["messages"]) {
        let of_type = |kind: &'static str| {
            list(&message["content"])
                .iter()
                .filter(move |block| block["type"] == kind)
        };
        messages.extend(of_type("tool_result").map(|block| {
            json!({"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]})
        }));
        let calls = Vec::from_iter(of_type("tool_use").map(|block| {
            json!({"id": block["id"], "function": {"name": block["name"], "arguments": block["input"].to_string()}})
        }));
        let texts = Vec::from_iter(of_type("text"));
        match calls.is_empty() {
            false => {
                messages.push(json!({"role": "assistant", "content": texts, "tool_calls": calls}))
            }
            true => messages.extend(
                texts
                    .iter()
                    .map(|text| json!({"role": message["role"], "content": [text]})),
            ),
        }
    }
    let tools = Vec::from_iter(
        list(&body["tools"])
            .iter()
            .map(|tool| json!({"function": tool})),
    );
    json!({"messages": messages, "tools": tools})
}

pub(super) fn validate(request: &Request) -> Result<(), String> {
    let body = &request.body;
    let require = |holds: bool, reason: &str| holds.then_some(()).ok_or(reason.to_owned());
    let version = request.headers.get("anthropic-version");
    require(
        version.is_some_and(|version| version == "2023-06-01"),
        "anthropic-version: header is required",
    )?;
    require(body["max_tokens"].is_u64(), "max_tokens: Field required")?;
    let is_sampled = !body["temperature"].is_null() || !body["top_p"].is_null();
    require(
        !is_sampled && body["thinking"]["budget_tokens"].is_null(),
        "a parameter is not supported",
    )?;
    require(
        body.to_string().matches(r#""cache_control":"#).count() <= 4,
        "too many cache_control blocks",
    )?;
    let has_schema = |tool: &Value| tool["input_schema"]["type"] == "object";
    require(
        list(&body["tools"]).iter().all(has_schema),
        "input_schema: Field required",
    )?;
    let messages = list(&body["messages"]);
    let is_users =
        |message: Option<&Value>| message.is_some_and(|message| message["role"] == "user");
    require(
        is_users(messages.first()) && is_users(messages.last()),
        "messages must start and end with the user",
    )?;

    let (mut ids, mut open) = (HashSet::new(), Vec::new());
    for (index, message) in messages.iter().enumerate() {
        let blocks = list(&message["content"]);
        require(!blocks.is_empty(), "messages must have non-empty content")?;
        let answered = Vec::from_iter(
            blocks
                .iter()
                .map_while(|block| block["tool_use_id"].as_str()),
        );
        require(
            answered == std::mem::take(&mut open),
            "tool_use ids were found without tool_result blocks immediately after",
        )?;
        for block in blocks {
            match string(&block["type"]) {
                "text" => require(
                    !string(&block["text"]).trim().is_empty(),
                    "text content blocks must be non-empty",
                )?,
                "tool_use" => {
                    let id = string(&block["id"]);
                    let is_plain = id
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                    require(
                        is_plain && !id.is_empty(),
                        "tool_use.id: String should match pattern",
                    )?;
                    require(ids.insert(id), "tool_use ids must be unique")?;
                    require(
                        block["input"].is_object(),
                        "tool_use.input: Input should be a valid dictionary",
                    )?;
                    open.push(id);
                }
                "thinking" | "redacted_thinking" => {
                    let given = block.get("signature").unwrap_or(&block["data"]);
                    let expected = signature(body, index, string(&block["thinking"]));
                    require(
                        *given == expected,
                        "Invalid `signature` in `thinking` block. The block is bound to a different conversation.",
                    )?;
                }
                "image" => require(
                    block["source"]["type"] == "base64",
                    "image.source: Field required",
                )?,
                "tool_result" => {}
                other => return Err(format!("the block type {other:?} is not known")),
            }
        }
    }
    Ok(())
}

/// Binds a thought to the model, the system prompt, the tools and the first `count` messages.
fn signature(body: &Value, count: usize, thought: &str) -> String {
    let prefix = json!([
        body["model"],
        body["system"],
        body["tools"],
        list(&body["messages"])[..count],
        thought
    ]);
    let uncached = prefix
        .to_string()
        .replace(r#","cache_control":{"type":"ephemeral"}"#, "");
    hex::encode(Sha256::digest(uncached))
}

pub(super) fn events(request: &Request, said: &Said) -> Vec<Value> {
    let sign = |thought| {
        signature(
            &request.body,
            list(&request.body["messages"]).len(),
            thought,
        )
    };
    let deltas = |kind: &str, field: &str, whole| {
        Vec::from_iter(pieces(whole).map(|piece| json!({"type": kind, field: piece})))
    };
    let mut blocks = Vec::new();
    if let Some(thought) = &said.thought {
        let mut parts = deltas("thinking_delta", "thinking", thought);
        parts.push(json!({"type": "signature_delta", "signature": sign(thought)}));
        blocks.push((
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            parts,
        ));
        blocks.push((
            json!({"type": "redacted_thinking", "data": sign("")}),
            Vec::new(),
        ));
    }
    if !said.text.is_empty() {
        blocks.push((
            json!({"type": "text", "text": ""}),
            deltas("text_delta", "text", &said.text),
        ));
    }
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        let id = format!("toolu_{}_{index}", request.index);
        let start = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", arguments)));
    }
    let usage = json!({"input_tokens": 20, "cache_read_input_tokens": 50, "cache_creation_input_tokens": 30, "output_tokens": 1});
    let mut events = vec![
        json!({"type": "message_start", "message": {"role": "assistant", "content": [], "usage": usage}}),
    ];
    for (index, (start, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = if said.calls.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    events.extend([
        json!({"type": "ping"}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"input_tokens": null, "output_tokens": 10}}),
        json!({"type": "message_stop"}),
    ]);
    events
}
