//! Care of stored data: backup, restore, retention and the move to PostgreSQL.

mod backup;
mod relocate;
mod restore;
mod retention;

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::harness::*;

fn text(value: &Value) -> String {
    value.as_str().unwrap().into()
}

/// Takes a message such as `current_time {}` as a call, and answers with the call's result. A task
/// writes its prompt to `out.md`, and then answers; one that is told to linger waits for `gate`.
fn obliging_model(gate: &Gate) -> FakeModel {
    let gate = gate.clone();
    FakeModel::start(move |request| {
        let (said, result) = (request.user_text(), request.tool_results().pop());
        let prompt = said
            .strip_prefix("## TASK\n")
            .and_then(|it| it.lines().next());
        match (prompt, result, said.split_once(" {")) {
            (Some(prompt), None, _) => {
                let file = json!({"path": "artifacts/out/out.md", "content": prompt});
                Reply::call("file_write", file)
            }
            (Some("linger"), ..) => Reply::text("Done.").behind(&gate),
            (_, Some(result), _) => Reply::text(result.content),
            (None, None, Some((tool, arguments))) => Reply::call(tool, format!("{{{arguments}")),
            (None, None, None) => Reply::text(format!("echo: {said}")),
        }
    })
}

/// On SQLite and local files, with the project `p`. Not yet started.
fn local_appliance(model: &FakeModel) -> Appliance {
    let mut appliance = Appliance::new(model);
    appliance.stay_local();
    appliance.project("p", "{}");
    appliance
}

async fn submit(appliance: &Appliance, project: &str, prompt: &str, more: &[&str]) -> String {
    let args = ["task", "submit", "-p", project, "--prompt", prompt];
    text(&appliance.ctl_json(&[&args, more].concat()).await["task_id"])
}

/// Waits for a task to complete, and gives its one output's id and content.
async fn output_of(appliance: &Appliance, task: &str) -> (String, String) {
    let mut report = Value::Null;
    eventually("the task to end", async || {
        report = appliance.ctl_json(&["task", "get", task]).await;
        !report["finished_at"].is_null()
    })
    .await;
    assert_eq!(report["status"], "COMPLETED", "{report:#}");
    let (project, id) = (text(&report["project"]), text(&report["outputs"][0]["id"]));
    let get = ["artifact", "get", "-p", &project, &id, "-o", "-"];
    let content = appliance.ctl(&get).await.success().stdout;
    (id, content)
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<String> = entries
        .map(|entry| entry.unwrap().file_name().to_string_lossy().into())
        .collect();
    names.sort();
    names
}
