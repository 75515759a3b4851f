//! PostgreSQL through the real PgBouncer.

use std::{
    fs,
    os::unix::net::UnixStream,
    process::{Child, Command},
};

use sqlx::postgres::PgConnectOptions;
use tempfile::TempDir;
use vornik::store::{Identity, NodeRole, Store};

use crate::harness::{
    Appliance, Cluster, Database, FakeModel, Gate, Reply, Signal, eventually, node_of, run,
};

struct PgBouncer {
    process: Child,
    /// Holds the configuration and the socket.
    _directory: TempDir,
    url: String,
}

impl PgBouncer {
    /// Uses PgBouncer's defaults, apart from its addresses, its users and `extra_settings`.
    async fn start(database: &Database, extra_settings: &str) -> Self {
        let directory = TempDir::with_prefix_in("vornik-pgbouncer-", "/tmp").unwrap();
        let path = directory.path().display();
        let server: PgConnectOptions = database.url().parse().unwrap();
        let (host, port) = (server.get_socket().unwrap().display(), server.get_port());
        let config = format!(
            "[databases]\n* = host={host} port={port}\n\
             [pgbouncer]\nunix_socket_dir = {path}\nauth_file = {path}/users\n{extra_settings}\n"
        );
        fs::write(format!("{path}/pgbouncer.ini"), config).unwrap();
        fs::write(format!("{path}/users"), "\"postgres\" \"for-tests\"\n").unwrap();
        // PgBouncer refuses to run as root.
        let mut command = Command::new("/usr/sbin/pgbouncer");
        if rustix::process::geteuid().is_root() {
            command = Command::new("unshare");
            command.args([
                "--map-user=65534",
                "--map-group=65534",
                "/usr/sbin/pgbouncer",
            ]);
        }
        command.args(["--quiet", &format!("{path}/pgbouncer.ini")]);
        let socket = format!("{path}/.s.PGSQL.6432");
        let mut pooler = Self {
            process: command.spawn().expect("run checks/setup --tests"),
            url: format!(
                "postgres:///{}?host={path}&port=6432&user=postgres&password=for-tests",
                database.name()
            ),
            _directory: directory,
        };
        eventually("PgBouncer's socket", async || {
            assert_eq!(pooler.process.try_wait().unwrap(), None, "PgBouncer exited");
            UnixStream::connect(&socket).is_ok()
        })
        .await;
        pooler
    }

    async fn join(&self, node_name: &str) -> Store {
        let node = Identity {
            name: node_name.into(),
            roles: vec![NodeRole::Workers],
            blobs: Some("s3://shared".into()),
        };
        let store = Store::connect(&self.url.as_str().into()).await.unwrap();
        store.join(node).await.unwrap()
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[tokio::test]
async fn a_daemon_migrates_chats_and_restarts_through_pgbouncer() {
    let (model, database) = (FakeModel::echo(), Database::blank(""));
    let pooler = PgBouncer::start(&database, "").await;
    let mut appliance = Appliance::new(&model);
    appliance.use_database(&database);
    appliance.env("VORNIK_DATABASE_URL", &pooler.url);
    appliance.project("p", "{}");
    for message in ["first", "second"] {
        appliance.start().await;
        (appliance.ctl(&["chat", "-p", "p", message]).await).says(&format!("echo: {message}"));
        appliance.kill().await;
    }
}

#[tokio::test]
async fn connections_through_pgbouncer_use_read_committed_whatever_the_default() {
    let database = Database::fresh();
    database.sql(&format!(
        "ALTER DATABASE {} SET default_transaction_isolation = serializable",
        database.name()
    ));
    let pooler = PgBouncer::start(&database, "").await;
    let store = pooler.join("n0").await;
    let query = sqlx::query_scalar::<_, String>("SHOW transaction_isolation");
    let isolation = query.fetch_one(store.postgres().unwrap()).await.unwrap();
    assert_eq!(isolation, "read committed");
}

#[tokio::test]
async fn three_nodes_with_full_pools_fit_in_the_default_pool_size() {
    let database = Database::fresh();
    let pooler = PgBouncer::start(&database, "").await;
    let mut connections = Vec::new();
    for node_name in ["n0", "n1", "n2"] {
        let store = pooler.join(node_name).await;
        let pool = store.postgres().unwrap();
        for _ in 0..pool.options().get_max_connections() {
            connections.push(pool.acquire().await.unwrap());
        }
    }
    // Each node also has a connection for its heartbeat, and one for LISTEN.
    let query = "SELECT COUNT(*) FROM pg_stat_activity JOIN nodes ON application_name = session";
    eventually(query, async || database.sql(query) == "18").await;
}

#[tokio::test]
async fn an_evicted_session_loses_its_transaction_and_cannot_reconnect_through_pgbouncer() {
    let database = Database::fresh();
    let pooler = PgBouncer::start(&database, "").await;
    let evicted = pooler.join("n0").await;
    let pool = evicted.postgres().unwrap();
    let mut transaction = pool.begin().await.unwrap();
    let insert = sqlx::query("INSERT INTO spent_keys VALUES ('digest', 'p')");
    insert.execute(&mut *transaction).await.unwrap();

    // A node that joins under the same name completes the eviction.
    database.sql("UPDATE nodes SET state = 'fenced'");
    let _successor = pooler.join("n0").await;
    assert!(transaction.commit().await.is_err());
    assert!(pool.acquire().await.is_err());
    assert_eq!(database.sql("SELECT COUNT(*) FROM spent_keys"), "0");
}

#[tokio::test]
async fn a_frozen_nodes_task_is_taken_over_through_pgbouncer() {
    let closed_gate = Gate::default();
    let model = FakeModel::start(move |request| match request.index {
        0 => Reply::text("Stale.").behind(&closed_gate),
        _ => Reply::text("Done."),
    });
    let mut cluster = Cluster::new(&model, 2, Database::fresh()).await;
    let pooler = PgBouncer::start(&cluster.database, "").await;
    for node in &mut cluster.nodes {
        node.env("VORNIK_DATABASE_URL", &pooler.url);
    }
    cluster.nodes[0].project("p", "{}");
    cluster.start().await;
    let submit = ["task", "submit", "-p", "p", "--prompt", "Work"];
    cluster.nodes[0].ctl(&submit).await.success();

    let frozen = node_of(&*model.request(0).await);
    cluster.nodes[frozen].signal(Signal::STOP);
    let task = "SELECT status, result FROM tasks";
    cluster.until_sql(task, "COMPLETED|Done.").await;
    cluster.nodes[frozen].signal(Signal::CONT);
    let up_count = "SELECT COUNT(*) FROM nodes WHERE state = 'up'";
    cluster.until_sql(up_count, 2).await;
    // The nodes stop gracefully only while the pooler runs.
    drop(cluster);
}

#[tokio::test]
async fn pgbouncer_in_transaction_mode_is_refused_with_the_remedy() {
    let database = Database::blank("");
    for settings in ["", "ignore_startup_parameters = options,extra_float_digits"] {
        let settings = format!("pool_mode = transaction\n{settings}");
        let pooler = PgBouncer::start(&database, &settings).await;
        let mut appliance = Appliance::without_model();
        appliance.env("VORNIK_DATABASE_URL", &pooler.url);
        (run(appliance.daemon_command()).await.exits(1)).says("pool_mode = session");
    }
}
