//! Erases a conversation's text for `/new`. Inbox and outbox rows stay, for their dedupe keys.

use anyhow::Result;

use super::{
    Conversation, InboxEvent, Store, Time,
    conversations::lock_conversation,
    db::{self, Json},
};

/// An `outbox` row's content once it is sent and forgotten. A file's row has no text, and is kept
/// because retention finds a conversation's files through it.
pub(super) const ERASED_CONTENT: &str =
    r#"CASE WHEN content LIKE '{"kind":"file"%' THEN content ELSE '' END"#;

impl Store {
    /// Erases the history, and the text of all finished inbox items and all deliveries so far.
    /// A pending delivery or spoken reply is erased when it completes.
    pub async fn forget_conversation(&self, conversation: &Conversation) -> Result<()> {
        let mut tx = self.begin().await?;
        lock_conversation(&mut tx, &conversation.id).await?;
        db::query("DELETE FROM messages WHERE thread = $1")
            .bind(&conversation.id)
            .execute(&mut *tx)
            .await?;
        db::query("DELETE FROM found_tools WHERE project = $1 AND owner = $2")
            .bind(&conversation.project)
            .bind(&conversation.id)
            .execute(&mut *tx)
            .await?;
        let with_files: Vec<(i64, String)> = db::query_as(
            "SELECT id, event FROM inbox WHERE conversation_id = $1 AND done = 1
             AND forgotten_at IS NULL AND event LIKE '%artifact_id%'",
        )
        .bind(&conversation.id)
        .fetch_all(&mut *tx)
        .await?;
        db::query(
            "UPDATE inbox SET forgotten_at = $2, event = CASE done WHEN 1 THEN '' ELSE event END,
                 draft = CASE WHEN $3 THEN NULL ELSE draft END
             WHERE conversation_id = $1 AND forgotten_at IS NULL AND (done = 1 OR track = 'speech')",
        )
        .bind(&conversation.id)
        .bind(Time::now())
        // On the API the draft is text. Elsewhere it is a message id, which a pending reply needs.
        .bind(conversation.channel == super::Channel::Api)
        .execute(&mut *tx)
        .await?;
        // Retention and `/upload` find a conversation's files through its messages' attachments.
        for (item_id, event) in with_files {
            if let InboxEvent::Message(mut message) = event.into() {
                message.text.clear();
                message.attachment_prompts.clear();
                db::query("UPDATE inbox SET event = $2 WHERE id = $1")
                    .bind(item_id)
                    .bind(Json(InboxEvent::Message(message)))
                    .execute(&mut *tx)
                    .await?;
            }
        }
        db::query(format!(
            "UPDATE outbox SET forgotten_at = $2,
                 content = CASE state WHEN 'sent' THEN {ERASED_CONTENT} ELSE content END
             WHERE conversation_id = $1 AND forgotten_at IS NULL",
        ))
        .bind(&conversation.id)
        .bind(Time::now())
        .execute(&mut *tx)
        .await?;
        Ok(tx.commit().await?)
    }
}
