//! What the gate adds to a call, and what hiding a large catalogue saves.

use std::time::Duration;

use serde_json::json;

use crate::{
    harness::{Appliance, Catalogue, FakeModel, Reply},
    measure::{Run, Samples, figure, time},
};

pub async fn run(run: &Run) {
    calls(run).await;
    catalogue().await;
}

/// A round of many calls against a round of one, so that the model's part cancels out.
async fn calls(run: &Run) {
    let many = run.size(101, 5);
    let page =
        "The committee met on Tuesday and agreed the budget for the coming year.\n".repeat(57);
    let model = FakeModel::start(move |request| {
        let said = request.user_text();
        let (count, tool) = said.split_once(' ').unwrap();
        let arguments = json!({"path": "page"});
        match request.tool_results().len() {
            0 => Reply::call("file_write", json!({"path": "page", "content": page})),
            1 => (1..count.parse().unwrap()).fold(Reply::call(tool, &arguments), |reply, _| {
                reply.and_call(tool, &arguments)
            }),
            _ => Reply::text("Done."),
        }
    });
    let mut appliance = Appliance::new(&model);
    appliance.project("a", "chat: {messages_per_minute: 1000}");
    appliance.start().await;
    for (tool, name) in [
        ("current_time", "the gate and a trivial tool, per call"),
        ("file_read", "the same for reading 4 KB, per call"),
    ] {
        let round = async |count: usize| -> Duration {
            let mut rounds = Samples::default();
            for _ in 0..run.size(9, 1) {
                appliance
                    .ctl(&["chat", "-p", "a", &format!("{count} {tool}")])
                    .await
                    .success();
                let requests = model.requests();
                let [.., before, after] = &requests[..] else {
                    unreachable!("a turn has three requests")
                };
                let results = after.tool_results();
                assert!(
                    results.len() == count + 1
                        && results
                            .iter()
                            .all(|result| !result.content.contains("error"))
                );
                rounds.0.push(after.at - before.at);
            }
            rounds.median()
        };
        time(
            name,
            round(many).await.saturating_sub(round(1).await) / (many as u32 - 1),
        );
    }
}

async fn catalogue() {
    let model = FakeModel::start(|request| match request.tool_results().len() {
        0 if request.offers("tool_search") => {
            Reply::call("tool_search", json!({"query": "create invoice"}))
        }
        _ => Reply::text("Done."),
    });
    let server = Catalogue::start();
    server.fill(500);
    let mut appliance = Appliance::new(&model);
    let mcp = json!({"servers": [{"name": "crm", "url": server.url()}]});
    appliance.project(
        "hidden",
        json!({"mcp": mcp, "permissions": {"allowedTools": ["mcp__*"]}}),
    );
    appliance.project("shown", json!({"mcp": mcp, "permissions": {"allowedTools": ["mcp__*"], "deniedTools": ["tool_search"]}}));
    appliance.use_agent_image();
    appliance.start().await;
    appliance.wait().await;
    for project in ["shown", "hidden"] {
        appliance
            .ctl(&["chat", "-p", project, "Make an invoice."])
            .await
            .success();
    }
    let requests = model.requests();
    assert!(requests[0].tools().len() > 500 && requests[2].offers("mcp__crm__create_invoice"));
    let [all, before, after] =
        [0, 1, 2].map(|index| requests[index].body["tools"].to_string().len());
    figure(
        "tool definitions with 500 MCP tools shown",
        format_args!("{all} bytes"),
    );
    for (name, bytes) in [("hidden", before), ("hidden, after one search", after)] {
        figure(
            name,
            format_args!(
                "{bytes} bytes, {:.1}% fewer",
                100.0 - 100.0 * bytes as f64 / all as f64
            ),
        );
    }
}
