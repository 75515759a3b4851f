//! A missing or empty database beside an existing install's files is refused.

use std::{fs, process::Command};

use super::database_check;
use crate::harness::{Appliance, Bucket, Database, run};

const DATA_FILES: [&str; 2] = [
    "blobs/p/blob_0123456789abcdef",
    "workspaces/chats/p/chat_1/draft.md",
];

fn create_appliance(files: &[(&str, &[u8])]) -> Appliance {
    let mut appliance = Appliance::without_model();
    appliance.stay_local();
    for (path, content) in files {
        let path = appliance.state().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    appliance
}

/// Lists the path, size and modification time of everything in the state directory.
async fn list_state_directory(appliance: &Appliance) -> String {
    let mut find = Command::new("find");
    find.arg(appliance.state()).args(["-printf", "%p %s %T@\n"]);
    run(find).await.success().stdout
}

async fn assert_refused_unchanged(appliance: &Appliance, cause: &str, file: &str) {
    let listing = list_state_directory(appliance).await;
    (run(appliance.daemon_command()).await.exits(1))
        .says(cause)
        .says(file)
        .says("vornikctl restore");
    assert_eq!(list_state_directory(appliance).await, listing);
}

#[tokio::test]
async fn a_missing_or_empty_sqlite_file_beside_data_is_refused_and_nothing_changes() {
    for file in DATA_FILES.into_iter().chain(["vornik.db-wal"]) {
        let appliance = create_appliance(&[(file, b"data")]);
        assert_refused_unchanged(&appliance, "vornik.db is missing", file).await;
        fs::write(appliance.state().join("vornik.db"), "").unwrap();
        assert_refused_unchanged(&appliance, "vornik.db is empty", file).await;
    }
}

#[tokio::test]
async fn a_sqlite_file_without_tables_beside_data_is_refused() {
    let appliance = create_appliance(&[(DATA_FILES[0], b"data"), ("vornik.db", b"")]);
    // What remains if the WAL is lost before its first checkpoint.
    appliance.execute("PRAGMA journal_mode = WAL").await;
    assert_refused_unchanged(&appliance, "vornik.db has no tables", DATA_FILES[0]).await;
}

#[tokio::test]
async fn the_offline_doctor_fails_an_empty_sqlite_file_beside_data() {
    let appliance = create_appliance(&[(DATA_FILES[0], b"data"), ("vornik.db", b"")]);
    let check = database_check(&appliance, &[]).await;
    assert_eq!(check["outcome"], "failed");
    assert!(check["message"].to_string().contains("vornik.db is empty"));
}

#[tokio::test]
async fn a_first_start_that_was_killed_starts_again() {
    for has_header in [false, true] {
        let mut appliance = create_appliance(&[
            ("vornik.lock", b""),
            ("vornik.db", b""),
            ("vornik.db-wal", b""),
        ]);
        if has_header {
            appliance.execute("PRAGMA journal_mode = WAL").await;
        }
        fs::create_dir_all(appliance.state().join("blobs/lost+found")).unwrap();
        appliance.start().await;
        assert_eq!(appliance.ctl_json(&["status"]).await["generation"], 1);
    }
}

#[tokio::test]
async fn an_unused_postgresql_database_beside_local_files_is_refused_unmigrated() {
    let mut appliance = create_appliance(&[(DATA_FILES[0], b"data")]);
    let database = Database::blank("");
    appliance.use_database(&database);
    (run(appliance.daemon_command()).await.exits(1))
        .says("the database is unused")
        .says(DATA_FILES[0]);
    // `pg_restore` needs a database without tables.
    assert_eq!(database.sql("SELECT to_regclass('_sqlx_migrations')"), "");
}

#[tokio::test]
async fn an_unused_database_beside_a_bucket_with_blobs_is_refused() {
    let bucket = Bucket::start().await;
    let blob = bucket.blobs().put("p", &b"data"[..]).await.unwrap();
    for database in [None, Some(Database::fresh())] {
        let mut appliance = create_appliance(&[]);
        appliance.use_bucket(&bucket);
        if let Some(database) = &database {
            appliance.use_database(database);
        }
        (run(appliance.daemon_command()).await.exits(1))
            .says(&blob.key)
            .says("another prefix in --blobs");
        assert!(!appliance.state().join("vornik.db").exists());
    }
}

#[tokio::test]
async fn another_programs_objects_in_the_bucket_do_not_prevent_a_first_start() {
    let (bucket, mut appliance) = (Bucket::start().await, create_appliance(&[]));
    let blobs = bucket.blobs();
    blobs.put_as("logs/today", &b"data"[..]).await.unwrap();
    appliance.use_bucket(&bucket);
    appliance.start().await;
    assert_eq!(appliance.ctl_json(&["status"]).await["generation"], 1);
}
