//! Listing schedules and reminders, running one now, and cancelling one.

use axum::{Json, extract::State};

use super::{
    ApiError, Principal, Shared,
    extract::{Path, Query},
    tasks::InProject,
};
use crate::{
    schedule::Listed,
    store::{Access, Page, PageRequest, Schedule},
};

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Query(InProject { project }): Query<InProject>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<Listed>>, ApiError> {
    let items = api.scheduler.list(&principal.scope(project)?).await?;
    Ok(Json(page.cut_from(items)))
}

pub(super) async fn run(
    State(api): Shared,
    principal: Principal,
    Path((project, id)): Path<(String, String)>,
) -> Result<Json<Schedule>, ApiError> {
    principal.require(Access::Write, &project)?;
    let schedule = api.scheduler.run_now(&project, &id).await?;
    api.store.flush().await?;
    Ok(Json(schedule))
}

pub(super) async fn cancel(
    State(api): Shared,
    principal: Principal,
    Path((project, id)): Path<(String, String)>,
) -> Result<Json<Schedule>, ApiError> {
    principal.require(Access::Write, &project)?;
    let schedule = api.scheduler.cancel(&project, &id).await?;
    api.store.flush().await?;
    Ok(Json(schedule))
}
