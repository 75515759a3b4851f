//! What the models have been used for, and how the budgets stand.

use axum::{Json, extract::State};
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, ApiError, Principal, Shared, extract::Query};
use crate::{
    model::Standing,
    refusal::Refusal,
    store::{Scope, Time, UsageDay, UsageTotal},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct UsageRequest {
    /// Only this project's calls
    #[arg(short, long)]
    pub project: Option<String>,
    /// Only this task's calls
    #[arg(long)]
    pub task: Option<String>,
    /// From this day on, such as 2027-01-31: in the time zone of --project, or else UTC
    /// [default: the first of this month; with --task, all time]
    #[arg(long, value_name = "DATE")]
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    pub since: Option<Date>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct UsageReport {
    pub since: Time,
    pub totals: Vec<UsageTotal>,
    pub budgets: Vec<Standing>,
}

pub(super) async fn report(
    State(api): Shared,
    principal: Principal,
    Query(request): Query<UsageRequest>,
) -> Result<Json<UsageReport>, ApiError> {
    let scope = principal.scope(request.project.clone())?;
    let since = start(&api, &request)?;
    api.models.ledger.save().await?;
    Ok(Json(UsageReport {
        since,
        totals: api.store.usage(&scope, request.task, since).await?,
        budgets: budgets(&api, &scope).await?,
    }))
}

pub(super) async fn by_day(
    State(api): Shared,
    principal: Principal,
    Query(request): Query<UsageRequest>,
) -> Result<Json<Vec<UsageDay>>, ApiError> {
    let scope = principal.scope(request.project.clone())?;
    let (zone, since) = (zone(&api, &request)?, start(&api, &request)?);
    api.models.ledger.save().await?;
    let days = api.store.usage_by_day(&scope, request.task, since, &zone);
    Ok(Json(days.await?))
}

pub(super) async fn budgets(api: &Api, scope: &Scope) -> anyhow::Result<Vec<Standing>> {
    let mut budgets = Vec::new();
    for id in api.live.now().tree.projects.keys() {
        if scope.includes(id) {
            budgets.extend(api.models.ledger.standings(id).await?);
        }
    }
    Ok(budgets)
}

fn zone(api: &Api, request: &UsageRequest) -> anyhow::Result<TimeZone> {
    let generation = api.live.now();
    let project = (request.project.as_ref()).and_then(|id| generation.tree.projects.get(id));
    Ok(TimeZone::get(
        project.map_or("UTC", |project| &project.timezone),
    )?)
}

fn start(api: &Api, request: &UsageRequest) -> anyhow::Result<Time> {
    let zone = zone(api, request)?;
    let day = match (request.since, &request.task) {
        (Some(day), _) => day,
        (None, Some(_)) => return Ok(Timestamp::UNIX_EPOCH.into()),
        (None, None) => zone.to_datetime(Timestamp::now()).date().first_of_month(),
    };
    let start = day
        .to_zoned_datetime(zone)
        .ok()
        .filter(|_| day.year() >= 1970);
    let start = start.ok_or_else(|| Refusal::Invalid(format!("`since` cannot be {day}")))?;
    Ok(start.timestamp().into())
}
