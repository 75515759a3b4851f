//! Each bundled workflow from end to end, and the simplest file that someone might write.

use axum::{Router, response::Html, routing::get};

use super::*;
use crate::harness::Loopback;

#[tokio::test]
async fn a_file_of_prompts_alone_validates_and_runs_them_in_order() {
    let model = FakeModel::start(|request| Reply::text(format!("Outcome of {}.", step(request))));
    let mut appliance = appliance(&model, "{}");
    appliance.write(
        "workflows/mine.md",
        "---\nname: my-workflow\ndescription: Looks a topic up and reports on it.\nversion: 1.0.0\n\
         author: ops@example.com\nlicense: MIT\n---\n\n## Prompts\n\n\
         ### research-step\nCollect what is known about the subject and\nlist the main points...\n\n\
         ### write-step\nTurn those points into a tidy report...\n",
    );
    let folder = appliance.tree().join("workflows");
    appliance
        .ctl(&["workflow", "validate", folder.to_str().unwrap()])
        .await
        .success();
    appliance.start().await;

    let report = appliance.run_to("COMPLETED", "my-workflow", "Tides").await;
    assert_eq!(steps_begun(&model), ["research-step", "write-step"]);
    let briefing = model.request(1).await.user_text();
    for part in ["Tides", "Outcome of research-step.", "a tidy report"] {
        assert!(briefing.contains(part), "{briefing}");
    }
    assert_eq!(report["result"], "Outcome of write-step.");
}

#[tokio::test]
async fn quick_task_reads_its_attachment_and_shows_its_calls_while_one_waits() {
    let model = FakeModel::start(|request| {
        let read = request
            .tool_results()
            .first()
            .map(|file| file.content.to_uppercase());
        let calls = [
            ("file_read", json!({"path": "artifacts/in/letter.txt"})),
            write_out("customer-response.md", &read.unwrap_or_default()),
        ];
        act(request, &calls, "Answered.")
    });
    let mut appliance = appliance(&model, "{}");
    std::fs::write(appliance.work().join("letter.txt"), "dear shop").unwrap();
    appliance.start().await;

    let submit = "task submit -p p --prompt Reply --attach letter.txt --wait --json";
    let run = appliance
        .ctl(&submit.split(' ').collect::<Vec<_>>())
        .await
        .success();
    let report = run
        .says("work: started")
        .says("file_read {")
        .says("work: done")
        .json();
    assert_eq!(
        appliance.outputs(&report).await,
        files([("customer-response.md", "DEAR SHOP")])
    );
    assert_eq!(
        report["context"]["inputFiles"],
        json!(["artifacts/in/letter.txt"])
    );
    assert!(
        model
            .request(0)
            .await
            .user_text()
            .contains("## ATTACHED FILES\n- artifacts/in/letter.txt")
    );

    let list = async || appliance.ctl_json(&["artifact", "list", "-p", "p"]).await["items"].take();
    let listed = list().await;
    assert_eq!(column(&listed, "class"), ["output", "transcript", "input"]);
    let harvested = text(&listed[0]["name"]);
    assert!(harvested.starts_with("customer-response-2"), "{harvested}");
    appliance
        .ctl(&["artifact", "delete", "-p", "p", &harvested])
        .await
        .success();
    assert_eq!(column(&list().await, "class"), ["transcript", "input"]);
}

#[tokio::test]
async fn research_reads_a_page_and_writes_a_report_from_it() {
    let site =
        Loopback::serve(Router::new().route("/", get(Html("<p>Tides turn twice a day.</p>"))));
    let url = site.url();
    let model = FakeModel::start(move |request| {
        match (step(request).as_str(), request.tool_results().pop()) {
            ("gather", None) => Reply::call("web_fetch", json!({"url": url})),
            ("gather", Some(page)) => Reply::text(page.content),
            _ => act(
                request,
                &[write_out("report.md", &briefed(request, "Tides "))],
                "Reported.",
            ),
        }
    });
    let mut appliance = appliance(
        &model,
        "{permissions: {allowedTools: [web_fetch]}, web_fetch: {allow_private_addresses: true}}",
    );
    appliance.start().await;
    let report = appliance
        .run_to("COMPLETED", "research", "How often?")
        .await;
    assert_eq!(
        appliance.outputs(&report).await,
        files([("report.md", "turn twice a day.")])
    );
}

#[tokio::test]
async fn adaptive_routes_among_the_candidates_to_plan_and_write() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "route" => {
            let calls = [
                delegate("research", "A guide"),
                delegate("plan-and-write", "A guide"),
            ];
            act(request, &calls, "Handed over.")
        }
        "plan" => Reply::text("An outline."),
        "write" => act(
            request,
            &[write_out("document.md", "teh guide")],
            "Drafted.",
        ),
        _ => {
            let edit = json!({"path": "artifacts/out/document.md", "old_string": "teh", "new_string": "The"});
            act(request, &[("file_edit", edit)], "Edited.")
        }
    });
    let mut appliance = appliance(
        &model,
        "{permissions: {allowedTools: [delegate]}, adaptiveCandidateWorkflows: [plan-and-write]}",
    );
    appliance.start().await;
    let report = appliance
        .run_to("COMPLETED", "adaptive", "Write a guide")
        .await;
    assert_eq!(steps_begun(&model), ["route", "plan", "write", "edit"]);
    let refusal = &model.request(1).await.tool_results()[0].content;
    assert!(
        refusal.contains("must be one of: plan-and-write"),
        "{refusal}"
    );
    assert_eq!(
        appliance.outputs(&report).await,
        files([("document.md", "The guide")])
    );
    assert_eq!(report["result"], "Handed over.\n\nEdited.");
}

#[tokio::test]
async fn dev_pipeline_reworks_until_the_review_passes_and_gives_up_after_three_rounds() {
    let model = FakeModel::start(|request| {
        let briefing = request.user_text();
        match step(request).as_str() {
            "implement" if briefing.contains("rename it") => {
                act(request, &[write_out("main.py", "second")], "Renamed.")
            }
            "implement" => act(request, &[write_out("main.py", "first")], "Written."),
            "test" => Reply::text(json!({"passed": prompt(request) != "Hopeless"}).to_string()),
            "review" if briefing.contains("Renamed.") => {
                Reply::text("Good.\n```json\n{\"approved\": true}\n```")
            }
            "review" => Reply::text(r#"{"approved": false, "changes": ["rename it"]}"#),
            _ => Reply::text("A plan."),
        }
    });
    let mut appliance = appliance(&model, "{}");
    appliance.start().await;
    let report = appliance
        .run_to("COMPLETED", "dev-pipeline", "A script")
        .await;
    assert_eq!(
        steps_begun(&model).join(" "),
        "plan implement test review implement test review"
    );
    assert_eq!(
        appliance.outputs(&report).await,
        files([("main.py", "second")])
    );

    let report = appliance.run_to("FAILED", "dev-pipeline", "Hopeless").await;
    assert!(text(&report["error"]).contains("maxStepVisits"));
    assert_eq!(
        report["outputs"],
        json!([]),
        "a failed task publishes nothing"
    );
}
