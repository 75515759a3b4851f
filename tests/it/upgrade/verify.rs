//! Checks what `generate` stored, and lets its unfinished work finish.

use serde_json::{Value, json};

use super::scenario::*;
use crate::harness::{FakeBot, run};

pub async fn verify_install(mut scenario: Scenario, api_key: &str) {
    scenario.appliance.start().await;
    verify_api_key(&scenario, api_key).await;
    verify_tasks(&scenario).await;
    verify_conversation(&scenario).await;
    verify_call_approval(&scenario).await;
    verify_files(&scenario).await;
    verify_memory(&scenario).await;
    verify_schedules(&scenario).await;
}

/// Sends `text` with a message id that the fixture's inbox has not seen.
fn send_message(bot: &FakeBot, user: i64, text: &str) {
    let mut message = bot.message(user, user, text);
    message["message_id"] = json!(message["message_id"].as_i64().unwrap() + 1000);
    bot.push(json!({"message": message}));
}

async fn verify_api_key(Scenario { appliance, .. }: &Scenario, api_key: &str) {
    let url = appliance.until_resource("listener", "Ready").await;
    let mut list = appliance.ctl_command(&["key", "list", "--json", "--api-url", &url]);
    list.env("VORNIK_API_KEY", api_key);
    assert_eq!(
        run(list).await.success().json()["items"][0]["name"],
        "fixture"
    );
}

async fn verify_tasks(scenario: &Scenario) {
    let awaiting = scenario
        .wait_for_task(AWAITING_TASK, "AWAITING_APPROVAL")
        .await;
    let approve = ["task", "approve", awaiting["task_id"].as_str().unwrap()];
    scenario.appliance.ctl(&approve).await.success();
    for (prompt, steps) in [
        (COMPLETED_TASK, &["first", "second"][..]),
        (RUNNING_TASK, &["first", "second"]),
        (AWAITING_TASK, &["first"]),
    ] {
        let report = scenario.wait_for_task(prompt, "COMPLETED").await;
        let expected = steps
            .iter()
            .map(|step| format!("{step} step of the {prompt}"));
        assert_eq!(
            read_outputs(scenario, &report).await,
            Vec::from_iter(expected)
        );
    }
    // Only the request that was in flight is repeated. The schedule may have become due.
    let repeated: Vec<_> = (scenario.model.requests().iter())
        .filter_map(|request| Some((parse_step(request)?, request.tool_results().len())))
        .filter(|((prompt, _), _)| prompt != "scheduled task")
        .collect();
    assert_eq!(repeated, [((RUNNING_TASK.into(), "second".into()), 1)]);
}

/// Returns the contents of a task's outputs, sorted.
async fn read_outputs(Scenario { appliance, .. }: &Scenario, report: &Value) -> Vec<String> {
    let mut contents = Vec::new();
    for output in report["outputs"].as_array().unwrap() {
        let id = output["id"].as_str().unwrap();
        let get = ["artifact", "get", "-p", "p", id, "-o", "-"];
        contents.push(appliance.ctl(&get).await.success().stdout);
    }
    contents.sort();
    contents
}

async fn verify_conversation(Scenario { bot, model, .. }: &Scenario) {
    const NEW_MESSAGE: &str = "This message is new.";
    bot.text_containing(CHAT_USER, WAITING_MESSAGE).await;
    send_message(bot, CHAT_USER, NEW_MESSAGE);
    bot.text_containing(CHAT_USER, NEW_MESSAGE).await;
    let expected = [RUNNING_MESSAGE, WAITING_MESSAGE, NEW_MESSAGE];
    assert_eq!(
        bot.texts(CHAT_USER),
        expected.map(|text| format!("echo: {text}"))
    );

    let request = model
        .request_where(|it| it.user_text().contains(NEW_MESSAGE))
        .await;
    assert!(request.texts("user")[0].contains(FIRST_MESSAGE));
    assert_eq!(
        request.texts("assistant")[0],
        format!("echo: {FIRST_MESSAGE}")
    );
    assert_eq!(request.texts("tool").len(), 4);
}

async fn verify_call_approval(Scenario { appliance, bot, .. }: &Scenario) {
    let approvals = appliance.ctl_json(&["approval", "list"]).await;
    let id = approvals["items"][0]["approval_id"].as_str().unwrap();
    send_message(bot, APPROVING_USER, &format!("/approve {id}"));
    bot.text_containing(APPROVING_USER, "current_time gave")
        .await;
    let audit = appliance
        .ctl_json(&["audit", "--tool", "current_time"])
        .await;
    assert_eq!(audit["items"][0]["outcome"], "ok");
}

async fn verify_files(Scenario { bot, .. }: &Scenario) {
    for (path, expected) in [
        ("notes.txt", WORKSPACE_TEXT),
        ("/_self/artifacts/saved.md", SAVED_TEXT),
    ] {
        send_message(
            bot,
            CHAT_USER,
            &format!("file_read {}", json!({"path": path})),
        );
        bot.text_containing(CHAT_USER, expected).await;
    }
}

async fn verify_memory(scenario: &Scenario) {
    let search = ["memory", "search", "-p", "p", "-q", "heron"];
    let found = scenario.appliance.ctl_json(&search).await;
    assert_eq!(
        [&found["tier"], &found["results"][0]["text"]],
        ["semantic", MEMORY_NOTE]
    );
    assert_eq!(scenario.embeddings.times_embedded("small", MEMORY_NOTE), 0);
}

async fn verify_schedules(Scenario { appliance, .. }: &Scenario) {
    let schedules = appliance.ctl_json(&["schedule", "list"]).await["items"].take();
    assert_eq!(schedules.as_array().unwrap().len(), 2, "{schedules:#}");
    for expected in ["0 0 29 2 *", REMINDER_TEXT, "2199-07-01T09:30"] {
        assert!(schedules.to_string().contains(expected), "{schedules:#}");
    }
}
