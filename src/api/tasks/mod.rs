//! Reading and steering tasks.

pub(super) mod graph;
mod multipart;
pub mod submit;

use axum::{Json, extract::State};
use futures_util::stream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Api, ApiError, Principal, Shared,
    answer::Events,
    extract::{Path, Query},
};
use crate::{
    queue::{Progress, Report},
    store::{Access, Page, PageRequest, Task, TaskFilter, TaskStatus, no_such_task},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct InProject {
    /// Only this project's
    #[arg(short, long)]
    pub project: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct WithStatus {
    /// Only tasks with this status
    #[arg(long, ignore_case = true)]
    pub status: Option<TaskStatus>,
}

pub(super) async fn reach(
    api: &Api,
    principal: &Principal,
    id: &str,
    access: Access,
) -> Result<Task, ApiError> {
    let project = api.store.project_of_task(id).await?;
    principal.require_owner(access, &project, no_such_task(id))?;
    Ok(api.store.project(&project).task(id).await?)
}

/// How a task stands after a change to it.
pub(super) async fn report_once_stored(api: &Api, task: &Task) -> Result<Json<Report>, ApiError> {
    api.store.flush().await?;
    let task = api.store.project(&task.project).task(&task.id).await?;
    Ok(Json(api.queue.report(task).await?))
}

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Query(InProject { project }): Query<InProject>,
    Query(WithStatus { status }): Query<WithStatus>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<Task>>, ApiError> {
    let filter = TaskFilter {
        status,
        ..TaskFilter::default()
    };
    let scope = principal.scope(project.clone())?;
    let page = api.store.tasks(&scope, filter, page).await?;
    // A removed project's tasks can still be listed, but a misspelt name should not look empty.
    if let Some(project) = project.filter(|_| page.items.is_empty()) {
        api.live.now().tree.project(&project)?;
    }
    Ok(Json(page))
}

pub(super) async fn get(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<String>,
) -> Result<Json<Report>, ApiError> {
    let task = reach(&api, &principal, &id, Access::Read).await?;
    Ok(Json(api.queue.report(task).await?))
}

/// Server-sent events: the task's progress now and after each change, until it ends.
pub(super) async fn events(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<String>,
) -> Result<Events<Progress>, ApiError> {
    let task = reach(&api, &principal, &id, Access::Read).await?;
    let reports = stream::try_unfold(Some(api.queue.watch(&task)), |watcher| async {
        let Some(mut watcher) = watcher else {
            return Ok(None);
        };
        let progress = watcher.next().await?;
        let next = (!progress.report.task.status.has_ended()).then_some(watcher);
        Ok(Some((progress, next)))
    });
    Ok(Events::new(reports))
}

pub(super) async fn cancel(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<String>,
) -> Result<Json<Report>, ApiError> {
    let task = reach(&api, &principal, &id, Access::Write).await?;
    api.queue.cancel(&task).await?;
    report_once_stored(&api, &task).await
}

pub(super) async fn retry(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<String>,
) -> Result<Json<Report>, ApiError> {
    let task = reach(&api, &principal, &id, Access::Write).await?;
    api.queue.retry(&task).await?;
    report_once_stored(&api, &task).await
}
