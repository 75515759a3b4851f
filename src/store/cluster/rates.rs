//! Counts a sender's messages, whichever nodes answer them.

use std::time::Duration;

use anyhow::Result;

use crate::store::{Conversation, Store, Time, Tx, db};

impl Store {
    /// Counts an inbox item once. Returns when the sender's window opened, and the item's position
    /// in it, from 1. The window lists at most `capacity` items. None on SQLite.
    pub async fn count_message(
        &self,
        conversation: &Conversation,
        sender: &str,
        item_id: i64,
        sent_at: Time,
        window: Duration,
        capacity: usize,
    ) -> Result<Option<(Time, i64)>> {
        let Some(session) = &self.session else {
            return Ok(None);
        };
        let count = sqlx::query_as(
            "INSERT INTO rate_windows AS stored (project, channel, sender, opened_at, items) VALUES ($1, $2, $3, $4, ARRAY[$6])
             ON CONFLICT (project, channel, sender) DO UPDATE
             SET opened_at = CASE WHEN abs($4 - stored.opened_at) < $5 THEN stored.opened_at ELSE $4 END,
                 items = CASE WHEN abs($4 - stored.opened_at) >= $5 THEN ARRAY[$6]
                              WHEN $6 = ANY (stored.items) OR cardinality(stored.items) >= $7 THEN stored.items
                              ELSE stored.items || $6 END
             RETURNING opened_at, COALESCE(array_position(stored.items, $6), $7 + 1)::BIGINT",
        )
        .bind(&conversation.project)
        .bind(conversation.channel)
        .bind(sender)
        .bind(sent_at)
        .bind(window.as_millis() as i64)
        .bind(item_id)
        .bind(capacity as i64);
        Ok(Some(
            Box::pin(db::unless_silent(count.fetch_one(&session.pool))).await?,
        ))
    }
}

pub(in crate::store) async fn forget_senders(tx: &mut Tx, project: &str) -> Result<()> {
    if tx.is_postgres() {
        let delete = db::query("DELETE FROM rate_windows WHERE project = $1");
        delete.bind(project).execute(&mut **tx).await?;
    }
    Ok(())
}
