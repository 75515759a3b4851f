//! Copies a SQLite database into PostgreSQL. Tables, columns and their order come from the schemas.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use futures_util::TryStreamExt;
use secrecy::SecretString;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, SqlitePool, raw_sql};

use super::{Store, db, db::Pool};

const SENT_AT_ONCE: usize = 256 << 10;

/// A PostgreSQL database that a move has to itself. Until [`Self::finish`] it has the table
/// `unfinished_move`, by which daemons refuse it and the next move knows that it may start over.
pub struct Destination {
    pub store: Store,
    /// Holds the lock.
    connection: PgConnection,
    /// The bucket that an earlier attempt began to fill.
    pub begun_bucket: Option<String>,
}

impl Destination {
    /// Writes nothing.
    pub async fn reserve(url: &SecretString) -> Result<Self> {
        let store = Store::connect_as_it_is(url).await?;
        let pool = store.postgres().context("it is not PostgreSQL")?;
        let mut connection = pool.acquire().await?.detach();
        let lock = "SELECT pg_try_advisory_lock(hashtextextended('move ' || current_schema(), 0))";
        let is_ours: Option<bool> = sqlx::query_scalar(lock).fetch_one(&mut connection).await?;
        ensure!(
            is_ours.context("the database has no schema that this user may use")?,
            "another move into this database is under way"
        );
        let mut begun_bucket = None;
        if store.has_unfinished_move().await? {
            let begun = sqlx::query_scalar("SELECT MAX(bucket) FROM unfinished_move");
            begun_bucket = begun.fetch_one(&mut connection).await?;
        } else {
            // A daemon that refused to start may have made its tables, and written to none.
            let any = "SELECT MAX(tablename::text) FROM pg_tables WHERE schemaname = current_schema()
                 AND (to_regclass('chunking') IS NULL OR tablename NOT IN ('_sqlx_migrations', 'chunking')
                      AND pg_relation_size(format('%I.%I', schemaname, tablename)::regclass) > 0)";
            let table: Option<String> = sqlx::query_scalar(any).fetch_one(&mut connection).await?;
            if let Some(table) = table {
                bail!("the database is not empty (see the table `{table}`); move into a new one");
            }
        }
        Ok(Self {
            store,
            connection,
            begun_bucket,
        })
    }

    /// Marks the database, and makes its tables.
    pub async fn begin(&mut self, bucket: Option<&str>) -> Result<()> {
        let mark =
            "CREATE TABLE IF NOT EXISTS unfinished_move (bucket TEXT); DELETE FROM unfinished_move";
        let mut tx = self.connection.begin().await?;
        raw_sql(mark).execute(&mut *tx).await?;
        let note = sqlx::query("INSERT INTO unfinished_move VALUES ($1)").bind(bucket);
        note.execute(&mut *tx).await?;
        tx.commit().await?;
        self.store.update_schema().await
    }

    /// Replaces all rows, and returns how many each table has. The full-text index is left empty.
    pub async fn copy_from(&mut self, source: &Store) -> Result<BTreeMap<String, i64>> {
        let Pool::Sqlite(source) = &source.pool else {
            bail!("only SQLite can be moved");
        };
        let tables = tables_in_order(source).await?;
        let mut tx = self.connection.begin().await?;
        let all: Vec<String> = tables.iter().map(|table| quoted(table)).collect();
        let truncate = format!("TRUNCATE {} CASCADE", all.join(", "));
        raw_sql(AssertSqlSafe(truncate)).execute(&mut *tx).await?;
        let mut counts = BTreeMap::new();
        for table in tables {
            let copied = copy_table(source, &mut tx, &table).await;
            let rows = copied.with_context(|| format!("cannot copy the table `{table}`"))?;
            counts.insert(table, rows);
        }
        continue_sequences(source, &mut tx).await?;
        tx.commit().await?;
        // No node has them, so none would hand them on.
        let requeue = "UPDATE tasks SET status = 'QUEUED' WHERE status = 'RUNNING'";
        raw_sql(requeue).execute(&mut self.connection).await?;
        Ok(counts)
    }

    /// Opens the database to daemons.
    pub async fn finish(mut self) -> Result<()> {
        for statement in ["ANALYZE", "DROP TABLE unfinished_move"] {
            raw_sql(statement).execute(&mut self.connection).await?;
        }
        self.store.close().await;
        Ok(self.connection.close().await?)
    }
}

impl Store {
    pub(super) async fn has_unfinished_move(&self) -> Result<bool> {
        let exists = db::query_scalar("SELECT to_regclass('unfinished_move') IS NOT NULL");
        Ok(exists.fetch_one(&self.pool).await?)
    }

    /// For a SQLite database that may not be migrated, since it must stay as it is.
    pub async fn ensure_of_this_release(&self) -> Result<()> {
        let applied =
            db::query_scalar::<i64>("SELECT version FROM _sqlx_migrations ORDER BY version");
        let (applied, own) = (applied.fetch_all(&self.pool).await?, super::migrations());
        ensure!(
            applied.iter().all(|version| own.contains(version)),
            "the database is from a newer release of vornik; move it with that one"
        );
        ensure!(
            applied == own,
            "the database is from an older release; start this release's daemon on it once"
        );
        Ok(())
    }
}

/// Each comes after those that it refers to. Virtual tables are indexes, and are not among them.
async fn tables_in_order(source: &SqlitePool) -> Result<Vec<String>> {
    let tables = r"SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'
                   AND name NOT LIKE 'sqlite\_%' ESCAPE '\' AND name <> '_sqlx_migrations' ORDER BY name";
    let mut waiting = Vec::new();
    for table in sqlx::query_scalar::<_, String>(tables)
        .fetch_all(source)
        .await?
    {
        let parents = r#"SELECT "table" FROM pragma_foreign_key_list($1) WHERE "table" <> $1"#;
        let parents = sqlx::query_scalar(parents).bind(&table).fetch_all(source);
        let parents: Vec<String> = parents.await?;
        waiting.push((table, parents));
    }
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |parents: &[String]| parents.iter().all(|parent| ordered.contains(parent));
        let next = waiting.iter().position(|(_, parents)| is_ready(parents));
        ordered.push(
            waiting
                .remove(next.context("tables refer to each other")?)
                .0,
        );
    }
    Ok(ordered)
}

async fn copy_table(source: &SqlitePool, target: &mut PgConnection, table: &str) -> Result<i64> {
    let columns: Vec<(String, String)> =
        sqlx::query_as("SELECT name, type FROM pragma_table_info($1)")
            .bind(table)
            .fetch_all(source)
            .await?;
    let list = |each: fn(String) -> String| {
        Vec::from_iter(columns.iter().map(|(name, _)| each(quoted(name)))).join(", ")
    };
    let table = quoted(table);
    // As bytes, a number is its digits.
    let select = format!(
        "SELECT {} FROM {table}",
        list(|name| format!("CAST({name} AS BLOB)"))
    );
    let mut rows = sqlx::query(AssertSqlSafe(select)).fetch(source);
    let statement = format!("COPY {table} ({}) FROM STDIN", list(|name| name));
    let mut copy = target.copy_in_raw(&statement).await?;
    let mut lines = String::new();
    while let Some(row) = rows.try_next().await? {
        for (at, (_, kind)) in columns.iter().enumerate() {
            push_field(&mut lines, row.try_get(at)?, kind == "BLOB");
            lines.push(if at + 1 == columns.len() { '\n' } else { '\t' });
        }
        if lines.len() >= SENT_AT_ONCE {
            copy.send(lines.as_bytes()).await?;
            lines.clear();
        }
    }
    drop(rows);
    copy.send(lines.as_bytes()).await?;
    copy.finish().await?;
    let count = || AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}"));
    let had: i64 = sqlx::query_scalar(count()).fetch_one(source).await?;
    let has: i64 = sqlx::query_scalar(count()).fetch_one(target).await?;
    ensure!(had == has, "{has} of its {had} rows arrived");
    Ok(has)
}

/// In the text format of COPY.
fn push_field(line: &mut String, value: Option<&[u8]>, is_binary: bool) {
    match value {
        None => line.push_str(r"\N"),
        Some(bytes) if is_binary => *line += &format!(r"\\x{}", hex::encode(bytes)),
        Some(text) => {
            for character in String::from_utf8_lossy(text).chars() {
                match character {
                    '\\' => line.push_str(r"\\"),
                    '\n' => line.push_str(r"\n"),
                    '\r' => line.push_str(r"\r"),
                    '\t' => line.push_str(r"\t"),
                    // The one character that PostgreSQL's text cannot hold.
                    '\0' => line.push('\u{FFFD}'),
                    other => line.push(other),
                }
            }
        }
    }
}

/// From SQLite's own counters, since the newest rows may have been deleted and their numbers kept.
async fn continue_sequences(source: &SqlitePool, target: &mut PgConnection) -> Result<()> {
    let counters =
        sqlx::query_as::<_, (String, i64)>("SELECT name, seq FROM sqlite_sequence WHERE seq > 0");
    for (table, last) in counters.fetch_all(source).await? {
        sqlx::query(
            "SELECT setval(pg_get_serial_sequence($1, attname), $2) FROM pg_attribute
             WHERE attrelid = to_regclass($1) AND attidentity <> ''",
        )
        .bind(quoted(&table))
        .bind(last)
        .fetch_one(&mut *target)
        .await
        .with_context(|| format!("cannot carry on the numbers of `{table}`"))?;
    }
    Ok(())
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
