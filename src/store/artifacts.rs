//! The catalogue of stored files.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Page, PageRequest, ProjectStore, Scope, Store, Task, Time, Tx, db, paging::Listing};
use crate::refusal::Refusal;

const SELECT: &str = "SELECT * FROM artifacts";

/// Comes from how a file was made, never from its name.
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
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ArtifactClass {
    /// Attached by a person
    Input,
    /// Published by a completed task; the only class that can be delivered
    Output,
    /// Scratch work, or what a failed task left
    Intermediate,
    /// How a step answered
    Transcript,
    /// Sent in one of the console's chats
    Delivered,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Artifact {
    pub id: String,
    pub project: String,
    pub task_id: Option<String>,
    pub class: ArtifactClass,
    pub name: String,
    /// Before harvesting gave it a date and a suffix.
    pub original_name: String,
    pub size: i64,
    pub created_at: Time,
    #[serde(skip)]
    pub blob: Option<String>,
    #[serde(skip)]
    pub step_run: Option<i64>,
}

/// The id of the artifact that keeps a delivery's file.
pub fn kept_id(delivery: i64) -> String {
    format!("art_sent{delivery}")
}

impl ProjectStore<'_> {
    /// By id, or else the newest of that name.
    pub async fn artifact(self, id_or_name: &str) -> Result<Artifact> {
        for query in [
            "SELECT * FROM artifacts WHERE project = $1 AND id = $2",
            "SELECT * FROM artifacts WHERE project = $1 AND name = $2 ORDER BY seq DESC LIMIT 1",
        ] {
            let query = db::query_as(query).bind(self.project).bind(id_or_name);
            if let Some(artifact) = query.fetch_optional(&self.store.pool).await? {
                return Ok(artifact);
            }
        }
        Err(Refusal::NotFound(format!("there is no artifact `{id_or_name}`")).into())
    }

    /// A task's artifacts are those it made and those attached to it.
    pub async fn artifacts(
        self,
        task_id: Option<&str>,
        class: Option<ArtifactClass>,
        page: PageRequest,
    ) -> Result<Page<Artifact>> {
        let listing = match task_id {
            Some(id) => of_task(self.task(id).await?),
            None => Listing::new(SELECT, &Scope::Projects(vec![self.project.into()])),
        };
        listing.equal("class", class).page(self.store, page).await
    }
}

/// Names no project, which the task settles: given one, the planner walks all of its rows.
fn of_task(task: Task) -> Listing {
    Listing::new(SELECT, &Scope::Everything).and(|query| {
        query
            .push("seq IN (SELECT seq FROM artifacts WHERE task_id = ")
            .push_bind(task.id);
        for id in task.input_ids {
            query.push(" OR id = ").push_bind(id);
        }
        query.push(")");
    })
}

impl Store {
    pub async fn add_artifact(&self, artifact: &Artifact) -> Result<()> {
        let mut tx = self.begin().await?;
        insert_artifact(&mut tx, artifact).await?;
        Ok(tx.commit().await?)
    }

    /// A task's outputs, then those of the tasks it delegated to.
    pub async fn outputs(&self, task: &Task) -> Result<Vec<Artifact>> {
        Ok(db::query_as(
            "WITH RECURSIVE family (id, execution, depth) AS (
                 SELECT id, execution, depth FROM tasks WHERE id = $1
                 UNION SELECT tasks.id, tasks.execution, tasks.depth
                       FROM tasks JOIN family ON tasks.parent_execution = family.execution
             )
             SELECT artifacts.* FROM family CROSS JOIN artifacts
             WHERE artifacts.task_id = family.id AND class = 'output' ORDER BY depth, seq",
        )
        .bind(&task.id)
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn blobs_of_artifacts(&self) -> Result<Vec<String>> {
        let blobs = db::query_scalar("SELECT blob FROM artifacts WHERE blob IS NOT NULL");
        Ok(blobs.fetch_all(&self.pool).await?)
    }

    pub async fn oldest_blob(&self) -> Result<Option<String>> {
        let oldest = "SELECT blob FROM artifacts WHERE blob IS NOT NULL ORDER BY seq LIMIT 1";
        Ok(db::query_scalar(oldest).fetch_optional(&self.pool).await?)
    }

    pub async fn transcript_text(&self, artifact: &Artifact) -> Result<String> {
        Ok(
            db::query_scalar("SELECT COALESCE(answer, text) FROM step_runs WHERE seq = $1")
                .bind(artifact.step_run)
                .fetch_one(&self.pool)
                .await?,
        )
    }

    pub async fn delete_artifact(&self, artifact: &Artifact) -> Result<()> {
        db::query("DELETE FROM artifacts WHERE id = $1")
            .bind(&artifact.id)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}

pub(super) async fn insert_artifact(tx: &mut Tx, artifact: &Artifact) -> Result<()> {
    db::query(
        "INSERT INTO artifacts (id, project, task_id, class, name, original_name, size, created_at, blob, step_run)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
    )
    .bind(&artifact.id)
    .bind(&artifact.project)
    .bind(&artifact.task_id)
    .bind(artifact.class)
    .bind(&artifact.name)
    .bind(&artifact.original_name)
    .bind(artifact.size)
    .bind(artifact.created_at)
    .bind(&artifact.blob)
    .bind(artifact.step_run)
    .execute(&mut **tx)
    .await?;
    Ok(())
}
