//! Looking at the database without changing it, for `doctor` and the metrics.

use std::path::Path;

use anyhow::{Context, Result};
use sqlx::{
    ConnectOptions,
    sqlite::{SqliteConnectOptions, SqlitePoolOptions},
};

use super::{
    FILE, Store,
    db::{self, Corruption, Pool, record_corruption},
    ensure_sqlite_file_present,
};
use crate::state_dir::StateDir;

/// What PostgreSQL says of itself.
#[derive(sqlx::FromRow)]
pub struct Server {
    pub version: String,
    pub bytes: i64,
    pub is_read_only: bool,
    pub commits_to_disk: bool,
    /// Reached from another host, without TLS.
    pub is_exposed: bool,
    #[sqlx(skip)]
    pub has_pgvector: bool,
}

impl Store {
    /// Neither creates nor migrates it. None if there is no database.
    pub async fn open_read_only(state_dir: &Path) -> Result<Option<Self>> {
        ensure_sqlite_file_present(&StateDir::new(state_dir))?;
        let path = state_dir.join(FILE);
        let cannot_open = || format!("cannot open {}", path.display());
        if !path.try_exists().with_context(cannot_open)? {
            return Ok(None);
        }
        let options = SqliteConnectOptions::new().filename(&path).read_only(true);
        let pool = SqlitePoolOptions::new().connect_with(options).await;
        let pool = pool.with_context(cannot_open)?;
        Ok(Some(Self::over(Pool::Sqlite(pool), Some(state_dir))))
    }

    /// Returns true if PostgreSQL holds no generation and no unfinished move. Needs no schema.
    pub async fn is_unused(&self) -> Result<bool> {
        if self.has_unfinished_move().await? {
            return Ok(false);
        }
        let has_schema = db::query_scalar::<bool>("SELECT to_regclass('generations') IS NOT NULL");
        if !has_schema.fetch_one(&self.pool).await? {
            return Ok(true);
        }
        let generation = db::query("SELECT 1 FROM generations LIMIT 1");
        Ok(generation.fetch_optional(&self.pool).await?.is_none())
    }

    /// How many tasks have each status.
    pub async fn count_tasks(&self) -> Result<Vec<(String, i64)>> {
        let counts = db::query_as("SELECT status, COUNT(*) FROM tasks GROUP BY status");
        Ok(counts.fetch_all(&self.pool).await?)
    }

    /// Fails if SQLite's file is damaged, or PostgreSQL does not answer.
    pub async fn inspect(&self) -> Result<Option<Server>> {
        let Pool::Sqlite(pool) = &self.pool else {
            return self.server().await.map(Some);
        };
        // On a connection of its own, since it reads every page.
        let mut connection = pool.connect_options().connect().await?;
        let verdict: String = sqlx::query_scalar("PRAGMA quick_check(1)")
            .fetch_one(&mut connection)
            .await
            .inspect_err(record_corruption)
            .context("cannot read the database")?;
        if verdict != "ok" {
            let corruption = Corruption::in_sqlite(&verdict.replace('\n', " "));
            corruption.clone().record();
            return Err(corruption.into());
        }
        Ok(None)
    }

    async fn server(&self) -> Result<Server> {
        let server = db::query_as(
            "SELECT current_setting('server_version') AS version, pg_database_size(current_database()) AS bytes,
                    current_setting('transaction_read_only') = 'on' AS is_read_only,
                    current_setting('synchronous_commit') <> 'off' AS commits_to_disk,
                    (NOT ssl AND inet_client_addr() <> inet_server_addr()) IS TRUE AS is_exposed
             FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        );
        let server = server.fetch_one(&self.pool).await?;
        Ok(Server {
            has_pgvector: self.has_pgvector().await?,
            ..server
        })
    }
}
