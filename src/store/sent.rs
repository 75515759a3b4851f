//! Records that a delivery was sent, ahead of every query that waits for the database.
//!
//! Until that record is committed, a crash repeats the send. So it does not wait its turn: whoever
//! next gives SQLite's one connection back writes it first.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use parking_lot::Mutex;
use sqlx::sqlite::SqlitePoolOptions;

use super::{
    Store,
    db::{Executor, Pool, QueryBuilder},
    forget::ERASED_CONTENT,
};

/// The ids of deliveries that were sent, and are not yet on record.
#[derive(Clone, Default)]
pub(super) struct Unrecorded(Arc<Mutex<BTreeSet<i64>>>);

impl Unrecorded {
    pub(super) fn written_on_release(&self, pool: SqlitePoolOptions) -> SqlitePoolOptions {
        let unrecorded = self.clone();
        pool.after_release(move |connection, _| {
            let unrecorded = unrecorded.clone();
            Box::pin(async move {
                // `mark_sent` tries again, and reports the failure.
                let _ = unrecorded.write(Executor::Sqlite(connection)).await;
                Ok(true)
            })
        })
    }

    async fn write(&self, on: Executor<'_>) -> Result<()> {
        let ids = self.0.lock().clone();
        if ids.is_empty() {
            return Ok(());
        }
        QueryBuilder::new(format!(
            "UPDATE outbox SET state = 'sent', error = NULL,
                 content = CASE WHEN forgotten_at IS NULL THEN content ELSE {ERASED_CONTENT} END WHERE id IN "
        ))
        .push_list(ids.iter().copied())
        .build()
        .execute(on)
        .await?;
        self.0.lock().retain(|id| !ids.contains(id));
        Ok(())
    }
}

impl Store {
    pub async fn mark_sent(&self, deliveries: &[i64]) -> Result<()> {
        self.unrecorded.0.lock().extend(deliveries);
        match &self.pool {
            Pool::Sqlite(pool) => {
                let mut connection = pool.acquire().await?;
                (self.unrecorded.write(Executor::Sqlite(&mut connection))).await
            }
            pool => self.unrecorded.write(pool.into()).await,
        }
    }
}
