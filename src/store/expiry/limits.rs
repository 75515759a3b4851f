//! The retention limits that are enforced, and those that are pending.

use anyhow::Result;

use super::BATCH;
use crate::store::{
    Store,
    db::{self, QueryBuilder},
};

const SELECT_ALL: &str = "SELECT * FROM retention_limits ORDER BY project, name";

#[derive(Debug, Clone, PartialEq, sqlx::FromRow)]
pub struct RetentionLimit {
    /// Empty for the daemon's own key, `generations`.
    pub project: String,
    pub name: String,
    pub declared_days: i64,
    /// None while nothing is deleted.
    pub enforced_days: Option<i64>,
    /// The running time that must still pass before `declared_days` is enforced.
    pub remaining_ms: i64,
}

impl Store {
    /// Ordered by project and name.
    pub async fn list_retention_limits(&self) -> Result<Vec<RetentionLimit>> {
        Ok(db::query_as(SELECT_ALL).fetch_all(&self.pool).await?)
    }

    /// Replaces all limits, in one transaction, with what `update` computes from them.
    pub async fn update_retention_limits(
        &self,
        update: impl FnOnce(&[RetentionLimit]) -> Vec<RetentionLimit>,
    ) -> Result<Vec<RetentionLimit>> {
        let mut tx = self.begin_expiry().await?;
        let stored: Vec<RetentionLimit> = db::query_as(SELECT_ALL).fetch_all(&mut *tx).await?;
        let updated = update(&stored);
        if updated != stored {
            let delete = db::query("DELETE FROM retention_limits");
            delete.execute(&mut *tx).await?;
            for batch in updated.chunks(BATCH as usize) {
                let insert = QueryBuilder::new(
                    "INSERT INTO retention_limits (project, name, declared_days, enforced_days, remaining_ms) ",
                )
                .push_values(batch, |mut row, limit| {
                    row.push_bind(&limit.project)
                        .push_bind(&limit.name)
                        .push_bind(limit.declared_days)
                        .push_bind(limit.enforced_days)
                        .push_bind(limit.remaining_ms);
                })
                .build();
                insert.persistent(false).execute(&mut *tx).await?;
            }
        }
        tx.commit().await?;
        Ok(updated)
    }
}
