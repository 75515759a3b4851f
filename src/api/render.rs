//! `render_document` without a model.

use axum::{Json, extract::State};
use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ApiError, Principal, Shared, extract::Body};
use crate::{
    config::ImageSlot,
    cpu::offload_work,
    media::{self, Format},
    refusal::Refusal,
    store::Access,
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RenderRequest {
    /// Renders in this project's image. A key that is limited to projects must name one.
    pub project: Option<String>,
    pub name: String,
    pub content: String,
    /// Empty means md, html and pdf.
    #[serde(default)]
    pub formats: Vec<Format>,
}

/// One format: its content in base64, or why it could not be made.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rendered {
    pub format: Format,
    pub content: Option<String>,
    pub error: Option<String>,
}

pub(super) async fn render(
    State(api): Shared,
    principal: Principal,
    Body(request): Body<RenderRequest>,
) -> Result<Json<Vec<Rendered>>, ApiError> {
    let slot = match &request.project {
        Some(project) => {
            principal.require(Access::Write, project)?;
            api.live.now().tree.agent(project, None)?.project_image()
        }
        None => principal
            .require_everywhere(Access::Write)
            .map(|()| ImageSlot::Default)?,
    };
    let formats = if request.formats.is_empty() {
        &Format::DEFAULT[..]
    } else {
        &request.formats
    };
    let files = media::render(
        &api.sandbox,
        request.project.as_deref().unwrap_or_default(),
        &slot,
        &request.name,
        &request.content,
        formats,
    )
    .await
    .map_err(|error| Refusal::TooLarge(error.to_string()))?;
    let files = files.into_iter().map(|(format, made)| Rendered {
        format,
        content: made
            .as_ref()
            .ok()
            .map(|bytes| offload_work(bytes.len(), || BASE64_STANDARD.encode(bytes))),
        error: made.err(),
    });
    Ok(Json(files.collect()))
}
