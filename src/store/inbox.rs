//! What each conversation has yet to deal with, in order. Controls have an order of their own.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    Channel, Content, Control, Conversation, Incoming, ProjectStore, Store, Thread, Time, Tx,
    conversations::{lock_conversation, touch_conversation, write_state},
    db::{self, Json},
    messages::insert_messages,
    outbox::insert_locked_delivery,
};

/// How far back `/upload` looks for files.
const RECENT_ITEMS: i64 = 50;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum InboxEvent {
    Message(Incoming),
    Control {
        sender: String,
        control: Control,
    },
    TaskEnded {
        task_id: String,
    },
    Reminder {
        requester: Option<String>,
        text: String,
    },
    /// An answer that is still to be sent as a voice note.
    Speech {
        text: String,
    },
    /// A row that was erased by `/new`, or that does not decode.
    #[serde(skip)]
    Unreadable,
}

impl From<String> for InboxEvent {
    fn from(json: String) -> Self {
        serde_json::from_str(&json).unwrap_or(Self::Unreadable)
    }
}

impl InboxEvent {
    /// None for what the daemon raised itself.
    pub fn sender(&self) -> Option<&str> {
        match self {
            Self::Message(Incoming { sender, .. }) | Self::Control { sender, .. } => Some(sender),
            _ => None,
        }
    }

    fn track(&self) -> Track {
        match self {
            Self::Control { .. } => Track::Controls,
            Self::Speech { .. } => Track::Speech,
            _ => Track::Turns,
        }
    }
}

#[derive(Debug, Clone, Copy, sqlx::Type)]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
pub enum Track {
    Turns,
    Controls,
    Speech,
}

#[derive(Debug, sqlx::FromRow)]
pub struct InboxItem {
    pub id: i64,
    #[sqlx(try_from = "String")]
    pub event: InboxEvent,
    /// When its sender took it back.
    pub cancelled_at: Option<Time>,
    /// When it is dropped, if the tree does not allow it by then.
    pub held_until: Option<Time>,
    /// The service's id for the message in which its reply is growing.
    pub draft: Option<String>,
    /// When its conversation got the AI disclosure. Only [`Store::get_next_inbox_item`] reads it.
    #[sqlx(default)]
    pub disclosed_at: Option<Time>,
    pub created_at: Time,
}

#[derive(Debug)]
pub struct Arrival {
    pub address: String,
    /// The same key a second time is dropped, which makes redelivery harmless.
    pub dedupe_key: Option<String>,
    /// The channel's own notes for answering, such as a subject. The reply to this arrival is given
    /// them back, and so is whatever the conversation sends unasked until the next one.
    pub state: Option<String>,
    pub event: InboxEvent,
}

/// Every message of a conversation that came before an item was taken back.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cancellation {
    pub conversation_id: String,
    pub before: i64,
}

impl ProjectStore<'_> {
    pub async fn receive(self, channel: Channel, arrivals: &[Arrival]) -> Result<()> {
        let mut tx = self.store.begin().await?;
        let mut woken = Vec::with_capacity(arrivals.len());
        for Arrival {
            address,
            dedupe_key,
            state,
            event,
        } in arrivals
        {
            let conversation = touch_conversation(&mut tx, self.project, channel, address).await?;
            let (key, state) = (dedupe_key.as_deref(), state.as_deref());
            let is_new = insert_item(&mut tx, &conversation.id, key, state, event).await?;
            if is_new && state.is_some() {
                write_state(&mut tx, &conversation, state).await?;
            }
            woken.push((event.track(), conversation));
        }
        tx.commit().await?;
        for (track, conversation) in woken {
            self.store.wake_track(track, conversation);
        }
        Ok(())
    }
}

impl Store {
    fn wake_track(&self, track: Track, conversation: Conversation) {
        match track {
            Track::Turns => self.wakeups.inbox.send(conversation),
            Track::Controls => self.wakeups.controls.send(conversation),
            Track::Speech => self.wakeups.speech.send(conversation),
        }
    }

    pub async fn conversations_with_inbox(&self, track: Track) -> Result<Vec<Conversation>> {
        Ok(db::query_as(
            "SELECT * FROM conversations
             WHERE id IN (SELECT conversation_id FROM inbox WHERE done = 0 AND track = $1)",
        )
        .bind(track)
        .fetch_all(&self.pool)
        .await?)
    }

    /// The first `limit` items that wait and are not on hold, oldest first.
    pub async fn inbox(
        &self,
        conversation: &Conversation,
        track: Track,
        limit: i64,
    ) -> Result<Vec<InboxItem>> {
        Ok(db::query_as(
            "SELECT * FROM inbox WHERE conversation_id = $1 AND done = 0 AND track = $2
             AND held_generation IS NULL ORDER BY id LIMIT $3",
        )
        .bind(&conversation.id)
        .bind(track)
        .bind(limit)
        .fetch_all(&self.pool)
        .await?)
    }

    /// The input artifacts of the message that a turn answers.
    pub async fn attached_to(&self, turn: i64) -> Result<Vec<String>> {
        let message = self.message_of_turn(turn).await?;
        Ok(message.map(|it| it.artifact_ids()).unwrap_or_default())
    }

    /// Puts an event in a conversation's inbox, once for each `dedupe_key`.
    pub async fn remind(
        &self,
        conversation: &Conversation,
        dedupe_key: &str,
        event: &InboxEvent,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        insert_event(&mut tx, &conversation.id, Some(dedupe_key), event).await?;
        tx.commit().await?;
        self.wakeups.inbox.send(conversation.clone());
        Ok(())
    }

    /// Whose message a chat turn answers.
    pub async fn sender_of_turn(&self, turn: i64) -> Result<Option<String>> {
        let message = self.message_of_turn(turn).await?;
        Ok(message.map(|message| message.sender))
    }

    async fn message_of_turn(&self, turn: i64) -> Result<Option<Incoming>> {
        let event: String = db::query_scalar("SELECT event FROM inbox WHERE id = $1")
            .bind(turn)
            .fetch_one(&self.pool)
            .await?;
        Ok(match event.into() {
            InboxEvent::Message(message) => Some(message),
            _ => None,
        })
    }

    /// The input artifacts of the last message before a turn that had any.
    pub async fn attached_before(
        &self,
        conversation: &Conversation,
        turn: i64,
    ) -> Result<Vec<String>> {
        let items: Vec<InboxItem> = db::query_as(
            "SELECT * FROM inbox WHERE conversation_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        )
        .bind(&conversation.id)
        .bind(turn)
        .bind(RECENT_ITEMS)
        .fetch_all(&self.pool)
        .await?;
        Ok(items.iter().find_map(attached).unwrap_or_default())
    }

    /// Rewrites a waiting message, and retires the items that it has taken in.
    pub async fn revise_message(
        &self,
        item: i64,
        message: &Incoming,
        absorbed: &[i64],
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        db::query("UPDATE inbox SET event = $2 WHERE id = $1")
            .bind(item)
            .bind(Json(InboxEvent::Message(message.clone())))
            .execute(&mut *tx)
            .await?;
        for &item in absorbed {
            retire(&mut tx, item).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn set_draft(&self, turn: i64, draft: Option<&str>) -> Result<()> {
        db::query("UPDATE inbox SET draft = $2 WHERE id = $1")
            .bind(turn)
            .bind(draft)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// Takes back the unanswered messages before an item. Returns how many there were.
    pub async fn cancel_messages(&self, conversation: &Conversation, before: i64) -> Result<u64> {
        let cancelled = db::query(
            "UPDATE inbox SET cancelled_at = $3
             WHERE conversation_id = $1 AND done = 0 AND id < $2 AND sender IS NOT NULL",
        )
        .bind(&conversation.id)
        .bind(before)
        .bind(Time::now())
        .execute(&self.pool)
        .await?;
        let conversation_id = conversation.id.clone();
        self.wakeups.cancellations.send(Cancellation {
            conversation_id,
            before,
        });
        Ok(cancelled.rows_affected())
    }

    pub async fn is_cancelled(&self, item: i64) -> Result<bool> {
        let found = db::query("SELECT 1 FROM inbox WHERE id = $1 AND cancelled_at IS NOT NULL");
        Ok(found.bind(item).fetch_optional(&self.pool).await?.is_some())
    }

    /// Records a turn's last messages, queues its replies and retires its inbox item, all or nothing.
    pub async fn finish_turn(
        &self,
        conversation: &Conversation,
        item: i64,
        messages: &[impl Serialize + Sync],
        replies: &[Content],
    ) -> Result<()> {
        self.finish_turn_with_event(conversation, item, messages, replies, None)
            .await
    }

    /// Like [`Self::finish_turn`], and queues `next_event` in the same transaction. Both are
    /// idempotent, so a caller may retry after a commit with an unknown outcome.
    pub async fn finish_turn_with_event(
        &self,
        conversation: &Conversation,
        item: i64,
        messages: &[impl Serialize + Sync],
        replies: &[Content],
        next_event: Option<&InboxEvent>,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        lock_conversation(&mut tx, &conversation.id).await?;
        if retire(&mut tx, item).await? {
            insert_messages(&mut tx, &Thread::of_turn(conversation, item), messages).await?;
            for reply in replies {
                insert_locked_delivery(&mut tx, &conversation.id, None, Some(item), reply).await?;
            }
            if let Some(event) = next_event {
                insert_item(&mut tx, &conversation.id, None, None, event).await?;
            }
        }
        tx.commit().await?;
        self.wakeups.outbox.send(conversation.clone());
        if let Some(event) = next_event {
            self.wake_track(event.track(), conversation.clone());
        }
        Ok(())
    }
}

fn attached(item: &InboxItem) -> Option<Vec<String>> {
    match &item.event {
        InboxEvent::Message(message) => Some(message.artifact_ids()).filter(|ids| !ids.is_empty()),
        _ => None,
    }
}

/// Returns false if the item was already done.
async fn retire(tx: &mut Tx, item: i64) -> Result<bool> {
    let update = db::query(
        "UPDATE inbox SET done = 1, event = CASE WHEN forgotten_at IS NULL THEN event ELSE '' END
         WHERE id = $1 AND done = 0",
    );
    Ok(update.bind(item).execute(&mut **tx).await?.rows_affected() == 1)
}

pub(super) async fn insert_event(
    tx: &mut Tx,
    conversation_id: &str,
    dedupe_key: Option<&str>,
    event: &InboxEvent,
) -> Result<()> {
    lock_conversation(tx, conversation_id).await?;
    insert_item(tx, conversation_id, dedupe_key, None, event)
        .await
        .map(drop)
}

/// Returns false for a key that was used before.
async fn insert_item(
    tx: &mut Tx,
    conversation_id: &str,
    dedupe_key: Option<&str>,
    state: Option<&str>,
    event: &InboxEvent,
) -> Result<bool> {
    let inserted = db::query(
        "INSERT INTO inbox (conversation_id, dedupe_key, track, sender, event, channel_state, created_at)
         SELECT $1, $2, $3, $4, $5, $6, $7 WHERE NOT EXISTS (SELECT 1 FROM spent_keys WHERE digest = $8)
         ON CONFLICT (dedupe_key) DO NOTHING",
    )
    .bind(conversation_id)
    .bind(dedupe_key)
    .bind(event.track())
    .bind(event.sender())
    .bind(Json(event))
    .bind(state)
    .bind(Time::now())
    .bind(dedupe_key.map(super::expiry::digest))
    .execute(&mut **tx)
    .await?;
    Ok(inserted.rows_affected() == 1)
}
