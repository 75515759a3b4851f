//! A task's tool calls in brief, for those who follow it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CallOutcome, Store, Task, Time, db};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct TaskCall {
    pub seq: i64,
    pub tool: String,
    /// Only their start.
    pub arguments: String,
    pub outcome: CallOutcome,
    pub started_at: Time,
    pub finished_at: Option<Time>,
}

impl Store {
    /// Those of the present execution, from the one numbered `from` on.
    pub async fn task_calls(&self, task: &Task, from: i64) -> Result<Vec<TaskCall>> {
        Ok(db::query_as(
            "SELECT seq, tool, SUBSTR(arguments, 1, 200) AS arguments, outcome, started_at, finished_at
             FROM audit WHERE task_id = $1 AND seq >= $2 AND started_at >= $3 ORDER BY seq",
        )
        .bind(&task.id)
        .bind(from)
        .bind(task.started_at)
        .fetch_all(&self.pool)
        .await?)
    }

    pub(super) fn announce_call(&self, task_id: Option<String>) {
        if let Some(id) = task_id {
            self.wakeups.task_calls.send(id);
        }
    }
}
