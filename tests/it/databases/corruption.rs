//! A damaged page makes the daemon not ready, with the cause and the remedy.

use std::{fs, os::unix::fs::FileExt, path::Path};

use super::database_check;
use crate::harness::{Appliance, FakeModel, FakeTelegram, Postgres, eventually, http_client, run};

const PAGE_BYTES: u64 = 4096;

fn overwrite_page(file: &Path, page_index: u64) {
    let file = fs::File::options().write(true).open(file).unwrap();
    let garbage = [0xAB; PAGE_BYTES as usize];
    file.write_all_at(&garbage, page_index * PAGE_BYTES)
        .unwrap();
}

/// Returns a stopped appliance in which the root pages that `condition` selects are damaged.
async fn create_corrupt_appliance(model: &FakeModel, condition: &str) -> Appliance {
    let mut appliance = Appliance::new(model);
    appliance.stay_local();
    appliance.project("p", "{}");
    appliance.start().await;
    appliance.stop().await;
    let query = format!("SELECT rootpage - 1 FROM sqlite_master WHERE {condition}");
    let page_index = appliance.number(&query).await.cast_unsigned();
    overwrite_page(&appliance.state().join("vornik.db"), page_index);
    appliance
}

/// Waits for `/readyz` to answer 503, and returns the body.
async fn wait_until_not_ready(appliance: &Appliance) -> String {
    let url = appliance.until_resource("listener", "Ready").await + "/readyz";
    let mut body = String::new();
    eventually("/readyz to fail", async || {
        let response = http_client().get(&url).send().await.unwrap();
        let is_unavailable = response.status() == 503;
        body = response.text().await.unwrap();
        is_unavailable
    })
    .await;
    body
}

#[tokio::test]
async fn a_damaged_inbox_page_is_reported_by_readyz_status_wait_and_doctor() {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("p_bot");
    let mut appliance = create_corrupt_appliance(&model, "name = 'inbox'").await;
    appliance.connect("p", &bot, &[42]);
    appliance.start().await;
    bot.say(42, "hello");

    let body = wait_until_not_ready(&appliance).await;
    assert!(body.contains("malformed"), "{body}");
    assert!(body.contains("vornikctl restore"), "{body}");
    for (command, exit_code) in [("status", 0), ("wait", 1)] {
        (appliance.ctl(&[command]).await.exits(exit_code))
            .says("DatabaseCorrupt")
            .says("vornikctl restore");
    }
    let check = database_check(&appliance, &[]).await;
    assert_eq!(check["outcome"], "failed");
    assert!(check["fix"].to_string().contains("vornikctl restore"));
}

#[tokio::test]
async fn status_reports_corruption_in_an_index_that_it_reads_itself() {
    let model = FakeModel::echo();
    let mut appliance = create_corrupt_appliance(&model, "name = 'outbox_failed'").await;
    appliance.start().await;
    (appliance.ctl(&["status"]).await.success()).says("DatabaseCorrupt");
}

#[tokio::test]
async fn corruption_that_only_the_doctor_detects_makes_the_daemon_not_ready() {
    let model = FakeModel::echo();
    let mut appliance = create_corrupt_appliance(&model, "name = 'logins'").await;
    appliance.start().await;
    assert_eq!(database_check(&appliance, &[]).await["outcome"], "failed");
    assert!(wait_until_not_ready(&appliance).await.contains("corrupt"));
}

#[tokio::test]
async fn corruption_that_prevents_the_start_is_logged_with_the_remedy() {
    let model = FakeModel::echo();
    for table in ["_sqlx_migrations", "generations"] {
        let appliance = create_corrupt_appliance(&model, &format!("name = '{table}'")).await;
        (run(appliance.daemon_command()).await.exits(1)).says("vornikctl restore");
    }
}

#[tokio::test]
async fn a_damaged_postgresql_page_is_reported_by_readyz_and_doctor() {
    let (model, telegram, server) = (FakeModel::echo(), FakeTelegram::start(), Postgres::start());
    let (bot, database) = (telegram.add_bot("p_bot"), server.database());
    let mut appliance = Appliance::new(&model);
    appliance.use_database(&database);
    appliance.connect("p", &bot, &[42]);
    appliance.start().await;
    bot.say(42, "first");
    bot.text_containing(42, "echo: first").await;
    appliance.stop().await;
    let file = database
        .sql("SELECT current_setting('data_directory') || '/' || pg_relation_filepath('inbox')");
    server.stop();
    overwrite_page(file.as_ref(), 0);
    server.resume();
    appliance.start().await;
    bot.say(42, "second");

    let body = wait_until_not_ready(&appliance).await;
    assert!(body.contains("invalid page"), "{body}");
    let check = database_check(&appliance, &[]).await;
    assert!(check["fix"].to_string().contains("restore the latest dump"));
}
