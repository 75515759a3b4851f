//! A project's stored files.

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Principal, Shared,
    download::{Download, FileRequest, StoredFile},
    extract::{Path, Query},
};
use crate::store::{Access, Artifact, ArtifactClass, Page, PageRequest};

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct ArtifactFilter {
    /// Only those that this task made or was given
    #[arg(long)]
    pub task: Option<String>,
    /// Only those of this class
    #[arg(long, ignore_case = true)]
    pub class: Option<ArtifactClass>,
}

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
    Query(filter): Query<ArtifactFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<Artifact>>, ApiError> {
    principal.require(Access::Read, &project)?;
    let page = api
        .store
        .project(&project)
        .artifacts(filter.task.as_deref(), filter.class, page)
        .await?;
    // A removed project's files can still be listed, but a misspelt name should not look empty.
    if page.items.is_empty() {
        api.live.now().tree.project(&project)?;
    }
    Ok(Json(page))
}

pub(super) async fn get(
    State(api): Shared,
    principal: Principal,
    Path((project, id)): Path<(String, String)>,
) -> Result<Json<Artifact>, ApiError> {
    principal.require(Access::Read, &project)?;
    Ok(Json(api.store.project(&project).artifact(&id).await?))
}

pub(super) async fn content(
    State(api): Shared,
    principal: Principal,
    Path((project, id)): Path<(String, String)>,
    request: FileRequest,
) -> Result<Download, ApiError> {
    principal.require(Access::Read, &project)?;
    let artifact = api.store.project(&project).artifact(&id).await?;
    let file = StoredFile {
        name: &artifact.name,
        media_type: None,
        size: artifact.size as u64,
        version: &artifact.id,
    };
    request
        .serve(file, |range| api.artifacts.open_range(&artifact, range))
        .await
}

pub(super) async fn delete(
    State(api): Shared,
    principal: Principal,
    Path((project, id)): Path<(String, String)>,
) -> Result<Json<Artifact>, ApiError> {
    principal.require(Access::Admin, &project)?;
    let artifact = api.store.project(&project).artifact(&id).await?;
    api.artifacts.delete(&artifact).await?;
    Ok(Json(artifact))
}
