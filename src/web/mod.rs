//! The console's files, served at `/ui`. They hold no data: its pages ask `/api/v1` for that.

use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use headers::{ETag, HeaderMapExt, IfNoneMatch};
use rust_embed::Embed;

use crate::{
    api::{ApiError, Browser},
    config::Live,
    refusal::Refusal,
};

/// Only the console's own files run, and only its markdown widget may turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      media-src 'self'; connect-src 'self'; frame-src 'self'; base-uri 'none'; \
                      form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types markdown";

#[derive(Embed)]
#[folder = "src/web/assets"]
struct Assets;

pub fn router(live: Live) -> Router {
    // Relative, since a proxy may have put the daemon under a path.
    let to_console = get(async || Redirect::temporary("ui/"));
    let index = |state, headers| serve(state, headers, Path("index.html".into()));
    Router::new()
        .route("/ui", to_console)
        .route("/ui/", get(index))
        .route("/ui/{*path}", get(serve))
        .with_state(live)
}

async fn serve(
    State(live): State<Live>,
    headers: HeaderMap,
    Path(path): Path<String>,
) -> Result<Response, ApiError> {
    Browser::at_known_host(&headers, &live)?;
    // A debug build reads from disk, so only the listed names are asked for.
    let file = (Assets::iter().find(|name| *name == path))
        .and_then(|name| Assets::get(&name))
        .ok_or_else(|| Refusal::NotFound("the console has no such file".into()))?;
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..16]));
    let kind = mime_guess::from_path(&path).first_or_octet_stream();
    let kind = format!("{kind}; charset=utf-8");
    let own = [
        ("content-type", kind.as_str()),
        ("etag", tag.as_str()),
        ("cache-control", "no-cache"),
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
    ];
    let (current, cached) = (tag.parse::<ETag>()?, headers.typed_get::<IfNoneMatch>());
    let is_cached = cached.is_some_and(|cached| !cached.precondition_passes(&current));
    Ok(match is_cached {
        true => (StatusCode::NOT_MODIFIED, own).into_response(),
        false => (own, file.data).into_response(),
    })
}
