//! What a statement runs on: the pool, or one transaction.

use std::ops::{Deref, DerefMut};

use sqlx::{
    PgConnection, PgPool, Postgres, Result, Sqlite, SqliteConnection, SqlitePool, Transaction,
};

use super::{
    failure::{note_doubt, once_reachable, unless_silent},
    query, record_corruption,
};

#[derive(Clone)]
pub enum Pool {
    Sqlite(SqlitePool),
    Postgres(PgPool),
}

impl Pool {
    pub fn postgres(&self) -> Option<&PgPool> {
        match self {
            Self::Sqlite(_) => None,
            Self::Postgres(pool) => Some(pool),
        }
    }

    pub async fn begin(&self) -> Result<Tx> {
        Ok(Tx(match self {
            Self::Sqlite(pool) => Connection::Sqlite(
                (pool.begin_with("BEGIN IMMEDIATE").await).inspect_err(record_corruption)?,
            ),
            Self::Postgres(pool) => Connection::Postgres(
                Box::pin(once_reachable(|| unless_silent(pool.begin()))).await?,
            ),
        }))
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite(pool) => pool.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}

/// Rolled back if it is dropped. A statement runs on `&mut *tx`.
pub struct Tx(Connection);

pub enum Connection {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

impl Tx {
    pub fn is_postgres(&self) -> bool {
        matches!(self.0, Connection::Postgres(_))
    }

    /// Waits for every other transaction that has locked this name to end.
    pub async fn lock(&mut self, name: &str) -> Result<()> {
        if self.is_postgres() {
            query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))")
                .bind(name)
                .execute(&mut self.0)
                .await?;
        }
        Ok(())
    }

    /// Several statements, with no parameters.
    pub async fn run_script(&mut self, sql: &'static str) -> Result<()> {
        match &mut self.0 {
            Connection::Sqlite(tx) => sqlx::raw_sql(sql).execute(&mut **tx).await.map(drop),
            Connection::Postgres(tx) => sqlx::raw_sql(sql).execute(&mut **tx).await.map(drop),
        }
        .inspect_err(record_corruption)
    }

    pub async fn commit(self) -> Result<()> {
        match self.0 {
            Connection::Sqlite(tx) => tx.commit().await.inspect_err(record_corruption),
            Connection::Postgres(tx) => {
                (Box::pin(unless_silent(tx.commit())).await).inspect_err(note_doubt)
            }
        }
    }
}

impl Deref for Tx {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Connection {
        &mut self.0
    }
}

pub enum Executor<'e> {
    Pool(&'e Pool),
    Sqlite(&'e mut SqliteConnection),
    Postgres(&'e mut PgConnection),
}

impl<'e> From<&'e Pool> for Executor<'e> {
    fn from(pool: &'e Pool) -> Self {
        Self::Pool(pool)
    }
}

impl<'e> From<&'e mut Connection> for Executor<'e> {
    fn from(connection: &'e mut Connection) -> Self {
        match connection {
            Connection::Sqlite(tx) => Self::Sqlite(tx),
            Connection::Postgres(tx) => Self::Postgres(tx),
        }
    }
}
