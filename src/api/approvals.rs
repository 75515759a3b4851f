//! Approving and rejecting what waits for a person: one tool call, or whatever holds up a task.

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Principal, Shared,
    extract::{Path, Query},
    tasks::{reach, report_once_stored},
};
use crate::{
    queue::Report,
    store::{Access, AuditEntry, Decision, no_such_approval},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct Remark {
    /// A remark that is kept with the decision, and that later steps see
    #[arg(long, visible_alias = "reason")]
    pub comment: Option<String>,
}

impl Remark {
    fn decision<'a>(&'a self, approved: bool, by: &'a Principal) -> Decision<'a> {
        Decision {
            approved,
            by: &by.name,
            comment: self.comment.as_deref(),
        }
    }
}

pub(super) async fn of_call<const APPROVED: bool>(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<String>,
    Query(remark): Query<Remark>,
) -> Result<Json<AuditEntry>, ApiError> {
    let project = api.store.project_of_approval(&id).await?;
    principal.require_owner(Access::Write, &project, no_such_approval(&id))?;
    let decision = remark.decision(APPROVED, &principal);
    let store = api.store.project(&project);
    let call = store.decide_call(&id, &decision).await?;
    api.store.flush().await?;
    Ok(Json(call))
}

pub(super) async fn of_task<const APPROVED: bool>(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<String>,
    Query(remark): Query<Remark>,
) -> Result<Json<Report>, ApiError> {
    let task = reach(&api, &principal, &id, Access::Write).await?;
    let decision = remark.decision(APPROVED, &principal);
    api.queue.decide(&task, &decision).await?;
    report_once_stored(&api, &task).await
}
