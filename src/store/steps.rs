//! The record of each attempt at each step, from which an interrupted task is replayed.

use std::collections::HashMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Artifact, Store, Task, Thread, Time,
    artifacts::insert_artifact,
    db,
    messages::insert_messages,
    task_lifecycle::{lock_family, wake_task},
};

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
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[sqlx(type_name = "TEXT", rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum StepStatus {
    Running,
    AwaitingApproval,
    Succeeded,
    Failed,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct StepRun {
    pub seq: i64,
    /// How many steps the task had entered, this one included. Parallel branches share it.
    pub visit: i64,
    pub step: String,
    pub attempt: i64,
    pub status: StepStatus,
    /// The answer, the reason for failure, or the question that awaits approval.
    pub text: String,
    pub started_at: Time,
    pub finished_at: Option<Time>,
}

#[derive(Debug, Clone, Copy)]
pub struct StepKey<'a> {
    pub visit: i64,
    pub step: &'a str,
    pub attempt: i64,
}

/// An agent's last messages, which are stored in the commit that ends its step.
pub struct Answered {
    pub thread: Thread,
    pub messages: Vec<serde_json::Value>,
    pub answer: String,
    pub transcript: Artifact,
}

impl Store {
    pub async fn step_runs(&self, task: &Task) -> Result<Vec<StepRun>> {
        Ok(db::query_as(
            "SELECT * FROM step_runs WHERE task_id = $1 AND execution = $2 ORDER BY seq",
        )
        .bind(&task.id)
        .bind(&task.execution)
        .fetch_all(&self.pool)
        .await?)
    }

    /// The answer of each step that has succeeded within one visit, by the step's id.
    pub async fn list_visit_answers(
        &self,
        task: &Task,
        visit: i64,
    ) -> Result<HashMap<String, String>> {
        let answers = db::query_as::<(String, String)>(
            "SELECT step, text FROM step_runs
             WHERE task_id = $1 AND execution = $2 AND visit = $3 AND status = 'SUCCEEDED'",
        );
        let answers = answers.bind(&task.id).bind(&task.execution).bind(visit);
        Ok(answers.fetch_all(&self.pool).await?.into_iter().collect())
    }

    /// The answer of a step's latest finished attempt, or the reason for its failure.
    pub async fn get_step_result(&self, task: &Task, step: &str) -> Result<Option<String>> {
        Ok(db::query_scalar(
            "SELECT CASE status WHEN 'FAILED' THEN 'The step failed: ' ELSE '' END || text FROM step_runs
             WHERE task_id = $1 AND execution = $2 AND step = $3 AND finished_at IS NOT NULL
             ORDER BY seq DESC LIMIT 1",
        )
        .bind(&task.id)
        .bind(&task.execution)
        .bind(step)
        .fetch_optional(&self.pool)
        .await?)
    }

    /// The step id of each finished attempt, oldest first.
    pub async fn list_finished_steps(&self, task: &Task) -> Result<Vec<String>> {
        Ok(db::query_scalar(
            "SELECT step FROM step_runs
             WHERE task_id = $1 AND execution = $2 AND finished_at IS NOT NULL ORDER BY seq",
        )
        .bind(&task.id)
        .bind(&task.execution)
        .fetch_all(&self.pool)
        .await?)
    }

    /// Returns none if the task was cancelled just now.
    pub async fn start_step(
        &self,
        task: &Task,
        key: StepKey<'_>,
        status: StepStatus,
        text: &str,
    ) -> Result<Option<StepRun>> {
        // A replay tells by these times which children a step saw, and nodes' clocks differ.
        let mut runs: Vec<StepRun> = db::query_as(
            "INSERT INTO step_runs (task_id, execution, visit, step, attempt, status, text, started_at)
             SELECT $1, $2, $3, $4, $5, $6, $7,
                    /*postgres GREATEST((SELECT MAX(finished_at) FROM tasks WHERE parent_execution = $2),*/ $8 /*postgres )*/
             FROM tasks
             WHERE id = $1 AND execution = $2 AND finished_at IS NULL /*postgres FOR NO KEY UPDATE*/ RETURNING *",
        )
        .bind(&task.id)
        .bind(&task.execution)
        .bind(key.visit)
        .bind(key.step)
        .bind(key.attempt)
        .bind(status)
        .bind(text)
        .bind(Time::now())
        .fetch_all(&self.pool)
        .await?;
        self.announce([task.into()]);
        Ok(runs.pop())
    }

    /// Fails what a parallel step's attempt leaves unfinished.
    pub async fn close_branches(&self, task: &Task, parallel: &StepRun) -> Result<()> {
        db::query(
            "UPDATE step_runs SET status = 'FAILED', text = 'its parallel step ended first', finished_at = $5
             WHERE task_id = $1 AND execution = $2 AND visit = $3 AND seq > $4 AND finished_at IS NULL",
        )
        .bind(&task.id)
        .bind(&task.execution)
        .bind(parallel.visit)
        .bind(parallel.seq)
        .bind(Time::now())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Returns false, and does nothing, if the attempt has already ended.
    /// Ending one that awaited approval wakes its task.
    pub async fn end_step(
        &self,
        task: &Task,
        run: &StepRun,
        outcome: Result<&str, &str>,
        answered: Option<&Answered>,
    ) -> Result<bool> {
        let (status, text) = match outcome {
            Ok(text) => (StepStatus::Succeeded, text),
            Err(text) => (StepStatus::Failed, text),
        };
        let mut tx = self.begin().await?;
        if run.status == StepStatus::AwaitingApproval {
            lock_family(&mut tx, &task.id).await?;
        }
        let updated = db::query(
            "UPDATE step_runs SET status = $2, text = $3, finished_at = $4, answer = $5
             WHERE seq = $1 AND finished_at IS NULL",
        )
        .bind(run.seq)
        .bind(status)
        .bind(text)
        .bind(Time::now())
        .bind(
            answered
                .filter(|_| outcome.is_err())
                .map(|it| it.answer.as_str()),
        )
        .execute(&mut *tx)
        .await?;
        if updated.rows_affected() == 0 {
            return Ok(false);
        }
        if let Some(answered) = answered {
            insert_messages(&mut tx, &answered.thread, &answered.messages).await?;
            insert_artifact(&mut tx, &answered.transcript).await?;
        }
        let changes = match run.status {
            StepStatus::AwaitingApproval => wake_task(&mut tx, &task.id).await?,
            _ => vec![task.into()],
        };
        tx.commit().await?;
        self.announce(changes);
        Ok(true)
    }
}
