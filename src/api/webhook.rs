//! The push webhook. It only hastens a fetch: nothing in its body is believed, or even parsed.

use std::{path::PathBuf, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use futures_util::StreamExt;
use hmac::{Hmac, KeyInit, Mac};
use secrecy::ExposeSecret;
use sha2::Sha256;

use super::ApiError;
use crate::{config::SecretRef, reconcile::Reconciler, refusal::Refusal, syntax::Size};

/// GitHub sends nothing larger.
const LARGEST_BODY: Size = Size::mib(25);
/// Each holds the body's HMAC-SHA256 in hex: from GitHub, Forgejo and Gitea.
const SIGNATURES: [&str; 3] = [
    "x-hub-signature-256",
    "x-forgejo-signature",
    "x-gitea-signature",
];
/// Holds the secret itself.
const GITLAB_TOKEN: &str = "x-gitlab-token";

struct Webhook {
    secret: SecretRef,
    reconciler: Reconciler,
}

/// With no secret, there is no route.
pub fn router(secret_file: Option<PathBuf>, reconciler: Reconciler) -> Router {
    let Some(secret) = secret_file.map(SecretRef::File) else {
        return Router::new();
    };
    Router::new()
        .route("/webhooks/git", post(receive).fallback(super::wrong_method))
        .with_state(Arc::new(Webhook { secret, reconciler }))
}

async fn receive(
    State(webhook): State<Arc<Webhook>>,
    headers: HeaderMap,
    body: Body,
) -> Result<StatusCode, ApiError> {
    let secret = webhook.secret.read().map_err(|error| {
        log::error!("cannot check a webhook: {error:#}");
        let message = "the webhook's secret cannot be read";
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message)
    })?;
    let secret = secret.expose_secret().as_bytes();
    let mac = Hmac::<Sha256>::new_from_slice(secret)?;
    let signature = SIGNATURES.iter().find_map(|name| {
        let text = headers.get(*name)?.to_str().ok()?;
        hex::decode(text.trim_start_matches("sha256=")).ok()
    });
    let is_genuine = match (signature, headers.get(GITLAB_TOKEN)) {
        (Some(signature), _) => absorb(mac, body).await?.verify_slice(&signature).is_ok(),
        // Compared through their MACs, which takes the same time wherever they differ.
        (None, Some(token)) => {
            let of = |bytes: &[u8]| mac.clone().chain_update(bytes).finalize();
            of(token.as_bytes()) == of(secret)
        }
        (None, None) => false,
    };
    if !is_genuine {
        let message = "the webhook's signature is missing or wrong";
        return Err(ApiError::new(StatusCode::UNAUTHORIZED, message));
    }
    webhook.reconciler.nudge();
    Ok(StatusCode::ACCEPTED)
}

/// Streamed, so that a stranger's request takes no memory.
async fn absorb(mut mac: Hmac<Sha256>, body: Body) -> Result<Hmac<Sha256>, Refusal> {
    let (mut chunks, mut size) = (body.into_data_stream(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Refusal::Invalid("the body was cut short".into()))?;
        size += chunk.len() as u64;
        if size > LARGEST_BODY.0 {
            let message = format!("the body is larger than the limit of {LARGEST_BODY}");
            return Err(Refusal::TooLarge(message));
        }
        mac.update(&chunk);
    }
    Ok(mac)
}
