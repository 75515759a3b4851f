//! Joins the chunks of a streamed chat completion into one reply.

use reqwest::RequestBuilder;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Flow, Prompt, Wire, count_of, openai::Body};
use crate::model::{ModelError, Replay, Reply, ToolCall, Usage};

const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_details"];

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    error: Option<Value>,
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    /// A server that does not stream sends the whole `message` in the same shape.
    #[serde(alias = "message")]
    delta: Option<Delta>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<String>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<usize>,
    id: Option<String>,
    #[serde(default)]
    function: FunctionDelta,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Default)]
pub(in crate::model) struct Completion {
    seal: String,
    reply: Reply,
    reasoning: Map<String, Value>,
    /// The stream's index for each of `reply.calls`.
    indexes: Vec<Option<usize>>,
    usage: Option<Usage>,
    finished: bool,
}

impl Wire for Completion {
    const PATH: &str = "chat/completions";

    fn start(prompt: &Prompt<'_>, post: RequestBuilder) -> (RequestBuilder, Self) {
        let seal = prompt.seal().value();
        (
            post.json(&Body::new(prompt, &seal)),
            Self {
                seal,
                ..Self::default()
            },
        )
    }

    fn add(&mut self, data: &str) -> Result<Flow, ModelError> {
        if data == "[DONE]" {
            return Ok(Flow::Ended);
        }
        let chunk: Chunk = serde_json::from_str(data)?;
        if let Some(error) = chunk.error {
            return Err(ModelError::from_event(&error));
        }
        if let Some(usage) = chunk.usage {
            let details = &usage["prompt_tokens_details"];
            self.usage = Some(Usage {
                input: count_of(&usage["prompt_tokens"]),
                cache_read: count_of(&details["cached_tokens"]),
                cache_write: count_of(&details["cache_write_tokens"]),
                output: count_of(&usage["completion_tokens"]),
                is_estimate: false,
            });
        }
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            self.add_choice(choice);
        }
        Ok(Flow::More)
    }

    fn text(&self) -> &str {
        &self.reply.text
    }

    fn finish(mut self) -> Result<(Reply, Option<Usage>), ModelError> {
        if !self.finished {
            return Err(ModelError::broke_off());
        }
        let is_signed = (self.reply.calls.iter()).any(|call| call.extra_content.is_some());
        if is_signed || !self.reasoning.is_empty() {
            self.reply.replay = Some(Replay::new(self.seal, self.reasoning));
        }
        Ok((self.reply, self.usage))
    }
}

impl Completion {
    fn add_choice(&mut self, choice: Choice) {
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finished = true;
            self.reply.cut_short = reason == "length";
        }
        let Some(mut delta) = choice.delta else {
            return;
        };
        self.reply
            .text
            .extend(delta.content.into_iter().chain(delta.refusal));
        for call in delta.tool_calls.into_iter().flatten() {
            self.add_call(call);
        }
        for field in REASONING_FIELDS {
            match (
                self.reasoning.get_mut(field),
                delta.other.swap_remove(field),
            ) {
                (_, None | Some(Value::Null)) => {}
                (Some(Value::String(text)), Some(Value::String(more))) => text.push_str(&more),
                (Some(Value::Array(list)), Some(Value::Array(more))) => list.extend(more),
                (_, Some(first)) => _ = self.reasoning.insert(field.into(), first),
            }
        }
    }

    /// Some servers give every call index 0, and some give no ids, so either can mark a new call.
    fn add_call(&mut self, delta: CallDelta) {
        let id = delta.id.filter(|id| !id.is_empty());
        let name = delta.function.name.filter(|name| !name.is_empty());
        let calls = &mut self.reply.calls;
        let continued = (0..calls.len())
            .rfind(|&at| {
                self.indexes[at] == delta.index && id.as_ref().is_none_or(|id| *id == calls[at].id)
            })
            .filter(|&at| id.is_some() || name.is_none() || !is_complete(&calls[at]));
        let at = continued.unwrap_or_else(|| {
            calls.push(ToolCall {
                id: id.unwrap_or_default(),
                ..ToolCall::default()
            });
            self.indexes.push(delta.index);
            calls.len() - 1
        });
        let call = &mut calls[at];
        if let Some(name) = name {
            call.name = name;
        }
        match delta.function.arguments {
            None => {}
            Some(Value::String(piece)) => call.arguments.push_str(&piece),
            Some(whole) => call.arguments = whole.to_string(),
        }
        call.extra_content = delta.extra_content.or(call.extra_content.take());
    }
}

fn is_complete(call: &ToolCall) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn assemble(deltas: &[Value]) -> Reply {
        let mut assembler = Completion::default();
        let chunks = deltas
            .iter()
            .map(|delta| json!({"choices": [{"delta": delta}]}));
        for chunk in chunks.chain([
            json!({"choices": [{"finish_reason": "stop"}]}),
            json!({"choices": []}),
        ]) {
            assembler.add(&chunk.to_string()).unwrap();
        }
        let (mut reply, _) = assembler.finish().unwrap();
        reply.name_calls();
        reply
    }

    fn call(index: usize, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
        json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
    }

    fn summary(reply: &Reply) -> Vec<(&str, &str)> {
        reply
            .calls
            .iter()
            .map(|call| (call.name.as_str(), call.arguments.as_str()))
            .collect()
    }

    #[test]
    fn interleaved_calls_are_joined_by_index() {
        let reply = assemble(&[
            call(0, Some("a"), Some("one"), "{\"x\""),
            call(1, Some("b"), Some("two"), "{"),
            call(0, None, None, ":1}"),
            call(1, None, None, "}"),
        ]);
        assert_eq!(summary(&reply), [("one", "{\"x\":1}"), ("two", "{}")]);
    }

    #[test]
    fn calls_that_share_index_zero_stay_separate_with_or_without_ids() {
        for (first, second) in [(Some("a"), Some("b")), (None, None)] {
            let reply = assemble(&[
                call(0, first, Some("one"), "{}"),
                call(0, second, Some("two"), "{"),
                call(0, None, None, "}"),
            ]);
            assert_eq!(summary(&reply), [("one", "{}"), ("two", "{}")]);
            assert_ne!(reply.calls[0].id, reply.calls[1].id);
        }
    }

    #[test]
    fn reasoning_is_kept_apart_from_the_answer() {
        let reply = assemble(&[
            json!({"reasoning_content": "Let me "}),
            json!({"reasoning_content": "see.", "content": null}),
            json!({"content": "Yes."}),
        ]);
        assert_eq!(reply.text, "Yes.");
        assert_eq!(
            reply.replay.unwrap().content["reasoning_content"],
            "Let me see."
        );
    }

    #[test]
    fn a_stream_with_no_finish_reason_is_a_failure() {
        let mut assembler = Completion::default();
        assembler
            .add(r#"{"choices":[{"delta":{"content":"Hel"}}]}"#)
            .unwrap();
        assert!(matches!(
            assembler.finish(),
            Err(ModelError::Unavailable { .. })
        ));
    }
}
