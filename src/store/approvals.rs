//! Calls that wait for a person. The wait is a state of the call's audit row, so it outlasts the
//! daemon, and each way out of it is one update that only the first comer wins.

use std::time::Duration;

use anyhow::Result;

use super::{
    AuditEntry, CallOutcome, Conversation, ProjectStore, Store, Task, Time, Tx, db, new_id,
    task_lifecycle::{lock_family, wake_task},
};
use crate::refusal::Refusal;

/// How the id of a request starts.
pub const CALL_APPROVAL: &str = "call";

pub struct ApprovalRequest {
    pub id: String,
    pub expires_at: Time,
}

impl ApprovalRequest {
    pub fn new(timeout: Duration) -> Self {
        Self {
            id: new_id(CALL_APPROVAL),
            expires_at: Time::now() + timeout,
        }
    }
}

pub struct Decision<'a> {
    pub approved: bool,
    pub by: &'a str,
    pub comment: Option<&'a str>,
}

impl std::fmt::Display for Decision<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verb = match self.approved {
            true => "approved",
            false => "rejected",
        };
        write!(f, "{verb} by {}", self.by)?;
        self.comment
            .map_or(Ok(()), |comment| write!(f, ": {comment}"))
    }
}

pub fn no_such_approval(id: &str) -> Refusal {
    Refusal::NotFound(format!("there is no approval request `{id}`"))
}

impl ProjectStore<'_> {
    /// Where a call's request is posted or, given its task, an approval step's.
    pub async fn conversation_of_approval(
        self,
        id: &str,
        task_id: Option<&str>,
    ) -> Result<Option<Conversation>> {
        Ok(db::query_as(
            "SELECT * FROM conversations WHERE project = $1 AND id IN (
                 SELECT COALESCE(tasks.conversation_id, audit.conversation_id)
                 FROM audit LEFT JOIN tasks ON tasks.id = audit.task_id WHERE approval_id = $2
                 UNION SELECT conversation_id FROM tasks WHERE id = $3
             )",
        )
        .bind(self.project)
        .bind(id)
        .bind(task_id)
        .fetch_optional(&self.store.pool)
        .await?)
    }

    /// Answers a request, and wakes the task or turn that waits.
    pub async fn decide_call(self, id: &str, decision: &Decision<'_>) -> Result<AuditEntry> {
        let mut tx = self.store.begin().await?;
        let found: Option<AuditEntry> =
            db::query_as("SELECT * FROM audit WHERE project = $1 AND approval_id = $2")
                .bind(self.project)
                .bind(id)
                .fetch_optional(&mut *tx)
                .await?;
        let call = found.ok_or_else(|| no_such_approval(id))?;
        if let Some(task) = &call.task_id {
            lock_family(&mut tx, task).await?;
        }
        let decided: Option<AuditEntry> = db::query_as(
            "UPDATE audit SET outcome = $2, decision = $3, finished_at = $4
             WHERE seq = $1 AND outcome = 'awaiting' AND expires_at > $5 RETURNING *",
        )
        .bind(call.seq)
        .bind(if decision.approved {
            CallOutcome::Approved
        } else {
            CallOutcome::Rejected
        })
        .bind(decision.to_string())
        .bind((!decision.approved).then(Time::now))
        .bind(Time::now())
        .fetch_all(&mut *tx)
        .await?
        .pop();
        let Some(decided) = decided else {
            // Read again, since it may have been decided just now.
            let earlier: Option<String> =
                db::query_scalar("SELECT decision FROM audit WHERE seq = $1")
                    .bind(call.seq)
                    .fetch_one(&mut *tx)
                    .await?;
            let earlier = earlier.as_deref().unwrap_or(TOO_LATE);
            return Err(
                Refusal::Conflict(format!("the request {id} is closed: it was {earlier}")).into(),
            );
        };
        let changes = match &call.task_id {
            Some(task) => wake_task(&mut tx, task).await?,
            None => Vec::new(),
        };
        tx.commit().await?;
        self.store.announce(changes);
        if let Some(conversation) = &call.conversation_id {
            self.store
                .wakeups
                .inbox
                .send(self.conversation(conversation).await?);
        }
        Ok(decided)
    }
}

const TOO_LATE: &str = "not approved in time";

impl Store {
    pub async fn project_of_approval(&self, id: &str) -> Result<String> {
        let project = db::query_scalar("SELECT project FROM audit WHERE approval_id = $1")
            .bind(id)
            .fetch_optional(&self.pool)
            .await?;
        Ok(project.ok_or_else(|| no_such_approval(id))?)
    }

    pub async fn is_awaiting(&self, id: &str) -> Result<bool> {
        Ok(db::query_scalar(
            "SELECT EXISTS (SELECT 1 FROM audit WHERE approval_id = $1 AND outcome = 'awaiting')",
        )
        .bind(id)
        .fetch_one(&self.pool)
        .await?)
    }

    /// The oldest first.
    pub async fn awaiting_calls(&self, task: &Task) -> Result<Vec<AuditEntry>> {
        Ok(db::query_as(
            "SELECT * FROM audit WHERE task_id = $1 AND outcome = 'awaiting' ORDER BY seq",
        )
        .bind(&task.id)
        .fetch_all(&self.pool)
        .await?)
    }

    /// Rejects the call if its time is up, and returns it as it then stands.
    pub async fn expire_if_due(&self, key: &str) -> Result<AuditEntry> {
        db::query(
            "UPDATE audit SET outcome = 'rejected', decision = $2, finished_at = $3
             WHERE call_key = $1 AND outcome = 'awaiting' AND expires_at <= $3",
        )
        .bind(key)
        .bind(TOO_LATE)
        .bind(Time::now())
        .execute(&self.pool)
        .await?;
        self.recorded_call(key).await
    }

    pub async fn start_approved_call(&self, key: &str) -> Result<()> {
        db::query("UPDATE audit SET outcome = 'started' WHERE call_key = $1")
            .bind(key)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// For a turn that ends without its answer.
    pub async fn withdraw_requests_in(&self, conversation: &Conversation) -> Result<()> {
        let mut tx = self.begin().await?;
        withdraw_requests(&mut tx, &conversation.id).await?;
        Ok(tx.commit().await?)
    }
}

/// `owner` is the id of a task or of a conversation.
pub(super) async fn withdraw_requests(tx: &mut Tx, owner: &str) -> Result<()> {
    db::query(
        "UPDATE audit SET outcome = 'rejected', decision = 'withdrawn when its work ended', finished_at = $2
         WHERE outcome = 'awaiting' AND COALESCE(task_id, conversation_id) = $1",
    )
    .bind(owner)
    .bind(Time::now())
    .execute(&mut **tx)
    .await?;
    Ok(())
}
