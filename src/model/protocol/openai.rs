//! The request to an OpenAI-compatible `/chat/completions`.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::Prompt;
use crate::{
    config::MaxTokensField,
    model::{Message, ToolCall, ToolDefinition},
};

#[derive(Serialize)]
pub(super) struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<WireTool<'a>>,
    messages: Vec<WireMessage<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct WireTool<'a> {
    function: &'a ToolDefinition,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum WireMessage<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: &'a str,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Value>,
        #[serde(flatten)]
        reasoning: Option<&'a Value>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

impl<'a> Body<'a> {
    pub(super) fn new(prompt: &'a Prompt<'a>, seal: &str) -> Self {
        let model = prompt.model;
        let limit_in =
            |field| (prompt.max_tokens).filter(|_| model.provider.max_tokens_field == field);
        let system = (!prompt.system.is_empty()).then_some(WireMessage::System {
            content: prompt.system,
        });
        let messages = prompt.messages.iter().map(|message| match message {
            Message::User { text, images } => {
                let (text, images) = prompt.images.message(text, images);
                let parts = (images.iter()).map(
                    |image| json!({"type": "image_url", "image_url": {"url": image.data_url()}}),
                );
                let content = match images.is_empty() {
                    true => Content::Text(text),
                    false => Content::Parts(
                        parts
                            .chain([json!({"type": "text", "text": text})])
                            .collect(),
                    ),
                };
                WireMessage::User { content }
            }
            Message::Tool { call_id, text, .. } => WireMessage::Tool {
                tool_call_id: call_id,
                content: text,
            },
            Message::Assistant(reply) => {
                let reasoning = reply.replay_under(seal);
                let calls = reply.calls.iter();
                WireMessage::Assistant {
                    content: &reply.text,
                    tool_calls: calls
                        .map(|call| wire_call(call, reasoning.is_some()))
                        .collect(),
                    reasoning,
                }
            }
        });
        Self {
            model: model.id(),
            stream: true,
            stream_options: json!({"include_usage": true}),
            max_tokens: limit_in(MaxTokensField::MaxTokens),
            max_completion_tokens: limit_in(MaxTokensField::MaxCompletionTokens),
            reasoning_effort: model.declared.reasoning_effort.as_deref(),
            tools: (prompt.tools.iter().map(|function| WireTool { function })).collect(),
            messages: system.into_iter().chain(messages).collect(),
        }
    }
}

fn wire_call(call: &ToolCall, is_replayed: bool) -> Value {
    let mut wire = json!({
        "id": call.id,
        "type": "function",
        "function": {"name": call.valid_name(), "arguments": call.valid_arguments()},
    });
    if let Some(extra) = call.extra_content.as_ref().filter(|_| is_replayed) {
        wire["extra_content"] = extra.clone();
    }
    wire
}
