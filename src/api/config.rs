//! The reconciler's routes: status, waiting, generations, and a removed project's data.

use axum::{Json, extract::State, response::NoContent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Principal, Shared,
    extract::{Path, Query},
};
use crate::{
    config::{Files, is_id},
    model::Standing,
    reconcile::{Status, Verdict},
    refusal::Refusal,
    store::{Access, GenerationRecord, Page, PageRequest, Scope},
    syntax::Period,
};

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct WaitRequest {
    /// Wait until this commit, or a later one that includes it, has been read
    #[arg(long, value_name = "SHA")]
    pub commit: Option<String>,
    /// Give up after this long, in seconds or as 90s or 2m [default: 60s]
    #[arg(long)]
    pub timeout: Option<Period>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Waited {
    pub verdict: Verdict,
    #[serde(flatten)]
    pub status: Status,
}

/// A spent budget is no fault of a resource, so it stands apart and does not fail a `wait`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StatusReport {
    #[serde(flatten)]
    pub status: Status,
    pub budgets: Vec<Standing>,
    /// The models that turns and steps are waiting for, or have replaced with a fallback.
    pub model_outages: Vec<crate::store::ModelOutage>,
}

pub(super) async fn status(
    State(api): Shared,
    principal: Principal,
) -> Result<Json<StatusReport>, ApiError> {
    principal.require_everywhere(Access::Read)?;
    let mut report = match build_status_report(&api).await {
        // The report's own queries may hit the corruption that it has to show.
        Err(_) if crate::store::get_corruption().is_some() => StatusReport {
            status: api.reconciler.status(),
            budgets: Vec::new(),
            model_outages: Vec::new(),
        },
        report => report?,
    };
    report.status.add_database_condition();
    Ok(Json(report))
}

async fn build_status_report(api: &super::Api) -> anyhow::Result<StatusReport> {
    let mut status = api.reconciler.status_with_nodes().await?;
    status.failed_deliveries = Some(api.store.count_failed_deliveries().await?);
    Ok(StatusReport {
        status,
        budgets: super::usage::budgets(api, &Scope::Everything).await?,
        model_outages: api.store.list_model_outages().await?,
    })
}

pub(super) async fn wait(
    State(api): Shared,
    principal: Principal,
    Query(request): Query<WaitRequest>,
) -> Result<Json<Waited>, ApiError> {
    principal.require_everywhere(Access::Read)?;
    let commit = request.commit.map(|commit| commit.to_ascii_lowercase());
    if commit.as_ref().is_some_and(|commit| {
        commit.len() < 4 || !commit.bytes().all(|byte| byte.is_ascii_hexdigit())
    }) {
        return Err(
            Refusal::Invalid("the commit must be at least four hexadecimal digits".into()).into(),
        );
    }
    let limit = request.timeout.unwrap_or(Period::seconds(60));
    let settled = tokio::time::timeout(limit.0, api.reconciler.settled(commit.as_deref())).await;
    Ok(Json(Waited {
        verdict: settled.unwrap_or(Ok(Verdict::TimedOut))?,
        status: api.reconciler.status_with_nodes().await?,
    }))
}

/// The live generation's files. They name secrets, but hold none.
pub(super) async fn files(
    State(api): Shared,
    principal: Principal,
) -> Result<Json<Files>, ApiError> {
    principal.require_everywhere(Access::Read)?;
    Ok(Json(
        api.store
            .generation_files(api.live.now().number)
            .await?
            .unwrap_or_default(),
    ))
}

pub(super) async fn reload(
    State(api): Shared,
    principal: Principal,
) -> Result<Json<Status>, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    api.reconciler.reload().await?;
    Ok(Json(api.reconciler.status()))
}

pub(super) async fn history(
    State(api): Shared,
    principal: Principal,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<GenerationRecord>>, ApiError> {
    principal.require_everywhere(Access::Read)?;
    let items = api
        .store
        .generations(
            page.before
                .map_or(i64::MAX, |before| before.saturating_sub(1)),
            page.size(),
        )
        .await?;
    let next = items
        .last()
        .map(|oldest| oldest.number)
        .filter(|number| *number > 1);
    Ok(Json(Page { items, next }))
}

pub(super) async fn rollback(
    State(api): Shared,
    principal: Principal,
    Path(number): Path<i64>,
) -> Result<Json<Status>, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    api.reconciler.rollback(number).await?;
    Ok(Json(api.reconciler.status()))
}

/// Deletes all that is stored for a project that has left the tree.
pub(super) async fn purge(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
) -> Result<NoContent, ApiError> {
    principal.require(Access::Admin, &project)?;
    let ensure_gone = || match api.live.now().tree.projects.contains_key(&project) {
        true => Err(Refusal::Conflict(format!(
            "the project `{project}` is still in the tree; remove it from there first"
        ))),
        false => Ok(()),
    };
    ensure_gone()?;
    let nothing = Refusal::NotFound(format!("nothing is stored for a project `{project}`"));
    if !is_id(&project) {
        return Err(nothing.into());
    }
    let mut had_history = false;
    while api.store.project(&project).purge_some_history().await? {
        had_history = true;
        // It may have been put back meanwhile.
        ensure_gone()?;
    }
    // Files without rows are what a purge that was cut short leaves.
    let executions = api.store.project(&project).purge().await?;
    api.store.flush().await?;
    let had_blobs = api.artifacts.blobs.remove_project(&project).await?;
    let unfinished = executions.as_deref().unwrap_or_default();
    let had_folders = api
        .artifacts
        .folders
        .remove_project(&project, unfinished)
        .await?;
    let had_data = had_history || had_folders || had_blobs || executions.is_some();
    // Last, since the key that asks may be one of them, and may have to ask again.
    let had_keys = api.store.withdraw_keys_from(&project).await?;
    api.store.flush().await?;
    if !had_data && !had_keys {
        return Err(nothing.into());
    }
    Ok(NoContent)
}
