//! Parents and children.

use super::*;

const DELEGATES: &str = "permissions: {allowedTools: [delegate, run_shell]}";

#[tokio::test]
async fn a_waiting_parent_holds_no_slot_and_is_handed_its_childrens_files() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "split" => act(request, &[delegate("quick-task", "Part")], "Split."),
        "work" => act(request, &[write_out("part.md", "a part")], "Made a part."),
        _ => {
            let staged = briefed(request, "\"artifacts/in/").replace('"', "");
            let read = request
                .tool_results()
                .first()
                .map(|file| file.content.clone());
            let calls = [
                (
                    "file_read",
                    json!({"path": format!("artifacts/in/{staged}")}),
                ),
                write_out(
                    "whole.md",
                    &format!("{} and more", read.unwrap_or_default()),
                ),
            ];
            act(request, &calls, "Merged.")
        }
    });
    let mut appliance = appliance(&model, DELEGATES);
    appliance.settings("tasks: {max_concurrent: 1}");
    appliance.workflow(
        "merge",
        "resume_after_children: true
entrypoint: split
steps:
  split: {prompt: Split., on_success: merge}
  merge:
    prompt: Merge.
    stage_child_artifacts: true
    gates: [{condition: \"inputArtifactsSummary[0].status == 'COMPLETED'\", target: done}]
terminals: {done: {status: COMPLETED}}",
    );
    appliance.start().await;

    let report = appliance.run_to("COMPLETED", "merge", "Whole").await;
    assert_eq!(
        appliance.outputs(&report).await,
        files([("part.md", "a part"), ("whole.md", "a part and more")])
    );
    assert!(
        !model
            .request(0)
            .await
            .user_text()
            .contains("inputArtifactsSummary")
    );
    let child = appliance.task(&text(&report["children"][0])).await;
    assert_eq!(
        (&child["parent_id"], &child["depth"]),
        (&report["task_id"], &json!(1))
    );
}

#[tokio::test]
async fn a_parent_resumes_when_its_last_child_ends_just_as_it_starts_to_wait() {
    // The parent's last answer and its child's only one are let go together.
    let pairs = std::sync::Mutex::new(std::collections::HashMap::new());
    let model = FakeModel::start(move |request| {
        if step(request) == "route" && request.tool_results().is_empty() {
            return act(request, &[delegate("quick-task", &prompt(request))], "");
        }
        let gate = crate::harness::Gate::default();
        if let Some(first) = pairs.lock().unwrap().insert(prompt(request), gate.clone()) {
            first.open();
            gate.open();
        }
        Reply::text("Done.").behind(&gate)
    });
    let mut appliance = appliance(&model, DELEGATES);
    appliance.start().await;
    for round in 0..20 {
        appliance
            .run_to("COMPLETED", "adaptive", &format!("Round {round}"))
            .await;
    }
}

#[tokio::test]
async fn depth_and_fan_out_are_bounded_even_from_parallel_branches() {
    let model = FakeModel::start(|request| {
        act(
            request,
            &[delegate("spread", "More"), delegate("spread", "More")],
            "Spread.",
        )
    });
    let mut appliance = appliance(&model, DELEGATES);
    appliance.settings("tasks: {max_delegation_depth: 2, max_children: 3}");
    appliance.workflow(
        "spread",
        "steps: {both: {type: parallel, branches: [a, b]}, a: {prompt: Go.}, b: {prompt: Go.}}",
    );
    appliance.start().await;
    appliance.run_to("COMPLETED", "spread", "Go").await;
    assert_eq!(appliance.tasks().await.len(), 1 + 3 + 9);
    for limit in ["tasks.max_children", "tasks.max_delegation_depth"] {
        let names_it = |request: &Request| {
            request
                .tool_results()
                .iter()
                .any(|result| result.content.contains(limit))
        };
        model.request_where(names_it).await;
    }
}

#[tokio::test]
async fn cancelling_a_parent_cancels_its_child_and_kills_its_container() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "route" => act(request, &[delegate("quick-task", "Sleep")], "Routed."),
        _ => Reply::call("run_shell", json!({"command": "sleep 600"})),
    });
    let mut appliance = appliance(&model, DELEGATES);
    appliance.use_agent_image();
    appliance.start().await;
    let parent = appliance.submit("adaptive", "Go").await;
    let child = text(&appliance.until(&parent, "WAITING_FOR_CHILDREN").await["children"][0]);
    eventually("the shell", async || has_shell(&appliance).await).await;

    appliance.ctl(&["task", "cancel", &parent]).await.success();
    let report = appliance.until(&child, "CANCELLED").await;
    assert_eq!(column(&report["steps"], "status"), ["FAILED"]);
    eventually("the shell to end", async || !has_shell(&appliance).await).await;
    appliance
        .ctl(&["task", "retry", &child])
        .await
        .exits(1)
        .says(&format!("delegated by {parent}"));
}

async fn has_shell(appliance: &Appliance) -> bool {
    let mut podman = std::process::Command::new("podman");
    podman.args([
        "ps",
        "--filter=label=io.vornik.mode=shell",
        "--format={{.Labels}}",
    ]);
    let listed = crate::harness::run(podman).await.success().stdout;
    listed.contains(appliance.state().to_str().unwrap())
}

#[tokio::test]
async fn a_chat_that_awaits_a_task_learns_that_its_child_needs_approval() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "route" => act(request, &[delegate("ask", "Ask")], "Routed."),
        _ => obey(request),
    });
    let mut appliance = appliance(&model, DELEGATES);
    appliance.workflow("ask", "steps: {ask: {type: approval, prompt: May I?}}");
    appliance.start().await;
    let create = json!({"prompt": "Go", "workflow_id": "adaptive", "await_completion": true});
    let said = appliance.call("create_task", create).await;
    let tasks = appliance.tasks().await;
    let (child, parent) = (text(&tasks[0]["task_id"]), text(&tasks[1]["task_id"]));
    said.says("May I?")
        .says(&format!(r#""awaiting_approval":["{child}"]"#));

    appliance.ctl(&["task", "reject", &child]).await.success();
    let report = appliance.until(&parent, "FAILED").await;
    assert!(text(&report["error"]).contains(&format!("{child} did not complete")));
}

#[tokio::test]
async fn a_second_attempt_is_told_what_the_first_delegated() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "split" if request.user_text().contains("REPEAT THESE\n- task_") => {
            act(request, &[write_out("plan.md", "plan")], "Planned.")
        }
        "split" => act(request, &[delegate("quick-task", "Part")], "Split."),
        _ => Reply::text("Done."),
    });
    let mut appliance = appliance(&model, DELEGATES);
    appliance.workflow(
        "again",
        "steps:
  split: {prompt: Split., produces: [artifacts/out/plan.md], retry: {max_attempts: 2, initial_delay: 20ms}}",
    );
    appliance.start().await;
    appliance.run_to("COMPLETED", "again", "Go").await;
    assert_eq!(appliance.tasks().await.len(), 2);
}

#[tokio::test]
async fn two_childrens_outputs_of_one_name_are_both_handed_over() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "split" => {
            let calls = ["left", "right"].map(|side| delegate("quick-task", side));
            act(request, &calls, "Split.")
        }
        "work" => act(request, &[write_out("part.md", &prompt(request))], "Made."),
        _ => match request.tool_results().pop() {
            Some(found) => Reply::text(found.content),
            None => Reply::call("file_search", json!({"pattern": "."})),
        },
    });
    let mut appliance = appliance(&model, DELEGATES);
    appliance.workflow(
        "merge",
        "resume_after_children: true
steps: {split: {prompt: Split.}, ask: {type: approval}, merge: {prompt: Merge., stage_child_artifacts: true}}",
    );
    appliance.start().await;
    let id = appliance.submit("merge", "Go").await;
    appliance.until(&id, "AWAITING_APPROVAL").await;
    appliance.stop().await;
    let same_stamp = "UPDATE artifacts SET name = 'part.md' WHERE class = 'output'";
    appliance.edit_database(same_stamp).await;
    appliance.start().await;
    appliance.ctl(&["task", "approve", &id]).await.success();
    let found = text(&appliance.until(&id, "COMPLETED").await["result"]);
    for line in ["in/part.md:1: left", "in/part-2.md:1: right"] {
        assert!(found.contains(line), "{found}");
    }
}
