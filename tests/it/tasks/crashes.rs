//! `kill -9` at any moment.

use std::{collections::HashSet, time::Duration};

use super::*;

#[tokio::test]
async fn a_delegating_task_ends_with_the_right_outputs_wherever_the_daemon_is_killed() {
    let model = FakeModel::start(|request| {
        let name = prompt(request);
        let grow = |old: &str, new: &str| {
            let path = format!("artifacts/out/{name}.md");
            (
                "file_edit",
                json!({"path": path, "old_string": old, "new_string": new}),
            )
        };
        // Like a careful agent, it makes an edit again only if it did not happen: the mark is gone if it did.
        let mut calls = vec![write_out(&format!("{name}.md"), "#"), grow("#", &name)];
        let results = request.tool_results();
        let doubts = results
            .iter()
            .filter(|result| result.content.contains("uncertain"));
        calls.extend(doubts.map(|_| grow("#", &name)));
        match step(request).as_str() {
            "split" => act(
                request,
                &[
                    delegate("quick-task", "left"),
                    delegate("quick-task", "right"),
                ],
                "Split.",
            ),
            _ => act(request, &calls, &format!("Made {name}.")),
        }
    });
    let mut appliance = appliance(&model, "permissions: {allowedTools: [delegate]}");
    appliance.workflow(
        "tree",
        "resume_after_children: true
steps: {split: {prompt: Split.}, merge: {prompt: Merge., stage_child_artifacts: true}}",
    );
    appliance.start().await;

    let mut random = fastrand::Rng::with_seed(5);
    // An undisturbed run makes 12 requests, and each round is first killed after a different one.
    for round in 0..12 {
        let before = model.requests().len();
        let id = appliance.submit("tree", "whole").await;
        model.request(before + round).await;
        for _ in 0..2 {
            // Picks the moment; nothing depends on how long it really takes.
            tokio::time::sleep(Duration::from_micros(random.u64(..8000))).await;
            appliance.kill().await;
            appliance.start().await;
        }
        let report = appliance.until(&id, "COMPLETED").await;
        let expected = files([
            ("left.md", "left"),
            ("right.md", "right"),
            ("whole.md", "whole"),
        ]);
        assert_eq!(appliance.outputs(&report).await, expected, "round {round}");
        assert_eq!(column(&report["steps"], "step"), ["split", "merge"]);
        assert_eq!(appliance.tasks().await.len(), 3 * (round + 1));

        // A request that follows another proves that the other's answer was stored.
        let mut asked = HashSet::new();
        for request in &model.requests()[before..] {
            let (thread, turn) = (
                (step(request), prompt(request)),
                request.tool_results().len(),
            );
            assert!(
                !asked.contains(&(thread.clone(), turn + 1)),
                "{thread:?} went back to {turn}"
            );
            asked.insert((thread, turn));
        }
    }
}

#[tokio::test]
async fn a_finished_command_is_not_run_again_and_a_cut_off_one_is_reported_as_uncertain() {
    let model = FakeModel::start(|request| {
        let shell = |command| ("run_shell", json!({"command": command}));
        let calls = [
            shell("mkdir -p artifacts/out; echo finished >> artifacts/out/log"),
            shell("echo begun >> artifacts/out/log; touch begun; sleep 600"),
        ];
        act(request, &calls, "Checked.")
    });
    let mut appliance = appliance(&model, "permissions: {allowedTools: [run_shell]}");
    appliance.use_agent_image();
    appliance.start().await;
    let id = appliance.submit("quick-task", "Go").await;
    let execution = text(&appliance.task(&id).await["execution"]);
    eventually("the second command", async || {
        appliance.has_in_workspace(&execution, "begun")
    })
    .await;
    appliance.kill().await;
    appliance.start().await;

    let report = appliance.until(&id, "COMPLETED").await;
    // With a bucket, a command that is cut off leaves nothing.
    let log = match appliance.database() {
        Some(_) => "finished\n",
        None => "finished\nbegun\n",
    };
    assert_eq!(appliance.outputs(&report).await, files([("log", log)]));
    assert_eq!(model.requests().len(), 3);
    assert!(
        model.request(2).await.tool_results()[1]
            .content
            .contains("uncertain")
    );
}
