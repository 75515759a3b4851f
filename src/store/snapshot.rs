//! A copy of the SQLite database as it stands at one moment.

use std::path::Path;

use anyhow::{Context, Result, bail};
use sqlx::{ConnectOptions, Connection};

use super::{
    Store,
    db::{Pool, record_corruption},
};

impl Store {
    pub async fn copy_to(&self, new_file: &Path) -> Result<()> {
        let Pool::Sqlite(pool) = &self.pool else {
            bail!("PostgreSQL is copied with pg_dump");
        };
        // On a connection of its own, so that writers go on meanwhile.
        let mut connection = pool.connect_options().connect().await?;
        let copy = sqlx::query("VACUUM INTO $1").bind(new_file.to_string_lossy().into_owned());
        let copied = (copy.execute(&mut connection).await).inspect_err(record_corruption);
        connection.close().await?;
        copied.context("cannot copy the database").map(drop)
    }
}
