//! A thread's messages, in the form that is stored. No provider's wire format shows here.

use std::collections::HashSet;

use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value;

/// Prose has about four; code, JSON and most other scripts have fewer.
pub const BYTES_PER_TOKEN: usize = 3;
/// What a message or a call weighs besides its text.
const FRAMING: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Message {
    User {
        text: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    Assistant(Reply),
    Tool {
        call_id: String,
        text: String,
    },
}

impl Message {
    pub fn user(text: impl Into<String>) -> Self {
        Self::User {
            text: text.into(),
            images: Vec::new(),
        }
    }

    /// About how many bytes of plain text would take up as much of a model's context.
    pub fn weight(&self) -> usize {
        const IMAGE: usize = 1500 * BYTES_PER_TOKEN;
        FRAMING
            + match self {
                Self::User { text, images } => text.len() + images.len() * IMAGE,
                Self::Assistant(reply) => reply.weight(),
                Self::Tool { text, .. } => text.len(),
            }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant(Reply {
            text: text.into(),
            ..Reply::default()
        })
    }
}

/// A stored picture. Whoever stored the blob owns it; once it is gone, the model is told so.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub blob: String,
    /// `image/jpeg`, `image/png`, `image/gif` or `image/webp`.
    pub media_type: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Replay>,
    /// The token limit ended it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut_short: bool,
    /// The provider took the messages before this one only in plain form, so they stay so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_afresh: bool,
    /// No model wrote it: it says why the turn failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
}

/// Reasoning in its provider's own form, which must go back unchanged or not at all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// Names who may be sent it, and after what.
    pub(super) seal: String,
    pub(super) content: Value,
}

impl Reply {
    /// The text, without the reasoning that some servers leave at its start.
    pub fn answer(&self) -> &str {
        super::draft::answer_in(&self.text)
    }

    pub(super) fn weight(&self) -> usize {
        let calls =
            (self.calls.iter()).map(|call| FRAMING + call.name.len() + call.arguments.len());
        let reasoning = self.replay.iter().map(|replay| weight_of(&replay.content));
        self.text.len() + calls.chain(reasoning).sum::<usize>()
    }

    /// Some servers give calls no ids, or the same one.
    pub(super) fn name_calls(&mut self) {
        let mut seen = HashSet::new();
        for call in &mut self.calls {
            if call.id.is_empty() || !seen.insert(call.id.clone()) {
                call.id = format!("call_{:016x}", fastrand::u64(..));
            }
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which may not be JSON.
    pub arguments: String,
    /// A provider's signature on the call, sent back unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra_content: Option<Value>,
}

/// Servers check the calls in a history, so a malformed one, sent back as it came, would fail
/// every later turn.
impl ToolCall {
    pub(super) fn valid_name(&self) -> &str {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        match (1..=64).contains(&self.name.len()) && self.name.bytes().all(is_allowed) {
            true => &self.name,
            false => "unknown_tool",
        }
    }

    pub(super) fn valid_arguments(&self) -> &str {
        let is_json = serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        match is_json && self.arguments.trim_start().starts_with('{') {
            true => &self.arguments,
            false => "{}",
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        !self.id.is_empty()
            && self.valid_name() == self.name
            && self.valid_arguments() == self.arguments
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct ToolDefinition {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

impl ToolDefinition {
    /// See [`Message::weight`].
    pub fn weight(&self) -> usize {
        FRAMING + self.name.len() + self.description.len() + weight_of(&self.parameters)
    }
}

fn weight_of(json: &Value) -> usize {
    const PUNCTUATION: usize = 4;
    PUNCTUATION
        + match json {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight_of).sum(),
            Value::Object(fields) => (fields.iter())
                .map(|(name, value)| name.len() + weight_of(value))
                .sum(),
            _ => 0,
        }
}
