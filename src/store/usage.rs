//! The tokens and cost of each call to a model.

use anyhow::Result;
use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ProjectStore, Scope, Store, Time, db, paging::Listing};

/// Billionths of the prices' currency, so that sums are exact. JSON shows whole units.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, sqlx::Type, Serialize, Deserialize, JsonSchema,
)]
#[sqlx(transparent)]
#[serde(from = "f64", into = "f64")]
pub struct Money(pub i64);

impl From<f64> for Money {
    fn from(units: f64) -> Self {
        Self((units * 1e9).round() as i64)
    }
}

impl From<Money> for f64 {
    fn from(money: Money) -> Self {
        money.0 as f64 / 1e9
    }
}

#[derive(Debug, Clone)]
pub struct ModelCall {
    pub project: String,
    pub purpose: String,
    pub conversation_id: Option<String>,
    pub task_id: Option<String>,
    pub model: String,
    pub input_tokens: i64,
    pub cache_read_tokens: i64,
    pub cache_write_tokens: i64,
    pub output_tokens: i64,
    pub is_estimate: bool,
    pub cost: Option<Money>,
    pub ended_at: Time,
}

/// What one project's calls to one model, for one purpose, come to.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct UsageTotal {
    pub project: String,
    pub model: String,
    pub purpose: String,
    pub calls: i64,
    /// Of the calls, those whose tokens the provider did not report.
    pub estimated_calls: i64,
    pub input_tokens: i64,
    pub cache_read_tokens: i64,
    pub cache_write_tokens: i64,
    pub output_tokens: i64,
    pub cost: Option<Money>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct UsageDay {
    /// Such as 2027-01-31: in the time zone of the project asked for, or else UTC.
    pub day: String,
    pub project: String,
    pub calls: i64,
    pub tokens: i64,
    pub cost: Money,
}

impl Store {
    /// In the order of days, and then of projects.
    pub async fn usage_by_day(
        &self,
        scope: &Scope,
        task: Option<String>,
        since: Time,
        zone: &TimeZone,
    ) -> Result<Vec<UsageDay>> {
        let select = format!(
            "SELECT (ended_at + {}) / 86400000 * 86400000, project, COUNT(*),
                CAST(SUM(input_tokens + output_tokens) AS BIGINT),
                CAST(COALESCE(SUM(cost), 0) AS BIGINT)
            FROM model_calls",
            offset_of_call(zone, since.into())
        );
        let mut query = Listing::new(select, scope)
            .equal("task_id", task)
            .into_query();
        query.push(" AND ended_at >= ").push_bind(since);
        query.push(" GROUP BY 1, 2 ORDER BY 1, 2");
        let query = query.build_query_as::<(Time, String, i64, i64, Money)>();
        let rows = query.persistent(false).fetch_all(&self.pool).await?;
        let days = (rows.into_iter()).map(|(midnight, project, calls, tokens, cost)| UsageDay {
            day: Timestamp::from(midnight).strftime("%Y-%m-%d").to_string(),
            project,
            calls,
            tokens,
            cost,
        });
        Ok(days.collect())
    }

    pub async fn add_model_calls(&self, calls: &[ModelCall]) -> Result<()> {
        let mut tx = self.begin().await?;
        for call in calls {
            db::query(
                "INSERT INTO model_calls (project, purpose, conversation_id, task_id, model, input_tokens,
                     cache_read_tokens, cache_write_tokens, output_tokens, estimated, cost, ended_at)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
            )
            .bind(&call.project)
            .bind(&call.purpose)
            .bind(&call.conversation_id)
            .bind(&call.task_id)
            .bind(&call.model)
            .bind(call.input_tokens)
            .bind(call.cache_read_tokens)
            .bind(call.cache_write_tokens)
            .bind(call.output_tokens)
            .bind(i64::from(call.is_estimate))
            .bind(call.cost)
            .bind(call.ended_at)
            .execute(&mut *tx)
            .await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn usage(
        &self,
        scope: &Scope,
        task: Option<String>,
        since: Time,
    ) -> Result<Vec<UsageTotal>> {
        let select = "SELECT project, model, purpose, COUNT(*) AS calls,
                CAST(SUM(estimated) AS BIGINT) AS estimated_calls,
                CAST(SUM(input_tokens) AS BIGINT) AS input_tokens,
                CAST(SUM(cache_read_tokens) AS BIGINT) AS cache_read_tokens,
                CAST(SUM(cache_write_tokens) AS BIGINT) AS cache_write_tokens,
                CAST(SUM(output_tokens) AS BIGINT) AS output_tokens,
                CAST(SUM(cost) AS BIGINT) AS cost
            FROM model_calls";
        // `+ 0` keeps the planner off the index by time, whose rows it would have to fetch and sort.
        let recent = match task {
            Some(_) => " AND ended_at >= ",
            None => " AND ended_at + 0 >= ",
        };
        let mut query = Listing::new(select, scope)
            .equal("task_id", task)
            .into_query();
        query.push(recent).push_bind(since);
        query.push(" GROUP BY project, model, purpose ORDER BY project, model, purpose");
        Ok(query.build_query_as().fetch_all(&self.pool).await?)
    }
}

impl ProjectStore<'_> {
    /// Tokens and cost.
    pub async fn spent_since(self, since: Time) -> Result<(i64, Money)> {
        Ok(db::query_as(
            "SELECT CAST(COALESCE(SUM(input_tokens + output_tokens), 0) AS BIGINT),
                    CAST(COALESCE(SUM(cost), 0) AS BIGINT)
             FROM model_calls WHERE project = $1 AND ended_at >= $2",
        )
        .bind(self.project)
        .bind(since)
        .fetch_one(&self.store.pool)
        .await?)
    }
}

/// SQL for the zone's offset, in milliseconds, at a call that ended no earlier than `since`.
/// SQLite knows no time zones. The latest offset comes first, since most calls have it.
fn offset_of_call(zone: &TimeZone, since: Timestamp) -> String {
    let now = Timestamp::now();
    let changes = zone.following(since).map(|change| change.timestamp());
    let starts = std::iter::once(since).chain(changes.take_while(|at| *at <= now));
    let cases = starts.fold(String::new(), |earlier, start| {
        let offset = zone.to_offset(start).seconds() * 1000;
        let start = start.as_millisecond();
        format!("WHEN ended_at >= {start} THEN {offset} {earlier}")
    });
    format!("CASE {cases}END")
}
