//! Ends sessions in three steps: fence, disconnect, hand on. Any node can finish what another began.

use std::time::Duration;

use anyhow::Result;
use sqlx::PgConnection;

use super::{EXPIRY, relay};
use crate::store::wakeups::CATCH_UP;

pub(super) async fn evict_expired(connection: &mut PgConnection) -> Result<()> {
    let fenced: Vec<(String, String)> = sqlx::query_as(
        "UPDATE nodes SET state = 'fenced'
         WHERE state = 'fenced' OR state = 'up' AND seen_at < clock_ms() - $1 RETURNING name, session",
    )
    .bind(EXPIRY.as_millis() as i64)
    .fetch_all(&mut *connection)
    .await?;
    // All of them first, since one may hold a lock on another's task.
    for (name, session) in &fenced {
        log::warn!(
            "the node `{name}` has not been heard from for {EXPIRY:?}; its work is handed on"
        );
        disconnect(connection, session).await?;
    }
    for (_, session) in &fenced {
        hand_on(connection, session, "lost").await?;
    }
    Ok(())
}

pub(super) async fn evict(connection: &mut PgConnection, session: &str) -> Result<()> {
    end(connection, session, "lost").await
}

pub(super) async fn leave(connection: &mut PgConnection, session: &str) -> Result<()> {
    end(connection, session, "stopped").await
}

async fn end(connection: &mut PgConnection, session: &str, state: &str) -> Result<()> {
    sqlx::query("UPDATE nodes SET state = 'fenced' WHERE session = $1 AND state = 'up'")
        .bind(session)
        .execute(&mut *connection)
        .await?;
    disconnect(connection, session).await?;
    hand_on(connection, session, state).await
}

/// Once this returns, each transaction of the session has ended, and its locks are free.
async fn disconnect(connection: &mut PgConnection, session: &str) -> Result<()> {
    loop {
        let open: i64 = sqlx::query_scalar(
            "SELECT COUNT(pg_terminate_backend(pid)) FROM pg_stat_activity
             WHERE application_name = $1 AND datname = current_database() AND pid <> pg_backend_pid()",
        )
        .bind(session)
        .fetch_one(&mut *connection)
        .await?;
        if open == 0 {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// Every node then catches up, since the session's last wake-ups may never have been sent.
async fn hand_on(connection: &mut PgConnection, session: &str, state: &str) -> Result<()> {
    sqlx::query(
        "WITH released AS (DELETE FROM leases WHERE session = $1),
              requeued AS (UPDATE tasks SET status = 'QUEUED' WHERE status = 'RUNNING' AND session = $1),
              ended AS (UPDATE nodes SET state = $2 WHERE session = $1 AND (state = 'fenced' OR $2 = 'stopped'))
         SELECT pg_notify($3, $1 || ' ' || $4)",
    )
    .bind(session)
    .bind(state)
    .bind(relay::CHANNEL)
    .bind(CATCH_UP)
    .execute(connection)
    .await?;
    Ok(())
}
