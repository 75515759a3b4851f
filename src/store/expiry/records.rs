//! The audit trail, usage and generations.

use anyhow::Result;

use super::{BATCH, Batch, Expiry, UNFINISHED, next_page};
use crate::store::{Store, Time, db};

/// Each holds a whole tree.
const GENERATIONS_AT_ONCE: i64 = 10;

impl Expiry<'_> {
    /// Work is replayed from its calls' records, so those of unfinished work stay.
    pub async fn audit(self, after: i64) -> Result<Batch<u64>> {
        let mut tx = self.store.begin_expiry().await?;
        let page: Vec<(i64, Time)> = db::query_as(
            "SELECT seq, started_at FROM audit WHERE project = $1 AND seq > $2 ORDER BY seq LIMIT $3",
        )
        .bind(self.project)
        .bind(after)
        .bind(BATCH)
        .fetch_all(&mut *tx)
        .await?;
        let next = next_page(&page, self.before);
        let (start, end) = match self.is_dry {
            true => ("SELECT seq", ""),
            false => ("DELETE", "RETURNING seq"),
        };
        let rows = db::query(format!(
            "WITH RECURSIVE under_way (id) AS (
                 SELECT id FROM tasks WHERE {UNFINISHED}
                 UNION SELECT tasks.id FROM under_way JOIN tasks ON tasks.parent_id = under_way.id
             )
             {start} FROM audit WHERE project = $1 AND seq > $2 AND seq <= $3 AND started_at < $4
             AND (task_id IS NULL OR task_id NOT IN (SELECT id FROM under_way))
             AND NOT EXISTS (SELECT 1 FROM inbox WHERE inbox.id = audit.turn AND done = 0) {end}"
        ))
        .bind(self.project)
        .bind(after)
        .bind(next.unwrap_or(after))
        .bind(self.before)
        .fetch_all(&mut *tx)
        .await?;
        tx.commit().await?;
        let deleted = rows.len() as u64;
        Ok(Batch { deleted, next })
    }

    pub async fn usage(self) -> Result<Batch<u64>> {
        const OLD: &str = "FROM model_calls WHERE project = $1 AND ended_at < $2";
        let rows = |sql: String| {
            db::query_scalar::<i64>(sql)
                .bind(self.project)
                .bind(self.before)
        };
        if self.is_dry {
            let count = rows(format!("SELECT COUNT(*) {OLD}")).fetch_one(&self.store.pool);
            let deleted = count.await? as u64;
            return Ok(Batch {
                deleted,
                next: None,
            });
        }
        let mut tx = self.store.begin_expiry().await?;
        let delete =
            format!("DELETE FROM model_calls WHERE seq IN (SELECT seq {OLD} LIMIT {BATCH})");
        let deleted = rows(delete).execute(&mut *tx).await?.rows_affected();
        tx.commit().await?;
        let next = (deleted > 0).then_some(0);
        Ok(Batch { deleted, next })
    }
}

impl Store {
    /// Those that had been replaced by then. The newest has not, and so always stays.
    pub async fn expire_generations(&self, before: Time, is_dry: bool) -> Result<u64> {
        let (first, then_live): (Option<i64>, Option<i64>) =
            db::query_as("SELECT MIN(number), MAX(number) FROM generations WHERE created_at < $1")
                .bind(before)
                .fetch_one(&self.pool)
                .await?;
        let (first, then_live) = first.zip(then_live).unwrap_or_default();
        if is_dry {
            return Ok((then_live - first) as u64);
        }
        let mut deleted = 0;
        for from in (first..then_live).step_by(GENERATIONS_AT_ONCE as usize) {
            let mut tx = self.begin_expiry().await?;
            let delete = db::query("DELETE FROM generations WHERE number < $1")
                .bind(then_live.min(from + GENERATIONS_AT_ONCE));
            deleted += delete.execute(&mut *tx).await?.rows_affected();
            tx.commit().await?;
        }
        Ok(deleted)
    }

    /// A time at which this database is known to have existed.
    pub async fn known_since(&self) -> Result<Option<Time>> {
        let oldest = db::query_scalar("SELECT created_at FROM generations ORDER BY number LIMIT 1");
        Ok(oldest.fetch_optional(&self.pool).await?)
    }
}
