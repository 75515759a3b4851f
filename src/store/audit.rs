//! One row for each tool call: the audit trail, and the proof that a call was already made.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Conversation, Page, PageRequest, Scope, Store, Time,
    db::{self, Json},
    findings::Findings,
    paging::Listing,
};
use crate::config::Risk;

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
pub enum CallOutcome {
    /// Waiting for a person's approval
    Awaiting,
    /// Approved, and not yet started
    Approved,
    /// Refused by a person, or not approved in time
    Rejected,
    /// Still running, or cut off
    Started,
    /// Ran and succeeded
    Ok,
    /// Ran and failed
    Error,
    /// Not allowed
    Denied,
    /// Cut off, and not safe to run again
    Uncertain,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, sqlx::Type)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
pub enum Recommendation {
    Allow,
    Review,
    Deny,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Verdict {
    pub risk: Risk,
    pub recommendation: Recommendation,
    pub reason: String,
}

impl Verdict {
    pub fn new(risk: Risk, reason: &str) -> Self {
        let recommendation = match risk {
            Risk::Low | Risk::Medium => Recommendation::Allow,
            Risk::High => Recommendation::Review,
            Risk::Critical => Recommendation::Deny,
        };
        Self {
            risk,
            recommendation,
            reason: reason.into(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct AuditEntry {
    pub seq: i64,
    pub project: String,
    pub role: String,
    pub task_id: Option<String>,
    pub conversation_id: Option<String>,
    pub tool: String,
    pub outcome: CallOutcome,
    pub started_at: Time,
    pub finished_at: Option<Time>,
    pub arguments: String,
    pub result: String,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub verdict: Verdict,
    #[sqlx(try_from = "Json<Option<Verdict>>")]
    pub second_opinion: Option<Verdict>,
    #[sqlx(try_from = "Json<Option<Findings>>")]
    pub findings: Option<Findings>,
    /// Set if the call needed approval.
    pub approval_id: Option<String>,
    pub expires_at: Option<Time>,
    /// Such as `approved by an admin`.
    pub decision: Option<String>,
}

pub struct NewCall<'a> {
    pub key: &'a str,
    pub project: &'a str,
    pub role: &'a str,
    pub task_id: Option<&'a str>,
    pub conversation_id: Option<&'a str>,
    pub turn: Option<i64>,
    pub tool: &'a str,
    pub arguments: &'a str,
    pub verdict: &'a Verdict,
    /// With this, the call is recorded as waiting and not as started.
    pub approval: Option<&'a super::ApprovalRequest>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema, clap::Args)]
pub struct AuditFilter {
    /// Only this task's calls
    #[arg(long)]
    pub task: Option<String>,
    /// Only calls of this tool
    #[arg(long)]
    pub tool: Option<String>,
    /// Only calls that the rules gave this risk
    #[arg(long, ignore_case = true)]
    pub risk: Option<Risk>,
    /// Only calls that stand or ended so
    #[arg(long, ignore_case = true)]
    pub outcome: Option<CallOutcome>,
}

/// The findings of the tasks that meet a condition, and of all that they delegated to.
macro_rules! findings_of_tasks {
    ($condition:literal) => {
        concat!(
            "WITH RECURSIVE family (id, execution) AS (
                 SELECT id, execution FROM tasks WHERE ", $condition, "
                 UNION SELECT tasks.id, tasks.execution FROM tasks
                       JOIN family ON tasks.parent_execution = family.execution
             )
             SELECT findings FROM audit WHERE task_id IN (SELECT id FROM family) AND findings IS NOT NULL"
        )
    };
}

impl Store {
    /// Records a call. If it had been recorded before, returns that record instead.
    pub async fn begin_call(&self, call: NewCall<'_>) -> Result<Option<AuditEntry>> {
        // The lock has a task's calls commit in order, which those who follow it rely on.
        let inserted = db::query(
            "INSERT INTO audit (call_key, project, role, task_id, conversation_id, turn, tool, arguments, outcome,
                                started_at, risk, recommendation, reason, approval_id, expires_at)
             SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15
             /*postgres FROM pg_advisory_xact_lock(hashtextextended($4, 1))*/
             WHERE TRUE ON CONFLICT (call_key) DO NOTHING",
        )
        .bind(call.key)
        .bind(call.project)
        .bind(call.role)
        .bind(call.task_id)
        .bind(call.conversation_id)
        .bind(call.turn)
        .bind(call.tool)
        .bind(call.arguments)
        .bind(call.approval.map_or(CallOutcome::Started, |_| CallOutcome::Awaiting))
        .bind(Time::now())
        .bind(call.verdict.risk)
        .bind(call.verdict.recommendation)
        .bind(&call.verdict.reason)
        .bind(call.approval.map(|approval| &approval.id))
        .bind(call.approval.map(|approval| approval.expires_at))
        .execute(&self.pool)
        .await?;
        if inserted.rows_affected() == 1 {
            self.announce_call(call.task_id.map(Into::into));
            return Ok(None);
        }
        self.recorded_call(call.key).await.map(Some)
    }

    pub async fn recorded_call(&self, key: &str) -> Result<AuditEntry> {
        Ok(db::query_as("SELECT * FROM audit WHERE call_key = $1")
            .bind(key)
            .fetch_one(&self.pool)
            .await?)
    }

    pub async fn end_call(
        &self,
        key: &str,
        outcome: CallOutcome,
        result: &str,
        findings: &Findings,
    ) -> Result<()> {
        let tasks: Vec<Option<String>> = db::query_scalar(
            "UPDATE audit SET outcome = $2, result = $3, finished_at = $4, findings = $5 WHERE call_key = $1
             RETURNING task_id",
        )
        .bind(key)
        .bind(outcome)
        .bind(result)
        .bind(Time::now())
        .bind((!findings.is_empty()).then_some(Json(findings)))
        .fetch_all(&self.pool)
        .await?;
        self.announce_call(tasks.into_iter().flatten().next());
        Ok(())
    }

    pub async fn add_second_opinion(&self, key: &str, verdict: &Verdict) -> Result<()> {
        db::query("UPDATE audit SET second_opinion = $2 WHERE call_key = $1")
            .bind(key)
            .bind(Json(verdict))
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Those of the tasks whose end it reported included, since they get no notice of their own.
    pub async fn findings_of_turn(
        &self,
        conversation: &Conversation,
        turn: i64,
    ) -> Result<Findings> {
        let found: Vec<Json<Findings>> = db::query_scalar(concat!(
            findings_of_tasks!("conversation_id = $1 AND reported_in = $2"),
            " UNION ALL SELECT findings FROM audit
                  WHERE conversation_id = $1 AND turn = $2 AND findings IS NOT NULL",
        ))
        .bind(&conversation.id)
        .bind(turn)
        .fetch_all(&self.pool)
        .await?;
        Ok(found.into_iter().map(|findings| findings.0).collect())
    }

    /// Those of the tasks that it delegated to included.
    pub async fn findings_of_task(&self, task_id: &str) -> Result<Findings> {
        let found: Vec<Json<Findings>> = db::query_scalar(findings_of_tasks!("id = $1"))
            .bind(task_id)
            .fetch_all(&self.pool)
            .await?;
        Ok(found.into_iter().map(|findings| findings.0).collect())
    }

    pub async fn audit(
        &self,
        scope: &Scope,
        filter: AuditFilter,
        page: PageRequest,
    ) -> Result<Page<AuditEntry>> {
        Listing::new("SELECT * FROM audit", scope)
            .equal("task_id", filter.task)
            .equal("tool", filter.tool)
            .equal("risk", filter.risk)
            .equal("outcome", filter.outcome)
            .page(self, page)
            .await
    }
}
