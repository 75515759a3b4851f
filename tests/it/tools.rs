//! The gate, the file tools and the rules of delivery.

use serde_json::{Value, json};

use crate::harness::{Appliance, FakeModel, Reply, Request};

/// Makes the calls that the message, or the task's prompt, lists as JSON, and repeats their results.
pub fn obedient(request: &Request) -> Reply {
    let said = request.user_text();
    let mut values =
        serde_json::Deserializer::from_str(said.trim_start_matches("## TASK\n")).into_iter();
    let calls: Vec<(String, Value)> = values.next().unwrap().unwrap();
    let results: Vec<String> = request
        .tool_results()
        .into_iter()
        .map(|result| result.content)
        .collect();
    match calls.get(results.len()) {
        Some((tool, arguments)) => Reply::call(tool, arguments),
        None => Reply::text(json!(results).to_string()),
    }
}

/// The result of each call that [`obedient`] makes in one chat turn.
pub async fn call(appliance: &Appliance, project: &str, calls: Value) -> Vec<String> {
    let exchange = appliance
        .ctl_json(&["chat", "-p", project, &calls.to_string()])
        .await;
    serde_json::from_str(exchange["replies"][0].as_str().unwrap()).unwrap()
}

#[track_caller]
pub fn assert_has(result: &str, part: &str) {
    assert!(result.contains(part), "{part:?} is not in {result:?}");
}

#[tokio::test]
async fn file_tools_write_read_edit_list_and_search_inside_the_workspace_only() {
    let model = FakeModel::start(obedient);
    let mut appliance = Appliance::new(&model);
    appliance.project("a", "{}");
    appliance.start().await;

    let results = call(
        &appliance,
        "a",
        json!([
            ["file_write", {"path": "notes/todo.txt", "content": "milk\r\nčaj\r\nmilk\r\n"}],
            ["file_edit", {"path": "notes/todo.txt", "old_string": "milk", "new_string": "oats"}],
            ["file_edit", {"path": "notes/todo.txt", "old_string": "čaj", "new_string": "káva"}],
            ["file_read", {"path": "/workspace/notes/todo.txt"}],
            ["file_list", {"path": "notes"}],
            ["file_search", {"pattern": "^k.va$"}],
            ["file_read", {"path": "../../../../vornik.db"}],
            ["file_write", {"path": appliance.root().join("escaped"), "content": "x"}],
            ["file_write", {"path": "long.txt", "content": "é".repeat(25_000)}],
            ["file_read", {"path": "long.txt", "offset": 49_152}],
            ["file_read", {"path": "long.txt"}],
            ["file_edit", {"path": "notes/todo.txt", "old_string": "milk\nkáva", "new_string": "a\nb"}],
            ["file_read", {"path": "notes/todo.txt"}],
            ["file_search", {"pattern": "milk", "path": "ntoes"}],
            ["current_time", {"timezone": ""}],
            ["list_artifacts", {"task_id": ""}],
            ["file_list", {"path": ""}],
            ["file_read", {"path": "notes/todo.txt", "offset": ""}],
            ["file_edit", {"path": "notes/todo.txt", "old_text": "a", "new_text": "", "replace_all": true}],
            ["save_artifact", {"filename": "empty.txt", "content": "", "mode": ""}],
        ]),
    )
    .await;

    for with_empty_option in &results[14..] {
        assert!(
            !with_empty_option.contains("\"error\""),
            "{with_empty_option}"
        );
    }
    assert_has(&results[1], "occurs 2 times");
    assert_eq!(results[3], "milk\r\nkáva\r\nmilk\r\n");
    assert_has(&results[4], "todo.txt (19 bytes)");
    assert_has(&results[5], "notes/todo.txt:2: káva");
    assert_has(&results[6], "\"error\"");
    assert_has(&results[7], "\"error\"");
    assert!(!appliance.root().join("escaped").exists());
    assert_eq!(results[9], "é".repeat(424));
    assert_has(&results[10], "read again with offset 49152");
    assert_eq!(results[12], "a\r\nb\r\nmilk\r\n");
    assert_has(&results[13], "does not exist");
}

#[tokio::test]
async fn a_tool_that_is_not_allowed_is_neither_offered_nor_run_and_the_attempt_is_audited() {
    let model = FakeModel::start(obedient);
    let mut appliance = Appliance::new(&model);
    appliance.project("a", "permissions: {deniedTools: [file_write]}");
    appliance.start().await;

    let results = call(
        &appliance,
        "a",
        json!([
            ["run_shell", {"command": "true"}],
            ["file_write", {"path": "x", "content": ""}],
            ["file_raed", {"path": "x"}],
            ["file_read", {}],
        ]),
    )
    .await;

    let request = model.request(0).await;
    assert!(request.offers("render_document") && request.offers("file_read"));
    assert!(
        !request.offers("run_shell")
            && !request.offers("send_artifact")
            && !request.offers("file_write")
    );
    assert_has(&results[0], "not allowed");
    assert_has(&results[1], "not allowed");
    assert_has(&results[2], "did you mean `file_read`?");
    assert_has(&results[3], "missing field `path`");
    let audit = appliance.ctl_json(&["audit", "-p", "a"]).await;
    let outcomes: Vec<&Value> = audit["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| &entry["outcome"])
        .collect();
    assert_eq!(outcomes, ["error", "denied", "denied", "denied"]);
}

#[tokio::test]
async fn only_outputs_of_the_conversations_own_project_can_be_sent() {
    let model = FakeModel::start(obedient);
    let mut appliance = Appliance::new(&model);
    for project in ["a", "b"] {
        appliance.project(project, "permissions: {allowedTools: [send_artifact]}");
    }
    appliance.start().await;
    let work = json!([
        ["file_write", {"path": "scratch.txt", "content": "private"}],
        ["file_write", {"path": "artifacts/out/b.txt", "content": "second"}],
        ["render_document", {"name": "a", "content": "first", "formats": ["md"]}],
    ]);
    let task = appliance
        .ctl_json(&[
            "task",
            "submit",
            "-p",
            "a",
            "--prompt",
            &work.to_string(),
            "--wait",
        ])
        .await;
    let id = &task["task_id"];
    let transcripts = appliance
        .ctl_json(&["artifact", "list", "-p", "a", "--class", "transcript"])
        .await;
    let [first, second] = [0, 1].map(|index| task["outputs"][index]["name"].as_str().unwrap());

    let foreign = call(
        &appliance,
        "b",
        json!([
            ["send_artifact", {"task_id": id}],
            ["get_task_status", {"task_id": id}],
            ["list_artifacts", {"task_id": id}],
            ["read_artifact", {"artifact_name": task["outputs"][0]["id"]}],
        ]),
    )
    .await;
    for result in &foreign {
        assert_has(result, "there is no");
    }
    assert_eq!(std::fs::read_dir(appliance.work()).unwrap().count(), 0);

    let own = call(
        &appliance,
        "a",
        json!([
            ["send_artifact", {"task_id": id, "artifact_name": transcripts["items"][0]["name"]}],
            ["send_artifact", {"task_id": id, "artifact_name": "scratch.txt"}],
            ["send_artifact", {"task_id": id}],
            ["send_artifact", {"task_id": id, "artifact_name": second}],
            ["list_artifacts", {"task_id": id}],
            ["read_artifact", {"task_id": id, "artifact_name": "b.txt"}],
        ]),
    )
    .await;
    assert_has(&own[0], "not an output");
    assert_has(&own[1], "not an output");
    assert_has(&own[4], r#""class":"transcript""#);
    assert_eq!(own[5], "second");
    assert_eq!(std::fs::read_dir(appliance.work()).unwrap().count(), 2);
    assert_eq!(
        std::fs::read_to_string(appliance.work().join(first)).unwrap(),
        "first"
    );
    assert_eq!(
        std::fs::read_to_string(appliance.work().join(second)).unwrap(),
        "second"
    );
}

#[tokio::test]
async fn render_never_overwrites_its_source() {
    let mut appliance = Appliance::without_model();
    appliance.use_agent_image();
    let source = appliance.work().join("page.html");
    std::fs::write(&source, "# Mine").unwrap();
    appliance.start().await;
    appliance.wait().await;
    let render = ["render", "page.html", "--format", "html"];
    appliance
        .ctl(&render)
        .await
        .exits(1)
        .says("it is the source");
    assert_eq!(std::fs::read_to_string(source).unwrap(), "# Mine");
}
