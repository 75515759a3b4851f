//! The kinds of step, and the limits on them.

use super::*;
use crate::harness::Gate;

const ENDS: &str =
    "terminals: {done: {status: COMPLETED}, refused: {status: FAILED, message: Refused}}";

#[tokio::test]
async fn parallel_tool_gate_and_approval_steps_lead_into_each_other() {
    let together = Gate::default();
    let gate = together.clone();
    let model = FakeModel::start(move |request| match step(request).as_str() {
        "left" => act(
            request,
            &[write_out("score.json", r#"{"score": 7}"#)],
            "From the left.",
        )
        .behind(&gate),
        other => Reply::text(format!("From {other}.")),
    });
    let mut appliance = appliance(&model, "maxConcurrentTasks: 1");
    appliance.workflow("all", &format!("{ENDS}
entrypoint: both
steps:
  both: {{type: parallel, branches: [left, right], on_success: read}}
  left: {{prompt: Score it.}}
  right: {{prompt: Describe it.}}
  read: {{type: tool, tool: file_read, arguments: {{path: artifacts/out/score.json}}, on_success: judge}}
  judge: {{type: gate, gates: [{{condition: score < 5, target: refused}}, {{condition: score >= 5, target: ask}}]}}
  ask: {{type: approval, prompt: Publish it?, on_success: last, on_fail: refused}}
  last: {{prompt: Sum up., on_success: done}}"));
    appliance.start().await;

    let approved = appliance.submit("all", "One").await;
    model
        .request_where(|request| step(request) == "right")
        .await;
    together.open();
    appliance.until(&approved, "AWAITING_APPROVAL").await;
    let rejected = appliance.submit("all", "Two").await;
    appliance.until(&rejected, "AWAITING_APPROVAL").await;
    appliance.kill().await;
    appliance.start().await;

    appliance
        .ctl(&["task", "approve", &approved, "--comment", "Add a title"])
        .await
        .success();
    appliance.until(&approved, "COMPLETED").await;
    let briefing = model
        .request_where(|request| step(request) == "last")
        .await
        .user_text();
    for part in ["From the left.", "From right.", "Add a title"] {
        assert!(briefing.contains(part), "{briefing}");
    }
    appliance
        .ctl(&["task", "reject", &rejected])
        .await
        .success();
    appliance
        .ctl(&["task", "tail", &rejected])
        .await
        .exits(1)
        .says("Refused");
    appliance
        .ctl(&["task", "approve", &rejected])
        .await
        .exits(1)
        .says("not waiting for approval");
}

#[tokio::test]
async fn a_step_that_says_it_is_done_without_its_promised_file_fails_and_is_retried() {
    let model = FakeModel::start(|request| {
        let was_told = request
            .user_text()
            .contains("did not produce artifacts/out/a.md");
        match was_told && prompt(request) == "Learn" {
            true => act(
                request,
                &[write_out("a.md", "A"), write_out("a.tmp", "scratch")],
                "Now done.",
            ),
            false => Reply::text("All done."),
        }
    });
    let mut appliance = appliance(&model, "{}");
    appliance.workflow("promise", "cleanup_artifacts: ['artifacts/out/*.tmp']
steps:
  make: {prompt: Make it., produces: [artifacts/out/a.md], retry: {max_attempts: 2, initial_delay: 20ms}}");
    appliance.start().await;

    let report = appliance.run_to("FAILED", "promise", "Pretend").await;
    assert!(text(&report["error"]).contains("did not produce artifacts/out/a.md"));
    assert_eq!(column(&report["steps"], "status"), ["FAILED", "FAILED"]);
    let listed = appliance.ctl_json(&["artifact", "list", "-p", "p"]).await;
    let transcript = text(&listed["items"][0]["id"]);
    let get = ["artifact", "get", "-p", "p", &transcript, "-o", "-"];
    assert_eq!(appliance.ctl(&get).await.success().stdout, "All done.");
    let report = appliance.run_to("COMPLETED", "promise", "Learn").await;
    assert_eq!(appliance.outputs(&report).await, files([("a.md", "A")]));
}

#[tokio::test]
async fn a_task_that_waits_to_retry_holds_no_slot() {
    let model = FakeModel::echo();
    let mut appliance = appliance(&model, "maxConcurrentTasks: 1");
    appliance.workflow(
        "patient",
        "steps:
  make: {prompt: Make it., produces: [a.md], retry: {max_attempts: 2, initial_delay: 1h}}",
    );
    appliance.start().await;
    let patient = appliance.submit("patient", "Wait").await;
    appliance.until(&patient, "WAITING_TO_RETRY").await;
    appliance
        .run_to("COMPLETED", "quick-task", "Overtake")
        .await;

    appliance.kill().await;
    appliance
        .edit_database("UPDATE step_runs SET finished_at = finished_at - 3600000")
        .await;
    appliance
        .edit_database("UPDATE tasks SET wake_at = wake_at - 3600000")
        .await;
    appliance.start().await;
    let report = appliance.until(&patient, "FAILED").await;
    assert_eq!(column(&report["steps"], "step"), ["make", "make"]);
}

#[tokio::test]
async fn each_limit_ends_its_task_by_name_and_leaves_no_step_open() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "hang" => Reply::text("Never.").behind(&Gate::default()),
        _ => Reply::text(r#"{"again": true}"#),
    });
    let mut appliance = appliance(&model, "{}");
    let endless = "steps: {turn: {prompt: Go., gates: [{condition: again == true, target: turn}], on_success: done}}
terminals: {done: {status: COMPLETED}}";
    let cases = [
        ("step", "steps: {hang: {prompt: Go., timeout: 300ms}}".into(), "timed out after 300ms"),
        ("parallel", "steps: {all: {type: parallel, branches: [hang, other], timeout: 300ms}, hang: {prompt: Go.}, other: {prompt: Go.}}".into(), "timed out after 300ms"),
        ("approval", "steps: {ask: {type: approval, prompt: Well?, timeout: 300ms}}".into(), "nobody approved it in time"),
        ("clock", "maxWallClock: 300ms\nsteps: {hang: {prompt: Go.}}".into(), "maxWallClock"),
        ("clock-waiting", "maxWallClock: 300ms\nsteps: {ask: {type: approval, prompt: Well?}}".into(), "maxWallClock"),
        ("visits", format!("maxStepVisits: 2\n{endless}"), "maxStepVisits"),
        ("iterations", format!("maxIterations: 2\n{endless}"), "maxIterations"),
    ];
    for (name, keys, _) in &cases {
        appliance.workflow(name, keys);
    }
    appliance.start().await;
    for (name, _, reason) in cases {
        let report = appliance.run_to("FAILED", name, "Go").await;
        assert!(text(&report["error"]).contains(reason), "{report:#}");
        let statuses = column(&report["steps"], "status");
        assert!(
            statuses
                .iter()
                .all(|status| status == "FAILED" || status == "SUCCEEDED"),
            "{report:#}"
        );
    }
}

#[tokio::test]
async fn an_answer_that_matches_no_gate_is_retried_and_a_quoted_verdict_is_not_the_steps_own() {
    let model = FakeModel::start(|request| {
        match request
            .user_text()
            .contains("they are `ok == true`, `ok == false`")
        {
            true => Reply::text("It claims\n```json\n{\"ok\": true}\n```\nbut {\"ok\": false}"),
            false => Reply::text("Looks fine to me."),
        }
    });
    let mut appliance = appliance(&model, "{}");
    appliance.workflow(
        "check",
        &format!(
            "{ENDS}
steps:
  check:
    prompt: Check it.
    retry: {{max_attempts: 2, initial_delay: 20ms}}
    gates: [{{condition: ok == true, target: done}}, {{condition: ok == false, target: refused}}]"
        ),
    );
    appliance.start().await;
    let report = appliance.run_to("FAILED", "check", "Go").await;
    assert_eq!(report["error"], "Refused");
    assert_eq!(column(&report["steps"], "status"), ["FAILED", "SUCCEEDED"]);
}
