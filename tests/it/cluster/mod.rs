//! Several nodes on one PostgreSQL and one bucket.

mod failures;
mod generations;
mod limits;
mod roles;

use serde_json::{Value, json};

use crate::harness::{
    Appliance, Cluster, Database, FakeModel, FakeTelegram, Gate, Reply, Request, eventually,
    node_of,
};

const PERSON: i64 = 42;

/// What follows `marker` on its line of a step's briefing. None in chat.
fn briefed(request: &Request, marker: &str) -> Option<String> {
    let briefing = &request.texts("user")[0];
    Some(briefing.rsplit_once(marker)?.1.lines().next()?.into())
}

fn workflow(node: &Appliance, name: &str, keys: &str) {
    let about = "description: A test.\nversion: 1.0\nauthor: Tests\nlicense: MIT";
    let file = format!("---\nname: {name}\n{about}\n{keys}\n---\n");
    node.write(&format!("workflows/{name}.md"), file);
}

async fn submit(node: &Appliance, project: &str, prompt: &str) -> String {
    let args = ["task", "submit", "-p", project, "--prompt", prompt];
    node.ctl_json(&args).await["task_id"]
        .as_str()
        .unwrap()
        .into()
}

/// One key of each node in a status.
fn of_nodes(status: &Value, key: &str) -> Value {
    let nodes = status["nodes"].as_array().unwrap();
    nodes.iter().map(|node| node[key].clone()).collect()
}
