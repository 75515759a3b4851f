//! The audit trail of tool calls.

use axum::{Json, extract::State};

use super::{ApiError, Principal, Shared, extract::Query, tasks::InProject};
use crate::store::{AuditEntry, AuditFilter, Page, PageRequest};

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Query(InProject { project }): Query<InProject>,
    Query(filter): Query<AuditFilter>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<AuditEntry>>, ApiError> {
    let scope = principal.scope(project)?;
    Ok(Json(api.store.audit(&scope, filter, page).await?))
}
