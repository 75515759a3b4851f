//! Every route that reads, over the listener with a key, with much stored.

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use crate::{
    harness::{Appliance, FakeModel, Reply, http_client},
    measure::{Run, Samples, figure, time},
    tasks,
};

const TARGET: Duration = Duration::from_millis(50);

/// For each stored task, a tool call, a model call and a document.
const FILL: [&str; 3] = [
    "INSERT INTO audit (call_key, project, role, task_id, tool, outcome, started_at, arguments, result, risk, recommendation, reason)
     SELECT id, project, 'lead', id, 'file_read', 'ok', created_at, '{}', hex(randomblob(200)), 'low', 'allow', 'reads'
     FROM tasks WHERE prompt = 'Stored' LIMIT $1",
    "INSERT INTO model_calls (project, purpose, task_id, model, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, estimated, ended_at)
     SELECT project, 'task', id, 'fake', 900, 0, 0, 90, 0, created_at - (100000 - seq) * 315360
     FROM tasks WHERE prompt = 'Stored' LIMIT $1",
    "INSERT INTO documents (id, project, name, content_hash, kind, page_count, picture_ids, created_at)
     SELECT id, project, id, id, 'image', 0, '[]', created_at FROM tasks WHERE prompt = 'Stored' LIMIT $1",
];

/// Filters that match all, that match nothing, and that start deep in a list. Every other `GET` of
/// the OpenAPI document is asked as it stands.
const QUERIES: &[&str] = &[
    "tasks?limit=1000",
    "tasks?before=100",
    "tasks?project=p&status=FAILED",
    "tasks?project=p&status=COMPLETED&before=100",
    "tasks?project=small&status=COMPLETED",
    "audit?before=100",
    "audit?project=p&task=TASK",
    "audit?project=p&tool=run_shell",
    "audit?risk=critical",
    "audit?outcome=awaiting",
    "audit?project=p&outcome=denied",
    "usage?project=p&task=TASK",
    "usage?since=1970-01-01",
    "usage?project=p&since=1970-01-01",
    "usage/days?since=90_DAYS_AGO",
    "projects/p/artifacts?limit=1000",
    "projects/p/artifacts?before=100",
    "projects/p/artifacts?class=output",
    "projects/p/artifacts?task=TASK",
    "projects/p/memory/documents?before=100",
    "projects/p/memory/search?query=note",
];

pub async fn run(run: &Run) {
    let model = FakeModel::start(|_| Reply::text("Done."));
    let mut appliance = Appliance::new(&model);
    appliance.stay_local();
    appliance.project("p", "{}");
    appliance.project("small", "{}");
    appliance.start().await;
    let ask = async |appliance: &Appliance, line: &str, pointer: &str| {
        let answer = appliance
            .ctl_json(&line.split(' ').collect::<Vec<_>>())
            .await;
        answer
            .pointer(pointer)
            .unwrap()
            .as_str()
            .unwrap()
            .to_owned()
    };
    let task = ask(
        &appliance,
        "task submit -p p --prompt Go --wait",
        "/task_id",
    )
    .await;
    ask(
        &appliance,
        "task submit -p small --prompt Go --wait",
        "/task_id",
    )
    .await;
    let artifact = ask(&appliance, "artifact list -p p", "/items/0/id").await;
    let note = ask(&appliance, "memory save -p p note", "/id").await;
    let key = ask(&appliance, "key create bench --access admin", "/key").await;
    appliance.stop().await;

    let stored = run.size(100_000, 1000);
    let options = SqliteConnectOptions::new().filename(appliance.state().join("vornik.db"));
    let mut database = SqliteConnection::connect_with(&options).await.unwrap();
    for statement in tasks::FILL.into_iter().chain(FILL) {
        let fill = sqlx::query(statement).bind(stored as i64);
        fill.execute(&mut database).await.unwrap();
    }
    database.close().await.unwrap();
    appliance.start().await;
    let url = appliance.until_resource("listener", "Ready").await;
    println!(
        "-- with {stored} each of tasks, artifacts, tool calls, model calls and documents; 95th percentiles"
    );

    // The console's longest span.
    let long_ago = Timestamp::now() - Duration::from_secs(90 * 24 * 3600);
    let ids = [
        ("{project}", "p".to_owned()),
        ("{agent}", "lead".into()),
        ("{chat}", "talk".into()),
        ("{number}", "1".into()),
        ("{page}", "1".into()),
        ("tasks/{id}", format!("tasks/{task}")),
        ("artifacts/{id}", format!("artifacts/{artifact}")),
        ("documents/{id}", format!("documents/{note}")),
        ("TASK", task),
        (
            "90_DAYS_AGO",
            TimeZone::UTC.to_datetime(long_ago).date().to_string(),
        ),
    ];
    let client = http_client();
    let mut slowest = Duration::ZERO;
    let queries = QUERIES.iter().map(|query| format!("/api/v1/{query}"));
    for route in plain_reads(&vornik::api::openapi::document()).chain(queries) {
        let path = (ids.iter()).fold(route.clone(), |path, (name, id)| path.replace(name, id));
        if path.contains('{') {
            figure(&route, "not measured: nothing of the kind is stored");
            continue;
        }
        let samples = Samples::of(run.size(100, 5), async || {
            let response = client.get(format!("{url}{path}")).bearer_auth(&key).send();
            let response = response.await.unwrap().error_for_status().unwrap();
            response.bytes().await.unwrap();
        });
        let late = samples.await.percentile(95);
        slowest = slowest.max(late);
        time(route.trim_start_matches("/api/v1/"), late);
    }
    figure(
        "the slowest",
        format_args!("{slowest:.2?}; the target is {TARGET:?}"),
    );
}

/// The `GET` routes that need no query, and that end.
fn plain_reads(document: &Value) -> impl Iterator<Item = String> {
    let paths = document["paths"].as_object().unwrap().iter();
    paths.filter_map(|(path, methods)| {
        let get = methods.get("get")?;
        let mut parameters = get["parameters"].as_array().into_iter().flatten();
        let needs_query = parameters.any(|it| it["in"] == "query" && it["required"] == json!(true));
        let is_stream = get["responses"]["200"]["content"]["text/event-stream"].is_object();
        (!needs_query && !is_stream).then(|| path.clone())
    })
}
