//! Which rows still name a file.

use std::collections::HashSet;

use anyhow::Result;

use super::{BATCH, Expiry, UNFINISHED};
use crate::store::{
    Content, InboxEvent, Store, Tx,
    db::{self, Json, QueryBuilder},
    kept_id,
    tasks::StoredInputIds,
};

/// Rows that one statement passes over while it looks for attachments.
const STRIDE: i64 = 2000;

#[derive(sqlx::FromRow)]
pub struct StoredBlob {
    pub seq: i64,
    /// The artifact's.
    pub id: String,
    pub task_id: Option<String>,
    pub blob: String,
    pub size: i64,
}

/// A task or a conversation, with files that were attached to it or delivered in it.
pub struct Attacher {
    pub id: String,
    pub artifact_ids: Vec<String>,
}

impl Expiry<'_> {
    /// The next few old files that people attached, or were sent in the console.
    pub async fn old_inputs(self, after: i64) -> Result<Vec<StoredBlob>> {
        Ok(db::query_as(
            "SELECT * FROM artifacts WHERE project = $1 AND class IN ('input', 'delivered')
             AND seq > $2 AND created_at < $3
             ORDER BY seq LIMIT $4",
        )
        .bind(self.project)
        .bind(after)
        .bind(self.before)
        .bind(BATCH)
        .fetch_all(&self.store.pool)
        .await?)
    }

    /// Returns those that it deleted: a task may have been given one just now.
    pub async fn inputs(self, mut inputs: Vec<StoredBlob>) -> Result<Vec<StoredBlob>> {
        let mut tx = self.store.begin_expiry().await?;
        let needed = inputs_of_unfinished_tasks(&mut tx).await?;
        inputs.retain(|input| !needed.contains(&input.id));
        if self.is_dry {
            return Ok(inputs);
        }
        let delete = QueryBuilder::new("DELETE FROM artifacts WHERE seq IN ")
            .push_list(inputs.iter().map(|input| input.seq))
            .push(" RETURNING *")
            .build_query_as();
        let deleted = delete.persistent(false).fetch_all(&mut *tx).await?;
        tx.commit().await?;
        Ok(deleted)
    }
}

impl Store {
    /// Of every project. No index leads from a file to them, so this reads all tasks and messages.
    pub async fn attachers(&self) -> Result<Vec<Attacher>> {
        let mut attachers = Vec::new();
        for from in self.strides("seq", "tasks").await? {
            let tasks = db::query_as::<(String, StoredInputIds)>(
                "SELECT id, input_ids FROM tasks WHERE seq >= $1 AND seq < $2 AND input_ids <> '[]'",
            );
            let tasks = tasks.bind(from).bind(from + STRIDE).fetch_all(&self.pool);
            for (id, input_ids) in tasks.await? {
                let artifact_ids = input_ids.into();
                attachers.push(Attacher { id, artifact_ids });
            }
        }
        for from in self.strides("id", "inbox").await? {
            let items = db::query_as::<(String, String)>(
                "SELECT conversation_id, event FROM inbox WHERE id >= $1 AND id < $2
                 AND event LIKE '%artifact_id%'",
            );
            let items = items.bind(from).bind(from + STRIDE).fetch_all(&self.pool);
            for (id, event) in items.await? {
                if let InboxEvent::Message(message) = event.into() {
                    let artifact_ids = message.artifact_ids();
                    attachers.push(Attacher { id, artifact_ids });
                }
            }
        }
        for from in self.strides("id", "outbox").await? {
            let sent = db::query_as::<(String, i64)>(
                r#"SELECT conversation_id, id FROM outbox WHERE id >= $1 AND id < $2
                   AND content LIKE '%"kind":"file"%'"#,
            );
            let sent = sent.bind(from).bind(from + STRIDE).fetch_all(&self.pool);
            for (id, delivery) in sent.await? {
                let artifact_ids = vec![kept_id(delivery)];
                attachers.push(Attacher { id, artifact_ids });
            }
        }
        Ok(attachers)
    }

    async fn strides(&self, key: &str, table: &str) -> Result<impl Iterator<Item = i64> + use<>> {
        let bounds = db::query_as::<(Option<i64>, Option<i64>)>(format!(
            "SELECT (SELECT MIN({key}) FROM {table}), (SELECT MAX({key}) FROM {table})"
        ));
        let (first, last) = bounds.fetch_one(&self.pool).await?;
        Ok((first.unwrap_or(1)..=last.unwrap_or(0)).step_by(STRIDE as usize))
    }

    /// The blobs of the files that wait to be sent, or whose sending was given up.
    pub async fn unsent_blobs(&self) -> Result<HashSet<String>> {
        let unsent = db::query_scalar::<String>(
            "SELECT content FROM outbox WHERE state = 'pending'
             UNION ALL SELECT content FROM outbox WHERE state = 'failed'",
        );
        let unsent = unsent.fetch_all(&self.pool).await?.into_iter();
        let blobs = unsent.filter_map(|content| match content.into() {
            Content::File { blob, .. } => Some(blob),
            _ => None,
        });
        Ok(blobs.collect())
    }

    /// Those of `keys` that hold an artifact.
    pub async fn catalogued_blobs(&self, keys: &[&str]) -> Result<HashSet<String>> {
        let query = QueryBuilder::new("SELECT blob FROM artifacts WHERE blob IN ")
            .push_list(keys.iter().copied())
            .build_query_scalar::<String>();
        let found = query.persistent(false).fetch_all(&self.pool).await?;
        Ok(found.into_iter().collect())
    }
}

pub(super) async fn inputs_of_unfinished_tasks(tx: &mut Tx) -> Result<HashSet<String>> {
    let lists = db::query_scalar::<Json<Vec<String>>>(format!(
        "SELECT input_ids FROM tasks WHERE {UNFINISHED} AND input_ids <> '[]'"
    ));
    let lists = lists.fetch_all(&mut **tx).await?;
    Ok(lists.into_iter().flat_map(|ids| ids.0).collect())
}
