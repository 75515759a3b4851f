//! One statement with its parameters, and the rows that come of it.

use std::borrow::Cow;

use futures_util::{
    StreamExt, TryStreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use sqlx::{
    AssertSqlSafe, Decode, Error, FromRow, PgConnection, PgPool, Postgres, Result, Row as _,
    Sqlite, SqliteConnection, Type,
    error::BoxDynError,
    postgres::{PgArguments, PgRow},
    sqlite::{SqliteArguments, SqliteRow},
};

use super::{
    Executor, Parameter, Pool,
    failure::{is_deadlock, note_doubt, once_reachable, unless_silent},
    record_corruption,
    value::Value,
};

/// A struct that derives `sqlx::FromRow`, or a tuple of columns.
pub trait Record: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> {}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Record for T {}

pub trait Column:
    for<'r> Decode<'r, Sqlite> + Type<Sqlite> + for<'r> Decode<'r, Postgres> + Type<Postgres>
{
}

impl<T> Column for T where
    T: for<'r> Decode<'r, Sqlite> + Type<Sqlite> + for<'r> Decode<'r, Postgres> + Type<Postgres>
{
}

pub enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    pub fn decode<T: Record>(&self) -> Result<T> {
        match self {
            Self::Sqlite(row) => T::from_row(row),
            Self::Postgres(row) => T::from_row(row),
        }
    }

    pub fn try_get<T: Column>(&self, column: &str) -> Result<T> {
        match self {
            Self::Sqlite(row) => row.try_get(column),
            Self::Postgres(row) => row.try_get(column),
        }
    }
}

pub fn query(sql: impl Into<Cow<'static, str>>) -> Query<Row> {
    Statement::new(sql.into()).rows()
}

pub fn query_as<T: Record>(sql: impl Into<Cow<'static, str>>) -> Query<T> {
    Statement::new(sql.into()).records()
}

pub fn query_scalar<T: Column>(sql: impl Into<Cow<'static, str>>) -> Query<T> {
    Statement::new(sql.into()).scalars()
}

#[must_use]
pub struct Query<T> {
    statement: Statement,
    decode: fn(Row) -> Result<T>,
}

#[derive(Default)]
pub struct Outcome {
    rows: Vec<Row>,
    affected: u64,
}

impl Outcome {
    pub fn rows_affected(&self) -> u64 {
        self.affected
    }
}

impl<T> Query<T> {
    pub fn bind<'q>(mut self, parameter: impl Parameter<'q>) -> Self {
        self.statement.add(Value::of(parameter));
        self
    }

    /// With false, the statement is not kept prepared.
    pub fn persistent(mut self, is_kept: bool) -> Self {
        self.statement.is_transient = !is_kept;
        self
    }

    pub fn execute<'e>(self, on: impl Into<Executor<'e>>) -> BoxFuture<'e, Result<Outcome>> {
        self.statement.run(on.into(), Want::Count)
    }

    pub async fn fetch_all<'e>(self, on: impl Into<Executor<'e>>) -> Result<Vec<T>> {
        let outcome = self.statement.run(on.into(), Want::All).await?;
        outcome.rows.into_iter().map(self.decode).collect()
    }

    /// Stops at the first row, so a write outside a transaction needs [`Self::fetch_all`].
    pub async fn fetch_optional<'e>(self, on: impl Into<Executor<'e>>) -> Result<Option<T>> {
        let mut outcome = self.statement.run(on.into(), Want::First).await?;
        outcome.rows.pop().map(self.decode).transpose()
    }

    pub async fn fetch_one<'e>(self, on: impl Into<Executor<'e>>) -> Result<T> {
        self.fetch_optional(on).await?.ok_or(Error::RowNotFound)
    }

    /// SQLite reads no further than the stream is read. PostgreSQL sends every row.
    pub fn fetch(self, pool: &Pool) -> BoxStream<'_, Result<T>>
    where
        T: 'static,
    {
        let decode = self.decode;
        match self.statement.stream(pool) {
            Ok(rows) => rows.map(move |row| decode(row?)).boxed(),
            Err(error) => stream::once(async { Err(error) }).boxed(),
        }
    }
}

#[derive(Clone, Copy)]
enum Want {
    Count,
    First,
    All,
}

/// Has no type parameter, so that running it is compiled once.
#[derive(Default)]
pub(super) struct Statement {
    pub(super) sql: Cow<'static, str>,
    /// Where a builder has put a `?`, which PostgreSQL wants numbered.
    pub(super) placeholders: Vec<usize>,
    values: Vec<Value>,
    unencodable: Option<BoxDynError>,
    is_transient: bool,
}

/// The two drivers' calls are alike in name only.
macro_rules! run {
    ($query:expr, $connection:expr, $want:expr, $row:path) => {{
        let (query, mut outcome) = ($query, Outcome::default());
        match $want {
            Want::Count => outcome.affected = query.execute($connection).await?.rows_affected(),
            Want::First => {
                (outcome.rows).extend(query.fetch_optional($connection).await?.map($row))
            }
            Want::All => {
                (outcome.rows).extend(query.fetch_all($connection).await?.into_iter().map($row))
            }
        }
        Ok(outcome)
    }};
}

impl Statement {
    pub(super) fn new(sql: Cow<'static, str>) -> Self {
        Self {
            sql,
            ..Self::default()
        }
    }

    pub(super) fn add(&mut self, value: Result<Value, BoxDynError>) {
        match value {
            Ok(value) => self.values.push(value),
            Err(error) => self.unencodable = Some(error),
        }
    }

    pub(super) fn rows(self) -> Query<Row> {
        self.decoded_by(Ok)
    }

    pub(super) fn records<T: Record>(self) -> Query<T> {
        self.decoded_by(|row| row.decode())
    }

    pub(super) fn scalars<T: Column>(self) -> Query<T> {
        self.decoded_by(|row| match row {
            Row::Sqlite(row) => row.try_get(0),
            Row::Postgres(row) => row.try_get(0),
        })
    }

    fn decoded_by<T>(self, decode: fn(Row) -> Result<T>) -> Query<T> {
        Query {
            statement: self,
            decode,
        }
    }

    fn run(mut self, on: Executor<'_>, want: Want) -> BoxFuture<'_, Result<Outcome>> {
        Box::pin(async move {
            self.check()?;
            match on {
                Executor::Sqlite(connection) => self.on_sqlite(connection, want).await,
                Executor::Postgres(connection) => self.on_postgres(connection, want).await,
                Executor::Pool(Pool::Sqlite(pool)) => {
                    self.on_sqlite(&mut *pool.acquire().await?, want).await
                }
                Executor::Pool(Pool::Postgres(pool)) => Box::pin(self.alone_on(pool, want)).await,
            }
        })
    }

    async fn on_sqlite(self, connection: &mut SqliteConnection, want: Want) -> Result<Outcome> {
        let result = async { run!(self.for_sqlite()?, connection, want, Row::Sqlite) };
        result.await.inspect_err(record_corruption)
    }

    async fn on_postgres(&self, connection: &mut PgConnection, want: Want) -> Result<Outcome> {
        let answer = async { run!(self.for_postgres()?, connection, want, Row::Postgres) };
        Box::pin(unless_silent(answer)).await
    }

    /// The loser of a deadlock has changed nothing, and the winner has gone on.
    async fn alone_on(&self, pool: &PgPool, want: Want) -> Result<Outcome> {
        let mut connection = once_reachable(|| pool.acquire()).await?;
        loop {
            match self.on_postgres(&mut connection, want).await {
                Err(error) if is_deadlock(&error) => {}
                outcome => return outcome.inspect_err(note_doubt),
            }
        }
    }

    fn stream(mut self, pool: &Pool) -> Result<BoxStream<'_, Result<Row>>> {
        self.check()?;
        Ok(match pool {
            Pool::Sqlite(pool) => (self.for_sqlite()?.fetch(pool))
                .map(|row| row.map(Row::Sqlite).inspect_err(record_corruption))
                .boxed(),
            Pool::Postgres(pool) => {
                let rows = self.for_postgres()?.fetch(pool);
                let rows = stream::try_unfold(rows, |mut rows| async move {
                    let row = unless_silent(rows.try_next()).await?;
                    Ok(row.map(|row| (Row::Postgres(row), rows)))
                });
                rows.boxed()
            }
        })
    }

    fn check(&mut self) -> Result<()> {
        (self.unencodable.take()).map_or(Ok(()), |error| Err(Error::Encode(error)))
    }

    fn for_sqlite(self) -> Result<sqlx::query::Query<'static, Sqlite, SqliteArguments>> {
        let mut arguments = SqliteArguments::default();
        for value in self.values {
            value.add_to_sqlite(&mut arguments).map_err(Error::Encode)?;
        }
        Ok(sqlx::query_with(AssertSqlSafe(self.sql), arguments).persistent(!self.is_transient))
    }

    fn for_postgres(&self) -> Result<sqlx::query::Query<'static, Postgres, PgArguments>> {
        let mut arguments = PgArguments::default();
        for value in &self.values {
            (value.add_to_postgres(&mut arguments)).map_err(Error::Encode)?;
        }
        let (mut sql, mut copied) = (String::new(), 0);
        for (number, &at) in (1..).zip(&self.placeholders) {
            sql += &format!("{}${number}", &self.sql[copied..at]);
            copied = at + 1;
        }
        sql += &self.sql[copied..];
        let sql = AssertSqlSafe(with_postgres_parts(&sql));
        Ok(sqlx::query_with(sql, arguments).persistent(!self.is_transient))
    }
}

/// Takes each `/*postgres …*/` out of its comment.
pub(super) fn with_postgres_parts(sql: &str) -> String {
    let mut parts = sql.split("/*postgres");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |sql, part| sql + &part.replacen("*/", " ", 1))
}
