//! Slack's Events API and interactivity. Its signature stands in for an API key.

use axum::{
    extract::State,
    http::{HeaderMap, StatusCode},
};
use secrecy::ExposeSecret;
use serde_json::Value;

use super::{
    ApiError, Shared,
    extract::{Path, RawBody},
};
use crate::{channel::slack, refusal::Refusal};

pub(super) async fn receive(
    State(api): Shared,
    Path(project): Path<String>,
    headers: HeaderMap,
    RawBody(body): RawBody,
) -> Result<String, ApiError> {
    let generation = api.live.now();
    let app = generation
        .tree
        .projects
        .get(&project)
        .and_then(|project| project.slack.as_ref());
    let secret = app.and_then(|app| app.signing_secret()?.read().ok());
    // One answer for every cause, so that a stranger learns nothing of the tree.
    if !secret.is_some_and(|secret| slack::is_signed(secret.expose_secret(), &headers, &body)) {
        return Err(ApiError::new(
            StatusCode::UNAUTHORIZED,
            "the request is not signed by this project's Slack app, or is too old",
        ));
    }
    // An event is JSON, and a pressed button is a form with JSON in it.
    let payload: Value = match url::form_urlencoded::parse(&body).next() {
        Some((name, json)) if name == "payload" => serde_json::from_str(&json),
        _ => serde_json::from_slice(&body),
    }
    .map_err(|error| Refusal::Invalid(format!("the payload is not JSON: {error}")))?;
    slack::take(&api.outbox.intake(&project), &payload).await?;
    api.store.flush().await?;
    Ok(payload["challenge"].as_str().unwrap_or_default().into())
}
