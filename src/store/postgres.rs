//! The flags that name a PostgreSQL database, and connecting to it.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use sqlx::{
    ConnectOptions, Connection, Executor, PgConnection,
    postgres::{PgConnectOptions, PgPoolOptions, PgSslMode},
};
use url::Url;

use super::{Store, db::Pool, pooler::connect_and_detect_pooler};
use crate::config::SecretRef;

const OLDEST_VERSION: u32 = 14;
const MOST_CONNECTIONS: u32 = 16;
/// With 2 more for its session, three nodes fit in PgBouncer's `default_pool_size` of 20.
const MAX_CONNECTIONS_THROUGH_POOLER: u32 = 4;
const TIME_TO_CONNECT: Duration = Duration::from_secs(30);
/// The pool pauses for up to a fifth of this between attempts, so it is short, and `db` tries again.
const TIME_TO_ACQUIRE: Duration = Duration::from_secs(5);

/// Applied to each connection after it opens, since PgBouncer rejects them as startup parameters.
///
/// Keepalive probes stop a firewall from dropping an idle connection. After a minute with no
/// answer, the server closes the connection, which frees its locks. The locking in each
/// transaction is written for READ COMMITTED.
const SESSION_SETTINGS: &str = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10;
    SET tcp_keepalives_count = 3; SET tcp_user_timeout = 60000;
    SET default_transaction_isolation = 'read committed'";

const CHANNEL_BINDING: &str = "channel_binding";
const CHANNEL_BINDING_NOTE: &str = "channel_binding=require is enforced as sslmode=verify-full, \
    so the server needs a certificate for its host name from a system authority or sslrootcert";

/// The driver would pass over any other, such as a misspelt `sslmode`.
const PARAMETERS: [&str; 12] = [
    CHANNEL_BINDING,
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

#[derive(Debug, Clone, Default, clap::Args)]
pub struct DatabaseOptions {
    /// Use PostgreSQL, at postgres://USER@HOST/DATABASE, and not SQLite in the state folder
    #[arg(long, env = "VORNIK_DATABASE_URL", value_name = "URL")]
    #[arg(hide_env_values = true)]
    pub database_url: Option<SecretString>,
    /// A file that holds that URL, which keeps its password out of the process list
    #[arg(long, env = "VORNIK_DATABASE_URL_FILE", value_name = "FILE")]
    #[arg(conflicts_with = "database_url")]
    pub database_url_file: Option<PathBuf>,
}

impl DatabaseOptions {
    /// None for SQLite.
    pub fn url(&self) -> Result<Option<SecretString>> {
        match &self.database_url_file {
            Some(file) => SecretRef::File(file.clone()).read().map(Some),
            None => Ok(self.database_url.clone()),
        }
    }
}

impl Store {
    /// Connects, and brings the schema up to date.
    pub async fn connect(url: &SecretString) -> Result<Self> {
        Self::connect_as_it_is(url).await?.migrate_postgres().await
    }

    /// Brings the schema up to date, unless a move into the database is unfinished.
    pub async fn migrate_postgres(self) -> Result<Self> {
        ensure!(
            !self.has_unfinished_move().await?,
            "a move into this database has not finished; wait for it, or run `vornikctl move` again"
        );
        self.update_schema().await.map(|()| self)
    }

    pub(super) async fn update_schema(&self) -> Result<()> {
        self.pool.migrate().await?;
        if let Err(error) = self.use_pgvector().await {
            log::info!("vectors are compared in the daemon, and not by pgvector: {error}");
        }
        Ok(())
    }

    /// Migrates nothing.
    pub async fn connect_as_it_is(url: &SecretString) -> Result<Self> {
        let (options, requires_channel_binding) =
            parse(url.expose_secret()).context("cannot use the database's URL")?;
        // Not through the pool, which would report only that its time ran out.
        let checked = tokio::time::timeout(TIME_TO_CONNECT, check_server(&options)).await;
        let max_connections = checked
            .unwrap_or_else(|late| Err(late.into()))
            .with_context(|| {
                let context = format!("cannot use PostgreSQL at {}", place(&options));
                match requires_channel_binding {
                    true => format!("{context} ({CHANNEL_BINDING_NOTE})"),
                    false => context,
                }
            })?;
        let pool = create_pool_options()
            .max_connections(max_connections)
            .acquire_timeout(TIME_TO_ACQUIRE)
            .connect_lazy_with(options);
        Ok(Self::over(Pool::Postgres(pool), None))
    }
}

pub(super) async fn configure_connection(connection: &mut PgConnection) -> sqlx::Result<()> {
    connection.execute(SESSION_SETTINGS).await.map(drop)
}

/// Opens a configured connection outside any pool.
pub(super) async fn open_connection(options: &PgConnectOptions) -> sqlx::Result<PgConnection> {
    let mut connection = options.connect().await?;
    configure_connection(&mut connection).await?;
    Ok(connection)
}

/// Returns options for a pool that configures each of its connections.
pub(super) fn create_pool_options() -> PgPoolOptions {
    PgPoolOptions::new().after_connect(|connection, _| Box::pin(configure_connection(connection)))
}

/// Returns the options, and whether `url` requires channel binding. No error repeats `url`, which
/// may hold a password.
fn parse(url: &str) -> Result<(PgConnectOptions, bool)> {
    let url = Url::parse(url).ok();
    let is_whole = |url: &Url| url.fragment().is_none() && !url.path().contains('@');
    let Some(mut url) =
        url.filter(|url| ["postgres", "postgresql"].contains(&url.scheme()) && is_whole(url))
    else {
        bail!(
            "it must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded"
        );
    };
    ensure!(
        url.query_pairs()
            .all(|(name, _)| PARAMETERS.contains(&&*name)),
        "it has an unknown parameter; the known ones are {}",
        PARAMETERS.join(", ")
    );
    let requires_channel_binding = take_channel_binding(&mut url)?;
    let mut options = PgConnectOptions::from_url(&url)?
        .application_name("vornik")
        // PgBouncer rejects this startup parameter, and it does not affect binary results.
        .extra_float_digits(None);
    if requires_channel_binding {
        ensure!(
            !matches!(options.get_ssl_mode(), PgSslMode::Disable),
            "channel_binding=require needs TLS, which sslmode=disable turns off"
        );
        // The driver has no SCRAM-SHA-256-PLUS. A verified certificate also authenticates the server.
        options = options.ssl_mode(PgSslMode::VerifyFull);
    }
    Ok((options, requires_channel_binding))
}

/// Removes `channel_binding`, which the driver does not know. Returns whether it was `require`.
fn take_channel_binding(url: &mut Url) -> Result<bool> {
    let (mut bindings, others): (Vec<_>, Vec<_>) =
        (url.query_pairs().into_owned()).partition(|(name, _)| name == CHANNEL_BINDING);
    url.query_pairs_mut().clear().extend_pairs(others);
    match bindings.pop().as_ref().map(|(_, value)| value.as_str()) {
        Some("require") => Ok(true),
        Some("prefer" | "disable") | None => Ok(false),
        Some(_) => bail!("channel_binding must be require, prefer or disable"),
    }
}

fn place(options: &PgConnectOptions) -> String {
    match options.get_socket() {
        Some(folder) => folder.display().to_string(),
        None => format!("{}:{}", options.get_host(), options.get_port()),
    }
}

/// Fails for a server that cannot be used. Returns the size for the connection pool.
async fn check_server(options: &PgConnectOptions) -> Result<u32> {
    let (mut connection, has_pooler) = connect_and_detect_pooler(options).await?;
    let version = connection.server_version_num().unwrap_or_default() / 10_000;
    let encoding: String = sqlx::query_scalar("SELECT current_setting('server_encoding')")
        .fetch_one(&mut connection)
        .await?;
    connection.close().await?;
    ensure!(
        version >= OLDEST_VERSION,
        "it is version {version}, and {OLDEST_VERSION} or later is needed"
    );
    ensure!(
        encoding == "UTF8",
        "the database's encoding is {encoding}; create it with ENCODING 'UTF8'"
    );
    Ok(match has_pooler {
        true => MAX_CONNECTIONS_THROUGH_POOLER,
        false => MOST_CONNECTIONS,
    })
}
