//! A model server that is down is waited out.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Duration,
};

use serde_json::json;
use tokio::time::{Instant, sleep_until};

use super::{ChatFixture, PERSON};
use crate::harness::{FakeModel, Reply, http_client};

const DELAY_NOTICE: &str = "I have your message, and will answer it when the model is back";

/// A model that responds with `status` while the returned flag is set, and otherwise echoes.
fn start_failing_model(status: u16) -> (FakeModel, Arc<AtomicBool>) {
    let is_down = Arc::new(AtomicBool::new(true));
    let flag = is_down.clone();
    let model = FakeModel::start(move |request| match flag.load(SeqCst) {
        true => Reply::error(status, "no capacity"),
        false => Reply::text(format!("echo: {:.20}", request.user_text())),
    });
    (model, is_down)
}

async fn fetch_metrics(fixture: &ChatFixture) -> String {
    let url = fixture.appliance.until_resource("listener", "Ready").await;
    let created = fixture.appliance.ctl(&["key", "create", "metrics"]).await;
    let request = http_client().get(format!("{url}/metrics"));
    let response = request.bearer_auth(created.success().stdout.trim()).send();
    response.await.unwrap().text().await.unwrap()
}

#[tokio::test]
async fn fifty_people_and_a_schedule_are_answered_after_a_two_minute_outage() {
    const SUBSCRIBER: i64 = -1;
    let (model, is_down) = start_failing_model(503);
    let people = Vec::from_iter(1..=50);
    let mut fixture = ChatFixture::new(&model, &people);
    fixture.bot.open_chat(SUBSCRIBER);
    let schedule = json!({"name": "digest", "cron": "* * * * *", "prompt": "Digest", "destination": {"telegram": SUBSCRIBER}});
    fixture
        .appliance
        .project("p", json!({"schedules": [schedule]}));
    fixture.appliance.start().await;

    let recovery_at = Instant::now() + Duration::from_secs(120);
    for &person in &people {
        fixture.bot.say(person, &format!("question {person}"));
    }
    for &person in &people {
        let notice = fixture.bot.next_text(person).await.text;
        assert!(notice.contains(DELAY_NOTICE), "{notice}");
    }
    sleep_until(recovery_at).await;
    assert_eq!(fixture.list_task_statuses().await.len(), 1);
    is_down.store(false, SeqCst);

    for &person in &people {
        let answer = fixture.bot.next_text(person).await.text;
        assert_eq!(answer, format!("echo: question {person}"));
    }
    let report = fixture.bot.next_text(SUBSCRIBER).await.text;
    assert!(report.contains("completed"), "{report}");
}

#[tokio::test]
async fn an_outage_and_its_end_show_in_status_metrics_and_the_admin_chat() {
    const ADMIN: i64 = -2;
    const GAUGE: &str = r#"vornik_model_unavailable{model="fake"} 1"#;
    let (model, is_down) = start_failing_model(500);
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.bot.open_chat(ADMIN);
    let notify = json!({"project": "p", "destination": {"telegram": ADMIN}});
    fixture
        .appliance
        .settings(json!({"reconcile": {"notify": notify}}));
    fixture.appliance.start().await;

    fixture.bot.say(PERSON, "hello");
    let notice = fixture.bot.next_text(PERSON).await.text;
    assert!(notice.contains(DELAY_NOTICE), "{notice}");
    let alert = fixture.bot.text_containing(ADMIN, "has been unavailable");
    assert!(alert.await.text.contains("no capacity"));
    let status = fixture.appliance.ctl(&["status"]).await;
    status
        .says("The model `fake` has been unavailable")
        .says("no capacity");
    assert!(fetch_metrics(&fixture).await.contains(GAUGE));

    // No waiting work is left, so only the daemon's own probe can detect the recovery.
    fixture.bot.say(PERSON, "/cancel");
    fixture.bot.text_containing(PERSON, "Stopped.").await;
    is_down.store(false, SeqCst);
    fixture.bot.text_containing(ADMIN, "ended after").await;
    let status = fixture.appliance.ctl_json(&["status"]).await;
    assert_eq!(status["model_outages"], json!([]));
    assert!(!fetch_metrics(&fixture).await.contains(GAUGE));
    let alerts = fixture.bot.texts(ADMIN).concat();
    assert_eq!(alerts.matches("has been unavailable").count(), 1);
}

#[tokio::test]
async fn a_rate_limited_task_waits_without_holding_a_slot() {
    let (model, is_down) = start_failing_model(429);
    let mut fixture = ChatFixture::new(&model, &[]);
    fixture.appliance.settings("tasks: {max_concurrent: 1}");
    fixture.appliance.start().await;

    fixture.submit_task("first").await;
    fixture.submit_task("second").await;
    fixture
        .wait_for_task_statuses(&["WAITING_TO_RETRY"; 2])
        .await;
    is_down.store(false, SeqCst);
    fixture.wait_for_task_statuses(&["COMPLETED"; 2]).await;
}

#[tokio::test]
async fn a_task_fails_with_the_cause_after_the_outage_timeout() {
    let (model, _) = start_failing_model(503);
    let mut fixture = ChatFixture::new(&model, &[]);
    fixture.appliance.settings("tasks: {outage_timeout: 3s}");
    fixture.appliance.start().await;

    let submit = ["task", "submit", "-p", "p", "--prompt", "work", "--wait"];
    fixture
        .appliance
        .ctl(&submit)
        .await
        .exits(1)
        .says("no capacity");
    assert!(fixture.appliance.log().matches("the task waits").count() >= 2);
}

#[tokio::test]
async fn a_person_is_told_of_a_delay_once_across_a_restart() {
    let (model, is_down) = start_failing_model(503);
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    fixture.bot.say(PERSON, "hello");
    let notice = fixture.bot.next_text(PERSON).await.text;
    assert!(notice.contains(DELAY_NOTICE), "{notice}");

    fixture.appliance.restart().await;
    fixture.wait_for_log("a turn waits for its model", 2).await;
    is_down.store(false, SeqCst);
    assert_eq!(fixture.bot.next_text(PERSON).await.text, "echo: hello");
}

#[tokio::test]
async fn a_message_waits_while_a_generation_briefly_has_no_model() {
    let model = FakeModel::echo();
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    fixture.appliance.settings("chat: null");
    fixture.appliance.reload().await;
    fixture.bot.say(PERSON, "hello");
    assert!(
        fixture
            .bot
            .next_text(PERSON)
            .await
            .text
            .contains(DELAY_NOTICE)
    );

    let chat = json!({"endpoint": model.endpoint(), "model": "fake"});
    fixture.appliance.settings(json!({"chat": chat}));
    assert_eq!(fixture.bot.next_text(PERSON).await.text, "echo: hello");
}

#[tokio::test]
async fn a_fallback_answers_without_another_call_to_a_hung_model() {
    let model = FakeModel::start(|request| match request.model() {
        "spare" => Reply::text("from the fallback"),
        _ => Reply::text("half of an answer").stall_midway(),
    });
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    let settings =
        "{chat: {stall_timeout: 1s}, models: {catalog: [{name: fake, fallback: spare}]}}";
    fixture.appliance.settings(settings);
    fixture.appliance.start().await;
    for text in ["first", "second"] {
        let chat = fixture.appliance.ctl(&["chat", "-p", "p", text]).await;
        chat.success().says("from the fallback");
    }

    let mut requests = model.requests();
    requests.retain(|request| request.user_text() == "second");
    assert!(requests.iter().all(|request| request.model() == "spare"));
}

#[tokio::test]
async fn a_sender_who_is_delisted_during_an_outage_is_not_answered() {
    let (model, is_down) = start_failing_model(503);
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    fixture.bot.say(PERSON, "hello");
    fixture.bot.text_containing(PERSON, DELAY_NOTICE).await;

    (fixture.appliance).project("p", "telegram: {sender_allowlist: [1]}");
    fixture.wait_for_log("holding inbox item", 1).await;
    is_down.store(false, SeqCst);
    fixture.bot.say(1, "other");
    fixture.bot.text_containing(1, "echo: other").await;
    assert_eq!(fixture.bot.texts(PERSON).len(), 1);
}
