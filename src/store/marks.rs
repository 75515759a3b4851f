//! What a channel remembers outside any one conversation, such as how far it has read a mailbox.

use anyhow::Result;

use super::{Channel, ProjectStore, db};

impl ProjectStore<'_> {
    pub async fn mark(self, channel: Channel, name: &str) -> Result<Option<String>> {
        Ok(db::query_scalar(
            "SELECT value FROM channel_marks WHERE project = $1 AND channel = $2 AND name = $3",
        )
        .bind(self.project)
        .bind(channel)
        .bind(name)
        .fetch_optional(&self.store.pool)
        .await?)
    }

    /// Leaves one that is there as it is.
    pub async fn add_mark(self, channel: Channel, name: &str, value: &str) -> Result<()> {
        self.put_mark(channel, name, value, "NOTHING").await
    }

    pub async fn set_mark(self, channel: Channel, name: &str, value: &str) -> Result<()> {
        self.put_mark(channel, name, value, "UPDATE SET value = excluded.value")
            .await
    }

    async fn put_mark(
        self,
        channel: Channel,
        name: &str,
        value: &str,
        on_conflict: &str,
    ) -> Result<()> {
        db::query(format!(
            "INSERT INTO channel_marks (project, channel, name, value) VALUES ($1, $2, $3, $4)
             ON CONFLICT (project, channel, name) DO {on_conflict}"
        ))
        .bind(self.project)
        .bind(channel)
        .bind(name)
        .bind(value)
        .execute(&self.store.pool)
        .await?;
        Ok(())
    }
}
