//! Real PostgreSQL servers, with pgvector, and their databases.
//!
//! ```ignore
//! let database = Database::fresh();   // on the server that all tests share
//! first.use_database(&database);      // several appliances may share one
//! second.use_database(&database);
//!
//! let server = Postgres::start();     // a server of the test's own
//! appliance.use_database(&server.database());
//! server.restart();
//! ```

use std::{
    env,
    io::{BufRead, BufReader, Write},
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    sync::{Arc, LazyLock, Mutex, Once},
    thread,
};

use vornik::store::Store;

static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);

/// Whether `VORNIK_TEST_DATABASE=postgres` asks for every daemon to use PostgreSQL and a bucket.
pub fn on_postgres() -> bool {
    match env::var("VORNIK_TEST_DATABASE").as_deref() {
        Ok("postgres") => true,
        Ok("sqlite") | Err(_) => false,
        Ok(other) => panic!("VORNIK_TEST_DATABASE is sqlite or postgres, and not {other}"),
    }
}

/// One of the programs that `checks/setup --tests` installs from conda-forge.
pub fn server_program(name: &str) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let program = cache.join("vornik/servers/bin").join(name);
    assert!(
        program.exists(),
        "there is no {name}: run checks/setup --tests"
    );
    program
}

/// It ends with the last of its clones and databases.
#[derive(Clone)]
pub struct Postgres(Arc<Server>);

struct Server {
    folder: String,
    port: u16,
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    template: Once,
}

impl Postgres {
    /// Listens only on a socket, in a folder that no other user can open.
    pub fn start() -> Self {
        Self::start_with(5432, &[])
    }

    /// `settings` are such as `ssl=on`.
    pub fn start_with(port: u16, settings: &[&str]) -> Self {
        let programs = server_program("postgres").with_file_name("");
        let mut script = Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/it/harness/postgres.sh"
        ))
        .args(["-p", &port.to_string()])
        .args(settings.iter().flat_map(|setting| ["-c", setting]))
        .env(
            "PATH",
            format!("{}:{}", programs.display(), env::var("PATH").unwrap()),
        )
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
        let mut answers = BufReader::new(script.stdout.take().unwrap());
        let server = Self(Arc::new(Server {
            folder: answer(&mut answers),
            port,
            script: Mutex::new((script, answers)),
            template: Once::new(),
        }));
        server.resume();
        server
    }

    /// Cuts every connection, and stops in good order.
    pub fn stop(&self) {
        self.order("INT");
    }

    /// Stops at once, and so has to recover at its next start.
    pub fn crash(&self) {
        self.order("QUIT");
    }

    /// Returns once it accepts connections.
    pub fn resume(&self) {
        self.order("start");
    }

    pub fn restart(&self) {
        self.stop();
        self.resume();
    }

    fn order(&self, order: &str) {
        let (script, answers) = &mut *self.0.script.lock().unwrap();
        writeln!(script.stdin.as_ref().unwrap(), "{order}").unwrap();
        answer(answers);
    }

    /// A new one that is already migrated.
    pub fn database(&self) -> Database {
        self.0.template.call_once(|| {
            self.sql("postgres", "CREATE DATABASE migrated");
            let url = self.url("migrated").into();
            let migrate = async move { Store::connect(&url).await.unwrap().close().await };
            let run = || tokio::runtime::Runtime::new().unwrap().block_on(migrate);
            thread::spawn(run).join().unwrap();
        });
        self.create("TEMPLATE migrated")
    }

    /// `options` are those of `CREATE DATABASE`.
    pub fn create(&self, options: &str) -> Database {
        let name = format!("test_{:016x}", fastrand::u64(..));
        self.sql("postgres", &format!("CREATE DATABASE {name} {options}"));
        Database(Arc::new(Named {
            server: self.clone(),
            name,
        }))
    }

    fn url(&self, database: &str) -> String {
        let Server { folder, port, .. } = &*self.0;
        format!("postgres:///{database}?host={folder}&port={port}&user=postgres")
    }

    fn psql(&self, database: &str, sql: &str) -> std::process::Output {
        Command::new(server_program("psql"))
            .args(["--no-psqlrc", "--no-align", "--tuples-only"])
            .args(["--command", sql, &self.url(database)])
            .output()
            .unwrap()
    }

    fn sql(&self, database: &str, sql: &str) -> String {
        let output = self.psql(database, sql);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{sql}: {error}");
        String::from_utf8_lossy(&output.stdout).trim().into()
    }
}

fn answer(answers: &mut impl BufRead) -> String {
    let line = answers.lines().next();
    line.expect("PostgreSQL did not start").unwrap()
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok((script, _)) = self.script.get_mut() {
            // This closes its standard input first.
            let _ = script.wait();
        }
    }
}

/// It is deleted with the last of its clones.
#[derive(Clone)]
pub struct Database(Arc<Named>);

struct Named {
    server: Postgres,
    name: String,
}

impl Database {
    /// Migrated, and with nothing stored.
    pub fn fresh() -> Self {
        SHARED.database()
    }

    /// With no tables. `options` are those of `CREATE DATABASE`.
    pub fn blank(options: &str) -> Self {
        SHARED.create(options)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn url(&self) -> String {
        self.0.server.url(self.name())
    }

    /// What `psql` prints: a line for each row, with `|` between columns.
    pub fn sql(&self, sql: &str) -> String {
        self.0.server.sql(self.name(), sql)
    }

    pub async fn store(&self) -> Store {
        Store::connect(&self.url().into()).await.unwrap()
    }
}

impl Drop for Named {
    fn drop(&mut self) {
        // It fails if the server is stopped, whose folder then goes as a whole.
        let delete = format!("DROP DATABASE {} WITH (FORCE)", self.name);
        self.server.psql("postgres", &delete);
    }
}
