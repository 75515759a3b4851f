//! A conversation: one project talking at one address on one channel.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ProjectStore, Store, Time, Tx, db, new_id};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    sqlx::Type,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Channel {
    /// `vornikctl chat` and other API clients, which fetch their own deliveries.
    Api,
    Telegram,
    Slack,
    Email,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, sqlx::FromRow)]
pub struct Conversation {
    pub id: String,
    pub project: String,
    pub channel: Channel,
    /// Where replies go. Only the channel can read it.
    pub address: String,
}

impl ProjectStore<'_> {
    /// The conversation at an address, begun if there is none.
    pub async fn conversation_at(self, channel: Channel, address: &str) -> Result<Conversation> {
        let mut tx = self.store.begin().await?;
        let conversation = touch_conversation(&mut tx, self.project, channel, address).await?;
        tx.commit().await?;
        Ok(conversation)
    }

    pub async fn conversation(self, id: &str) -> Result<Conversation> {
        Ok(
            db::query_as("SELECT * FROM conversations WHERE project = $1 AND id = $2")
                .bind(self.project)
                .bind(id)
                .fetch_one(&self.store.pool)
                .await?,
        )
    }

    pub async fn has_conversation(self, id: &str) -> Result<bool> {
        Ok(db::query_scalar(
            "SELECT EXISTS (SELECT 1 FROM conversations WHERE project = $1 AND id = $2)",
        )
        .bind(self.project)
        .bind(id)
        .fetch_one(&self.store.pool)
        .await?)
    }

    pub async fn has_conversation_at(self, channel: Channel, address: &str) -> Result<bool> {
        Ok(db::query_scalar(
            "SELECT EXISTS (SELECT 1 FROM conversations WHERE project = $1 AND channel = $2 AND address = $3)",
        )
        .bind(self.project)
        .bind(channel)
        .bind(address)
        .fetch_one(&self.store.pool)
        .await?)
    }

    /// Carries a conversation on at a new address, unless one has begun there.
    pub async fn move_conversation(self, channel: Channel, from: &str, to: &str) -> Result<()> {
        db::query(
            "UPDATE conversations SET address = $4 WHERE project = $1 AND channel = $2 AND address = $3
             AND NOT EXISTS (SELECT 1 FROM conversations WHERE project = $1 AND channel = $2 AND address = $4)",
        )
        .bind(self.project)
        .bind(channel)
        .bind(from)
        .bind(to)
        .execute(&self.store.pool)
        .await?;
        Ok(())
    }

    /// Whether nothing more will come unless someone speaks or approves a step.
    pub async fn is_quiet(self, conversation: &Conversation) -> Result<bool> {
        let activity = self.store.chat_activity(conversation).await?;
        Ok(!activity.is_working && !activity.has_deliveries)
    }
}

impl Store {
    /// Replaces the channel's own notes on a conversation.
    pub async fn set_channel_state(
        &self,
        conversation: &Conversation,
        state: Option<&str>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        write_state(&mut tx, conversation, state).await?;
        Ok(tx.commit().await?)
    }

    pub async fn mark_disclosed(&self, conversation: &Conversation) -> Result<()> {
        db::query(
            "UPDATE conversations SET disclosed_at = $2 WHERE id = $1 AND disclosed_at IS NULL",
        )
        .bind(&conversation.id)
        .bind(Time::now())
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}

/// Comes before each addition to its inbox or outbox, so that items commit in the order of their ids.
pub(super) async fn lock_conversation(tx: &mut Tx, id: &str) -> Result<()> {
    if tx.is_postgres() {
        db::query("SELECT 1 FROM conversations WHERE id = $1 FOR NO KEY UPDATE")
            .bind(id)
            .execute(&mut **tx)
            .await?;
    }
    Ok(())
}

pub(super) async fn write_state(
    tx: &mut Tx,
    conversation: &Conversation,
    state: Option<&str>,
) -> Result<()> {
    db::query("UPDATE conversations SET channel_state = $2 WHERE id = $1")
        .bind(&conversation.id)
        .bind(state)
        .execute(&mut **tx)
        .await?;
    Ok(())
}

/// Also locks it.
pub(super) async fn touch_conversation(
    tx: &mut Tx,
    project: &str,
    channel: Channel,
    address: &str,
) -> Result<Conversation> {
    Ok(db::query_as(
        "INSERT INTO conversations (id, project, channel, address, active_at) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (project, channel, address) DO UPDATE SET active_at = excluded.active_at
         RETURNING *",
    )
    .bind(new_id("chat"))
    .bind(project)
    .bind(channel)
    .bind(address)
    .bind(Time::now())
    .fetch_one(&mut **tx)
    .await?)
}
