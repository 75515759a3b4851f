//! The API's chats as a person reads them: what was said and what was answered.

use anyhow::Result;

use super::{Content, Conversation, InboxEvent, Page, PageRequest, ProjectStore, Store, Time, db};

pub struct ChatOpening {
    pub name: String,
    pub first: InboxEvent,
    pub active_at: Time,
}

pub enum Utterance {
    Said(InboxEvent),
    Answered(Content),
}

pub struct ChatEntry {
    /// Its row in the inbox or the outbox.
    pub id: i64,
    pub utterance: Utterance,
    pub created_at: Time,
}

#[derive(Default, sqlx::FromRow)]
pub struct ChatActivity {
    pub last_said: Option<i64>,
    pub last_answered: Option<i64>,
    pub is_working: bool,
    pub has_deliveries: bool,
    pub draft: Option<String>,
}

impl ProjectStore<'_> {
    /// Neither begins it nor marks it active.
    pub async fn chat_named(self, name: &str) -> Result<Option<Conversation>> {
        Ok(db::query_as(
            "SELECT * FROM conversations WHERE project = $1 AND channel = 'api' AND address = $2",
        )
        .bind(self.project)
        .bind(name)
        .fetch_optional(&self.store.pool)
        .await?)
    }

    /// Those in which something was said, the last begun first.
    pub async fn chats(self, prefix: &str, page: PageRequest) -> Result<Page<ChatOpening>> {
        let mut rows: Vec<(i64, String, String, Time)> = db::query_as(
            "SELECT inbox.id, address, event, active_at FROM conversations
             JOIN inbox ON inbox.id = (SELECT MIN(id) FROM inbox
                                       WHERE conversation_id = conversations.id AND forgotten_at IS NULL)
             WHERE project = $1 AND channel = 'api' AND SUBSTR(address, 1, LENGTH($2)) = $2 AND inbox.id < $3
             ORDER BY inbox.id DESC LIMIT $4",
        )
        .bind(self.project)
        .bind(prefix)
        .bind(page.before.unwrap_or(i64::MAX))
        .bind(i64::from(page.size()) + 1)
        .fetch_all(&self.store.pool)
        .await?;
        let has_more = rows.len() > page.size() as usize;
        rows.truncate(page.size() as usize);
        let next = rows.last().filter(|_| has_more).map(|row| row.0);
        let items = rows
            .into_iter()
            .map(|(_, name, event, active_at)| ChatOpening {
                name,
                first: event.into(),
                active_at,
            });
        Ok(Page {
            items: items.collect(),
            next,
        })
    }
}

impl Store {
    /// Newest first. Pages are cut by time, and never within one millisecond.
    pub async fn chat_history(
        &self,
        conversation: &Conversation,
        page: PageRequest,
    ) -> Result<Page<ChatEntry>> {
        const BOTH_SIDES: &str = "WITH entries AS (
            SELECT id, 'asked' AS side, event AS body, created_at FROM inbox
            WHERE conversation_id = $1 AND sender IS NOT NULL AND forgotten_at IS NULL AND created_at < $2
            UNION ALL SELECT id, 'told', content, created_at FROM outbox
            WHERE conversation_id = $1 AND forgotten_at IS NULL AND created_at < $2)";
        let before = page.before.unwrap_or(i64::MAX);
        let oldest_two: Vec<i64> = db::query_scalar(format!(
            "{BOTH_SIDES} SELECT created_at FROM entries ORDER BY created_at DESC LIMIT 2 OFFSET $3"
        ))
        .bind(&conversation.id)
        .bind(before)
        .bind(i64::from(page.size()) - 1)
        .fetch_all(&self.pool)
        .await?;
        let next = (oldest_two.len() == 2).then(|| oldest_two[0]);
        let rows: Vec<(i64, String, String, Time)> = db::query_as(format!(
            "{BOTH_SIDES} SELECT * FROM entries WHERE created_at >= $3 ORDER BY created_at DESC, side DESC, id DESC"
        ))
        .bind(&conversation.id)
        .bind(before)
        .bind(next.unwrap_or(0))
        .fetch_all(&self.pool)
        .await?;
        let items = rows.into_iter().map(|(id, side, body, created_at)| {
            let utterance = match side.as_str() {
                "asked" => Utterance::Said(body.into()),
                _ => Utterance::Answered(body.into()),
            };
            ChatEntry {
                id,
                utterance,
                created_at,
            }
        });
        Ok(Page {
            items: items.collect(),
            next,
        })
    }

    pub async fn chat_activity(&self, conversation: &Conversation) -> Result<ChatActivity> {
        Ok(db::query_as(
            "SELECT (SELECT MAX(id) FROM inbox WHERE conversation_id = $1) AS last_said,
                    (SELECT MAX(id) FROM outbox WHERE conversation_id = $1) AS last_answered,
                    (EXISTS (SELECT 1 FROM inbox WHERE conversation_id = $1 AND done = 0)
                     OR EXISTS (SELECT 1 FROM tasks WHERE conversation_id = $1
                                AND status IN ('QUEUED', 'RUNNING', 'WAITING_TO_RETRY'))) AS is_working,
                    EXISTS (SELECT 1 FROM outbox WHERE conversation_id = $1 AND state = 'pending') AS has_deliveries,
                    (SELECT draft FROM inbox WHERE conversation_id = $1 AND done = 0 ORDER BY id LIMIT 1) AS draft",
        )
        .bind(&conversation.id)
        .fetch_one(&self.pool)
        .await?)
    }

    /// The API has no service that would show a draft, so it holds the text itself, where every
    /// node can read it.
    pub async fn publish_draft(
        &self,
        conversation: &Conversation,
        turn: i64,
        text: &str,
    ) -> Result<()> {
        self.set_draft(turn, Some(text)).await?;
        self.wakeups.outbox.send(conversation.clone());
        Ok(())
    }
}
