//! Storing a person's file for a chat message to name, and the limits on every upload.

use axum::{
    body::Bytes,
    extract::{Request, State},
};
use futures_util::{Stream, TryStreamExt};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::io::StreamReader;

use super::{
    Api, ApiError, Principal, Shared,
    answer::Created,
    body::{BodyReader, limit_size, read_chunks},
    extract::{Path, Query},
    openapi::Operation,
};
use crate::{
    refusal::Refusal,
    store::{Access, Artifact},
    syntax::Size,
};

pub(super) const LARGEST_UPLOAD: Size = Size::mib(2048);
pub(super) const MOST_FILES: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub(super) struct FileName {
    /// The file's name
    name: String,
}

pub(super) async fn create(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
    Query(FileName { name }): Query<FileName>,
    request: Request,
) -> Result<Created<Artifact>, ApiError> {
    principal.require(Access::Write, &project)?;
    api.live.now().tree.project(&project)?;
    let reader = BodyReader::from_request(&request);
    let chunks = limit_size(read_chunks(request.into_body()), LARGEST_UPLOAD, "the file");
    let artifact = store_upload(&api, &reader, &project, &name, chunks).await?;
    api.store.flush().await?;
    Ok(Created(artifact))
}

/// Stores a file that is still arriving as an input artifact.
pub(super) async fn store_upload(
    api: &Api,
    reader: &BodyReader,
    project: &str,
    name: &str,
    chunks: impl Stream<Item = Result<Bytes, Refusal>> + Unpin,
) -> Result<Artifact, ApiError> {
    let Some(buffer_size) = api.artifacts.blobs.write_buffer_size() else {
        let content = StreamReader::new(chunks.map_err(std::io::Error::other));
        let added = api.artifacts.add_input(project, name, content).await;
        return Ok(added.map_err(unwrap_refusal)?);
    };
    let spooled = reader.spool(chunks).await?;
    let _reservation = reader.reserve(spooled.size.min(buffer_size)).await?;
    Ok(api
        .artifacts
        .add_input(project, name, spooled.content)
        .await?)
}

pub(super) fn describe(operation: &mut Operation) {
    operation.body::<String>("application/octet-stream");
}

/// An upload that broke off is the client's fault, though it arrives as an I/O error.
fn unwrap_refusal(error: anyhow::Error) -> anyhow::Error {
    let io = error.downcast_ref::<std::io::Error>();
    match io.and_then(|io| io.get_ref()?.downcast_ref::<Refusal>()) {
        Some(refusal) => refusal.clone().into(),
        None => error,
    }
}
