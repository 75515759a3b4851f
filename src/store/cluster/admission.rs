//! Lets a node in, unless a running one has its name or keeps its files somewhere else.

use std::{collections::HashMap, time::Duration};

use anyhow::{Result, bail};
use sqlx::{Connection, PgConnection, types::Json};

use super::{EXPIRY, Identity, eviction, heartbeat::Renewal};

const PAUSE: Duration = Duration::from_millis(100);

#[derive(sqlx::FromRow)]
struct Rival {
    name: String,
    session: String,
    blobs: Option<String>,
    seen_at: i64,
    is_dead: bool,
}

/// Waits until each rival has shown itself to be dead or alive.
pub(super) async fn admit(
    connection: &mut PgConnection,
    session: &str,
    node: &Identity,
) -> Result<Renewal> {
    let mut first_seen = HashMap::new();
    loop {
        let renewal = Renewal::now();
        let mut tx = connection.begin().await?;
        // Of two that start together, one sees the other. Heartbeats do not wait for this lock.
        sqlx::raw_sql(
            "SET LOCAL idle_in_transaction_session_timeout = '10s';
             SELECT pg_advisory_xact_lock(hashtext('vornik admission'))",
        )
        .execute(&mut *tx)
        .await?;
        let rivals = rivals(&mut tx, node).await?;
        if rivals.is_empty() {
            enter(&mut tx, session, node).await?;
            tx.commit().await?;
            return Ok(renewal);
        }
        tx.rollback().await?;
        let mut must_wait = false;
        for rival in rivals {
            let seen_before = first_seen.entry(rival.session.clone());
            if rival.is_dead {
                eviction::evict(connection, &rival.session).await?;
            } else if *seen_before.or_insert(rival.seen_at) != rival.seen_at {
                return refuse(node, &rival);
            } else {
                must_wait = true;
            }
        }
        if must_wait {
            tokio::time::sleep(PAUSE).await;
        }
    }
}

/// One with no connection left has been killed, unless it is the server that restarted.
async fn rivals(connection: &mut PgConnection, node: &Identity) -> Result<Vec<Rival>> {
    Ok(sqlx::query_as(
        "SELECT name, session, blobs, seen_at,
                state = 'fenced' OR GREATEST(seen_at, started) < clock_ms() - $3
                OR seen_at > started AND NOT EXISTS (
                    SELECT 1 FROM pg_stat_activity WHERE application_name = session AND datname = current_database()
                ) AS is_dead
         FROM nodes, (SELECT extract(epoch FROM pg_postmaster_start_time()) * 1000 AS started) AS server
         WHERE state IN ('up', 'fenced') AND (name = $1 OR (blobs = $2) IS NOT TRUE)",
    )
    .bind(&node.name)
    .bind(&node.blobs)
    .bind(EXPIRY.as_millis() as i64)
    .fetch_all(connection)
    .await?)
}

async fn enter(connection: &mut PgConnection, session: &str, node: &Identity) -> Result<()> {
    sqlx::query(
        "WITH forgotten AS (
             DELETE FROM nodes WHERE state IN ('lost', 'stopped') AND name <> $1 AND seen_at < clock_ms() - $6
         )
         INSERT INTO nodes (name, session, state, roles, blobs, version, seen_at)
         VALUES ($1, $2, 'up', $3, $4, $5, clock_ms())
         ON CONFLICT (name) DO UPDATE SET session = $2, state = 'up', roles = $3, blobs = $4, version = $5,
                                          seen_at = excluded.seen_at, report = NULL",
    )
    .bind(&node.name)
    .bind(session)
    .bind(Json(&node.roles))
    .bind(&node.blobs)
    .bind(env!("CARGO_PKG_VERSION"))
    .bind(Duration::from_hours(30 * 24).as_millis() as i64)
    .execute(connection)
    .await?;
    Ok(())
}

fn refuse(node: &Identity, rival: &Rival) -> Result<Renewal> {
    let name = &rival.name;
    if *name == node.name {
        bail!("a node named `{name}` is already running; give this one another --node-name");
    }
    let [theirs, ours] =
        [&rival.blobs, &node.blobs].map(|blobs| blobs.as_deref().unwrap_or("its state folder"));
    bail!(
        "the node `{name}` keeps files in {theirs}, and this one would in {ours}; \
         several nodes need the same --blobs s3://…"
    )
}
