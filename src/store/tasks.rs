//! Tasks, and reading them. `task_lifecycle` holds what changes them.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Page, PageRequest, ProjectStore, Scope, Store, Time, db, paging::Listing};
use crate::refusal::Refusal;

/// Not `finished_at IS NULL`, which has no index.
pub(super) const UNFINISHED: &str = "status IN
    ('QUEUED', 'RUNNING', 'WAITING_FOR_CHILDREN', 'WAITING_TO_RETRY', 'AWAITING_APPROVAL')";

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
    clap::ValueEnum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[sqlx(type_name = "TEXT", rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum TaskStatus {
    Queued,
    Running,
    WaitingForChildren,
    WaitingToRetry,
    AwaitingApproval,
    Completed,
    Failed,
    Cancelled,
}

impl TaskStatus {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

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
pub enum Origin {
    Api,
    Chat,
    Schedule,
    Delegation,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Task {
    #[serde(rename = "task_id")]
    pub id: String,
    pub project: String,
    pub execution: String,
    pub status: TaskStatus,
    pub priority: i64,
    pub origin: Origin,
    pub workflow: String,
    pub prompt: String,
    /// Children share it, but only a task with no parent reports its end there.
    pub conversation_id: Option<String>,
    /// Who asked for it in that chat, as the channel names them.
    pub requester: Option<String>,
    pub parent_id: Option<String>,
    pub depth: i64,
    #[sqlx(try_from = "StoredInputIds")]
    #[serde(rename = "inputArtifactIDs")]
    pub input_ids: Vec<String>,
    pub result: Option<String>,
    pub error: Option<String>,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    #[serde(skip)]
    pub wakes: i64,
    #[serde(skip)]
    pub claims: i64,
    #[serde(skip)]
    pub reported_in: Option<i64>,
    #[serde(skip)]
    pub workflow_source: String,
}

/// The JSON text of `tasks.input_ids`.
#[derive(sqlx::Type)]
#[sqlx(transparent)]
pub(super) struct StoredInputIds(String);

/// Damaged text becomes an id that no artifact has. That fails its task, whereas a row that does
/// not decode would block the project's queue and listings.
impl From<StoredInputIds> for Vec<String> {
    fn from(StoredInputIds(json): StoredInputIds) -> Self {
        serde_json::from_str(&json).unwrap_or_else(|_| vec![json])
    }
}

#[derive(Debug, Default)]
pub struct TaskFilter<'a> {
    pub status: Option<TaskStatus>,
    pub conversation_id: Option<&'a str>,
}

impl ProjectStore<'_> {
    pub async fn task(self, id: &str) -> Result<Task> {
        db::query_as("SELECT * FROM tasks WHERE id = $1 AND project = $2")
            .bind(id)
            .bind(self.project)
            .fetch_optional(&self.store.pool)
            .await?
            .ok_or_else(|| no_such_task(id).into())
    }

    pub async fn task_by_key(self, origin: Origin, idempotency_key: &str) -> Result<Option<Task>> {
        Ok(db::query_as(
            "SELECT * FROM tasks WHERE project = $1 AND origin = $2 AND idempotency_key = $3",
        )
        .bind(self.project)
        .bind(origin)
        .bind(idempotency_key)
        .fetch_optional(&self.store.pool)
        .await?)
    }
}

impl Store {
    /// For callers that hold only an id, and must check the project before reading the task.
    pub async fn project_of_task(&self, id: &str) -> Result<String> {
        db::query_scalar("SELECT project FROM tasks WHERE id = $1")
            .bind(id)
            .fetch_optional(&self.pool)
            .await?
            .ok_or_else(|| no_such_task(id).into())
    }

    pub async fn tasks(
        &self,
        scope: &Scope,
        filter: TaskFilter<'_>,
        page: PageRequest,
    ) -> Result<Page<Task>> {
        Listing::new("SELECT * FROM tasks", scope)
            .equal("status", filter.status)
            .equal("conversation_id", filter.conversation_id.map(str::to_owned))
            .page(self, page)
            .await
    }

    pub async fn children(&self, parent: &Task) -> Result<Vec<Task>> {
        Ok(
            db::query_as("SELECT * FROM tasks WHERE parent_execution = $1 ORDER BY seq")
                .bind(&parent.execution)
                .fetch_all(&self.pool)
                .await?,
        )
    }

    /// Children, their children and so on, oldest first.
    pub async fn descendants(&self, task: &Task) -> Result<Vec<Task>> {
        Ok(db::query_as(
            "WITH RECURSIVE below AS (
                 SELECT * FROM tasks WHERE parent_execution = $1
                 UNION ALL SELECT tasks.* FROM tasks JOIN below ON tasks.parent_execution = below.execution
             )
             SELECT * FROM below ORDER BY seq",
        )
        .bind(&task.execution)
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn projects_with_queued_tasks(&self) -> Result<Vec<String>> {
        Ok(
            db::query_scalar("SELECT DISTINCT project FROM tasks WHERE status = 'QUEUED'")
                .fetch_all(&self.pool)
                .await?,
        )
    }

    pub async fn unfinished_executions(&self) -> Result<Vec<String>> {
        let select = format!("SELECT execution FROM tasks WHERE {UNFINISHED}");
        Ok(db::query_scalar(select).fetch_all(&self.pool).await?)
    }
}

pub fn no_such_task(id: &str) -> Refusal {
    Refusal::NotFound(format!("there is no task `{id}`"))
}
