//! OpenAI's `/responses`. Nothing is stored there: each request carries the whole thread.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{Flow, Prompt, Wire, count_of, text_of};
use crate::model::{Message, ModelError, Replay, Reply, ToolCall, Usage};

/// The API refuses a lower `max_output_tokens`.
const LEAST_OUTPUT: u32 = 16;

#[derive(Default)]
pub(in crate::model) struct Responses {
    seal: String,
    text: String,
    items: Vec<Value>,
    /// The closing event's account of the whole response.
    ending: Option<Value>,
}

impl Wire for Responses {
    const PATH: &str = "responses";

    fn start(prompt: &Prompt<'_>, post: RequestBuilder) -> (RequestBuilder, Self) {
        let seal = prompt.seal().value();
        let input = (prompt.messages.iter()).flat_map(|message| items(prompt, message, &seal));
        let tools = prompt.tools.iter().map(|tool| {
            json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                // Strict, the default here, would make every argument required.
                "strict": false,
            })
        });
        let mut body = json!({
            "model": prompt.model.id(),
            "stream": true,
            "store": false,
            "instructions": prompt.system,
        });
        body["tools"] = tools.collect();
        body["input"] = input.collect();
        if let Some(limit) = prompt.max_tokens {
            body["max_output_tokens"] = limit.max(LEAST_OUTPUT).into();
        }
        if let Some(effort) = &prompt.model.declared.reasoning_effort {
            body["reasoning"] = json!({"effort": effort});
            // OpenAI sends it unasked, and has refused this field for models that do not reason.
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        (
            post.json(&body),
            Self {
                seal,
                ..Self::default()
            },
        )
    }

    fn add(&mut self, data: &str) -> Result<Flow, ModelError> {
        let mut event: Value = serde_json::from_str(data)?;
        let mut take = |field| event.get_mut(field).map(Value::take).unwrap_or_default();
        let response = match text_of(&take("type")) {
            "response.output_text.delta" | "response.refusal.delta" => {
                self.text += text_of(&take("delta"));
                return Ok(Flow::More);
            }
            "response.output_item.done" => {
                self.items.push(take("item"));
                return Ok(Flow::More);
            }
            "response.completed" | "response.incomplete" | "response.failed" => take("response"),
            "error" => return Err(ModelError::from_event(event.get("error").unwrap_or(&event))),
            "" => event,
            _ => return Ok(Flow::More),
        };
        if !response["error"].is_null() {
            return Err(ModelError::from_event(&response["error"]));
        }
        self.ending = Some(response);
        Ok(Flow::Ended)
    }

    fn text(&self) -> &str {
        &self.text
    }

    fn finish(self) -> Result<(Reply, Option<Usage>), ModelError> {
        let ending = self.ending.ok_or_else(ModelError::broke_off)?;
        let items = match ending["output"].as_array() {
            Some(output) if self.items.is_empty() => output.clone(),
            _ => self.items,
        };
        let of_type = |kind: &'static str| items.iter().filter(move |item| item["type"] == kind);
        let parts = of_type("message")
            .flat_map(|item| item["content"].as_array())
            .flatten();
        let text: String = parts
            .flat_map(|part| [text_of(&part["text"]), text_of(&part["refusal"])])
            .collect();
        let mut reply = Reply {
            text: if text.is_empty() { self.text } else { text },
            calls: of_type("function_call").map(call_in).collect(),
            cut_short: ending["status"] == "incomplete",
            ..Reply::default()
        };
        // Reasoning is accepted back only whole, and with the item that followed it.
        let is_replayable = of_type("reasoning").next().is_some()
            && of_type("reasoning").all(|item| item["encrypted_content"].is_string())
            && items.last().is_some_and(|item| item["type"] != "reasoning")
            && reply.calls.iter().all(ToolCall::is_valid);
        reply.replay = is_replayable.then(|| Replay::new(self.seal, items));
        let usage = ending.get("usage").map(|usage| Usage {
            input: count_of(&usage["input_tokens"]),
            cache_read: count_of(&usage["input_tokens_details"]["cached_tokens"]),
            output: count_of(&usage["output_tokens"]),
            ..Usage::default()
        });
        Ok((reply, usage))
    }
}

fn call_in(item: &Value) -> ToolCall {
    ToolCall {
        id: text_of(&item["call_id"]).into(),
        name: text_of(&item["name"]).into(),
        arguments: text_of(&item["arguments"]).into(),
        extra_content: None,
    }
}

fn items(prompt: &Prompt<'_>, message: &Message, seal: &str) -> Vec<Value> {
    match message {
        Message::User { text, images } => {
            let (text, images) = prompt.images.message(text, images);
            let content: Value = (images.iter())
                .map(|image| image.data_url())
                .map(|url| json!({"type": "input_image", "image_url": url, "detail": "auto"}))
                .chain([json!({"type": "input_text", "text": text})])
                .collect();
            vec![json!({"type": "message", "role": "user", "content": content})]
        }
        Message::Tool { call_id, text, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call_id, "output": text})]
        }
        Message::Assistant(reply) => match reply.replay_under(seal).and_then(Value::as_array) {
            Some(items) => items.clone(),
            // Without the items' own ids, which the API would look for reasoning behind.
            None => {
                let said = (!reply.text.is_empty()).then(|| {
                    let content = json!([{"type": "output_text", "text": reply.text}]);
                    json!({"type": "message", "role": "assistant", "content": content})
                });
                let calls = reply.calls.iter().map(|call| {
                    json!({
                        "type": "function_call",
                        "call_id": call.id,
                        "name": call.valid_name(),
                        "arguments": call.valid_arguments(),
                    })
                });
                said.into_iter().chain(calls).collect()
            }
        },
    }
}
