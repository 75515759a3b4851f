//! A task goes together with all that it delegated, once the last of them is old enough.

use std::collections::HashSet;

use anyhow::Result;

use super::{Batch, Expiry, StoredBlob, next_page};
use crate::store::{
    Time, Tx,
    db::{self, QueryBuilder},
};

/// Each takes several rows with it.
const TASKS_AT_ONCE: i64 = 50;

const DELETIONS: [(&str, &str); 4] = [
    (
        "DELETE FROM messages WHERE thread IN (SELECT execution || '/' || seq FROM step_runs WHERE task_id IN ",
        ")",
    ),
    ("DELETE FROM artifacts WHERE task_id IN ", ""),
    (
        "DELETE FROM found_tools WHERE (project, owner) IN (SELECT project, id FROM tasks WHERE id IN ",
        ")",
    ),
    ("DELETE FROM tasks WHERE id IN ", ""),
];

#[derive(sqlx::FromRow)]
struct Member {
    root: i64,
    id: String,
    finished_at: Option<Time>,
    /// Its chat may have yet to be told how it ended.
    has_busy_chat: bool,
}

impl Expiry<'_> {
    /// Gives the tasks' ids, and the blobs of their artifacts.
    pub async fn tasks(self, after: i64) -> Result<Batch<(Vec<String>, Vec<StoredBlob>)>> {
        let mut tx = self.store.begin_expiry().await?;
        let page: Vec<(i64, Time)> = db::query_as(
            "SELECT seq, created_at FROM tasks WHERE project = $1 AND seq > $2 ORDER BY seq LIMIT $3",
        )
        .bind(self.project)
        .bind(after)
        .bind(TASKS_AT_ONCE)
        .fetch_all(&mut *tx)
        .await?;
        let next = next_page(&page, self.before);
        let old = page.iter().filter(|(_, created)| *created < self.before);
        let mut members = families(&mut tx, old.map(|(seq, _)| *seq).collect()).await?;
        let needed = super::files::inputs_of_unfinished_tasks(&mut tx).await?;
        let mut blobs = blobs_of(&mut tx, &members).await?;
        let lenders: HashSet<_> = (blobs.iter())
            .filter(|blob| needed.contains(&blob.id))
            .filter_map(|blob| blob.task_id.as_ref())
            .collect();
        let kept: HashSet<i64> = (members.iter())
            .filter(|task| {
                task.finished_at.is_none_or(|time| time >= self.before)
                    || task.has_busy_chat
                    || lenders.contains(&task.id)
            })
            .map(|task| task.root)
            .collect();
        members.retain(|task| !kept.contains(&task.root));
        let ids: HashSet<String> = members.into_iter().map(|task| task.id).collect();
        blobs.retain(|blob| blob.task_id.as_ref().is_some_and(|id| ids.contains(id)));
        let ids = Vec::from_iter(ids);
        if !self.is_dry {
            for some in ids.chunks(super::BATCH as usize) {
                for (start, end) in DELETIONS {
                    let delete = QueryBuilder::new(start).push_list(some).push(end).build();
                    delete.persistent(false).execute(&mut *tx).await?;
                }
            }
        }
        tx.commit().await?;
        let deleted = (ids, blobs);
        Ok(Batch { deleted, next })
    }
}

/// Those of the tasks that have no parent, and their descendants. None can be retried meanwhile.
async fn families(tx: &mut Tx, tasks: Vec<i64>) -> Result<Vec<Member>> {
    let query = QueryBuilder::new(
        "WITH RECURSIVE family (root, id) AS (SELECT seq, id FROM tasks WHERE parent_id IS NULL AND seq IN ",
    )
    .push_list(tasks)
    .push(
        " UNION ALL SELECT root, tasks.id FROM family JOIN tasks ON tasks.parent_id = family.id)
         SELECT root, tasks.id, finished_at,
                EXISTS (SELECT 1 FROM inbox WHERE inbox.conversation_id = tasks.conversation_id
                        AND done = 0) AS has_busy_chat
         FROM family CROSS JOIN tasks WHERE tasks.id = family.id /*postgres FOR UPDATE OF tasks*/",
    )
    .build_query_as();
    Ok(query.persistent(false).fetch_all(&mut **tx).await?)
}

async fn blobs_of(tx: &mut Tx, tasks: &[Member]) -> Result<Vec<StoredBlob>> {
    let mut blobs = Vec::new();
    for some in tasks.chunks(super::BATCH as usize) {
        let query = QueryBuilder::new("SELECT * FROM artifacts WHERE task_id IN ")
            .push_list(some.iter().map(|task| &task.id))
            .push(" AND class <> 'transcript'")
            .build_query_as::<StoredBlob>();
        blobs.extend(query.persistent(false).fetch_all(&mut **tx).await?);
    }
    Ok(blobs)
}
