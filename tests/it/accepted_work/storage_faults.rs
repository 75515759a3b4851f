//! Transient storage errors are waited out, and permanent ones fail only their own item.

use sqlx::{Connection, SqliteConnection};

use super::{ChatFixture, PERSON};
use crate::harness::{FakeModel, Gate, Reply};

const APOLOGY: &str = "Sorry, I could not finish this. My admin can find the cause in the log.";

fn start_gated_echo_model() -> (FakeModel, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |request| {
        Reply::text(format!("echo: {}", request.user_text())).behind(&held)
    });
    (model, gate)
}

/// Opens `gate` while the database is locked, and unlocks it after `failure_count` failed writes.
async fn release_replies_while_locked(fixture: &ChatFixture, gate: &Gate, failure_count: usize) {
    let url = format!("sqlite://{}/vornik.db", fixture.appliance.state().display());
    let mut connection = SqliteConnection::connect(&url).await.unwrap();
    let transaction = connection.begin_with("BEGIN IMMEDIATE").await.unwrap();
    gate.open();
    fixture
        .wait_for_log("database is locked", failure_count)
        .await;
    transaction.rollback().await.unwrap();
}

#[tokio::test]
async fn a_turn_that_meets_a_locked_database_is_counted_and_paid_for_once() {
    let (model, gate) = start_gated_echo_model();
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.stay_local();
    fixture
        .appliance
        .project("p", "chat: {messages_per_minute: 2}");
    fixture.appliance.start().await;
    fixture.bot.say(PERSON, "first");
    model.request(0).await;

    release_replies_while_locked(&fixture, &gate, 3).await;
    assert_eq!(fixture.bot.next_text(PERSON).await.text, "echo: first");
    assert_eq!(model.requests().len(), 1);
    fixture.bot.say(PERSON, "second");
    assert_eq!(fixture.bot.next_text(PERSON).await.text, "echo: second");
}

#[tokio::test]
async fn a_step_that_meets_a_locked_database_is_paid_for_once() {
    let (model, gate) = start_gated_echo_model();
    let mut fixture = ChatFixture::new(&model, &[]);
    fixture.appliance.stay_local();
    fixture.appliance.start().await;
    fixture.submit_task("work").await;
    model.request(0).await;

    release_replies_while_locked(&fixture, &gate, 2).await;
    fixture.wait_for_task_statuses(&["COMPLETED"]).await;
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_turn_that_resumes_after_a_crash_is_counted_once() {
    let (model, gate) = start_gated_echo_model();
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture
        .appliance
        .project("p", "chat: {messages_per_minute: 1}");
    fixture.appliance.start().await;
    fixture.bot.say(PERSON, "first");
    model.request(0).await;

    fixture.appliance.kill().await;
    gate.open();
    fixture.appliance.start().await;
    fixture.bot.text_containing(PERSON, "echo: first").await;
    assert!(!fixture.bot.texts(PERSON).concat().contains("more than"));
}

#[tokio::test]
async fn an_inbox_row_that_does_not_decode_fails_alone() {
    let (model, gate) = start_gated_echo_model();
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    for text in ["first", "second", "third"] {
        fixture.bot.say(PERSON, text);
    }
    fixture.bot.acknowledged().await;
    let damage = "UPDATE inbox SET event = '{' WHERE event LIKE '%second%'";
    assert_eq!(fixture.appliance.execute(damage).await, 1);
    gate.open();

    fixture.bot.text_containing(PERSON, "echo: third").await;
    assert_eq!(
        fixture.bot.texts(PERSON),
        ["echo: first", APOLOGY, "echo: third"]
    );
}

#[tokio::test]
async fn a_history_row_that_does_not_decode_costs_only_its_own_turn() {
    let model = FakeModel::echo();
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    for text in ["first", "second", "third"] {
        fixture.bot.say(PERSON, text);
        fixture.bot.next_text(PERSON).await;
    }
    let damage = r#"UPDATE messages SET body = '{' WHERE body LIKE '%"second"%'"#;
    assert_eq!(fixture.appliance.execute(damage).await, 1);

    fixture.bot.say(PERSON, "fourth");
    let request = model.request(3).await;
    assert_eq!(request.texts("user"), ["first", "third", "fourth"]);
    assert_eq!(request.texts("assistant"), ["echo: first", "echo: third"]);
}

/// Starts a daemon on SQLite whose database rejects the rows that `trigger_condition` matches.
async fn start_with_rejected_rows(model: &FakeModel, trigger_condition: &str) -> ChatFixture {
    let mut fixture = ChatFixture::new(model, &[PERSON]);
    fixture.appliance.stay_local();
    fixture.appliance.start().await;
    let trigger = format!(
        "CREATE TRIGGER reject BEFORE {trigger_condition} BEGIN SELECT RAISE(ABORT, 'rejected'); END"
    );
    fixture.appliance.execute(&trigger).await;
    fixture
}

#[tokio::test]
async fn a_permanent_sql_error_fails_one_message_with_a_reply() {
    for trigger_condition in [
        "INSERT ON messages WHEN NEW.body LIKE '%poison%'",
        "INSERT ON inbox WHEN NEW.event LIKE '%poison%'",
    ] {
        let model = FakeModel::echo();
        let fixture = start_with_rejected_rows(&model, trigger_condition).await;
        fixture.bot.say(PERSON, "poison");
        fixture.bot.say(PERSON, "next");
        assert!(
            fixture
                .bot
                .next_text(PERSON)
                .await
                .text
                .starts_with("Sorry")
        );
        assert_eq!(fixture.bot.next_text(PERSON).await.text, "echo: next");
    }
}

#[tokio::test]
async fn a_permanent_sql_error_fails_one_task() {
    let model = FakeModel::echo();
    let trigger_condition = "INSERT ON messages WHEN NEW.body LIKE '%poison%'";
    let fixture = start_with_rejected_rows(&model, trigger_condition).await;
    fixture.submit_task("poison").await;
    fixture.submit_task("next").await;
    fixture
        .wait_for_task_statuses(&["COMPLETED", "FAILED"])
        .await;
}

#[tokio::test]
async fn a_task_row_that_does_not_decode_fails_alone() {
    let (model, gate) = start_gated_echo_model();
    let mut fixture = ChatFixture::new(&model, &[]);
    fixture.appliance.settings("tasks: {max_concurrent: 1}");
    fixture.appliance.start().await;
    for prompt in ["first", "second", "third"] {
        fixture.submit_task(prompt).await;
    }
    let damage = "UPDATE tasks SET input_ids = '[' WHERE prompt = 'second'";
    assert_eq!(fixture.appliance.execute(damage).await, 1);
    gate.open();
    fixture
        .wait_for_task_statuses(&["COMPLETED", "FAILED", "COMPLETED"])
        .await;
}
