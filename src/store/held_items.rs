//! Inbox items that the live generation does not allow, kept in case that generation is reverted.

use anyhow::Result;

use super::{Conversation, InboxItem, Store, Time, Track, db};

impl Store {
    /// The oldest pending item that is not on hold under `generation`.
    pub async fn get_next_inbox_item(
        &self,
        conversation: &Conversation,
        track: Track,
        generation: i64,
    ) -> Result<Option<InboxItem>> {
        let next: Option<InboxItem> = db::query_as(
            "SELECT *, (SELECT disclosed_at FROM conversations WHERE id = $1) AS disclosed_at
             FROM inbox WHERE conversation_id = $1 AND done = 0 AND track = $2
             AND (held_generation IS NULL OR held_generation < $3 OR held_until <= $4) ORDER BY id LIMIT 1",
        )
        .bind(&conversation.id)
        .bind(track)
        .bind(generation)
        .bind(Time::now())
        .fetch_optional(&self.pool)
        .await?;
        // A turn that started while this item was on hold ends first: turns must not interleave.
        if matches!(track, Track::Turns)
            && next.as_ref().is_some_and(|item| item.held_until.is_some())
            && let Some(started) = self.get_started_turn(conversation).await?
        {
            return Ok(Some(started));
        }
        Ok(next)
    }

    /// Puts an item on hold, and keeps an earlier `held_until`. Returns true if the next item may
    /// proceed, which it may not while this one's turn is partly in the history.
    pub async fn hold_inbox_item(
        &self,
        conversation: &Conversation,
        item_id: i64,
        generation: i64,
        held_until: Time,
    ) -> Result<bool> {
        let started = self.get_started_turn(conversation).await?;
        let is_skippable = started.is_none_or(|started| started.id != item_id);
        db::query(
            "UPDATE inbox SET held_generation = $2, held_until = COALESCE(held_until, $3) WHERE id = $1",
        )
        .bind(item_id)
        .bind(is_skippable.then_some(generation))
        .bind(held_until)
        .execute(&self.pool)
        .await?;
        Ok(is_skippable)
    }

    pub async fn release_inbox_item(&self, item_id: i64) -> Result<()> {
        let update =
            db::query("UPDATE inbox SET held_generation = NULL, held_until = NULL WHERE id = $1");
        update.bind(item_id).execute(&self.pool).await?;
        Ok(())
    }

    /// The pending item that the last message of the history belongs to.
    async fn get_started_turn(&self, conversation: &Conversation) -> Result<Option<InboxItem>> {
        let item = db::query_as(
            "SELECT * FROM inbox WHERE done = 0
             AND id = (SELECT turn FROM messages WHERE thread = $1 ORDER BY id DESC LIMIT 1)",
        );
        Ok(item
            .bind(&conversation.id)
            .fetch_optional(&self.pool)
            .await?)
    }
}
