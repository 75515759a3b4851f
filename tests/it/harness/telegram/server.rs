//! The Bot API's HTTP side: tokens, the encodings of parameters, faults and the answer's shape.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Instant,
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{FromRequest, Multipart, Path, Query, Request, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use futures_util::stream;
use serde_json::{Value, json};

use super::{Call, FakeBot, Fault, Upload, methods};
use crate::harness::loopback::hang_up;

const MAX_UPLOAD: usize = 50 << 20;

/// By token.
pub(super) type Bots = Arc<Mutex<HashMap<String, FakeBot>>>;

pub(super) fn router(bots: Bots) -> Router {
    Router::new()
        .route("/{bot}/{method}", any(call))
        .route("/file/{bot}/{*path}", get(download))
        .with_state(bots)
}

pub(super) struct Refusal {
    status: u16,
    description: String,
    parameters: Option<Value>,
}

impl Refusal {
    pub fn new(status: u16, description: impl Into<String>) -> Self {
        Self {
            status,
            description: description.into(),
            parameters: None,
        }
    }

    pub fn migrated(to: i64) -> Self {
        Self {
            parameters: Some(json!({"migrate_to_chat_id": to})),
            ..Self::bad_request("group chat was upgraded to a supergroup chat")
        }
    }

    pub fn bad_request(reason: impl std::fmt::Display) -> Self {
        Self::new(400, format!("Bad Request: {reason}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut body =
            json!({"ok": false, "error_code": self.status, "description": self.description});
        if let Some(parameters) = self.parameters {
            body["parameters"] = parameters;
        }
        (StatusCode::from_u16(self.status).unwrap(), Json(body)).into_response()
    }
}

pub(super) struct Input {
    pub params: Value,
    /// By the name of their multipart field.
    pub uploads: HashMap<String, Upload>,
}

impl Input {
    async fn read(request: Request) -> Result<Self, Refusal> {
        let mut input = Self {
            params: json!({}),
            uploads: HashMap::new(),
        };
        let query = Query::<Vec<(String, String)>>::try_from_uri(request.uri());
        for (name, value) in query.map_err(Refusal::bad_request)?.0 {
            input.set(name, value);
        }
        let content_type = request.headers().get(CONTENT_TYPE);
        if content_type.is_some_and(|value| value.as_bytes().starts_with(b"multipart/")) {
            let form = Multipart::from_request(request, &()).await;
            input.read_form(form.map_err(Refusal::bad_request)?).await?;
        } else {
            let body = Bytes::from_request(request, &()).await;
            let body = body.map_err(Refusal::bad_request)?;
            if !body.is_empty() {
                input.params = serde_json::from_slice(&body).map_err(Refusal::bad_request)?;
            }
        }
        Ok(input)
    }

    async fn read_form(&mut self, mut form: Multipart) -> Result<(), Refusal> {
        while let Some(field) = form.next_field().await.map_err(Refusal::bad_request)? {
            let key = field.name().unwrap_or_default().to_owned();
            let Some(name) = field.file_name().map(str::to_owned) else {
                self.set(key, field.text().await.map_err(Refusal::bad_request)?);
                continue;
            };
            let bytes = field.bytes().await.map_err(Refusal::bad_request)?;
            if bytes.len() > MAX_UPLOAD {
                return Err(Refusal::new(413, "Request Entity Too Large"));
            }
            self.uploads.insert(key, Upload { name, bytes });
        }
        Ok(())
    }

    /// A form carries numbers and objects as JSON text.
    fn set(&mut self, name: String, value: String) {
        let is_text = matches!(name.as_str(), "text" | "caption");
        let parsed = serde_json::from_str(&value).ok().filter(|_| !is_text);
        self.params[name] = parsed.unwrap_or(Value::String(value));
    }
}

fn authorise(bots: &Bots, segment: &str) -> Result<FakeBot, Refusal> {
    let token = segment.strip_prefix("bot").unwrap_or_default();
    let bot = bots.lock().unwrap().get(token).cloned();
    bot.ok_or_else(|| Refusal::new(401, "Unauthorized"))
}

async fn call(
    State(bots): State<Bots>,
    Path((bot, method)): Path<(String, String)>,
    request: Request,
) -> Result<Response, Refusal> {
    let bot = authorise(&bots, &bot)?;
    let method = method.to_lowercase();
    let input = Input::read(request).await?;
    let fault = bot.state.update(|state| {
        state.calls.entry(method.clone()).or_default().push(Call {
            at: Instant::now(),
            params: input.params.clone(),
        });
        state.faults.get_mut(&method)?.pop_front()
    });
    let broken = || Body::from_stream(stream::once(hang_up())).into_response();
    match fault {
        None => {
            let result = methods::call(&bot, &method, input).await?;
            Ok(Json(json!({"ok": true, "result": result})).into_response())
        }
        Some(Fault::RateLimited(seconds)) => Err(Refusal {
            parameters: Some(json!({"retry_after": seconds})),
            ..Refusal::new(429, format!("Too Many Requests: retry after {seconds}"))
        }),
        Some(Fault::ServerError(status)) => {
            let reason = StatusCode::from_u16(status).unwrap().canonical_reason();
            Err(Refusal::new(status, reason.unwrap_or_default()))
        }
        Some(Fault::Refused(status, description)) => Err(Refusal::new(status, description)),
        Some(Fault::Dropped) => Ok(broken()),
        Some(Fault::AnswerLost) => {
            let _ = methods::call(&bot, &method, input).await;
            Ok(broken())
        }
    }
}

async fn download(
    State(bots): State<Bots>,
    Path((bot, path)): Path<(String, String)>,
) -> Result<Bytes, Refusal> {
    let id = path.strip_prefix("documents/").unwrap_or_default();
    let bot = authorise(&bots, &bot)?;
    let bytes = bot.state.with(|state| state.files.get(id).cloned());
    bytes.ok_or_else(|| Refusal::new(404, "Not Found"))
}
