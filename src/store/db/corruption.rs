//! Detects database corruption from statement errors, and records it until the process exits.

use std::sync::LazyLock;

use sqlx::{Error, postgres::PgDatabaseError};
use tokio::sync::watch;

const SQLITE_CORRUPT: i32 = 11;
const SQLITE_NOTADB: i32 = 26;
/// The SQLSTATEs `data_corrupted` and `index_corrupted`.
const POSTGRES_CODES: [&str; 2] = ["XX001", "XX002"];

const SQLITE_REMEDY: &str = "stop the daemon, move the state directory aside, and run \
    `vornikctl restore` with the latest backup (see docs/backup.md)";
const POSTGRES_REMEDY: &str = "run REINDEX if an index is corrupt, or else restore the latest dump \
    (see docs/backup.md); then restart every node";

/// A transaction has no handle to its store, and a daemon has one database, so this is global.
static DETECTED: LazyLock<watch::Sender<Option<Corruption>>> = LazyLock::new(Default::default);

#[derive(Debug, Clone, thiserror::Error)]
#[error("the database is corrupt: {cause}; {remedy}")]
pub struct Corruption {
    /// The database's own message.
    pub cause: String,
    pub remedy: &'static str,
}

impl Corruption {
    /// Returns None unless `error` reports corruption.
    pub fn from_error(error: &Error) -> Option<Self> {
        let error = error.as_database_error()?;
        let (code, cause) = (error.code()?, error.message());
        if error.try_downcast_ref::<PgDatabaseError>().is_some() {
            return POSTGRES_CODES.contains(&&*code).then(|| Self {
                cause: cause.into(),
                remedy: POSTGRES_REMEDY,
            });
        }
        // The low byte of an extended result code is the primary code.
        let primary_code = code.parse::<i32>().ok()? & 0xff;
        matches!(primary_code, SQLITE_CORRUPT | SQLITE_NOTADB).then(|| Self::in_sqlite(cause))
    }

    pub(in crate::store) fn in_sqlite(cause: &str) -> Self {
        Self {
            cause: cause.into(),
            remedy: SQLITE_REMEDY,
        }
    }

    /// Stores and logs `self`, unless a corruption is already recorded.
    pub(in crate::store) fn record(self) {
        DETECTED.send_if_modified(|detected| {
            let is_first = detected.is_none();
            if is_first {
                log::error!("{self}");
                *detected = Some(self);
            }
            is_first
        });
    }
}

/// Records `error` if it reports corruption.
pub(in crate::store) fn record_corruption(error: &Error) {
    if let Some(corruption) = Corruption::from_error(error) {
        corruption.record();
    }
}

/// Returns the first corruption that this process has detected.
pub fn get_corruption() -> Option<Corruption> {
    DETECTED.borrow().clone()
}

/// Resolves once [`get_corruption`] returns a value.
pub async fn wait_for_corruption() {
    let _ = DETECTED.subscribe().wait_for(Option::is_some).await;
}
