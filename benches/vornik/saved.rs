//! An agent with very many saved files: listing them, and the calls that it makes meanwhile.

use std::fs;

use serde_json::{Value, json};

use crate::{
    harness::{Appliance, FakeModel, Reply, http_client},
    measure::{Run, Samples, figure, time, timed},
};

/// The first two calls start a container and fill caches.
const WARM_UP: usize = 2;

pub async fn run(run: &Run) {
    let (files, rounds) = (run.size(100_000, 2000), run.size(40, 5));
    let model = FakeModel::start(move |request| {
        let (tool, arguments): (String, Value) =
            serde_json::from_str(&request.user_text()).unwrap();
        let results = request.tool_results();
        assert!(results.iter().all(|it| !it.content.contains("\"error\"")));
        match results.len() < WARM_UP + rounds {
            true => Reply::call(&tool, arguments),
            false => Reply::text("Done."),
        }
    });
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.settings("{runtime: {artifact_quota: 10GiB}, chat: {max_tool_rounds: 50}}");
    // Saved files beside a missing database are refused, so the first start creates it.
    appliance.start().await;
    appliance.stop().await;
    for (project, count) in [("few", 1), ("many", files)] {
        appliance.project(project, "permissions: {allowedTools: [run_shell]}");
        let folder = (appliance.state().join("agents").join(project)).join("lead/artifacts");
        fs::create_dir_all(&folder).unwrap();
        for index in 0..count {
            let content = "x".repeat(index % 97);
            fs::write(folder.join(format!("report-{index}.md")), content).unwrap();
        }
    }
    appliance.start().await;
    appliance.wait().await;

    let listener = appliance.until_resource("listener", "Ready").await;
    let key = appliance
        .ctl(&["key", "create", "bench"])
        .await
        .success()
        .stdout;
    let client = http_client();
    let list = async |query: &str| {
        let url = format!("{listener}/api/v1/projects/many/agents/lead/artifacts?{query}");
        let answer = client
            .get(url)
            .bearer_auth(key.trim())
            .send()
            .await
            .unwrap();
        let page: Value = answer.error_for_status().unwrap().json().await.unwrap();
        assert_ne!(page["items"], json!([]));
    };
    figure("saved files", files);
    time(
        "first listing, which indexes files put there by hand",
        timed(list("")).await,
    );
    let last_page = format!("sort=size&before={}", files - 50);
    for (name, query) in [
        ("newest", ""),
        ("by name", "sort=name"),
        ("last page by size", &last_page),
        ("search with one match", "q=REPORT-1999.md"),
    ] {
        let samples = Samples::of(rounds, async || list(query).await).await;
        time(&format!("list p95, {name}"), samples.percentile(95));
    }

    for (name, call) in [
        (
            "run_shell that saves nothing",
            json!(["run_shell", {"command": "true"}]),
        ),
        (
            "run_shell that saves a file",
            json!(["run_shell", {"command": "echo >>/_self/artifacts/log"}]),
        ),
        (
            "save_artifact",
            json!(["save_artifact", {"filename": "new.md", "content": "x"}]),
        ),
        (
            "file_read",
            json!(["file_read", {"path": "/_self/artifacts/new.md"}]),
        ),
    ] {
        let mut medians = Vec::new();
        for project in ["many", "few"] {
            let earlier = model.requests().len();
            let chat = ["chat", "-p", project, &call.to_string()];
            appliance.ctl(&chat).await.success().says("Done.");
            let requests = &model.requests()[earlier + WARM_UP..];
            let calls = requests.windows(2).map(|pair| pair[1].at - pair[0].at);
            medians.push(Samples(calls.collect()).median());
        }
        figure(
            name,
            format_args!("{:.2?}; with one saved file {:.2?}", medians[0], medians[1]),
        );
    }
}
