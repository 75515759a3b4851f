//! Which session runs each task.

use anyhow::Result;

use super::Session;
use crate::store::{Store, Task, TaskChange, Time, db::unless_silent};

impl Session {
    pub(in crate::store) async fn claim_task(
        &self,
        project: &str,
        limit: u32,
    ) -> Result<Option<Task>> {
        let claim = sqlx::query_as(
            "UPDATE tasks SET status = 'RUNNING', started_at = COALESCE(started_at, $2),
                              session = $3, claims = claims + 1
             WHERE seq = (SELECT seq FROM tasks
                          WHERE project = $1 AND status = 'QUEUED' AND (SELECT lock_and_count_running($1)) < $4
                          ORDER BY priority DESC, seq LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
             RETURNING *",
        )
        .bind(project)
        .bind(Time::now())
        .bind(&self.id)
        .bind(i64::from(limit))
        .fetch_all(&self.pool);
        Ok(unless_silent(claim).await?.pop())
    }
}

impl Store {
    /// Puts back this node's tasks that it is not running: the answer to a claim can be lost.
    /// Each is given with its number of claims, since an earlier claim's worker may linger.
    pub async fn requeue_strays(&self, running: &[(&str, i64)]) -> Result<()> {
        if let Some(session) = &self.session {
            let (ids, claims): (Vec<&str>, Vec<i64>) = running.iter().copied().unzip();
            let requeue = sqlx::query_as::<_, TaskChange>(
                "UPDATE tasks SET status = 'QUEUED' WHERE status = 'RUNNING' AND session = $1
                 AND (id, claims) NOT IN (SELECT * FROM unnest($2::text[], $3::bigint[]))
                 RETURNING id, project, execution, status",
            )
            .bind(&session.id)
            .bind(ids)
            .bind(claims)
            .fetch_all(&session.pool);
            self.announce(unless_silent(requeue).await?);
        }
        Ok(())
    }
}
