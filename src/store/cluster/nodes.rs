//! What each node has said of itself.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;

use super::NodeRole;
use crate::store::{Store, Time, db::unless_silent};

/// How the names of the leases start that make a node the owner of a channel or of the schedules.
const OWNER: &str = "owner";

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
pub enum NodeState {
    Up,
    /// It fell silent, and its work was handed on.
    Lost,
    Stopped,
}

#[derive(sqlx::FromRow)]
pub struct NodeRecord {
    pub name: String,
    pub state: NodeState,
    #[sqlx(json)]
    pub roles: Vec<NodeRole>,
    pub version: String,
    pub seen_at: Time,
    pub owns: Vec<String>,
    pub report: Option<Json<serde_json::Value>>,
}

/// What is known of a tree that a node has found in its source.
#[derive(Debug, Default, Clone, Copy, sqlx::FromRow)]
pub struct SourceHistory {
    pub was_published: bool,
    pub others_are_up: bool,
    /// Running or not.
    pub others_are_known: bool,
}

impl Store {
    /// Joins the line of the nodes that can own something.
    pub async fn apply_to_own(&self, what: &str) -> Result<super::Lease> {
        self.line_up(OWNER, what, 0, Default::default()).await
    }

    /// By name: those that are up, and those that were in the last day. None on SQLite.
    pub async fn nodes(&self) -> Result<Vec<NodeRecord>> {
        let Some(session) = &self.session else {
            return Ok(Vec::new());
        };
        let nodes = sqlx::query_as(
            "WITH owners AS (
                 SELECT DISTINCT ON (name) substr(name, length($1) + 2) AS what, session
                 FROM leases WHERE starts_with(name, $1 || '/') ORDER BY name, seq
             )
             SELECT name, replace(state, 'fenced', 'lost') AS state, roles, version, seen_at, report,
                    ARRAY(SELECT what FROM owners WHERE session = nodes.session ORDER BY what) AS owns
             FROM nodes WHERE seen_at > clock_ms() - 24 * 3600 * 1000 ORDER BY name",
        )
        .bind(OWNER)
        .fetch_all(&session.pool);
        Ok(unless_silent(nodes).await?)
    }

    pub async fn report_node(&self, report: &(impl Serialize + Sync)) -> Result<()> {
        if let Some(session) = &self.session {
            // In one statement, so that the heartbeat's row is never locked for long.
            let update = sqlx::query(
                "UPDATE nodes SET report = $2 WHERE session = $1
                 RETURNING set_config('synchronous_commit', 'off', true)",
            )
            .bind(&session.id)
            .bind(Json(report))
            .execute(&session.pool);
            unless_silent(update).await?;
            self.wakeups.nodes.send(());
        }
        Ok(())
    }

    /// The hash of the last valid tree that a node of this name found in its source.
    pub async fn last_source(&self) -> Result<Option<String>> {
        let Some(session) = &self.session else {
            return Ok(None);
        };
        let hash = sqlx::query_scalar("SELECT source_hash FROM nodes WHERE session = $1");
        Ok(unless_silent(hash.bind(&session.id).fetch_one(&session.pool)).await?)
    }

    pub async fn set_last_source(&self, hash: &str) -> Result<()> {
        if let Some(session) = &self.session {
            let update = sqlx::query("UPDATE nodes SET source_hash = $2 WHERE session = $1")
                .bind(&session.id)
                .bind(hash)
                .execute(&session.pool);
            unless_silent(update).await?;
        }
        Ok(())
    }

    pub async fn source_history(&self, hash: &str) -> Result<SourceHistory> {
        let Some(session) = &self.session else {
            return Ok(SourceHistory::default());
        };
        let history = sqlx::query_as(
            "SELECT EXISTS (SELECT 1 FROM generations WHERE source_hash = $2) AS was_published,
                    EXISTS (SELECT 1 FROM nodes WHERE session <> $1 AND state = 'up') AS others_are_up,
                    EXISTS (SELECT 1 FROM nodes WHERE session <> $1) AS others_are_known",
        )
        .bind(&session.id)
        .bind(hash)
        .fetch_one(&session.pool);
        Ok(unless_silent(history).await?)
    }
}
