//! A generation that is soon reverted fails no task, and costs no scheduled run or approval request.

use super::*;
use crate::harness::{FakeTelegram, Gate};

const PERSON: i64 = 42;
const EXPIRE_GRACE_PERIOD: &str = "UPDATE generations SET created_at = created_at - 600000";

/// A task whose first step has written a file of 100 kB, and awaits its final reply.
struct TaskFixture {
    appliance: Appliance,
    model: FakeModel,
    first_reply: Gate,
    task_id: String,
}

impl TaskFixture {
    async fn start(second_step: &str) -> Self {
        let first_reply = Gate::default();
        let gate = first_reply.clone();
        let model = FakeModel::start(move |request| {
            let calls = [write_out("big.txt", &"x".repeat(100_000))];
            match (step(request).as_str(), request.tool_results().len()) {
                ("first", 0) => act(request, &calls, ""),
                ("first", _) => Reply::text("Written.").behind(&gate),
                _ => Reply::text("Done."),
            }
        });
        let mut appliance = appliance(&model, "{swarmId: team}");
        appliance.write(
            "swarms/team.md",
            "---\nroles: [{name: lead}, {name: clerk}]\n---\n",
        );
        appliance.workflow(
            "two",
            &format!("steps: {{first: {{prompt: Go.}}, second: {second_step}}}"),
        );
        appliance.start().await;
        let task_id = appliance.submit("two", "Go").await;
        model.request(1).await;
        Self {
            appliance,
            model,
            first_reply,
            task_id,
        }
    }

    /// Makes `change` live, lets the task go on, and waits until it is suspended.
    async fn suspend_by(&self, change: impl FnOnce(&Appliance)) {
        change(&self.appliance);
        self.appliance.reload().await;
        self.first_reply.open();
        self.appliance
            .until(&self.task_id, "WAITING_TO_RETRY")
            .await;
    }

    async fn assert_completes_after_rollback(&self) {
        (self.appliance.ctl(&["config", "rollback", "1"]).await).success();
        let report = self.appliance.until(&self.task_id, "COMPLETED").await;
        assert_eq!(column(&report["steps"], "status"), ["SUCCEEDED"; 2]);
        assert_eq!(column(&report["outputs"], "original_name"), ["big.txt"]);
    }
}

fn remove_role(appliance: &Appliance) {
    appliance.remove("workflows/two.md");
    appliance.write("swarms/team.md", "---\nroles: [{name: lead}]\n---\n");
}

#[tokio::test]
async fn a_task_outlasts_the_removal_of_its_role() {
    let fixture = TaskFixture::start("{role: clerk, prompt: Go.}").await;
    fixture.suspend_by(remove_role).await;
    fixture.assert_completes_after_rollback().await;
    assert_eq!(fixture.model.requests().len(), 3);
}

#[tokio::test]
async fn a_task_fails_once_its_role_has_been_missing_for_the_grace_period() {
    let fixture = TaskFixture::start("{role: clerk, prompt: Go.}").await;
    fixture.suspend_by(remove_role).await;
    fixture.appliance.edit_database(EXPIRE_GRACE_PERIOD).await;
    let report = fixture.appliance.until(&fixture.task_id, "FAILED").await;
    assert!(text(&report["error"]).contains("has no role `clerk`"));
}

#[tokio::test]
async fn a_task_outlasts_the_removal_of_the_model() {
    let fixture = TaskFixture::start("{prompt: Go.}").await;
    fixture.suspend_by(|it| it.settings("chat: null")).await;
    fixture.assert_completes_after_rollback().await;
}

#[tokio::test]
async fn a_task_outlasts_a_lower_budget() {
    let fixture = TaskFixture::start("{prompt: Go.}").await;
    let budget = "budget: {monthly: {hard_tokens: 1}}";
    fixture.suspend_by(|it| it.project("p", budget)).await;
    fixture.assert_completes_after_rollback().await;
}

#[tokio::test]
async fn a_tool_step_outlasts_the_denial_of_its_tool() {
    let fixture = TaskFixture::start("{type: tool, tool: current_time}").await;
    let denial = "permissions: {deniedTools: [current_time]}";
    fixture.suspend_by(|it| it.project("p", denial)).await;
    fixture.assert_completes_after_rollback().await;
}

#[tokio::test]
async fn outputs_outlast_a_lower_workspace_size() {
    let fixture = TaskFixture::start("{prompt: Go.}").await;
    let limit = "runtime: {workspace_size: 64KiB}";
    fixture.suspend_by(|it| it.settings(limit)).await;
    fixture.assert_completes_after_rollback().await;
}

/// Lets a run of the declared schedule fall due while the project's schedules are `replacement`.
async fn assert_missed_run_is_caught_up(replacement: Value) {
    let model = FakeModel::echo();
    let schedule = json!({"name": "digest", "prompt": "Digest", "cron": "0 0 29 2 *"});
    let mut appliance = appliance(&model, &json!({"schedules": [schedule]}).to_string());
    appliance.start().await;
    assert_eq!(appliance.schedules().await.len(), 1);
    appliance.kill().await;
    appliance
        .edit_database("UPDATE schedules SET next_at = 1456704000000")
        .await;
    appliance.project("p", json!({"schedules": replacement}));
    appliance.start().await;
    appliance.schedules().await;
    assert!(appliance.tasks().await.is_empty());

    appliance.project("p", json!({"schedules": [schedule]}));
    eventually("the missed run", async || {
        appliance.tasks().await.len() == 1
    })
    .await;
}

#[tokio::test]
async fn a_schedule_that_returns_to_the_tree_catches_up() {
    assert_missed_run_is_caught_up(json!([])).await;
}

#[tokio::test]
async fn a_schedule_that_returns_to_its_timing_catches_up() {
    let other_timing = json!({"name": "digest", "prompt": "Digest", "cron": "1 0 29 2 *"});
    assert_missed_run_is_caught_up(json!([other_timing])).await;
}

#[tokio::test]
async fn a_task_set_from_chat_waits_for_its_workflow_to_return() {
    let (model, telegram) = (FakeModel::start(obey), FakeTelegram::start());
    let bot = telegram.add_bot("p_bot");
    let mut appliance = appliance(&model, "{}");
    appliance.connect("p", &bot, &[PERSON]);
    appliance.workflow("own", "steps: {only: {prompt: Go.}}");
    appliance.start().await;
    let reminder = json!({"text": "Report", "in": "1h", "as_task": true, "workflow_id": "own"});
    bot.say(PERSON, &format!("set_reminder {reminder}"));
    bot.text_containing(PERSON, "reminder_id").await;
    appliance.kill().await;
    appliance
        .edit_database("UPDATE schedules SET next_at = 1456704000000")
        .await;
    appliance.remove("workflows/own.md");
    appliance.start().await;
    let paused = column(&appliance.schedules().await.into(), "paused");
    assert_eq!(paused, ["its workflow `own` is not in the tree"]);

    appliance.workflow("own", "steps: {only: {prompt: Go.}}");
    eventually("the run", async || appliance.tasks().await.len() == 1).await;
}

/// Takes the requester off the allow-list while a task reaches `second_step`, which needs approval.
async fn assert_approval_is_requested_after_return(second_step: &str) {
    let (first_reply, telegram) = (Gate::default(), FakeTelegram::start());
    let gate = first_reply.clone();
    let model = FakeModel::start(move |request| match step(request).as_str() {
        "first" => Reply::text("Done.").behind(&gate),
        _ => obey(request),
    });
    let bot = telegram.add_bot("p_bot");
    let mut appliance = appliance(&model, "permissions: {requireApproval: [current_time]}");
    appliance.connect("p", &bot, &[PERSON]);
    appliance.workflow(
        "two",
        &format!("steps: {{first: {{prompt: Go.}}, second: {second_step}}}"),
    );
    appliance.start().await;
    bot.say(
        PERSON,
        r#"create_task {"prompt": "Go", "workflow_id": "two"}"#,
    );
    bot.text_containing(PERSON, "task_id").await;
    let task_id = text(&appliance.tasks().await[0]["task_id"]);
    appliance.connect("p", &bot, &[]);
    appliance.reload().await;
    first_reply.open();
    appliance.until(&task_id, "AWAITING_APPROVAL").await;

    appliance.connect("p", &bot, &[PERSON]);
    bot.text_containing(PERSON, "needs approval").await;
}

#[tokio::test]
async fn an_approval_step_asks_a_requester_who_returns_to_the_allow_list() {
    assert_approval_is_requested_after_return("{type: approval, prompt: Publish?}").await;
}

#[tokio::test]
async fn a_tool_call_asks_a_requester_who_returns_to_the_allow_list() {
    assert_approval_is_requested_after_return("{type: tool, tool: current_time}").await;
}
