//! A scripted model server. It streams chat completions, OpenAI responses and Anthropic messages.

mod anthropic;
mod reply;
mod request;
mod responses;

use std::sync::Arc;

use axum::{Json, Router, extract::State, http::HeaderMap, response::Response, routing::post};
use serde_json::Value;

pub use reply::{Gate, Reply};
pub use request::{Request, ToolResult};

use super::{Loopback, waiting::Watched, within};

#[derive(Debug, Clone, Copy)]
enum Protocol {
    Completions,
    Responses,
    Anthropic,
}

pub struct FakeModel {
    server: Loopback,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Watched<Vec<Arc<Request>>>,
}

impl FakeModel {
    /// The script answers each request that the real API would accept. It must not block:
    /// see [`Reply::after`] and [`Reply::behind`].
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let shared = Arc::new(Shared {
            script: Box::new(script),
            requests: Watched::default(),
        });
        let speaking =
            |protocol| post(move |state, headers, body| complete(protocol, state, headers, body));
        let router = Router::new()
            .route("/v1/chat/completions", speaking(Protocol::Completions))
            .route("/v1/responses", speaking(Protocol::Responses))
            .route("/v1/messages", speaking(Protocol::Anthropic))
            .with_state(shared.clone());
        Self {
            server: Loopback::serve(router),
            shared,
        }
    }

    /// Answers "echo: " and the last user message.
    pub fn echo() -> Self {
        Self::start(|request| Reply::text(format!("echo: {}", request.user_text())))
    }

    pub fn endpoint(&self) -> String {
        format!("{}/v1", self.server.url())
    }

    /// Every request so far, refused ones too.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.requests.with(|requests| requests.clone())
    }

    /// Waits for the request of that index, counted from 0.
    pub async fn request(&self, index: usize) -> Arc<Request> {
        let requests = &self.shared.requests;
        let arrived = requests.until(|requests| requests.get(index).cloned());
        within(&format!("model request {index}"), arrived).await
    }

    /// Waits for the first request, past or future, that `matches`.
    pub async fn request_where(&self, matches: impl Fn(&Request) -> bool) -> Arc<Request> {
        let requests = &self.shared.requests;
        let arrived = requests.until(|requests| requests.iter().find(|r| matches(r)).cloned());
        within("a matching model request", arrived).await
    }
}

async fn complete(
    protocol: Protocol,
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Response {
    let request = shared.requests.update(|requests| {
        let request = Arc::new(Request::new(requests.len(), protocol, headers, body));
        requests.push(request.clone());
        request
    });
    let reply = match request.validate() {
        Ok(()) => (shared.script)(&request),
        Err(reason) => {
            eprintln!("the model refused request {}: {reason}", request.index);
            Reply::error(400, &reason)
        }
    };
    reply.send(&request).await
}
