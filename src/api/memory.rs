//! A project's memory.

use axum::{Json, extract::State, response::NoContent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Principal, Shared,
    answer::Created,
    extract::{Body, Path, Query},
};
use crate::{
    memory::Found,
    refusal::Refusal,
    store::{Access, Document, Page, PageRequest},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct SearchRequest {
    /// What to look for
    #[arg(short, long, allow_hyphen_values = true, value_name = "TEXT")]
    pub query: String,
    /// How many passages, at most 25 [default: 5]
    #[arg(long)]
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"content": "Invoices go out on the first."}))]
pub struct Note {
    pub content: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct DocumentPage {
    pub page: i64,
    pub text: String,
}

pub(super) async fn search(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
    Query(request): Query<SearchRequest>,
) -> Result<Json<Found>, ApiError> {
    principal.require(Access::Read, &project)?;
    api.live.now().tree.project(&project)?;
    Ok(Json(
        api.memory
            .search(&project, &request.query, request.limit)
            .await,
    ))
}

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<Document>>, ApiError> {
    principal.require(Access::Read, &project)?;
    api.live.now().tree.project(&project)?;
    Ok(Json(api.store.project(&project).documents(page).await?))
}

pub(super) async fn save(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
    Body(note): Body<Note>,
) -> Result<Created<Document>, ApiError> {
    principal.require(Access::Write, &project)?;
    api.live.now().tree.project(&project)?;
    let document = api.memory.save(&project, &note.content).await?;
    api.store.flush().await?;
    Ok(Created(document))
}

pub(super) async fn get(
    State(api): Shared,
    principal: Principal,
    Path((project, id)): Path<(String, String)>,
) -> Result<Json<Document>, ApiError> {
    principal.require(Access::Read, &project)?;
    Ok(Json(api.store.project(&project).document(&id).await?))
}

pub(super) async fn page(
    State(api): Shared,
    principal: Principal,
    Path((project, id, page)): Path<(String, String, i64)>,
) -> Result<Json<DocumentPage>, ApiError> {
    principal.require(Access::Read, &project)?;
    match api
        .store
        .project(&project)
        .document_pages(&id, page, 1)
        .await?
        .pop()
    {
        Some((found, text)) if found == page => Ok(Json(DocumentPage { page, text })),
        _ => Err(Refusal::NotFound(format!("there is no page {page} of a document `{id}`")).into()),
    }
}

pub(super) async fn forget(
    State(api): Shared,
    principal: Principal,
    Path((project, id)): Path<(String, String)>,
) -> Result<Json<Document>, ApiError> {
    principal.require(Access::Write, &project)?;
    let document = api.memory.forget(&api.artifacts, &project, &id).await?;
    api.store.flush().await?;
    Ok(Json(document))
}

pub(super) async fn reindex(
    State(api): Shared,
    principal: Principal,
) -> Result<NoContent, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    api.memory.reindex().await?;
    Ok(NoContent)
}
