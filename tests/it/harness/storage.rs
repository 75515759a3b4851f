//! Which database an appliance is on, and reaching into it.

use std::{fs, path::PathBuf, process::Command};

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection, query_scalar, raw_sql};

use super::{Appliance, Bucket, Database, on_postgres, run, server_program};

pub(super) enum Storage {
    /// Until the first start, so that a test with no daemon makes no database.
    Undecided,
    Local,
    Postgres(Database),
}

impl Appliance {
    /// From its next start. Several appliances may share one.
    pub fn use_database(&mut self, database: &Database) {
        self.env("VORNIK_DATABASE_URL", database.url());
        self.storage = Storage::Postgres(database.clone());
    }

    /// For a test of SQLite or of files in the state folder, whatever the suite runs on.
    pub fn stay_local(&mut self) {
        self.storage = Storage::Local;
    }

    /// None on SQLite.
    pub fn database(&self) -> Option<&Database> {
        match &self.storage {
            Storage::Postgres(database) => Some(database),
            _ => None,
        }
    }

    /// Unless the test has chosen, the suite's switch does.
    pub(super) async fn choose_storage(&mut self) {
        if matches!(self.storage, Storage::Undecided) && on_postgres() {
            self.use_database(&Database::fresh());
            let has_bucket = self.env.iter().any(|(name, _)| name == "VORNIK_BLOBS")
                || self.args.iter().any(|arg| arg == "--blobs");
            if !has_bucket {
                let bucket = Bucket::start().await;
                self.use_bucket(&bucket);
                self.default_bucket = Some(bucket);
            }
        }
    }

    /// What a query such as `SELECT COUNT(*) …` gives.
    pub async fn number(&self, sql: &str) -> i64 {
        let sql = AssertSqlSafe(sql);
        if let Some(database) = self.database() {
            let mut connection = PgConnection::connect(&database.url()).await.unwrap();
            return query_scalar(sql).fetch_one(&mut connection).await.unwrap();
        }
        let mut connection = self.sqlite().await;
        let number = query_scalar(sql).fetch_one(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        number
    }

    async fn sqlite(&self) -> SqliteConnection {
        let url = format!("sqlite://{}", self.state().join("vornik.db").display());
        SqliteConnection::connect(&url).await.unwrap()
    }

    /// How many artifacts and files that wait to be sent a project has.
    pub async fn count_blobs(&self, project: &str) -> usize {
        let Some(bucket) = &self.default_bucket else {
            let folder = self.state().join("blobs").join(project);
            return fs::read_dir(folder).unwrap().count();
        };
        let (keys, own) = (
            bucket.sizes().await.into_keys(),
            format!("/{project}/blob_"),
        );
        keys.filter(|key| key.contains(&own)).count()
    }

    /// Whether a running command has made this file. With a bucket, it is in the node's copy.
    pub fn has_in_workspace(&self, execution: &str, name: &str) -> bool {
        let copies = fs::read_dir(self.state().join("copies"))
            .into_iter()
            .flatten();
        let path = PathBuf::from_iter(["workspaces/tasks", execution, name]);
        (copies.flatten().map(|copy| copy.path()))
            .chain([self.state()])
            .any(|root| root.join(&path).exists())
    }

    /// All that the database holds, in which its text can be searched. Stop the daemon first.
    pub async fn dump_database(&self) -> String {
        let Some(database) = self.database() else {
            let file = fs::read(self.state().join("vornik.db")).unwrap();
            return String::from_utf8_lossy(&file).into_owned();
        };
        let mut dump = Command::new(server_program("pg_dump"));
        dump.arg(database.url());
        run(dump).await.success().stdout
    }

    /// Runs SQL behind the daemon's back, on either database. Returns how many rows it changed.
    pub async fn execute(&self, sql: &str) -> u64 {
        let sql = raw_sql(AssertSqlSafe(sql));
        if let Some(database) = self.database() {
            let mut connection = PgConnection::connect(&database.url()).await.unwrap();
            return sql.execute(&mut connection).await.unwrap().rows_affected();
        }
        let mut connection = self.sqlite().await;
        let changed = sql.execute(&mut connection).await.unwrap().rows_affected();
        connection.close().await.unwrap();
        changed
    }
}
