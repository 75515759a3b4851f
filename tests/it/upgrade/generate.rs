//! Writes the fixtures of the release that is checked out.

use std::{fs, path::Path, process::Command};

use futures_util::TryStreamExt;
use serde_json::json;
use vornik::artifact::Blobs;

use super::{BACKUP, BUCKET_ARCHIVE, FIXTURES, POSTGRES_DUMP, STATE_ARCHIVE, scenario::*};
use crate::harness::{Bucket, Database, eventually, run, server_program};

/// 2200-01-01 in Unix milliseconds. `intentjudge.approval_timeout` allows only a year.
const APPROVAL_EXPIRY_MS: i64 = 7_258_118_400_000;

#[tokio::test]
#[ignore = "writes into the source tree; run once for each release"]
async fn write_fixtures() {
    let directory = Path::new(FIXTURES).join(env!("CARGO_PKG_VERSION"));
    fs::create_dir_all(FIXTURES).unwrap();
    fs::create_dir(&directory).expect("a release's fixtures are never overwritten");
    write_sqlite_fixtures(&directory).await;
    write_postgres_fixtures(&directory).await;
}

async fn write_sqlite_fixtures(directory: &Path) {
    let mut scenario = Scenario::start_blocked();
    let api_key = populate_install(&mut scenario).await;
    fs::write(directory.join("sqlite-api-key.txt"), api_key).unwrap();
    let appliance = &mut scenario.appliance;
    appliance.ctl(&["backup", "backup.tar"]).await.success();
    let mut gzip = Command::new("gzip");
    gzip.arg("-9n").arg(appliance.work().join("backup.tar"));
    run(gzip).await.success();
    fs::copy(appliance.work().join(BACKUP), directory.join(BACKUP)).unwrap();
    // Leaves the latest commits in the WAL.
    appliance.kill().await;
    create_archive(&appliance.state(), &directory.join(STATE_ARCHIVE)).await;
}

async fn write_postgres_fixtures(directory: &Path) {
    let (database, bucket) = (Database::blank(""), Bucket::start().await);
    let mut scenario = Scenario::start_blocked();
    scenario.appliance.use_database(&database);
    scenario.appliance.use_bucket(&bucket);
    let api_key = populate_install(&mut scenario).await;
    fs::write(directory.join("postgres-api-key.txt"), api_key).unwrap();
    let mut dump = Command::new(server_program("pg_dump"));
    dump.args(["--format=custom", "--file"]);
    dump.arg(directory.join(POSTGRES_DUMP)).arg(database.url());
    run(dump).await.success();
    let blob_directory = scenario.appliance.work().join("bucket");
    copy_blobs(&bucket.blobs(), &Blobs::new(blob_directory.clone())).await;
    create_archive(&blob_directory, &directory.join(BUCKET_ARCHIVE)).await;
    scenario.appliance.kill().await;
}

/// Starts the daemon, and leaves it with finished and unfinished work. Returns an API key.
async fn populate_install(scenario: &mut Scenario) -> String {
    scenario.appliance.start().await;
    let Scenario {
        appliance,
        bot,
        model,
        ..
    } = &*scenario;
    bot.say(CHAT_USER, FIRST_MESSAGE);
    #[rustfmt::skip]
    let calls = [
        ("memory_save", json!({"content": MEMORY_NOTE})),
        ("save_artifact", json!({"filename": "saved.md", "content": SAVED_TEXT})),
        ("file_write", json!({"path": "notes.txt", "content": WORKSPACE_TEXT})),
        ("set_reminder", json!({"text": REMINDER_TEXT, "at": "2199-07-01T09:30"})),
    ];
    for (tool, arguments) in calls {
        bot.say(CHAT_USER, &format!("{tool} {arguments}"));
        let expected = format!("{tool} gave");
        let reply = bot.text_containing(CHAT_USER, &expected).await;
        assert!(!reply.text.contains("\"error\""), "{}", reply.text);
    }
    for (prompt, workflow, status) in [
        (COMPLETED_TASK, "two-steps", "COMPLETED"),
        (AWAITING_TASK, "approved", "AWAITING_APPROVAL"),
        (RUNNING_TASK, "two-steps", "RUNNING"),
    ] {
        #[rustfmt::skip]
        let submit = ["task", "submit", "-p", "p", "--workflow", workflow, "--prompt", prompt];
        appliance.ctl(&submit).await.success();
        scenario.wait_for_task(prompt, status).await;
    }
    let blocked_step = Some((RUNNING_TASK.into(), "second".into()));
    (model.request_where(|it| parse_step(it) == blocked_step && !it.tool_results().is_empty()))
        .await;

    bot.say(APPROVING_USER, "current_time {}");
    bot.text_containing(APPROVING_USER, "approval").await;
    let extend =
        format!("UPDATE audit SET expires_at = {APPROVAL_EXPIRY_MS} WHERE outcome = 'awaiting'");
    assert_eq!(appliance.execute(&extend).await, 1);

    bot.say(CHAT_USER, RUNNING_MESSAGE);
    (model.request_where(|it| it.user_text().contains(RUNNING_MESSAGE))).await;
    bot.say(CHAT_USER, WAITING_MESSAGE);
    for (query, expected_count) in [
        ("SELECT COUNT(*) FROM inbox WHERE done = 0", 3),
        ("SELECT COUNT(*) FROM outbox WHERE state = 'pending'", 0),
        (
            "SELECT COUNT(*) FROM embedding_spaces WHERE is_established = 1",
            1,
        ),
    ] {
        eventually(query, async || {
            appliance.number(query).await == expected_count
        })
        .await;
    }
    let key = appliance.ctl_json(&["key", "create", "fixture", "--access", "admin"]);
    key.await["key"].as_str().unwrap().into()
}

async fn create_archive(directory: &Path, archive: &Path) {
    let mut tar = Command::new("tar");
    tar.args(["--create", "--gzip", "--numeric-owner", "--file"]);
    tar.arg(archive).arg(".").current_dir(directory);
    run(tar).await.success();
}

pub async fn copy_blobs(source: &Blobs, destination: &Blobs) {
    let blobs: Vec<_> = source.list(None).try_collect().await.unwrap();
    for blob in blobs {
        let content = source.open(&blob.key).await.unwrap();
        destination.put_as(&blob.key, content).await.unwrap();
    }
}
