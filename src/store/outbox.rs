//! What each conversation has yet to be sent, in order.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Conversation, Store, Time, Tx,
    conversations::lock_conversation,
    db::{self, Json},
};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    /// Markdown.
    Text { text: String },
    /// Markdown that says why a turn failed.
    Apology { text: String },
    /// Markdown that asks for a yes or a no. The id comes back in a [`super::Control::Decide`]; it
    /// is one word of at most 56 bytes, so that it fits a button.
    Approval { id: String, text: String },
    /// Markdown for someone who is not admitted. It needs no disclosure, and is dropped if refused.
    Refusal { text: String },
    /// The delivery owns its blob, which is deleted once it is sent.
    File {
        name: String,
        blob: String,
        size: u64,
        /// Ogg/Opus, to be played in the chat where the service can do that.
        #[serde(default)]
        is_voice_note: bool,
    },
}

/// Decodes a stored row. One that is damaged becomes an apology, so that it blocks no other.
impl From<String> for Content {
    fn from(json: String) -> Self {
        serde_json::from_str(&json).unwrap_or_else(|_| Self::Apology {
            text: "Sorry, a reply to you was damaged in storage and cannot be sent.".into(),
        })
    }
}

impl Content {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    /// All that a reader with no buttons needs. None for a file.
    pub fn markdown(&self) -> Option<String> {
        match self {
            Self::Text { text } | Self::Apology { text } | Self::Refusal { text } => {
                Some(text.clone())
            }
            Self::Approval { id, text } => Some(format!(
                "{text}\n\nAnswer with `/approve {id}` or `/reject {id}`."
            )),
            Self::File { .. } => None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Delivery {
    pub id: i64,
    #[sqlx(try_from = "String")]
    pub content: Content,
    /// A long text goes out in several messages; these have.
    pub parts_sent: i64,
    pub attempts: i64,
    pub not_before: Time,
    pub created_at: Time,
    /// The inbox item that it answers.
    #[serde(skip)]
    pub turn: Option<i64>,
    /// Who it answers. None for what is sent unasked, such as a scheduled update.
    #[serde(skip)]
    pub in_reply_to: Option<String>,
    /// That of the arrival which it answers, or else the conversation's.
    #[serde(skip)]
    pub channel_state: Option<String>,
    /// The message that has shown its beginning, and that it replaces.
    #[serde(skip)]
    pub draft: Option<String>,
    #[serde(skip)]
    pub disclosed_at: Option<Time>,
}

impl Store {
    /// Queues a delivery. Returns false, and does nothing, for a key that was used before.
    pub async fn post(
        &self,
        conversation: &Conversation,
        dedupe_key: Option<&str>,
        content: &Content,
    ) -> Result<bool> {
        let mut tx = self.begin().await?;
        let is_new = insert_delivery(&mut tx, &conversation.id, dedupe_key, None, content).await?;
        tx.commit().await?;
        self.wakeups.outbox.send(conversation.clone());
        Ok(is_new)
    }

    pub async fn conversations_with_outbox(&self) -> Result<Vec<Conversation>> {
        Ok(db::query_as(
            "SELECT * FROM conversations
             WHERE id IN (SELECT conversation_id FROM outbox WHERE state = 'pending')",
        )
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn next_in_outbox(&self, conversation: &Conversation) -> Result<Option<Delivery>> {
        Ok(self.outbox(conversation, 1).await?.pop())
    }

    /// The first `limit` deliveries that wait, oldest first.
    pub async fn outbox(&self, conversation: &Conversation, limit: i64) -> Result<Vec<Delivery>> {
        Ok(db::query_as(
            "SELECT outbox.*, inbox.sender AS in_reply_to, inbox.draft, conversations.disclosed_at,
                    COALESCE(inbox.channel_state, conversations.channel_state) AS channel_state
             FROM outbox JOIN conversations ON conversations.id = outbox.conversation_id
                         LEFT JOIN inbox ON inbox.id = outbox.turn
             WHERE outbox.conversation_id = $1 AND state = 'pending' ORDER BY outbox.id LIMIT $2",
        )
        .bind(&conversation.id)
        .bind(limit)
        .fetch_all(&self.pool)
        .await?)
    }

    pub async fn mark_parts_sent(&self, delivery: i64, parts: i64) -> Result<()> {
        db::query("UPDATE outbox SET parts_sent = $2 WHERE id = $1")
            .bind(delivery)
            .bind(parts)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn resume_delivery(&self, delivery: i64) -> Result<()> {
        db::query("UPDATE outbox SET not_before = 0 WHERE id = $1")
            .bind(delivery)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn postpone_delivery(&self, delivery: i64, until: Time, error: &str) -> Result<()> {
        db::query(
            "UPDATE outbox SET attempts = attempts + 1, not_before = $2, error = $3 WHERE id = $1",
        )
        .bind(delivery)
        .bind(until)
        .bind(error)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Gives deliveries up, and queues what the person is told in their place.
    pub async fn fail_deliveries(
        &self,
        conversation: &Conversation,
        delivery_ids: &[i64],
        error: &str,
        notice: Option<&Content>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        for &delivery_id in delivery_ids {
            db::query("UPDATE outbox SET state = 'failed', error = $2 WHERE id = $1")
                .bind(delivery_id)
                .bind(error)
                .execute(&mut *tx)
                .await?;
        }
        if let Some(notice) = notice {
            insert_delivery(&mut tx, &conversation.id, None, None, notice).await?;
        }
        Ok(tx.commit().await?)
    }
}

pub(super) async fn insert_delivery(
    tx: &mut Tx,
    conversation_id: &str,
    dedupe_key: Option<&str>,
    turn: Option<i64>,
    content: &Content,
) -> Result<bool> {
    lock_conversation(tx, conversation_id).await?;
    insert_locked_delivery(tx, conversation_id, dedupe_key, turn, content).await
}

/// The caller holds the conversation's lock.
pub(super) async fn insert_locked_delivery(
    tx: &mut Tx,
    conversation_id: &str,
    dedupe_key: Option<&str>,
    turn: Option<i64>,
    content: &Content,
) -> Result<bool> {
    let inserted = db::query(
        "INSERT INTO outbox (conversation_id, dedupe_key, turn, content, created_at)
         SELECT $1, $2, $3, $4, $5 WHERE NOT EXISTS (SELECT 1 FROM spent_keys WHERE digest = $6)
         ON CONFLICT (dedupe_key) DO NOTHING",
    )
    .bind(conversation_id)
    .bind(dedupe_key)
    .bind(turn)
    .bind(Json(content))
    .bind(Time::now())
    .bind(dedupe_key.map(super::expiry::digest))
    .execute(&mut **tx)
    .await?;
    Ok(inserted.rows_affected() == 1)
}
