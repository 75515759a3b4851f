//! Detects a connection pooler, such as PgBouncer, between the daemon and PostgreSQL.

use anyhow::{Result, ensure};
use sqlx::{ConnectOptions, Connection, PgConnection, Row, postgres::PgConnectOptions, raw_sql};

/// PgBouncer's SQLSTATE for an unsupported startup parameter.
const PROTOCOL_VIOLATION: &str = "08P01";

/// Connects, and returns whether a pooler is in between. Fails if that is not in session mode.
pub(super) async fn connect_and_detect_pooler(
    options: &PgConnectOptions,
) -> Result<(PgConnection, bool)> {
    // A pooler rejects or drops a startup option that it does not track.
    let probe_options = options.clone().options([("vornik.direct", "on")]);
    let mut connection = match probe_options.connect().await {
        Err(sqlx::Error::Database(error))
            if error.code().as_deref() == Some(PROTOCOL_VIOLATION) =>
        {
            options.connect().await?
        }
        connected => connected?,
    };
    let probe = raw_sql("SELECT current_setting('vornik.direct', true) IS DISTINCT FROM 'on'");
    let has_pooler = probe.fetch_one(&mut connection).await?.try_get(0)?;
    if has_pooler {
        ensure_session_mode(&mut connection, options).await?;
    }
    Ok((connection, has_pooler))
}

/// In transaction mode, a second client takes over the idle server connection of `first`.
async fn ensure_session_mode(first: &mut PgConnection, options: &PgConnectOptions) -> Result<()> {
    let mut second = options.connect().await?;
    let initial_pid = get_backend_pid(first).await?;
    // With `server_round_robin`, consecutive statements get different server connections instead.
    let is_pinned = get_backend_pid(first).await? == initial_pid;
    raw_sql("BEGIN").execute(&mut second).await?;
    let is_session_mode = is_pinned
        && get_backend_pid(&mut second).await? != initial_pid
        && get_backend_pid(first).await? == initial_pid;
    raw_sql("ROLLBACK").execute(&mut second).await?;
    second.close().await?;
    ensure!(
        is_session_mode,
        "it is a pooler in transaction mode, which supports neither LISTEN nor fencing; set \
         pool_mode = session, or connect directly (on Neon, remove `-pooler` from the host name)"
    );
    Ok(())
}

/// Uses no prepared statement, which would not survive a change of server connection.
async fn get_backend_pid(connection: &mut PgConnection) -> sqlx::Result<i32> {
    let row = raw_sql("SELECT pg_backend_pid()").fetch_one(connection);
    row.await?.try_get(0)
}
