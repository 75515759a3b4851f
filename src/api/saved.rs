//! The files that an agent has saved.

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Api, ApiError, Principal, Shared,
    download::{Download, FileRequest, StoredFile},
    extract::{Path, Query},
};
use crate::{
    artifact::{Folder, SavedFile},
    config::is_id,
    refusal::Refusal,
    store::{Access, Page, PageRequest, SavedFilter},
};

/// What file systems allow of one name, four times over.
const LONGEST_SEARCH: usize = 1024;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    /// The file's name, which may hold slashes
    name: String,
}

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Path((project, agent)): Path<(String, String)>,
    Query(filter): Query<SavedFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<SavedFile>>, ApiError> {
    principal.require(Access::Read, &project)?;
    if (filter.q.as_ref()).is_some_and(|q| q.len() > LONGEST_SEARCH || q.contains('\0')) {
        let limit = format!("`q` may have at most {LONGEST_SEARCH} bytes, and no NUL");
        return Err(Refusal::Invalid(limit).into());
    }
    let folder = folder(&api, &project, &agent).await?;
    Ok(Json(
        api.artifacts.saved_files(&folder, &filter, page).await?,
    ))
}

pub(super) async fn content(
    State(api): Shared,
    principal: Principal,
    Path((project, agent)): Path<(String, String)>,
    Query(Named { name }): Query<Named>,
    request: FileRequest,
) -> Result<Download, ApiError> {
    principal.require(Access::Read, &project)?;
    let folder = folder(&api, &project, &agent).await?;
    let (file, content) = api.artifacts.open_saved(&folder, &name).await?;
    let version = content.version.clone();
    let stored = StoredFile {
        name: &file.name,
        media_type: Some(&file.mime_type),
        size: file.size,
        version: &version,
    };
    request.serve(stored, |range| content.read(range)).await
}

pub(super) async fn delete(
    State(api): Shared,
    principal: Principal,
    Path((project, agent)): Path<(String, String)>,
    Query(Named { name }): Query<Named>,
) -> Result<Json<SavedFile>, ApiError> {
    principal.require(Access::Admin, &project)?;
    let folder = folder(&api, &project, &agent).await?;
    Ok(Json(api.artifacts.delete_saved(&folder, &name).await?))
}

/// A removed agent's files can still be reached, but a misspelt name should not look empty.
async fn folder(api: &Api, project: &str, role: &str) -> anyhow::Result<Folder> {
    let generation = api.live.now();
    let folder = api.artifacts.folders.of_agent(project, role);
    if generation.tree.agent(project, Some(role)).is_ok()
        || is_id(project) && is_id(role) && api.artifacts.has_saved(&folder).await?
    {
        return Ok(folder);
    }
    let swarm = generation.tree.agent(project, None)?.swarm;
    Err(Refusal::unknown("agent", role, swarm.role_names()).into())
}
