//! Tools, from the model's request that is answered with a call to the one that holds its result.

use std::time::Duration;

use serde_json::{Value, json};
use strum::VariantArray;
use vornik::config::ToolName;

use super::{Install, REPEATS, Times, has_timed, outside::READER};
use crate::{harness::Reply, measure::Samples, render::report};

const REPORT: &str = "/_self/artifacts/report.md";

pub async fn time(install: &Install, times: &mut Times) {
    let Install { task, document, .. } = install;
    // As much as a model writes at once: 110 KB at ten times the usual size.
    let text = report(install.turns.div_ceil(10));
    let late = install.turns * 10_000;
    let edit = json!({"path": REPORT, "old_string": "Operations", "new_string": "Operations "});
    for (tool, arguments) in [
        ("file_read", json!({"path": REPORT, "offset": late})),
        ("file_write", json!({"path": "new.md", "content": text})),
        ("file_edit", edit),
        ("file_list", json!({"path": "/_self/artifacts"})),
        (
            "file_search",
            json!({"pattern": "absent \\w+", "path": "/_self/artifacts"}),
        ),
        (
            "save_artifact",
            json!({"filename": "new.md", "content": text}),
        ),
        ("run_shell", json!({"command": format!("wc {REPORT}")})),
        ("render_document", json!({"name": "new", "content": text})),
        ("current_time", json!({})),
        ("get_task_status", json!({"task_id": task})),
        ("list_tasks", json!({})),
        ("list_artifacts", json!({})),
        (
            "read_artifact",
            json!({"artifact_name": "report.md", "task_id": task, "offset": late}),
        ),
        ("send_artifact", json!({"artifact_name": REPORT})),
        (
            "create_task",
            json!({"prompt": "Go", "await_completion": true}),
        ),
        (
            "memory_search",
            json!({"query": "northern warehouse audit"}),
        ),
        (
            "read_document",
            json!({"document_id": document, "page": install.turns}),
        ),
        ("list_reminders", json!({})),
    ] {
        let mut samples = Samples::default();
        for _ in 0..REPEATS {
            samples.0.push(call(install, "p", tool, &arguments).await.0);
        }
        times.insert(format!("tool {tool}"), samples.median());
    }

    let mut once = async |tool, arguments| {
        let (taken, result) = call(install, "p", tool, &arguments).await;
        times.insert(format!("tool {tool}"), taken);
        serde_json::from_str::<Value>(&result).unwrap_or_default()
    };
    let note = once("memory_save", json!({"content": text})).await;
    once("memory_forget", json!({"document_id": note["document_id"]})).await;
    let reminder = once("set_reminder", json!({"text": "Go", "in": "2h"})).await;
    once(
        "cancel_reminder",
        json!({"reminder_id": reminder["reminder_id"]}),
    )
    .await;
    let waiting = install.ask("task submit -p p --workflow ask --prompt Go", "/task_id");
    once("cancel_task", json!({"task_id": waiting.await})).await;

    let mail = json!({"to": READER, "subject": "Report", "body": text});
    for (tool, arguments) in [
        ("web_fetch", json!({"url": install.outside.site.url()})),
        ("tool_search", json!({"query": "create invoice"})),
        ("send_email", mail),
    ] {
        let (taken, _) = call(install, "outward", tool, &arguments).await;
        times.insert(format!("tool {tool}"), taken);
    }
    let submit = "task submit -p outward --workflow quick-task --prompt Delegate --wait";
    install.ask(submit, "/task_id").await;
    times.insert("tool delegate".into(), last_call(install, "Delegate").0);
}

pub async fn call(
    install: &Install,
    project: &str,
    tool: &str,
    arguments: &Value,
) -> (Duration, String) {
    *install.call.lock().unwrap() = Reply::call(tool, arguments);
    // A reminder is reached only from its own chat. Others begin anew, with no summary to write.
    let chat = match tool.contains("reminder") {
        true => "reminders".into(),
        false => format!("{:x}", fastrand::u64(..)),
    };
    let line = ["chat", "-p", project, "-c", &chat, "Call"];
    install.appliance.ctl(&line).await.success();
    last_call(install, "Call")
}

fn last_call(install: &Install, prompt: &str) -> (Duration, String) {
    let mut requests = install.model.requests();
    requests.retain(|request| request.user_text().contains(prompt));
    let answered = requests
        .iter()
        .rposition(|it| !it.tool_results().is_empty());
    let (before, after) = (
        &requests[answered.unwrap() - 1],
        &requests[answered.unwrap()],
    );
    let result = after.tool_results().pop().unwrap().content;
    assert!(!result.starts_with("{\"error\""), "{result}");
    (after.at - before.at, result)
}

pub fn untimed(times: &Times) -> impl Iterator<Item = String> {
    let all = ToolName::VARIANTS.iter().map(|tool| format!("tool {tool}"));
    all.filter(|tool| !has_timed(times, tool))
}
