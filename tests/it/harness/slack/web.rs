//! The Web API's methods, with their limits and Slack's word for each refusal.

use std::collections::HashMap;

use axum::{
    Form, Json, Router,
    body::{Body, Bytes},
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
};
use futures_util::stream;
use serde_json::{Value, json};

use super::{FakeSlack, Posted, Shared, Workspace, socket};
use crate::harness::{Fault, Upload, loopback::hang_up};

const TRUNCATED_AT: usize = 40_000;
const LONGEST_UPDATE: usize = 4000;
const LONGEST_SECTION: usize = 3000;

type Arguments = HashMap<String, String>;
type Answer<T = Value> = Result<T, &'static str>;

pub(super) fn router(state: Shared) -> Router {
    Router::new()
        .route("/api/{method}", post(call))
        .route("/upload/{id}", post(upload))
        .route("/files-pri/{id}", get(download))
        .with_state(state)
}

fn token(headers: &HeaderMap) -> Option<&str> {
    headers
        .get("authorization")?
        .to_str()
        .ok()?
        .strip_prefix("Bearer ")
}

async fn call(
    State(state): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    Form(arguments): Form<Arguments>,
) -> Response {
    let broken = || Body::from_stream(stream::once(hang_up())).into_response();
    let run = || run(&state, &method, token(&headers), &arguments);
    let answer = match state.with(|state| state.faults.get_mut(&method)?.pop_front()) {
        None => run().await,
        Some(Fault::Refused(_, error)) => Err(error),
        Some(Fault::RateLimited(seconds)) => {
            let body = Json(json!({"ok": false, "error": "ratelimited"}));
            return (
                StatusCode::TOO_MANY_REQUESTS,
                [("retry-after", seconds.to_string())],
                body,
            )
                .into_response();
        }
        Some(Fault::ServerError(status)) => {
            return StatusCode::from_u16(status).unwrap().into_response();
        }
        Some(Fault::Dropped) => return broken(),
        Some(Fault::AnswerLost) => {
            let _ = run().await;
            return broken();
        }
    };
    let is_ok = answer.is_ok();
    let mut body = answer.unwrap_or_else(|error| json!({"error": error}));
    body["ok"] = is_ok.into();
    let scopes = is_ok.then(|| [("x-oauth-scopes", granted_scopes(&state))]);
    (scopes, Json(body)).into_response()
}

/// The app was made from the manifest that the docs give.
fn granted_scopes(state: &Shared) -> String {
    let manifest = include_str!("../../../../docs/slack-manifest.yaml");
    let withheld = state.with(|state| state.may_not_read_files.then_some("files:read"));
    let scopes = (manifest
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- ")))
    .filter(|item| item.contains(':') && Some(*item) != withheld);
    Vec::from_iter(scopes).join(",")
}

async fn run(state: &Shared, method: &str, token: Option<&str>, arguments: &Arguments) -> Answer {
    let token = token.ok_or("not_authed")?;
    require(
        [FakeSlack::BOT_TOKEN, FakeSlack::APP_TOKEN].contains(&token),
        "invalid_auth",
    )?;
    let opens_a_link = method == "apps.connections.open";
    require(
        opens_a_link == (token == FakeSlack::APP_TOKEN),
        "not_allowed_token_type",
    )?;
    if opens_a_link {
        return Ok(json!({"url": socket::open(state.clone()).await}));
    }
    state.update(|state| match method {
        "auth.test" => Ok(json!({"user": "assistant", "user_id": FakeSlack::BOT, "bot_id": "B1", "team": "Example"})),
        "chat.postMessage" => {
            let (text, blocks) = content(arguments)?;
            add(state, arguments, "channel", text.chars().take(TRUNCATED_AT).collect(), blocks, None)
        }
        "chat.update" => update(state, arguments),
        "files.getUploadURLExternal" => reserve(state, arguments),
        "files.completeUploadExternal" => share(state, arguments),
        _ => Err("unknown_method"),
    })
}

fn require(holds: bool, error: &'static str) -> Answer<()> {
    holds.then_some(()).ok_or(error)
}

fn content(arguments: &Arguments) -> Answer<(String, Value)> {
    let text = arguments.get("text").cloned().unwrap_or_default();
    let blocks = arguments
        .get("blocks")
        .map(|blocks| serde_json::from_str::<Value>(blocks));
    let blocks = blocks
        .transpose()
        .map_err(|_| "invalid_blocks_format")?
        .unwrap_or_default();
    require(!text.is_empty() || !blocks.is_null(), "no_text")?;
    for block in blocks.as_array().into_iter().flatten() {
        let length = block["text"]["text"]
            .as_str()
            .map_or(0, |text| text.chars().count());
        require(
            block["type"] == "actions" || (1..=LONGEST_SECTION).contains(&length),
            "invalid_blocks",
        )?;
    }
    Ok((text, blocks))
}

fn channel<'a>(state: &'a mut Workspace, id: Option<&String>) -> Answer<&'a mut Vec<Posted>> {
    id.and_then(|id| state.channels.get_mut(id))
        .ok_or("channel_not_found")
}

fn add(
    state: &mut Workspace,
    arguments: &Arguments,
    channel_key: &str,
    text: String,
    blocks: Value,
    file: Option<Upload>,
) -> Answer {
    let (ts, thread) = (state.new_ts(), arguments.get("thread_ts").cloned());
    let answer = json!({"ts": ts, "channel": arguments.get(channel_key)});
    channel(state, arguments.get(channel_key))?.push(Posted {
        ts,
        thread,
        text,
        blocks,
        file,
    });
    Ok(answer)
}

fn update(state: &mut Workspace, arguments: &Arguments) -> Answer {
    let (text, blocks) = content(arguments)?;
    require(text.chars().count() <= LONGEST_UPDATE, "msg_too_long")?;
    let posts = channel(state, arguments.get("channel"))?;
    let post = posts
        .iter_mut()
        .find(|post| Some(&post.ts) == arguments.get("ts"));
    let post = post.ok_or("message_not_found")?;
    (post.text, post.blocks) = (text, blocks);
    Ok(json!({"ts": post.ts}))
}

fn reserve(state: &mut Workspace, arguments: &Arguments) -> Answer {
    let length = arguments
        .get("length")
        .and_then(|length| length.parse().ok());
    let (name, length) = arguments
        .get("filename")
        .zip(length)
        .ok_or("invalid_arguments")?;
    require(length > 0, "missing_argument")?;
    let id = format!("F{}", state.next());
    state
        .uploads
        .insert(id.clone(), (name.clone(), length, None));
    Ok(json!({"file_id": id, "upload_url": format!("{}/upload/{id}", state.url)}))
}

async fn upload(State(state): State<Shared>, Path(id): Path<String>, bytes: Bytes) -> StatusCode {
    state.with(|state| match state.uploads.get_mut(&id) {
        Some((_, length, content)) if *length == bytes.len() => {
            *content = Some(bytes);
            StatusCode::OK
        }
        _ => StatusCode::BAD_REQUEST,
    })
}

fn share(state: &mut Workspace, arguments: &Arguments) -> Answer {
    let files = arguments
        .get("files")
        .and_then(|files| serde_json::from_str::<Value>(files).ok());
    let files = files.ok_or("invalid_arguments")?;
    let Some((name, _, Some(bytes))) = files[0]["id"]
        .as_str()
        .and_then(|id| state.uploads.remove(id))
    else {
        return Err("file_not_found");
    };
    add(
        state,
        arguments,
        "channel_id",
        String::new(),
        Value::Null,
        Some(Upload { name, bytes }),
    )
}

async fn download(
    State(state): State<Shared>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Response {
    state.with(|state| match state.hosted.get(&id) {
        _ if state.may_not_read_files || token(&headers) != Some(FakeSlack::BOT_TOKEN) => {
            Html("<html>Sign in to your workspace</html>").into_response()
        }
        Some(bytes) => bytes.clone().into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    })
}
