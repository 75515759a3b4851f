//! Classifies database errors, and waits for an unreachable PostgreSQL server.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use sqlx::{Error, Result, postgres::PgDatabaseError, sqlite::SqliteError};
use tokio::time::{Instant, sleep, timeout};

/// Outlasts a restart of the server.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(100);
/// Far longer than any statement should take, the purge of a large project included.
const LONGEST_SILENCE: Duration = Duration::from_mins(5);

static IS_IN_DOUBT: AtomicBool = AtomicBool::new(false);

fn code(error: &Error) -> &str {
    let own = (error.as_database_error()).and_then(|error| error.try_downcast_ref());
    own.map_or("", PgDatabaseError::code)
}

/// SQLite's PERM, BUSY, LOCKED, NOMEM, READONLY, INTERRUPT, IOERR, CORRUPT, FULL, CANTOPEN,
/// PROTOCOL and NOTADB.
const TRANSIENT_SQLITE_CODES: [i32; 12] = [3, 5, 6, 7, 8, 9, 10, 11, 13, 14, 15, 26];
/// SQLSTATE prefixes for: connection, transaction state (a read-only standby), login, missing
/// database, rollback, privilege, resources, locks, operator intervention, system and corruption.
const TRANSIENT_SQLSTATES: [&str; 11] = [
    "08", "25", "28", "3D", "40", "42501", "53", "55", "57", "58", "XX",
];

/// Returns true if the cause is the state of the database or the connection, and not the statement
/// or its data. That includes faults that an admin must repair: no accepted work fails for them.
pub fn is_transient(error: &Error) -> bool {
    match error {
        Error::Io(_)
        | Error::Tls(_)
        | Error::Protocol(_)
        | Error::PoolTimedOut
        | Error::PoolClosed
        | Error::WorkerCrashed => true,
        Error::Database(cause) if cause.try_downcast_ref::<SqliteError>().is_some() => {
            let extended_code = cause.code().and_then(|code| code.parse::<i32>().ok());
            extended_code.is_some_and(|code| TRANSIENT_SQLITE_CODES.contains(&(code & 0xff)))
        }
        _ => (TRANSIENT_SQLSTATES.iter()).any(|prefix| code(error).starts_with(prefix)),
    }
}

/// The connection broke, or the server or a pooler closed it.
pub fn is_cut_off(error: &Error) -> bool {
    matches!(error, Error::Io(_)) || ["57P", "08"].iter().any(|it| code(error).starts_with(it))
}

/// For a failure of what commits. If it did commit, its caller still wakes nobody.
pub(super) fn note_doubt(error: &Error) {
    IS_IN_DOUBT.fetch_or(is_cut_off(error), Relaxed);
}

/// Whether a commit of this process may have lost its answer since the last call.
pub fn take_doubt() -> bool {
    IS_IN_DOUBT.swap(false, Relaxed)
}

pub(super) fn is_deadlock(error: &Error) -> bool {
    code(error) == "40P01"
}

/// The driver sets no keepalive, and so would wait for ever on a connection that was dropped without
/// a word. The pool then pings that connection, by which the kernel finds it dead.
pub async fn unless_silent<T>(answer: impl Future<Output = Result<T>>) -> Result<T> {
    let cause = "PostgreSQL did not answer in time";
    let late = |_| io::Error::new(io::ErrorKind::TimedOut, cause);
    (timeout(LONGEST_SILENCE, answer).await.map_err(late)?).inspect_err(super::record_corruption)
}

/// For what has no effect unless it succeeds, such as getting a connection.
pub(super) async fn once_reachable<T, F: Future<Output = Result<T>>>(
    attempt: impl Fn() -> F,
) -> Result<T> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let error = match attempt().await {
            Ok(reached) => return Ok(reached),
            Err(error) => error,
        };
        let is_away = is_cut_off(&error) || matches!(error, Error::PoolTimedOut);
        if !is_away || Instant::now() > deadline {
            return Err(error);
        }
        sleep(PAUSE).await;
    }
}
