//! Calls that wait for a person.

use serde_json::{Value, json};

use super::{assert_has, audit, turn};
use crate::{
    harness::{Appliance, FakeModel, FakeTelegram, eventually},
    tools::obedient,
};

const WRITE: &str = r#"[["current_time", {}], ["file_write", {"path": "f", "content": "x"}]]"#;

fn cautious(model: &FakeModel) -> Appliance {
    let appliance = Appliance::new(model);
    appliance.project(
        "a",
        "{maxConcurrentTasks: 1, permissions: {requireApproval: [file_write]}}",
    );
    appliance
}

/// The id of the one request that waits.
async fn request(appliance: &Appliance) -> String {
    let mut waiting = Value::Null;
    eventually("a request for approval", async || {
        waiting = appliance.ctl_json(&["approval", "list"]).await["items"].take();
        waiting != json!([])
    })
    .await;
    assert_eq!(waiting.as_array().unwrap().len(), 1);
    waiting[0]["approval_id"].as_str().unwrap().into()
}

async fn submit(appliance: &Appliance) -> String {
    let task = appliance
        .ctl_json(&["task", "submit", "-p", "a", "--prompt", WRITE])
        .await;
    task["task_id"].as_str().unwrap().into()
}

#[tokio::test]
async fn an_allowed_person_approves_in_chat_after_a_crash_and_the_call_runs_once() {
    let model = FakeModel::start(obedient);
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("a_bot");
    let mut appliance = cautious(&model);
    appliance.connect("a", &bot, &[42]);
    appliance.start().await;

    bot.say(42, WRITE);
    bot.text_containing(42, r#"{"path":"f","content":"x"}"#)
        .await;
    let id = request(&appliance).await;
    appliance.restart().await;
    assert!(!appliance.log().contains("cut off"), "the stop waited");
    appliance.kill().await;
    appliance.start().await;

    bot.say(7, &format!("/approve {id}"));
    bot.say(42, "[]");
    bot.text_containing(42, "still waiting").await;
    assert_eq!(request(&appliance).await, id);
    bot.say(42, &format!("/approve {id}"));
    bot.text_containing(42, "Wrote 1 bytes").await;
    bot.say(42, &format!("/reject {id}"));
    bot.text_containing(42, "it was approved by telegram:42")
        .await;

    let trail = audit(&appliance, &[]).await;
    assert_eq!(trail.len(), 2);
    assert_eq!(
        [&trail[1]["outcome"], &trail[1]["decision"]],
        ["ok", "approved by telegram:42"]
    );

    bot.say(42, WRITE);
    request(&appliance).await;
    bot.say(42, "/cancel");
    eventually("the request to be withdrawn", async || {
        !audit(&appliance, &["--outcome", "rejected"])
            .await
            .is_empty()
    })
    .await;
}

#[tokio::test]
async fn a_calls_buttons_and_id_work_only_in_the_chat_that_was_asked() {
    const GROUP: i64 = -5;
    let model = FakeModel::start(obedient);
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("a_bot");
    let mut appliance = cautious(&model);
    appliance.connect("a", &bot, &[42, 43]);
    appliance.start().await;

    bot.say_in(GROUP, 42, &format!("@a_bot {WRITE}"));
    let question = bot.text_containing(GROUP, "need approval").await;
    let id = request(&appliance).await;
    bot.press(7, &question, "Reject");
    bot.say(43, &format!("/reject {id}"));
    bot.text_containing(43, "in this chat").await;
    bot.press(43, &question, "Approve");
    bot.text_containing(GROUP, "Wrote 1 bytes").await;

    let task = json!([["create_task", {"prompt": WRITE}]]);
    bot.say(42, &task.to_string());
    let question = bot.text_containing(42, "needs approval").await;
    bot.press(42, &question, "Approve");
    bot.text_containing(42, "completed").await;

    submit(&appliance).await;
    let id = request(&appliance).await;
    bot.say(42, &format!("/approve {id}"));
    bot.text_containing(42, "in this chat").await;
    assert_eq!(request(&appliance).await, id);
}

#[tokio::test]
async fn a_waiting_task_holds_no_slot_outlasts_a_restart_and_is_answered_by_command() {
    let model = FakeModel::start(obedient);
    let mut appliance = cautious(&model);
    appliance.start().await;

    let task = submit(&appliance).await;
    request(&appliance).await;
    appliance
        .ctl(&["task", "submit", "-p", "a", "--prompt", "[]", "--wait"])
        .await
        .success();
    appliance.restart().await;
    let report = appliance.ctl(&["task", "get", &task]).await;
    report.says("AWAITING_APPROVAL").says("file_write");
    appliance.ctl(&["task", "approve", &task]).await.success();
    appliance
        .ctl(&["task", "tail", &task])
        .await
        .success()
        .says("Wrote 1 bytes");

    let task = submit(&appliance).await;
    request(&appliance).await;
    appliance
        .ctl(&["task", "reject", &task, "--reason", "not today"])
        .await
        .success();
    appliance
        .ctl(&["task", "tail", &task])
        .await
        .says("rejected by an admin: not today");

    let task = submit(&appliance).await;
    let id = request(&appliance).await;
    appliance.ctl(&["task", "cancel", &task]).await.success();
    appliance
        .ctl(&["approval", "approve", &id])
        .await
        .exits(1)
        .says("withdrawn");
    appliance
        .ctl(&["approval", "approve", "call_0"])
        .await
        .exits(1)
        .says("no approval request");

    let task = submit(&appliance).await;
    let id = request(&appliance).await;
    appliance.project("a", "permissions: {deniedTools: [file_write]}");
    appliance.reload().await;
    appliance.ctl(&["approval", "approve", &id]).await.success();
    appliance
        .ctl(&["task", "tail", &task])
        .await
        .says("is not allowed here");
}

#[tokio::test]
async fn enforcement_stops_calls_from_a_risk_up_and_silence_means_no() {
    let model = FakeModel::start(obedient);
    let mut appliance = Appliance::new(&model);
    appliance.settings("intentjudge: {enforce: medium}");
    appliance.project("a", "{}");
    appliance.start().await;

    let calls = json!([["file_list", {}], ["file_read", {"path": ".env"}]]);
    let approve = async {
        let id = request(&appliance).await;
        appliance
            .ctl(&["approval", "list"])
            .await
            .says(r#"{"path":".env"}"#);
        appliance.ctl(&["approval", "approve", &id]).await.success();
    };
    tokio::join!(turn(&appliance, "c", calls.clone()), approve);
    let trail = audit(&appliance, &[]).await;
    assert!(trail[0]["approval_id"].is_null());
    assert_eq!(
        [&trail[1]["decision"], &trail[1]["outcome"]],
        ["approved by an admin", "error"]
    );

    // The wait is longer than the turn and the step may take, and counts against neither.
    appliance.settings("{intentjudge: {approval_timeout: 6s}, chat: {turn_timeout: 5s}}");
    appliance.write(
        "workflows/peek.md",
        "---\nname: peek\ndescription: Peeks.\nversion: 1.0.0\nentrypoint: read\nsteps:\n  \
        read: {type: tool, tool: file_read, arguments: {path: .env}, timeout: 5s}\n---\n",
    );
    appliance.reload().await;
    let submit = [
        "task",
        "submit",
        "-p",
        "a",
        "--workflow",
        "peek",
        "--prompt",
        "go",
        "--wait",
    ];
    let ((results, _), task) = tokio::join!(turn(&appliance, "c", calls), appliance.ctl(&submit));
    assert_has(&results[1], "not approved in time");
    task.exits(1).says("not approved in time");
}
