//! What happens by the clock, and when it is next due.

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ProjectStore, Store, Time, db};
use crate::refusal::Refusal;

/// How long the state of a declared schedule is kept after the tree removes it or changes its timing.
const REMOVED_SCHEDULE_TTL: Duration = Duration::from_hours(24);

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    sqlx::Type,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ScheduleKind {
    /// A task from the project's file.
    Declared,
    /// A task set from chat.
    Task,
    /// A message set from chat.
    Reminder,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Schedule {
    pub project: String,
    pub id: String,
    pub kind: ScheduleKind,
    /// Unset for what happens once.
    pub cron: Option<String>,
    pub timezone: String,
    /// The task's prompt, or the reminder's text.
    pub prompt: String,
    pub workflow: Option<String>,
    pub conversation_id: Option<String>,
    /// Who set it from chat, as the channel names them.
    pub requester: Option<String>,
    pub next_at: Time,
    pub planned_at: Time,
    pub last_task_id: Option<String>,
    /// Why the latest run did not start.
    pub problem: Option<String>,
}

/// The state that a declared schedule had when the tree removed it or changed its timing.
#[derive(sqlx::FromRow)]
pub struct RemovedSchedule {
    pub next_at: Time,
    pub planned_at: Time,
    pub last_task_id: Option<String>,
}

impl Store {
    /// Of every project, the soonest first.
    pub async fn schedules(&self) -> Result<Vec<Schedule>> {
        Ok(
            db::query_as("SELECT * FROM schedules ORDER BY next_at, project, id")
                .fetch_all(&self.pool)
                .await?,
        )
    }

    /// Those due at `now`, and the recurring ones that were planned later than `planned_after`.
    pub async fn due_schedules(&self, now: Time, planned_after: Time) -> Result<Vec<Schedule>> {
        Ok(db::query_as(
            "SELECT * FROM schedules WHERE next_at <= $1 OR (planned_at > $2 AND cron IS NOT NULL)
             ORDER BY next_at",
        )
        .bind(now)
        .bind(planned_after)
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn next_schedule_after(&self, now: Time) -> Result<Option<Time>> {
        Ok(
            db::query_scalar("SELECT MIN(next_at) FROM schedules WHERE next_at > $1")
                .bind(now)
                .fetch_one(&self.pool)
                .await?,
        )
    }

    /// Adds a schedule, or replaces the one of its id.
    pub async fn put_schedule(&self, schedule: &Schedule) -> Result<()> {
        db::query(
            "INSERT INTO schedules (project, id, kind, cron, timezone, prompt, workflow, conversation_id,
                                    requester, next_at, planned_at, last_task_id)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
             ON CONFLICT (project, id) DO UPDATE SET cron = $4, timezone = $5, prompt = $6, workflow = $7,
                                                     next_at = $10, planned_at = $11",
        )
        .bind(&schedule.project)
        .bind(&schedule.id)
        .bind(schedule.kind)
        .bind(&schedule.cron)
        .bind(&schedule.timezone)
        .bind(&schedule.prompt)
        .bind(&schedule.workflow)
        .bind(&schedule.conversation_id)
        .bind(&schedule.requester)
        .bind(schedule.next_at)
        .bind(schedule.planned_at)
        .bind(&schedule.last_task_id)
        .execute(&self.pool)
        .await?;
        self.wakeups.schedules.send(());
        Ok(())
    }

    /// Records a run and the next one's time. A schedule that was cancelled meanwhile stays gone.
    pub async fn update_schedule(&self, schedule: &Schedule) -> Result<()> {
        db::query(
            "UPDATE schedules SET next_at = $3, planned_at = $4, last_task_id = $5, problem = $6
             WHERE project = $1 AND id = $2",
        )
        .bind(&schedule.project)
        .bind(&schedule.id)
        .bind(schedule.next_at)
        .bind(schedule.planned_at)
        .bind(&schedule.last_task_id)
        .bind(&schedule.problem)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn delete_schedule(&self, schedule: &Schedule) -> Result<()> {
        db::query("DELETE FROM schedules WHERE project = $1 AND id = $2")
            .bind(&schedule.project)
            .bind(&schedule.id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Keeps a declared schedule's state for its return, and deletes such states that have expired.
    pub async fn save_removed_schedule(&self, schedule: &Schedule) -> Result<()> {
        let now = Time::now();
        db::query("DELETE FROM removed_schedules WHERE removed_at < $1")
            .bind(now - REMOVED_SCHEDULE_TTL)
            .execute(&self.pool)
            .await?;
        db::query(
            "INSERT INTO removed_schedules (project, id, cron, timezone, next_at, planned_at, last_task_id, removed_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (project, id, cron, timezone)
             DO UPDATE SET next_at = $5, planned_at = $6, last_task_id = $7, removed_at = $8",
        )
        .bind(&schedule.project)
        .bind(&schedule.id)
        .bind(&schedule.cron)
        .bind(&schedule.timezone)
        .bind(schedule.next_at)
        .bind(schedule.planned_at)
        .bind(&schedule.last_task_id)
        .bind(now)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// The saved state of the schedule with the same id and timing, unless it has expired.
    pub async fn get_removed_schedule(
        &self,
        schedule: &Schedule,
    ) -> Result<Option<RemovedSchedule>> {
        Ok(db::query_as(
            "SELECT * FROM removed_schedules
             WHERE project = $1 AND id = $2 AND cron = $3 AND timezone = $4 AND removed_at >= $5",
        )
        .bind(&schedule.project)
        .bind(&schedule.id)
        .bind(&schedule.cron)
        .bind(&schedule.timezone)
        .bind(Time::now() - REMOVED_SCHEDULE_TTL)
        .fetch_optional(&self.pool)
        .await?)
    }

    /// The task of an earlier run, if it has not ended. A run's key starts with its schedule's id.
    pub async fn unfinished_run(&self, schedule: &Schedule) -> Result<Option<String>> {
        let unfinished: Vec<(String, String)> = db::query_as(
            "SELECT id, idempotency_key FROM tasks
             WHERE project = $1 AND origin = 'schedule' AND finished_at IS NULL",
        )
        .bind(&schedule.project)
        .fetch_all(&self.pool)
        .await?;
        let prefix = format!("{}/", schedule.id);
        Ok((unfinished.into_iter()).find_map(|(id, key)| key.starts_with(&prefix).then_some(id)))
    }
}

impl ProjectStore<'_> {
    /// The soonest first.
    pub async fn schedules(self) -> Result<Vec<Schedule>> {
        Ok(
            db::query_as("SELECT * FROM schedules WHERE project = $1 ORDER BY next_at, id")
                .bind(self.project)
                .fetch_all(&self.store.pool)
                .await?,
        )
    }

    pub async fn schedule(self, id: &str) -> Result<Schedule> {
        let all = self.schedules().await?;
        let known = all.iter().map(|schedule| schedule.id.as_str());
        let found = all.iter().find(|schedule| schedule.id == id).cloned();
        Ok(found.ok_or_else(|| Refusal::unknown("schedule", id, known))?)
    }
}
