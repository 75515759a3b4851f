//! Which task runs when.

use super::*;
use crate::harness::Gate;

/// Holds every answer until the gate opens.
fn held_model() -> (FakeModel, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    (
        FakeModel::start(move |_| Reply::text("Done.").behind(&held)),
        gate,
    )
}

#[tokio::test]
async fn projects_take_turns_and_each_runs_its_most_urgent_task_first() {
    let (model, gate) = held_model();
    let mut appliance = appliance(&model, "{}");
    appliance.project("q", "{}");
    appliance.settings("tasks: {max_concurrent: 1}");
    appliance.start().await;
    for (project, prompt, priority) in [
        ("p", "first", "50"),
        ("p", "p-low", "10"),
        ("p", "p-old", "90"),
        ("p", "p-new", "90"),
        ("q", "q-low", "0"),
        ("q", "q-high", "1"),
    ] {
        appliance
            .submit_with(&["-p", project, "--prompt", prompt, "--priority", priority])
            .await;
    }
    gate.open();
    model.request(5).await;
    let order: Vec<String> = model
        .requests()
        .iter()
        .map(|request| prompt(request))
        .collect();
    assert_eq!(order.join(" "), "first p-old q-high p-new q-low p-low");
}

#[tokio::test]
async fn a_project_runs_no_more_than_its_limit_which_can_be_raised_live() {
    let (model, _closed) = held_model();
    let mut appliance = appliance(&model, "maxConcurrentTasks: 1");
    appliance.project("q", "{}");
    appliance.start().await;
    appliance.submit("quick-task", "first").await;
    let second = appliance.submit("quick-task", "second").await;
    let other = appliance
        .submit_with(&["-p", "q", "--prompt", "other"])
        .await;
    appliance.until(&other, "RUNNING").await;
    assert_eq!(appliance.task(&second).await["status"], "QUEUED");
    appliance.project("p", "maxConcurrentTasks: 2");
    appliance.until(&second, "RUNNING").await;
    appliance.kill().await;
}

#[tokio::test]
async fn a_key_gives_one_task_and_a_cancelled_task_can_be_retried() {
    let (model, gate) = held_model();
    let mut appliance = appliance(&model, "{}");
    appliance.project("q", "{}");
    appliance.start().await;
    let submit = async |project| {
        appliance
            .submit_with(&["-p", project, "--prompt", "Go", "--idempotency-key", "k"])
            .await
    };
    let (id, again) = tokio::join!(submit("p"), submit("p"));
    assert_eq!(id, again);
    assert_ne!(id, submit("q").await);

    appliance
        .ctl(&["task", "retry", &id])
        .await
        .exits(1)
        .says("only a failed or cancelled");
    assert_eq!(
        appliance.ctl_json(&["task", "cancel", &id]).await["status"],
        "CANCELLED"
    );
    appliance
        .ctl(&["task", "cancel", &id])
        .await
        .exits(1)
        .says("already ended");
    gate.open();
    appliance.ctl(&["task", "retry", &id]).await.success();
    appliance
        .ctl(&["task", "tail", &id])
        .await
        .success()
        .says("Done.");
}

#[tokio::test]
async fn tail_shows_a_childs_tool_call_before_its_step_ends() {
    use tokio::io::{AsyncBufReadExt, BufReader};

    let (start, finish) = (Gate::default(), Gate::default());
    let gates = (start.clone(), finish.clone());
    let model = FakeModel::start(move |request| {
        match (step(request).as_str(), request.tool_results().len()) {
            ("route", _) => {
                act(request, &[delegate("quick-task", "Go")], "Routed.").behind(&gates.0)
            }
            (_, 0) => Reply::call("file_list", "{}"),
            _ => Reply::text("Done.").behind(&gates.1),
        }
    });
    let mut appliance = appliance(&model, "permissions: {allowedTools: [delegate]}");
    appliance.start().await;
    let id = appliance.submit("adaptive", "Go").await;
    let mut command = tokio::process::Command::from(appliance.ctl_command(&["task", "tail", &id]));
    let piped = std::process::Stdio::piped;
    let mut tail = command
        .stdout(piped())
        .stderr(piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(tail.stderr.take().unwrap()).lines();
    for (awaited, gate) in [("route: started", start), ("]   file_list {}", finish)] {
        let seen = async { while !lines.next_line().await.unwrap().unwrap().contains(awaited) {} };
        crate::harness::within(awaited, seen).await;
        gate.open();
    }
    assert!(tail.wait().await.unwrap().success());
}
