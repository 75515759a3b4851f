//! Every change of a task's status. Each is one transaction, with all that follows from it.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    Artifact, Conversation, InboxEvent, Origin, ProjectStore, Store, Task, TaskStatus, Time, Tx,
    artifacts::insert_artifact,
    db::{self, Json},
    inbox::insert_event,
    new_id,
};

/// A task's status or steps have changed.
#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct TaskChange {
    pub id: String,
    pub project: String,
    pub execution: String,
    pub status: TaskStatus,
}

impl From<&Task> for TaskChange {
    fn from(task: &Task) -> Self {
        Self {
            id: task.id.clone(),
            project: task.project.clone(),
            execution: task.execution.clone(),
            status: task.status,
        }
    }
}

pub struct NewTask<'a> {
    pub origin: Origin,
    pub priority: i64,
    pub workflow: &'a str,
    pub workflow_source: &'a str,
    pub prompt: &'a str,
    pub idempotency_key: Option<&'a str>,
    pub conversation_id: Option<&'a str>,
    pub requester: Option<&'a str>,
    pub parent: Option<&'a Task>,
    pub input_ids: &'a [String],
}

pub struct Ending {
    pub status: TaskStatus,
    pub result: Option<String>,
    pub error: Option<String>,
    pub artifacts: Vec<Artifact>,
}

impl ProjectStore<'_> {
    /// Returns none if the idempotency key is taken, or if the parent has ended meanwhile.
    pub async fn add_task(self, new: NewTask<'_>) -> Result<Option<Task>> {
        let insert = db::query_as(
            "INSERT INTO tasks (id, project, execution, status, priority, origin, workflow,
                                workflow_source, prompt, idempotency_key, conversation_id,
                                parent_id, parent_execution, depth, input_ids, created_at, requester)
             SELECT $1, $2, $3, 'QUEUED', $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16
             WHERE $11 IS NULL
                OR EXISTS (SELECT 1 FROM tasks WHERE id = $11 AND execution = $12 AND finished_at IS NULL)
             ON CONFLICT (project, origin, idempotency_key) WHERE idempotency_key IS NOT NULL DO NOTHING
             RETURNING *",
        )
        .bind(new_id("task"))
        .bind(self.project)
        .bind(new_id("run"))
        .bind(new.priority)
        .bind(new.origin)
        .bind(new.workflow)
        .bind(new.workflow_source)
        .bind(new.prompt)
        .bind(new.idempotency_key)
        .bind(new.conversation_id)
        .bind(new.parent.map(|parent| &parent.id))
        .bind(new.parent.map(|parent| &parent.execution))
        .bind(new.parent.map_or(0, |parent| parent.depth + 1))
        .bind(Json(new.input_ids))
        .bind(Time::now())
        .bind(new.requester);
        let task: Option<Task> = match new.parent {
            None => insert.fetch_all(&self.store.pool).await?.pop(),
            Some(parent) => {
                let mut tx = self.store.begin().await?;
                lock_family(&mut tx, &parent.id).await?;
                let task = insert.fetch_all(&mut *tx).await?.pop();
                tx.commit().await?;
                task
            }
        };
        self.store.announce(task.iter().map(TaskChange::from));
        Ok(task)
    }

    /// Starts the most urgent queued task. On PostgreSQL, only while all nodes together run fewer
    /// than `limit` of the project's; on SQLite the caller knows.
    pub async fn claim_task(self, limit: u32) -> Result<Option<Task>> {
        let task = match &self.store.session {
            Some(session) => session.claim_task(self.project, limit).await?,
            None => db::query_as(
                "UPDATE tasks SET status = 'RUNNING', started_at = COALESCE(started_at, $2), claims = claims + 1
                 WHERE seq = (SELECT seq FROM tasks WHERE project = $1 AND status = 'QUEUED'
                              ORDER BY priority DESC, seq LIMIT 1)
                 RETURNING *",
            )
            .bind(self.project)
            .bind(Time::now())
            .fetch_all(&self.store.pool)
            .await?
            .pop(),
        };
        self.store.announce(task.iter().map(TaskChange::from));
        Ok(task)
    }
}

impl Store {
    /// At start-up, puts back the tasks that a daemon on SQLite left. A node's end with its session.
    pub async fn requeue_running_tasks(&self) -> Result<()> {
        db::query(
            "UPDATE tasks SET status = 'QUEUED' WHERE status = 'RUNNING' AND session IS NULL",
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Frees a running task's slot until it is woken. If it was woken meanwhile, it is queued instead.
    pub async fn suspend_task(
        &self,
        task: &Task,
        status: TaskStatus,
        until: Option<Time>,
    ) -> Result<()> {
        let changes: Vec<TaskChange> = db::query_as(
            "UPDATE tasks SET status = CASE WHEN wakes = $3 THEN $4 ELSE 'QUEUED' END, wake_at = $5
             WHERE id = $1 AND execution = $2 AND status = 'RUNNING' AND claims = $6
             RETURNING id, project, execution, status",
        )
        .bind(&task.id)
        .bind(&task.execution)
        .bind(task.wakes)
        .bind(status)
        .bind(until)
        .bind(task.claims)
        .fetch_all(&self.pool)
        .await?;
        self.announce(changes);
        Ok(())
    }

    /// Wakes the tasks whose wait has run out, and returns when the next one's does.
    pub async fn wake_due_tasks(&self) -> Result<Option<Time>> {
        let mut tx = self.begin().await?;
        let due: Vec<String> = db::query_scalar(
            "SELECT id FROM tasks WHERE wake_at <= $1 /*postgres FOR NO KEY UPDATE SKIP LOCKED*/",
        )
        .bind(Time::now())
        .fetch_all(&mut *tx)
        .await?;
        let mut changes = Vec::new();
        for id in &due {
            changes.extend(wake_task(&mut tx, id).await?);
        }
        let next = db::query_scalar("SELECT MIN(wake_at) FROM tasks WHERE wake_at IS NOT NULL")
            .fetch_one(&mut *tx)
            .await?;
        tx.commit().await?;
        self.announce(changes);
        Ok(next)
    }

    /// Ends a task, cancels what is left of its descendants, and tells its parent or its chat.
    /// Returns false, and does nothing, if this execution has already ended.
    pub async fn end_task(&self, task: &Task, ending: &Ending) -> Result<bool> {
        let mut tx = self.begin().await?;
        lock_family(&mut tx, &task.id).await?;
        let mut changes: Vec<TaskChange> = db::query_as(
            "UPDATE tasks SET status = $3, result = $4, error = $5, finished_at = $6, wake_at = NULL
             WHERE id = $1 AND execution = $2 AND finished_at IS NULL
             RETURNING id, project, execution, status",
        )
        .bind(&task.id)
        .bind(&task.execution)
        .bind(ending.status)
        .bind(&ending.result)
        .bind(&ending.error)
        .bind(Time::now())
        .fetch_all(&mut *tx)
        .await?;
        if changes.is_empty() {
            return Ok(false);
        }
        for artifact in &ending.artifacts {
            insert_artifact(&mut tx, artifact).await?;
        }
        if ending.status != TaskStatus::Completed {
            changes.extend(cancel_descendants(&mut tx, task).await?);
            close_open_steps(&mut tx, &changes).await?;
        }
        for ended in &changes {
            super::approvals::withdraw_requests(&mut tx, &ended.id).await?;
        }
        let mut chat: Option<Conversation> = None;
        if let Some(parent) = &task.parent_id {
            changes.extend(wake_task(&mut tx, parent).await?);
        } else if let Some(id) = &task.conversation_id {
            let task_id = task.id.clone();
            insert_event(&mut tx, id, None, &InboxEvent::TaskEnded { task_id }).await?;
            chat = db::query_as("SELECT * FROM conversations WHERE id = $1")
                .bind(id)
                .fetch_optional(&mut *tx)
                .await?;
        }
        tx.commit().await?;
        self.announce(changes);
        if let Some(chat) = chat {
            self.wakeups.inbox.send(chat);
        }
        Ok(true)
    }

    /// Queues a failed or cancelled task again, from its first step. Returns false for any other.
    pub async fn restart_task(&self, task: &Task, workflow_source: &str) -> Result<bool> {
        let changes: Vec<TaskChange> = db::query_as(
            "UPDATE tasks SET status = 'QUEUED', execution = $2, workflow_source = $3, result = NULL, error = NULL,
                              reported_in = NULL, started_at = NULL, finished_at = NULL
             WHERE id = $1 AND status IN ('FAILED', 'CANCELLED')
             RETURNING id, project, execution, status",
        )
        .bind(&task.id)
        .bind(new_id("run"))
        .bind(workflow_source)
        .fetch_all(&self.pool)
        .await?;
        let restarted = !changes.is_empty();
        self.announce(changes);
        Ok(restarted)
    }

    /// Notes that a turn of the task's own chat has seen how it ended, and so needs no notice.
    pub async fn mark_reported(
        &self,
        task: &Task,
        conversation: &Conversation,
        turn: i64,
    ) -> Result<()> {
        db::query("UPDATE tasks SET reported_in = $3 WHERE id = $1 AND conversation_id = $2")
            .bind(&task.id)
            .bind(&conversation.id)
            .bind(turn)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// For a turn that failed before it could tell the person anything.
    pub async fn unmark_reported(&self, conversation: &Conversation, turn: i64) -> Result<()> {
        db::query(
            "UPDATE tasks SET reported_in = NULL WHERE conversation_id = $1 AND reported_in = $2",
        )
        .bind(&conversation.id)
        .bind(turn)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub(super) fn announce(&self, changes: impl IntoIterator<Item = TaskChange>) {
        for change in changes {
            self.wakeups.tasks.send(change);
        }
    }
}

/// Comes first in a transaction that adds, ends or wakes a task. Otherwise a parent that ends could
/// miss a new child, or deadlock with one that ends too. It locks no row, which a claim would skip.
pub(super) async fn lock_family(tx: &mut Tx, id: &str) -> Result<()> {
    if tx.is_postgres() {
        db::query(
            "WITH RECURSIVE above (id, parent_id) AS (
                 SELECT id, parent_id FROM tasks WHERE id = $1
                 UNION SELECT tasks.id, tasks.parent_id FROM tasks JOIN above ON tasks.id = above.parent_id
             )
             SELECT pg_advisory_xact_lock(hashtextextended(id, 0)) FROM above WHERE parent_id IS NULL",
        )
        .bind(id)
        .execute(&mut **tx)
        .await?;
    }
    Ok(())
}

pub(super) async fn wake_task(tx: &mut Tx, id: &str) -> Result<Vec<TaskChange>> {
    Ok(db::query_as(
        "UPDATE tasks SET wakes = wakes + 1, wake_at = NULL,
                          status = CASE WHEN status = 'RUNNING' THEN status ELSE 'QUEUED' END
         WHERE id = $1 AND finished_at IS NULL
         RETURNING id, project, execution, status",
    )
    .bind(id)
    .fetch_all(&mut **tx)
    .await?)
}

async fn cancel_descendants(tx: &mut Tx, task: &Task) -> Result<Vec<TaskChange>> {
    Ok(db::query_as(
        "WITH RECURSIVE below (id, execution) AS (
             SELECT id, execution FROM tasks WHERE parent_execution = $1
             UNION SELECT tasks.id, tasks.execution FROM tasks JOIN below ON tasks.parent_execution = below.execution
         )
         UPDATE tasks SET status = 'CANCELLED', error = 'its parent task ended', finished_at = $2, wake_at = NULL
         WHERE id IN (SELECT id FROM below) AND finished_at IS NULL
         RETURNING id, project, execution, status",
    )
    .bind(&task.execution)
    .bind(Time::now())
    .fetch_all(&mut **tx)
    .await?)
}

async fn close_open_steps(tx: &mut Tx, ended: &[TaskChange]) -> Result<()> {
    for task in ended {
        db::query(
            "UPDATE step_runs SET status = 'FAILED', text = 'the task ended first', finished_at = $2
             WHERE task_id = $1 AND finished_at IS NULL",
        )
        .bind(&task.id)
        .bind(Time::now())
        .execute(&mut **tx)
        .await?;
    }
    Ok(())
}
