//! Deleting all that a project has stored.

use anyhow::Result;

use super::{ProjectStore, cluster, db};

impl ProjectStore<'_> {
    /// Deletes every row of the project. Returns its unfinished executions, or none if it had no rows.
    pub async fn purge(self) -> Result<Option<Vec<String>>> {
        let mut deleted = 0;
        let mut tx = self.store.begin().await?;
        let executions = db::query_scalar(
            "SELECT execution FROM tasks WHERE project = $1 AND finished_at IS NULL",
        )
        .bind(self.project)
        .fetch_all(&mut *tx)
        .await?;
        for statement in [
            "DELETE FROM schedules WHERE project = $1",
            "DELETE FROM removed_schedules WHERE project = $1",
            "DELETE FROM conversations WHERE project = $1",
            "DELETE FROM spent_keys WHERE project = $1",
            "DELETE FROM channel_marks WHERE project = $1",
            "DELETE FROM messages WHERE project = $1",
            "DELETE FROM tasks WHERE project = $1",
            "DELETE FROM artifacts WHERE project = $1",
            "DELETE FROM folders WHERE project = $1",
            "DELETE FROM documents WHERE project = $1",
            "DELETE FROM audit WHERE project = $1",
            "DELETE FROM found_tools WHERE project = $1",
            "DELETE FROM model_calls WHERE project = $1",
        ] {
            deleted += db::query(statement)
                .bind(self.project)
                .execute(&mut *tx)
                .await?
                .rows_affected();
        }
        cluster::forget_senders(&mut tx, self.project).await?;
        tx.commit().await?;
        Ok((deleted > 0).then_some(executions))
    }

    /// The bulk, a little at a time, since other projects wait for SQLite's one connection.
    /// Returns false once none is left.
    pub async fn purge_some_history(self) -> Result<bool> {
        for (table, which, at_once) in [
            ("tasks", "AND finished_at IS NOT NULL", 500),
            ("artifacts", "", 500),
            ("audit", "", 500),
            ("model_calls", "", 500),
            ("documents", "", 10),
        ] {
            let batch = format!(
                "DELETE FROM {table} WHERE seq IN
                 (SELECT seq FROM {table} WHERE project = $1 {which} LIMIT {at_once})"
            );
            let delete = db::query(batch).bind(self.project);
            if delete.execute(&self.store.pool).await?.rows_affected() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
