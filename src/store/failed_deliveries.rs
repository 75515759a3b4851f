//! Deliveries that were given up. They are kept, files included, until an admin retries or discards them.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Channel, Content, Page, PageRequest, Scope, Store, Time, db, paging::Listing};
use crate::refusal::Refusal;

const FAILED: &str = "SELECT * FROM (
    SELECT outbox.id, outbox.id AS seq, project, channel, address, conversation_id, content, error, created_at
    FROM outbox JOIN conversations ON conversations.id = conversation_id WHERE state = 'failed'
) AS failed";

#[derive(Debug, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct FailedDelivery {
    pub id: i64,
    pub project: String,
    pub channel: Channel,
    pub address: String,
    pub conversation_id: String,
    #[sqlx(try_from = "String")]
    pub content: Content,
    pub error: String,
    pub created_at: Time,
}

impl Store {
    pub async fn count_failed_deliveries(&self) -> Result<i64> {
        Ok(
            db::query_scalar("SELECT COUNT(*) FROM outbox WHERE state = 'failed'")
                .fetch_one(&self.pool)
                .await?,
        )
    }

    pub async fn failed_deliveries(
        &self,
        scope: &Scope,
        page: PageRequest,
    ) -> Result<Page<FailedDelivery>> {
        Listing::new(FAILED, scope).page(self, page).await
    }

    pub async fn failed_delivery(&self, scope: &Scope, id: i64) -> Result<FailedDelivery> {
        let listing = Listing::new(FAILED, scope).equal("id", Some(id));
        let found = listing
            .page(self, PageRequest::default())
            .await?
            .items
            .pop();
        found.ok_or_else(|| Refusal::NotFound(format!("there is no failed delivery {id}")).into())
    }

    /// Queues it again, from the part at which it stopped.
    pub async fn retry_delivery(&self, failed: &FailedDelivery) -> Result<()> {
        db::query(
            "UPDATE outbox SET state = 'pending', attempts = 0, not_before = 0 WHERE id = $1 AND state = 'failed'",
        )
        .bind(failed.id)
        .execute(&self.pool)
        .await?;
        let conversation = self
            .project(&failed.project)
            .conversation(&failed.conversation_id);
        self.wakeups.outbox.send(conversation.await?);
        Ok(())
    }
}
