//! Every tree that has been live, whole, so that the last good one outlasts its source.

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Store, Time,
    db::{self, Json},
};
use crate::config::{Change, Files, GRACE_PERIOD};

const GRACE_RECHECK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct GenerationRecord {
    pub number: i64,
    pub hash: String,
    /// What the source held at the time. After a rollback it differs from `hash`.
    pub source_hash: String,
    #[sqlx(rename = "commit_id")]
    pub commit: Option<String>,
    pub rollback_of: Option<i64>,
    pub created_at: Time,
    #[sqlx(try_from = "Json<Vec<Change>>")]
    pub changes: Vec<Change>,
}

impl Store {
    pub async fn add_generation(&self, record: &GenerationRecord, files: &Files) -> Result<()> {
        db::query(
            "INSERT INTO generations (number, hash, source_hash, commit_id, rollback_of, created_at, changes, files)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        )
        .bind(record.number)
        .bind(&record.hash)
        .bind(&record.source_hash)
        .bind(&record.commit)
        .bind(record.rollback_of)
        .bind(record.created_at)
        .bind(Json(&record.changes))
        .bind(Json(files))
        .execute(&self.pool)
        .await?;
        self.wakeups.generations.send(());
        Ok(())
    }

    /// Newest first, starting at `newest`.
    pub async fn generations(&self, newest: i64, limit: u32) -> Result<Vec<GenerationRecord>> {
        Ok(db::query_as(
            "SELECT number, hash, source_hash, commit_id, rollback_of, created_at, changes
             FROM generations WHERE number <= $1 ORDER BY number DESC LIMIT $2",
        )
        .bind(newest)
        .bind(i64::from(limit))
        .fetch_all(&self.pool)
        .await?)
    }

    /// Whether another node has published a later generation than this.
    pub async fn is_behind(&self, number: i64) -> Result<bool> {
        if !self.is_shared() {
            return Ok(false);
        }
        let later = db::query("SELECT 1 FROM generations WHERE number > $1").bind(number);
        Ok(later.fetch_optional(&self.pool).await?.is_some())
    }

    /// The end of the newest generation's grace period, in which it may still be reverted. None once
    /// that has passed, and for the first generation, which has no predecessor.
    pub async fn get_grace_deadline(&self) -> Result<Option<Time>> {
        let created_at: Option<Time> = db::query_scalar(
            "SELECT created_at FROM generations WHERE number > 1 ORDER BY number DESC LIMIT 1",
        )
        .fetch_optional(&self.pool)
        .await?;
        // A `created_at` far in the future was stored under a wrong clock.
        let now = Time::now();
        let is_recent = |time: &Time| (now - GRACE_PERIOD..now + GRACE_PERIOD).contains(time);
        Ok(created_at.filter(is_recent).map(|time| time + GRACE_PERIOD))
    }

    /// When work that waits for the tree to be reverted checks again. None outside a grace period.
    pub async fn get_grace_recheck_time(&self) -> Result<Option<Time>> {
        let deadline = self.get_grace_deadline().await?;
        Ok(deadline.map(|_| Time::now() + GRACE_RECHECK_INTERVAL))
    }

    pub async fn generation_files(&self, number: i64) -> Result<Option<Files>> {
        let files: Option<Json<Files>> =
            db::query_scalar("SELECT files FROM generations WHERE number = $1")
                .bind(number)
                .fetch_optional(&self.pool)
                .await?;
        Ok(files.map(|files| files.0))
    }
}
