//! A conversation goes once nothing has happened in it for long enough, and nothing is still to.

use anyhow::Result;

use super::{BATCH, Expiry, digest};
use crate::store::{
    Conversation, Time, Tx,
    db::{self, QueryBuilder},
};

impl Expiry<'_> {
    /// The next few in which nobody has spoken lately.
    pub async fn silent_conversations(
        self,
        after: Option<&Conversation>,
    ) -> Result<Vec<Conversation>> {
        Ok(db::query_as(
            "SELECT * FROM conversations WHERE project = $1 AND (channel, address) > ($2, $3) AND active_at < $4
             ORDER BY channel, address LIMIT $5",
        )
        .bind(self.project)
        .bind(after.map(|last| last.channel.to_string()).unwrap_or_default())
        .bind(after.map_or("", |last| last.address.as_str()))
        .bind(self.before)
        .bind(BATCH)
        .fetch_all(&self.store.pool)
        .await?)
    }

    /// Returns whether it is gone. A long one loses its oldest turns first, so that it still makes
    /// sense if someone speaks midway.
    pub async fn conversation(self, id: &str) -> Result<bool> {
        loop {
            let mut tx = self.store.begin_expiry().await?;
            let is_due = self.is_due(&mut tx, id).await?;
            if !is_due || self.is_dry {
                return Ok(is_due);
            }
            let last_turn = self.drop_oldest(&mut tx, "inbox", id).await?;
            let last_delivery = self.drop_oldest(&mut tx, "outbox", id).await?;
            if last_turn.is_none() && last_delivery.is_none() {
                self.drop_remainder(&mut tx, id).await?;
                tx.commit().await?;
                return Ok(true);
            }
            db::query(
                "DELETE FROM messages WHERE thread = $1
                 AND id < (SELECT id FROM messages WHERE thread = $1 AND turn > $2 ORDER BY id LIMIT 1)",
            )
            .bind(id)
            .bind(last_turn.unwrap_or(0))
            .execute(&mut *tx)
            .await?;
            tx.commit().await?;
        }
    }

    /// Holds off new messages, and retries of its tasks, until the transaction ends.
    async fn is_due(self, tx: &mut Tx, id: &str) -> Result<bool> {
        if tx.is_postgres() {
            for lock in [
                "SELECT 1 FROM tasks WHERE conversation_id = $1 FOR UPDATE",
                "SELECT 1 FROM conversations WHERE id = $1 FOR UPDATE",
            ] {
                db::query(lock).bind(id).execute(&mut **tx).await?;
            }
        }
        let latest: Option<Time> = db::query_scalar(
            "SELECT active_at FROM conversations WHERE id = $1
             AND NOT EXISTS (SELECT 1 FROM inbox WHERE conversation_id = $1 AND done = 0)
             AND NOT EXISTS (SELECT 1 FROM outbox WHERE conversation_id = $1 AND state = 'pending')
             AND id NOT IN (SELECT conversation_id FROM outbox WHERE state = 'failed')
             AND NOT EXISTS (SELECT 1 FROM schedules WHERE conversation_id = $1)
             AND NOT EXISTS (SELECT 1 FROM tasks WHERE conversation_id = $1 AND finished_at IS NULL)
             AND COALESCE((SELECT created_at FROM inbox WHERE conversation_id = $1 ORDER BY id DESC LIMIT 1), 0) < $2
             AND COALESCE((SELECT created_at FROM outbox WHERE conversation_id = $1 ORDER BY id DESC LIMIT 1), 0) < $2",
        )
        .bind(id)
        .bind(self.before)
        .fetch_optional(&mut **tx)
        .await?;
        Ok(latest.is_some_and(|time| time < self.before))
    }

    /// Returns the last row that it deleted, if there may be more.
    async fn drop_oldest(self, tx: &mut Tx, table: &str, id: &str) -> Result<Option<i64>> {
        let rows: Vec<(i64, Option<String>)> = db::query_as(format!(
            "DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE conversation_id = $1 ORDER BY id LIMIT $2)
             RETURNING id, dedupe_key"
        ))
        .bind(id)
        .bind(BATCH)
        .fetch_all(&mut **tx)
        .await?;
        // A key that names the conversation cannot come again.
        let keys = rows.iter().filter_map(|(_, key)| key.as_deref());
        let digests: Vec<String> = keys.filter(|key| !key.contains(id)).map(digest).collect();
        if !digests.is_empty() {
            let insert = QueryBuilder::new("INSERT INTO spent_keys (digest, project) ")
                .push_values(&digests, |mut row, digest| {
                    row.push_bind(digest).push_bind(self.project);
                })
                .push(" ON CONFLICT (digest) DO NOTHING")
                .build();
            insert.persistent(false).execute(&mut **tx).await?;
        }
        let last = rows.iter().map(|(row, _)| *row).max();
        Ok(last.filter(|_| rows.len() as i64 == BATCH))
    }

    async fn drop_remainder(self, tx: &mut Tx, id: &str) -> Result<()> {
        db::query("DELETE FROM found_tools WHERE project = $1 AND owner = $2")
            .bind(self.project)
            .bind(id)
            .execute(&mut **tx)
            .await?;
        for statement in [
            "DELETE FROM messages WHERE thread = $1",
            // One that is retried has no chat to report to.
            "UPDATE tasks SET conversation_id = NULL, requester = NULL WHERE conversation_id = $1",
            "DELETE FROM conversations WHERE id = $1",
        ] {
            db::query(statement).bind(id).execute(&mut **tx).await?;
        }
        Ok(())
    }
}
