//! `/mcp`, driven by the MCP project's TypeScript client.

use std::process::Stdio;

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use super::{
    key,
    stocked::{PAGE, PRIVATE, Stocked, long_text, text},
};
use crate::harness::*;

struct Assistant {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    tools: Value,
}

impl Assistant {
    async fn connect(stocked: &Stocked, key_options: &[&str]) -> Self {
        let mut process = Command::new("node")
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/it/api/companion.mjs"
            ))
            .arg(Everything::script())
            .arg(format!("{}/mcp", stocked.url))
            .arg(key(&stocked.appliance, key_options).await)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut assistant = Self {
            lines: BufReader::new(process.stdout.take().unwrap()).lines(),
            process,
            tools: Value::Null,
        };
        assistant.tools = assistant.read().await["tools"].take();
        assistant
    }

    async fn read(&mut self) -> Value {
        let line = within("the client's answer", self.lines.next_line()).await;
        line.unwrap().expect("the client ended").parse().unwrap()
    }

    async fn send(&mut self, tool: &str, arguments: Value) -> Value {
        let line = format!("{}\n", json!({"name": tool, "arguments": arguments}));
        let input = self.process.stdin.as_mut().unwrap();
        input.write_all(line.as_bytes()).await.unwrap();
        self.read().await
    }

    /// The JSON that opens the answer, with the files that follow it under `resources`.
    async fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.send(tool, arguments).await;
        assert_ne!(result["isError"], true, "{tool}: {result}");
        let (first, files) = result["content"].as_array().unwrap().split_first().unwrap();
        let mut answer: Value = text(&first["text"]).parse().unwrap();
        answer["resources"] = files.iter().map(|it| it["resource"].clone()).collect();
        answer
    }

    async fn is_refused(&mut self, tool: &str, arguments: Value, cause: &str) {
        let result = self.send(tool, arguments).await;
        let says = text(&result["content"][0]["text"]).contains(cause);
        assert!(result["isError"] == true && says, "{tool}: {result}");
    }
}

#[tokio::test]
async fn an_assistant_delegates_with_files_and_gets_the_real_outputs() {
    let stocked = Stocked::start().await;
    let mut assistant = Assistant::connect(&stocked, &["--access", "write", "-p", "a"]).await;
    let tools = assistant.tools.as_array().unwrap().iter();
    let names: Vec<_> = tools.map(|tool| text(&tool["name"])).collect();
    assert_eq!(
        names.join(" "),
        "delegate status result cancel list catalog recall remember"
    );
    let catalog = assistant.call("catalog", json!({})).await;
    assert_eq!(
        catalog["projects"],
        json!([{"project": "a", "default_workflow_id": "quick-task"}])
    );
    assert!(catalog["workflows"].to_string().contains("research"));

    let zeros = |size| json!({"name": "z.bin", "content": BASE64_STANDARD.encode(vec![0; size])});
    let with = |file| json!({"prompt": "Copy", "inputArtifacts": [{"name": "n.txt", "text": "héllo"}, file]});
    assistant
        .is_refused("delegate", with(zeros((512 << 10) + 1)), "over 512 KiB")
        .await;
    assistant
        .is_refused("delegate", with(json!({"name": "z"})), "exactly one of")
        .await;
    assistant
        .is_refused("delegate", json!({"promt": "x"}), "promt")
        .await;
    assistant
        .is_refused("delegat", json!({}), "did you mean `delegate`")
        .await;
    let id = assistant.call("delegate", with(zeros(512 << 10))).await["task_id"].take();
    let status = assistant
        .call("status", json!({"task_id": id, "wait_seconds": 50}))
        .await;
    assert_eq!(status["status"], "COMPLETED", "{status}");
    let result = assistant.call("result", json!({"task_id": id})).await;
    assert_eq!(result["resources"][0]["text"], "héllo", "{result}");
    assert_eq!(
        assistant.call("list", json!({"limit": 1})).await["tasks"][0]["task_id"],
        id
    );

    let result = assistant
        .call("result", json!({"task_id": stocked.task}))
        .await;
    assert_eq!(result["result"], format!("Done with {PRIVATE}."));
    assert_eq!(result["resources"].as_array().unwrap().len(), 1);
    assert_eq!(result["resources"][0]["text"], PAGE);
    let mut outputs = result["outputs"].as_array().unwrap().iter();
    let left_out = outputs.find(|it| it["included"] == false).unwrap();
    let download = stocked.request(&stocked.admin, Method::GET, &text(&left_out["download"]));
    assert!(download.send().await.unwrap().text().await.unwrap() == long_text());
    let (mut whole, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let piece = json!({"task_id": stocked.task, "file": "long.txt", "offset": offset});
        let mut piece = assistant.call("result", piece).await;
        whole += &text(&piece["resources"][0]["text"]);
        offset = piece["next_offset"].take();
    }
    assert!(whole == long_text());

    let waiting = json!({"task_id": stocked.waiting_task});
    assert_eq!(
        assistant.call("status", waiting.clone()).await["needs_approval"],
        true
    );
    assistant
        .is_refused("result", waiting.clone(), "wait for it")
        .await;
    assert_eq!(
        assistant.call("cancel", waiting).await["status"],
        "CANCELLED"
    );

    assistant
        .call("remember", json!({"content": "The port is Gdańsk."}))
        .await;
    let found = assistant.call("recall", json!({"query": "port"})).await;
    assert_eq!(found["results"][0]["text"], "The port is Gdańsk.");
}

#[tokio::test]
async fn each_tool_keeps_to_the_keys_projects_and_level_and_no_web_page_is_served() {
    let stocked = Stocked::start().await;
    let mut foreign = Assistant::connect(&stocked, &["--access", "admin", "-p", "b"]).await;
    let mut reader = Assistant::connect(&stocked, &[]).await;
    for tool in foreign.tools.as_array().unwrap().clone() {
        let (name, takes) = (text(&tool["name"]), &tool["inputSchema"]["properties"]);
        let mut arguments = json!({
            "project": "a", "task_id": stocked.waiting_task, "prompt": "x", "query": "x", "content": "x",
        });
        (arguments.as_object_mut().unwrap()).retain(|key, _| takes[key].is_object());
        if takes["task_id"].is_object() {
            foreign
                .is_refused(&name, arguments.clone(), "there is no task")
                .await;
        } else if takes["project"].is_object() {
            foreign
                .is_refused(&name, arguments.clone(), "does not reach")
                .await;
        } else {
            assert_eq!(name, "catalog");
        }
        if ["delegate", "cancel", "remember"].contains(&name.as_str()) {
            assert_eq!(tool["annotations"]["readOnlyHint"], false);
            reader
                .is_refused(&name, arguments, "needs write access")
                .await;
        }
    }
    assert_eq!(foreign.call("list", json!({})).await["tasks"], json!([]));
    let search = json!({"query": PRIVATE});
    assert_eq!(
        foreign.call("recall", search.clone()).await["results"],
        json!([])
    );
    reader.is_refused("recall", search, "give `project`").await;
    reader
        .call("result", json!({"task_id": stocked.task}))
        .await;

    // No session is opened first, as when a load balancer picks another node.
    let list = || {
        (stocked.request(&stocked.admin, Method::POST, "/mcp"))
            .header("accept", "application/json, text/event-stream")
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
    };
    assert_eq!(list().send().await.unwrap().status(), 200);
    let refused = list()
        .header("origin", "https://example.com")
        .send()
        .await
        .unwrap();
    assert_eq!(
        refused.json::<Value>().await.unwrap()["error"]["code"],
        "forbidden"
    );
}
