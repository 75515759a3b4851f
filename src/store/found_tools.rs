//! The hidden tools that a conversation or a task has found, which it is shown from then on.

use std::time::Duration;

use anyhow::Result;

use super::{ProjectStore, Time, db};

impl ProjectStore<'_> {
    /// `tools` has the best match first, which counts as the most recent.
    pub async fn add_found_tools(self, owner: &str, tools: &[&str]) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let now = Time::now();
        for (later, tool) in (0..).zip(tools.iter().rev()) {
            db::query(
                "INSERT INTO found_tools (project, owner, tool, found_at) VALUES ($1, $2, $3, $4)
                 ON CONFLICT (project, owner, tool) DO UPDATE SET found_at = excluded.found_at",
            )
            .bind(self.project)
            .bind(owner)
            .bind(tool)
            .bind(now + Duration::from_millis(later))
            .execute(&mut *tx)
            .await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn forget_found_tools(self, owner: &str) -> Result<()> {
        db::query("DELETE FROM found_tools WHERE project = $1 AND owner = $2")
            .bind(self.project)
            .bind(owner)
            .execute(&self.store.pool)
            .await?;
        Ok(())
    }

    /// The most recently found first.
    pub async fn found_tools(self, owner: &str, most: i64) -> Result<Vec<String>> {
        Ok(db::query_scalar(
            "SELECT tool FROM found_tools WHERE project = $1 AND owner = $2 ORDER BY found_at DESC, tool LIMIT $3",
        )
        .bind(self.project)
        .bind(owner)
        .bind(most)
        .fetch_all(&self.store.pool)
        .await?)
    }
}
