//! What a task leaves behind, and finding it again.

use super::*;
use crate::tools::obedient;

async fn listed(appliance: &Appliance, filter: &[&str]) -> Value {
    let list = [&["artifact", "list", "-p", "p"], filter].concat();
    appliance.ctl_json(&list).await["items"].take()
}

#[tokio::test]
async fn a_tasks_listing_has_its_attachments_and_a_misspelt_name_is_not_an_empty_list() {
    let model = FakeModel::echo();
    let mut appliance = appliance(&model, "{}");
    appliance.project("q", "{}");
    std::fs::write(appliance.work().join("a.txt"), "a").unwrap();
    appliance.start().await;
    let submit = ["-p", "p", "--prompt", "Go", "--attach", "a.txt"];
    let id = appliance.submit_with(&submit).await;
    appliance.submit_with(&submit).await;
    appliance.until(&id, "COMPLETED").await;

    let all = listed(&appliance, &["--task", &id]).await;
    assert_eq!(column(&all, "class"), ["transcript", "input"]);
    let inputs = listed(&appliance, &["--task", &id, "--class", "input"]).await;
    assert_eq!(column(&inputs, "name"), ["a.txt"]);
    let foreign = ["artifact", "list", "-p", "q", "--task", &id];
    appliance
        .ctl(&foreign)
        .await
        .exits(1)
        .says("there is no task");
    let misspelt = ["task", "list", "-p", "pp"];
    appliance
        .ctl(&misspelt)
        .await
        .exits(1)
        .says("no project `pp`");
}

/// Runs a task whose one step runs a command in its `artifacts/out/`.
async fn leaving(keys: &str, command: &str, status: &str) -> (Appliance, Value) {
    let command = format!("mkdir -p artifacts/out && cd artifacts/out && {command}");
    let calls = [("run_shell", json!({"command": command}))];
    let model = FakeModel::start(move |request| act(request, &calls, "Done."));
    let mut appliance = appliance(&model, "permissions: {allowedTools: [run_shell]}");
    appliance.use_agent_image();
    appliance.workflow("make", &format!("{keys}\nsteps: {{make: {{prompt: Go.}}}}"));
    appliance.start().await;
    let id = appliance.submit("make", "Go").await;
    let report = appliance.until(&id, status).await;
    (appliance, report)
}

#[tokio::test]
async fn scratch_folders_and_a_write_that_a_crash_cut_off_are_not_outputs() {
    let command = "mkdir -p src/__pycache__ tmp && touch src/a.py src/__pycache__/a.pyc tmp/b .vornik-0123456789abcdef";
    let keys = "cleanup_artifacts: [./artifacts/out/tmp/, '*/__pycache__']";
    let (appliance, report) = leaving(keys, command, "COMPLETED").await;
    assert_eq!(column(&report["outputs"], "original_name"), ["src-a.py"]);
    let scratch = listed(&appliance, &["--class", "intermediate"]).await;
    assert_eq!(
        column(&scratch, "original_name"),
        ["tmp-b", "src-__pycache__-a.pyc"]
    );
}

#[tokio::test]
async fn a_task_with_too_many_outputs_fails_but_its_work_is_kept() {
    let (appliance, report) = leaving("", "touch $(seq 1001)", "FAILED").await;
    assert!(text(&report["error"]).contains("holds 1001 files"));
    let kept = listed(&appliance, &["--class", "intermediate", "--limit", "1000"]).await;
    assert_eq!(column(&kept, "id").len(), 1000);
}

#[tokio::test]
async fn a_chat_has_a_workspace_only_once_it_writes_a_file_itself() {
    let model = FakeModel::start(obedient);
    let mut appliance = appliance(&model, "{}");
    // It looks into the state folder.
    appliance.stay_local();
    appliance.start().await;
    let chats = appliance.state().join("workspaces/chats/p");
    let write = json!([write_out("a.md", "A")]);
    let create = json!({"prompt": write.to_string(), "await_completion": true});
    let said = crate::tools::call(&appliance, "p", json!([["create_task", create]])).await;
    assert!(said[0].contains("COMPLETED") && !chats.exists(), "{said:?}");
    crate::tools::call(&appliance, "p", write).await;
    assert_eq!(chats.read_dir().unwrap().count(), 1);
}
