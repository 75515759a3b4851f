//! One-step tasks through the API, with a model that answers at once and default settings.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use reqwest::Client;
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use crate::{
    harness::{Appliance, FakeModel, Gate, Reply},
    measure::{Run, Samples, figure, time},
};

const API: &str = "http://vornik/api/v1";
const CLIENTS: usize = 8;

/// Copies of the first task, each with its step, transcript and two messages.
pub const FILL: [&str; 4] = [
    "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < $1)
     INSERT INTO tasks (id, project, execution, status, priority, origin, workflow, prompt, depth, input_ids,
                        result, created_at, started_at, finished_at, workflow_source)
     SELECT 'task_' || hex(randomblob(8)), project, 'run_' || hex(randomblob(8)), status, priority, origin,
            workflow, 'Stored', depth, input_ids, result, created_at, started_at, finished_at, workflow_source
     FROM copies, tasks WHERE seq = 1",
    "INSERT INTO step_runs (task_id, execution, visit, step, attempt, status, text, started_at, finished_at)
     SELECT id, execution, 1, 'work', 1, 'SUCCEEDED', result, started_at, finished_at
     FROM tasks WHERE prompt = 'Stored' LIMIT $1",
    "INSERT INTO artifacts (id, project, task_id, class, name, original_name, size, created_at, step_run)
     SELECT 'art_' || hex(randomblob(8)), project, id, 'transcript', id, id, 5, created_at, 1
     FROM tasks WHERE prompt = 'Stored' LIMIT $1",
    "INSERT INTO messages (project, thread, turn, body)
     SELECT tasks.project, execution || '/1', 0, body FROM tasks, messages
     WHERE prompt = 'Stored' AND messages.id <= 2 LIMIT 2 * $1",
];

pub async fn run(run: &Run) {
    let model = FakeModel::start(|request| match request.user_text().contains("Hang") {
        true => Reply::text("Never.").behind(&Gate::default()),
        false => Reply::text("Done."),
    });
    let mut appliance = Appliance::new(&model);
    appliance.project("p", "{}");
    appliance.start().await;
    println!("-- with no tasks stored");
    workload(run, &mut appliance, &model).await;

    appliance.stop().await;
    let stored = run.size(100_000, 1000);
    let options = SqliteConnectOptions::new().filename(appliance.state().join("vornik.db"));
    let mut database = SqliteConnection::connect_with(&options).await.unwrap();
    for statement in FILL {
        let fill = sqlx::query(statement).bind(stored as i64);
        fill.execute(&mut database).await.unwrap();
    }
    database.close().await.unwrap();
    appliance.start().await;
    println!("-- with {stored} finished tasks stored");
    workload(run, &mut appliance, &model).await;
}

async fn workload(run: &Run, appliance: &mut Appliance, model: &FakeModel) {
    vornik::tls::install();
    let client = Client::builder()
        .unix_socket(appliance.socket())
        .build()
        .unwrap();
    let mut waits = Samples::default();
    for _ in 0..run.size(200, 10) {
        let (asked, submitted) = (model.requests().len(), Instant::now());
        let id = submit(&client, "Go").await;
        waits.0.push(model.request(asked).await.at - submitted);
        completion(&client, &id).await;
    }
    time("submit to first model request, median", waits.median());
    time(
        "submit to first model request, 99th percentile",
        waits.percentile(99),
    );

    let (count, began) = (run.size(2000, 50), Instant::now());
    let submissions = stream::iter(0..count).map(|_| submit(&client, "Go"));
    let ids: Vec<String> = submissions.buffer_unordered(CLIENTS).collect().await;
    completion(&client, &ids[count - 1]).await;
    for status in ["QUEUED", "RUNNING"] {
        while list(&client, status).await != 0 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }
    let rate = count as f64 / began.elapsed().as_secs_f64();
    assert_eq!(list(&client, "FAILED").await, 0);
    figure(
        "one-step tasks, submitted and completed",
        format_args!("{rate:.0} a second"),
    );

    let listings = Samples::of(20, async || _ = list(&client, "FAILED").await).await;
    time(
        "listing a project's failed tasks, median",
        listings.median(),
    );

    let first = submit(&client, "Go").await;
    completion(&client, &first).await;
    for (what, filter) in [
        ("a project's outputs", "class=output".to_owned()),
        (
            "a task's transcripts",
            format!("class=transcript&task={first}"),
        ),
    ] {
        let url = format!("{API}/projects/p/artifacts?{filter}");
        let get = async || {
            _ = client
                .get(&url)
                .send()
                .await
                .unwrap()
                .error_for_status()
                .unwrap()
        };
        let listings = Samples::of(20, get).await;
        time(&format!("listing {what}, median"), listings.median());
    }

    let asked = model.requests().len();
    let id = submit(&client, "Hang").await;
    model.request(asked).await;
    appliance.kill().await;
    let launched = Instant::now();
    appliance.start().await;
    time(
        "restart after kill -9 to resumed model request",
        model.request(asked + 1).await.at - launched,
    );
    appliance.ctl(&["task", "cancel", &id]).await.success();
}

async fn submit(client: &Client, prompt: &str) -> String {
    let request = client.post(format!("{API}/projects/p/tasks"));
    let response = request.json(&json!({"context": {"prompt": prompt}})).send();
    let task: Value = response.await.unwrap().json().await.unwrap();
    task["task_id"].as_str().unwrap().into()
}

async fn completion(client: &Client, id: &str) {
    let events = client.get(format!("{API}/tasks/{id}/events")).send();
    assert!(
        events
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
            .contains("COMPLETED")
    );
}

/// How many tasks are on the first page.
async fn list(client: &Client, status: &str) -> usize {
    let response = client
        .get(format!("{API}/tasks?project=p&status={status}"))
        .send();
    let page: Value = response.await.unwrap().json().await.unwrap();
    page["items"].as_array().unwrap().len()
}
