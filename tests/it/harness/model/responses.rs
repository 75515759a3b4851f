//! OpenAI's `/v1/responses` with nothing stored: its reasons to refuse a request, and its events.

use serde_json::{Value, json};

use super::{
    Request,
    reply::{Said, pieces},
    request::{list, string},
};

/// The same request as a chat completion, which is what scripts read.
pub(super) fn as_chat(body: &Value) -> Value {
    let mut messages = vec![json!({"role": "system", "content": body["instructions"]})];
    for item in list(&body["input"]) {
        match string(&item["type"]) {
            "message" => messages.push(json!({"role": item["role"], "content": item["content"]})),
            "function_call_output" => {
                messages.push(json!({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}));
            }
            "function_call" => {
                let call = json!({"id": item["call_id"], "function": item});
                match messages
                    .last_mut()
                    .and_then(|last| last.get_mut("tool_calls")?.as_array_mut())
                {
                    Some(calls) => calls.push(call),
                    None => messages.push(json!({"role": "assistant", "tool_calls": [call]})),
                }
            }
            _ => {}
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
    if let Some(name) = ["messages", "max_tokens", "stream_options"]
        .iter()
        .find(|name| !body[name].is_null())
    {
        return Err(format!("Unsupported parameter: '{name}'"));
    }
    if body["max_output_tokens"]
        .as_u64()
        .is_some_and(|limit| limit < 16)
    {
        return Err("'max_output_tokens' is below the minimum".into());
    }
    let items = list(&body["input"]);
    for (index, item) in items.iter().enumerate() {
        let id = string(&item["id"]);
        let part_kind = if item["role"] == "assistant" {
            "output_"
        } else {
            "input_"
        };
        match string(&item["type"]) {
            "reasoning" if item["encrypted_content"] != encrypted(request, id) => {
                return Err(format!(
                    "The encrypted content for item {id} could not be verified"
                ));
            }
            "reasoning" if items.get(index + 1).is_none_or(|next| next["id"].is_null()) => {
                return Err(format!(
                    "Item '{id}' of type 'reasoning' was provided without its required following item"
                ));
            }
            "reasoning" => {}
            "message"
                if !list(&item["content"])
                    .iter()
                    .all(|part| string(&part["type"]).starts_with(part_kind)) =>
            {
                return Err("Invalid value for a content part's type".into());
            }
            // An id such as `fc_3_0/rs_3` names the reasoning that the item came after.
            _ => {
                if let Some((_, reasoning)) = id.split_once('/')
                    && !items[..index]
                        .iter()
                        .any(|earlier| earlier["id"] == reasoning)
                {
                    return Err(format!(
                        "Item '{id}' was provided without its required 'reasoning' item"
                    ));
                }
            }
        }
    }
    Ok(())
}

fn encrypted(request: &Request, id: &str) -> String {
    format!("sealed by {} as {id}", request.model())
}

pub(super) fn events(request: &Request, said: &Said) -> Vec<Value> {
    let number = request.index;
    let mut events =
        vec![json!({"type": "response.created", "response": {"status": "in_progress"}})];
    let (mut output, mut after) = (Vec::new(), String::new());
    if let Some(thought) = &said.thought {
        let id = format!("rs_{number}");
        output.push(json!({
            "type": "reasoning",
            "id": id,
            "summary": [{"type": "summary_text", "text": thought}],
            "encrypted_content": (request.body["store"] == false).then(|| encrypted(request, &id)),
        }));
        events.push(json!({"type": "response.reasoning_summary_text.delta", "delta": thought}));
        after = format!("/{id}");
    }
    if !said.text.is_empty() {
        let content = json!([{"type": "output_text", "text": said.text, "annotations": []}]);
        output.push(json!({"type": "message", "id": format!("msg_{number}{after}"), "role": "assistant", "content": content}));
        events.extend(
            pieces(&said.text)
                .map(|piece| json!({"type": "response.output_text.delta", "delta": piece})),
        );
    }
    output.extend(
        said.calls
            .iter()
            .enumerate()
            .map(|(index, (name, arguments))| {
                json!({
                    "type": "function_call",
                    "id": format!("fc_{number}_{index}{after}"),
                    "call_id": format!("call_{number}_{index}"),
                    "name": name,
                    "arguments": arguments,
                })
            }),
    );
    events.extend(
        output
            .iter()
            .map(|item| json!({"type": "response.output_item.done", "item": item})),
    );
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 50}, "output_tokens": 10});
    let response = json!({"status": "completed", "error": null, "output": output, "usage": usage});
    events.push(json!({"type": "response.completed", "response": response}));
    events
}
