//! The HTTP listener: health, keys and their reach, creating a task, and metrics.

mod companion;
mod every_route;
mod serving;
mod stocked;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

const TASKS: &str = "POST /api/v1/projects/a/tasks";

struct Listener(String);

impl Listener {
    async fn of(appliance: &Appliance) -> Self {
        Self(appliance.until_resource("listener", "Ready").await)
    }

    /// `route` is a method and a path.
    async fn ask(&self, key: &str, route: &str, body: &Value) -> (u16, String) {
        let (method, path) = route.split_once(' ').unwrap();
        let method: Method = method.parse().unwrap();
        let mut request = http_client().request(method, format!("{}{path}", self.0));
        if !key.is_empty() {
            request = request.bearer_auth(key);
        }
        let response = request.json(body).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }
}

async fn key(appliance: &Appliance, options: &[&str]) -> String {
    let created = appliance
        .ctl(&[&["key", "create", "test"], options].concat())
        .await;
    created.success().stdout.trim().into()
}

#[tokio::test]
async fn a_key_reaches_only_its_projects_and_level_until_it_is_revoked() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    appliance.project("a", "{}");
    appliance.project("b", "{}");
    appliance.start().await;
    let listener = Listener::of(&appliance).await;
    let keys = [
        String::new(),
        "vornik_guessed".into(),
        key(&appliance, &[]).await,
        key(&appliance, &["--access", "write", "-p", "a"]).await,
        key(&appliance, &["--access", "admin", "-p", "b"]).await,
        key(&appliance, &["--access", "admin"]).await,
    ];
    let task = json!({"context": {"prompt": "hello"}});
    let reads_a = [401, 401, 200, 200, 403, 200];
    let reads_all = [401, 401, 200, 403, 403, 200];
    let writes_a = [401, 401, 403, 404, 403, 404];
    for (route, expected) in [
        ("GET /healthz", [200; 6]),
        ("GET /readyz", [200; 6]),
        ("GET /metrics", [401, 401, 200, 403, 403, 200]),
        ("GET /api/v1/status", [401, 401, 200, 403, 403, 200]),
        ("GET /api/v1/keys", [401, 401, 403, 403, 403, 200]),
        (
            "GET /api/v1/tasks?project=a",
            [401, 401, 200, 200, 403, 200],
        ),
        ("POST /api/v1/config/reload", [401, 401, 403, 403, 403, 200]),
        ("POST /api/v1/doctor", [401, 401, 403, 403, 403, 200]),
        (
            "DELETE /api/v1/projects/b/data",
            [401, 401, 403, 403, 409, 409],
        ),
        (TASKS, [401, 401, 403, 201, 403, 201]),
        ("GET /api/v1/audit?project=a", reads_a),
        ("GET /api/v1/usage?project=a", reads_a),
        ("GET /api/v1/schedules?project=a", reads_a),
        ("GET /api/v1/projects/a/artifacts", reads_a),
        ("GET /api/v1/projects/a/memory/documents", reads_a),
        ("GET /api/v1/projects/a/memory/search?query=x", reads_a),
        ("GET /api/v1/config/files", reads_all),
        ("GET /api/v1/failed-deliveries", reads_all),
        ("POST /api/v1/projects/a/schedules/x/run", writes_a),
        ("DELETE /api/v1/projects/a/memory/documents/x", writes_a),
        ("GET /api/v1/projects/a/chats/x/deliveries/1", writes_a),
        (
            "POST /api/v1/memory/reindex",
            [401, 401, 403, 403, 403, 204],
        ),
    ] {
        for (key, expected) in keys.iter().zip(expected) {
            let (status, body) = listener.ask(key, route, &task).await;
            assert_eq!(status, expected, "{route} with {key:?}: {body}");
            assert_eq!(body.starts_with(r#"{"error":{"code":"#), status >= 400);
        }
    }
    let (_, listed) = listener.ask(&keys[4], "GET /api/v1/tasks", &task).await;
    assert!(!listed.contains("task_"), "{listed}");

    let mut remote = appliance.ctl_command(&["status"]);
    remote
        .env("VORNIK_API_URL", &listener.0)
        .env("VORNIK_API_KEY", &keys[2]);
    run(remote).await.success().says("Generation 1");

    let listed = appliance.ctl_json(&["key", "list"]).await;
    let id = listed["items"][1]["id"].as_str().unwrap();
    appliance.ctl(&["key", "revoke", id]).await.success();
    assert_eq!(listener.ask(&keys[3], TASKS, &task).await.0, 401);
    appliance.stop().await;
    let stored = appliance.log() + &appliance.dump_database().await;
    assert!(stored.contains(id));
    assert!(keys[2..].iter().all(|key| !stored.contains(key)));
}

#[tokio::test]
async fn a_task_is_created_once_for_its_idempotency_key_and_bad_requests_say_why() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    appliance.project("a", "{}");
    appliance.start().await;
    let listener = Listener::of(&appliance).await;
    let key = key(&appliance, &["--access", "write"]).await;

    let mut task = json!({
        "idempotencyKey": "once",
        "context": {"prompt": "read it"},
        "inputArtifacts": [{"name": "note.txt", "content": "aGVsbG8="}],
    });
    let create = async |task: &Value| listener.ask(&key, TASKS, task).await;
    let id = |(_, body): (u16, String)| body.parse::<Value>().unwrap()["task_id"].take();
    let first = id(create(&task).await);
    assert_eq!(id(create(&task).await), first);
    let tail = ["task", "tail", first.as_str().unwrap()];
    appliance.ctl(&tail).await.success();
    assert!(model.request(0).await.body.to_string().contains("note.txt"));

    task["inputArtifacts"][0]["content"] = "not base64!".into();
    for (bad, status, says) in [
        (task, 400, "not base64"),
        (json!({"prompt": "misplaced"}), 422, "prompt"),
    ] {
        let answer = create(&bad).await;
        assert!(answer.0 == status && answer.1.contains(says), "{answer:?}");
    }
}

#[tokio::test]
async fn metrics_count_the_work_done_and_show_what_is_live() {
    let model = FakeModel::start(|request| match request.tool_results().len() {
        0 => Reply::call("current_time", json!({})).and_call("invented", json!({})),
        _ => Reply::text("done"),
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("counted_bot");
    let mut appliance = Appliance::new(&model);
    appliance.connect("a", &bot, &[42]);
    appliance.start().await;
    bot.say(42, "what time is it?");
    bot.text_containing(42, "done").await;
    let submit = ["task", "submit", "-p", "a", "--prompt", "work", "--wait"];
    appliance.ctl(&submit).await.success();

    let (listener, key) = (Listener::of(&appliance).await, key(&appliance, &[]).await);
    let (_, metrics) = listener.ask(&key, "GET /metrics", &Value::Null).await;
    for line in [
        r#"vornik_turns_total{project="a",outcome="ok"} 1"#,
        "vornik_turns_seconds_count 1",
        r#"vornik_model_calls_total{model="fake",outcome="ok"} 4"#,
        r#"vornik_tool_calls_total{tool="current_time",outcome="ok"} 2"#,
        r#"vornik_tool_calls_total{tool="unknown",outcome="denied"} 2"#,
        r#"vornik_deliveries_total{channel="telegram",outcome="ok"} 1"#,
        r#"vornik_tasks{status="COMPLETED"} 1"#,
        r#"vornik_resource_condition{resource="telegram/a",condition="Ready"} 1"#,
        r#"vornik_containers{state="waiting"} 0"#,
        "vornik_generation 1",
        "# EOF",
    ] {
        assert!(
            metrics.lines().any(|it| it == line),
            "no {line} in\n{metrics}"
        );
    }
}
