//! Care of the stored data: backup and retention.

use axum::{
    Json,
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Principal, Shared,
    extract::Body,
    openapi::{Operation, Output},
};
use crate::{backup, config::RetentionPolicy, refusal::Refusal, retention::Deleted, store::Access};

const TAR: &str = "application/x-tar";

pub(super) struct Tar(axum::body::Body);

impl IntoResponse for Tar {
    fn into_response(self) -> Response {
        let headers = [
            (header::CONTENT_TYPE, TAR),
            (header::CACHE_CONTROL, "no-store"),
        ];
        (headers, self.0).into_response()
    }
}

impl Output for Tar {
    fn describe(operation: &mut Operation) {
        operation.answers_bytes(StatusCode::OK, TAR);
    }
}

pub(super) async fn backup(State(api): Shared, principal: Principal) -> Result<Tar, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    let pieces = backup::take(&api.store, &api.artifacts, &api.state).await?;
    Ok(Tar(axum::body::Body::from_stream(pieces)))
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetentionRequest {
    /// Count, and delete nothing.
    #[serde(default)]
    pub dry_run: bool,
    /// For a dry run, in place of the live tree's.
    pub policy: Option<RetentionPolicy>,
}

pub(super) async fn retention(
    State(api): Shared,
    principal: Principal,
    Body(request): Body<RetentionRequest>,
) -> Result<Json<Deleted>, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    Ok(Json(match (request.dry_run, request.policy) {
        (true, Some(policy)) => api.retention.count(&policy).await?,
        (true, None) => api.retention.count(&api.retention.policy()).await?,
        (false, None) => api.retention.apply().await?,
        (false, Some(_)) => {
            let refusal = "only a dry run takes a policy; the tree decides what is deleted";
            return Err(Refusal::Invalid(refusal.into()).into());
        }
    }))
}
