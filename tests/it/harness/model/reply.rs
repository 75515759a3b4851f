//! What a script answers, and how that goes on the wire.

use std::{future::pending, time::Duration};

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, HeaderName, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Protocol, Request, anthropic, responses};
use crate::harness::loopback::hang_up;

/// Holds replies back until the test opens it. It then stays open.
#[derive(Clone, Default)]
pub struct Gate(CancellationToken);

impl Gate {
    pub fn open(&self) {
        self.0.cancel();
    }
}

#[derive(Clone, Default)]
pub struct Reply {
    content: Content,
    headers: HeaderMap,
    delay: Option<Duration>,
    gate: Option<Gate>,
    interruption: Option<Interruption>,
}

#[derive(Clone)]
enum Content {
    Message(Said),
    Raw(Vec<String>),
    Error(StatusCode, Value),
}

#[derive(Clone, Default)]
pub(super) struct Said {
    pub thought: Option<String>,
    pub text: String,
    pub calls: Vec<(String, String)>,
}

impl Default for Content {
    fn default() -> Self {
        Self::Raw(Vec::new())
    }
}

#[derive(Clone)]
enum Interruption {
    Pause(Gate),
    Stall,
    Cut,
}

/// One step of a response body.
enum Step {
    Send(String),
    Interrupt(Interruption),
}

impl Reply {
    fn of(content: Content) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::of(Content::Message(Said {
            text: text.into(),
            ..Said::default()
        }))
    }

    /// `arguments` is a `json!` value, or any text to be sent as it stands.
    pub fn call(tool: &str, arguments: impl ToString) -> Self {
        Self::text("").and_call(tool, arguments)
    }

    pub fn and_call(mut self, tool: &str, arguments: impl ToString) -> Self {
        self.said()
            .calls
            .push((tool.to_owned(), arguments.to_string()));
        self
    }

    /// Reasons first, in the protocol's own way.
    pub fn thinking(mut self, thought: &str) -> Self {
        self.said().thought = Some(thought.into());
        self
    }

    fn said(&mut self) -> &mut Said {
        let Content::Message(said) = &mut self.content else {
            panic!("only a text or a call can be added to");
        };
        said
    }

    /// Each of these as one `data:` event, then `[DONE]`.
    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::raw(framed(events))
    }

    /// Pieces of the body, sent as they stand.
    pub fn raw(chunks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Content::Raw(chunks.into_iter().map(Into::into).collect()))
    }

    pub fn error(status: u16, message: &str) -> Self {
        let kind = match status {
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        let error = json!({"message": message, "type": kind, "param": null, "code": null});
        Self::error_body(status, json!({"error": error}))
    }

    pub fn error_body(status: u16, body: Value) -> Self {
        Self::of(Content::Error(StatusCode::from_u16(status).unwrap(), body))
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name: HeaderName = name.parse().unwrap();
        self.headers.append(name, value.parse().unwrap());
        self
    }

    pub fn after(mut self, delay: Duration) -> Self {
        self.delay = Some(delay);
        self
    }

    /// Sends nothing, not even headers, until the gate opens.
    pub fn behind(mut self, gate: &Gate) -> Self {
        self.gate = Some(gate.clone());
        self
    }

    /// Sends the rest of the stream only when the gate opens.
    pub fn pause_midway(self, gate: &Gate) -> Self {
        self.interrupted(Interruption::Pause(gate.clone()))
    }

    /// Falls silent for good, with the connection open.
    pub fn stall_midway(self) -> Self {
        self.interrupted(Interruption::Stall)
    }

    /// Breaks the connection.
    pub fn cut_midway(self) -> Self {
        self.interrupted(Interruption::Cut)
    }

    fn interrupted(mut self, interruption: Interruption) -> Self {
        self.interruption = Some(interruption);
        self
    }

    pub(super) async fn send(self, request: &Request) -> Response {
        if let Some(delay) = self.delay {
            tokio::time::sleep(delay).await;
        }
        if let Some(gate) = self.gate {
            gate.0.cancelled().await;
        }
        let chunks = match self.content {
            Content::Error(status, body) => {
                return (status, self.headers, Json(body)).into_response();
            }
            Content::Raw(chunks) => chunks,
            Content::Message(said) => match request.protocol {
                Protocol::Completions => framed(message_events(request, &said)),
                Protocol::Responses => named(responses::events(request, &said)),
                Protocol::Anthropic => named(anthropic::events(request, &said)),
            },
        };
        let mut steps: Vec<_> = chunks.into_iter().map(Step::Send).collect();
        if let Some(interruption) = self.interruption {
            // After some content, and before the finish reason, the usage and `[DONE]`.
            let midway = steps.len().saturating_sub(1).div_ceil(2);
            let midway = midway.min(steps.len().saturating_sub(3).max(1));
            steps.insert(midway, Step::Interrupt(interruption));
        }
        let body = Body::from_stream(stream::iter(steps).then(Step::take));
        ([(CONTENT_TYPE, "text/event-stream")], self.headers, body).into_response()
    }
}

impl Step {
    async fn take(self) -> std::io::Result<String> {
        match self {
            Self::Send(chunk) => Ok(chunk),
            Self::Interrupt(Interruption::Pause(gate)) => {
                gate.0.cancelled().await;
                Ok(String::new())
            }
            Self::Interrupt(Interruption::Stall) => pending().await,
            Self::Interrupt(Interruption::Cut) => hang_up().await,
        }
    }
}

fn framed(events: impl IntoIterator<Item = Value>) -> Vec<String> {
    let frames = events.into_iter().map(|event| format!("data: {event}\n\n"));
    frames.chain(["data: [DONE]\n\n".to_owned()]).collect()
}

fn named(events: Vec<Value>) -> Vec<String> {
    let frame = |event: &Value| {
        format!(
            "event: {}\ndata: {event}\n\n",
            event["type"].as_str().unwrap()
        )
    };
    events.iter().map(frame).collect()
}

fn message_events(request: &Request, said: &Said) -> Vec<Value> {
    let Said {
        thought,
        text,
        calls,
    } = said;
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    let thought = pieces(thought.as_deref().unwrap_or_default());
    deltas.extend(thought.map(|piece| json!({"reasoning_content": piece})));
    deltas.extend(pieces(text).map(|piece| json!({"content": piece})));
    for (index, (name, arguments)) in calls.iter().enumerate() {
        deltas.push(json!({"tool_calls": [{
            "index": index,
            "id": format!("call_{}_{index}", request.index),
            "type": "function",
            "function": {"name": name, "arguments": ""},
        }]}));
        deltas.extend(pieces(arguments).map(
            |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
        ));
    }
    let event = |choices: Value| {
        json!({
            "id": format!("chatcmpl-{}", request.index),
            "object": "chat.completion.chunk",
            "created": jiff::Timestamp::now().as_second(),
            "model": request.model(),
            "choices": choices,
        })
    };
    let choice = |delta: Value, finish: Option<&str>| {
        event(json!([{"index": 0, "delta": delta, "finish_reason": finish}]))
    };
    let mut events: Vec<_> = deltas.into_iter().map(|d| choice(d, None)).collect();
    let finish = if calls.is_empty() {
        "stop"
    } else {
        "tool_calls"
    };
    events.push(choice(json!({}), Some(finish)));
    if request.body["stream_options"]["include_usage"] == true {
        let mut last = event(json!([]));
        last["usage"] = json!({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110});
        events.push(last);
    }
    events
}

/// Up to three pieces, so that a client has to join them.
pub(super) fn pieces(text: &str) -> impl Iterator<Item = &str> {
    let first = text.floor_char_boundary(text.len() / 3);
    let second = text.floor_char_boundary(text.len() * 2 / 3);
    [&text[..first], &text[first..second], &text[second..]]
        .into_iter()
        .filter(|piece| !piece.is_empty())
}
