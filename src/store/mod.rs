//! The database, which is also every queue. Holds all SQL, and knows no model, channel or container.
//!
//! A commit survives a crash of the daemon at once, and a power cut after [`Store::flush`].
//! Whatever leaves the daemon (an acknowledgement, a reply, a side effect) flushes first.

mod approvals;
mod artifacts;
mod audit;
mod chat_history;
mod chunks;
mod cluster;
mod conversations;
mod db;
mod documents;
mod embeddings;
mod expiry;
mod failed_deliveries;
pub mod findings;
mod flush;
mod folders;
mod forget;
mod found_tools;
mod full_text;
mod generations;
mod held_items;
mod inbox;
mod incoming;
mod inspection;
mod keys;
mod logins;
mod marks;
mod messages;
mod model_outages;
mod outbox;
mod pacing;
mod paging;
mod pgvector;
mod pooler;
mod postgres;
mod purge;
mod saved_files;
mod schedules;
mod sent;
mod snapshot;
mod sqlite_file;
mod steps;
mod task_calls;
mod task_lifecycle;
mod tasks;
mod time;
mod transfer;
mod transient;
mod usage;
mod wakeups;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePoolOptions, SqliteSynchronous};

use self::db::{Pool, Tx};

pub use self::{
    approvals::*, artifacts::*, audit::*, chat_history::*, chunks::*, cluster::*, conversations::*,
    documents::*, embeddings::*, failed_deliveries::*, folders::*, generations::*, inbox::*,
    incoming::*, inspection::Server, keys::*, logins::*, messages::*, outbox::*, paging::*,
    postgres::DatabaseOptions, saved_files::*, schedules::*, steps::*, task_calls::*,
    task_lifecycle::*, tasks::*, time::Time, usage::*, wakeups::*,
};

pub use self::{
    db::{Corruption, get_corruption, migrations, wait_for_corruption},
    expiry::{Attacher, Expiry, RetentionLimit, StoredBlob},
    sqlite_file::{describe_empty_sqlite_file, ensure_sqlite_file_present},
    transfer::Destination,
};

pub use self::{model_outages::ModelOutage, transient::*};

pub const FILE: &str = "vornik.db";
const WAL_FILE: &str = "vornik.db-wal";

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    /// None on PostgreSQL, whose commits return only once they are on disk.
    flusher: Option<Arc<flush::Flusher>>,
    unrecorded: sent::Unrecorded,
    pub wakeups: Arc<Wakeups>,
    session: Option<Arc<Session>>,
}

/// The store as one project sees it. Another project's rows do not exist here.
#[derive(Clone, Copy)]
pub struct ProjectStore<'a> {
    store: &'a Store,
    project: &'a str,
}

/// Which projects a listing covers.
#[derive(Debug, Clone)]
pub enum Scope {
    Everything,
    Projects(Vec<String>),
}

impl Scope {
    pub fn includes(&self, project: &str) -> bool {
        match self {
            Self::Everything => true,
            Self::Projects(projects) => projects.iter().any(|it| it == project),
        }
    }
}

impl Store {
    pub async fn open(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join(FILE);
        let is_new = !path.exists();
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true)
            .synchronous(SqliteSynchronous::Normal);
        let unrecorded = sent::Unrecorded::default();
        // One connection: SQLite has one writer anyway, and its page cache then stays warm.
        let pool = unrecorded
            .written_on_release(SqlitePoolOptions::new())
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None)
            .test_before_acquire(false)
            .acquire_timeout(Duration::from_mins(2))
            .connect_with(options)
            .await
            .inspect_err(db::record_corruption)
            .with_context(|| format!("cannot open {}", path.display()))?;
        let pool = Pool::Sqlite(pool);
        // The mode is written to the file, so an old file is first known to be of this release.
        let use_log = || db::query("PRAGMA journal_mode = WAL").execute(&pool);
        if is_new {
            use_log().await?;
        }
        pool.migrate().await?;
        use_log().await?;
        Ok(Self {
            unrecorded,
            ..Self::over(pool, Some(state_dir))
        })
    }

    fn over(pool: Pool, state_dir: Option<&Path>) -> Self {
        Self {
            pool,
            flusher: state_dir.map(|folder| Arc::new(flush::Flusher::new(folder.join(WAL_FILE)))),
            unrecorded: Default::default(),
            wakeups: Arc::new(Wakeups::new(None)),
            session: None,
        }
    }

    pub fn project<'a>(&'a self, project: &'a str) -> ProjectStore<'a> {
        ProjectStore {
            store: self,
            project,
        }
    }

    /// Returns once every commit made so far is on disk.
    pub async fn flush(&self) -> Result<()> {
        let Some(flusher) = &self.flusher else {
            // The work may be another node's by now.
            self.confirm_session().await;
            return Ok(());
        };
        flusher
            .flush()
            .await
            .map_err(|error| Outage(format!("cannot sync the database to disk: {error}")).into())
    }

    /// None on SQLite.
    pub fn postgres(&self) -> Option<&sqlx::PgPool> {
        self.pool.postgres()
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    async fn begin(&self) -> Result<Tx> {
        Ok(self.pool.begin().await?)
    }
}

/// Whether the line to PostgreSQL broke, so that a write may have lost only its answer. The files
/// that it names must then stay.
pub fn may_have_committed(error: &anyhow::Error) -> bool {
    (error.chain().filter_map(|cause| cause.downcast_ref())).any(db::is_cut_off)
}

/// An id that cannot be guessed, such as `task_3f9c0a1b2d4e5f60`.
pub fn new_id(prefix: &str) -> String {
    format!(
        "{prefix}_{:016x}",
        getrandom::u64().expect("the system's random source")
    )
}
