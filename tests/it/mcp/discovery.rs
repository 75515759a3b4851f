//! Hiding large catalogues, and `tool_search`.

use serde_json::{Value, json};

use super::{serving, status_says};
use crate::{
    controls::{assert_has, turn},
    harness::{Appliance, Catalogue, FakeModel, Reply},
    tools::obedient,
};

/// The MCP tools in the last request of a turn, and whether the search was offered.
async fn shown(
    appliance: &Appliance,
    model: &FakeModel,
    conversation: &str,
    calls: Value,
) -> (Vec<String>, bool) {
    turn(appliance, conversation, calls).await;
    let request = model.requests().pop().unwrap();
    assert!(request.offers("file_read") && request.offers("create_task"));
    let mcp = request
        .tools()
        .into_iter()
        .filter(|name| name.starts_with("mcp__"));
    (
        mcp.map(String::from).collect(),
        request.offers("tool_search"),
    )
}

#[tokio::test]
async fn a_large_catalogue_is_hidden_and_matches_stay_with_their_conversation_across_a_restart() {
    let model = FakeModel::start(obedient);
    let catalogue = Catalogue::start();
    catalogue.fill(500);
    let mut appliance = serving(&model, json!([{"name": "crm", "url": catalogue.url()}]));
    appliance.project("a", "permissions: {deniedTools: ['mcp__crm__delete_*']}");
    appliance.start().await;
    status_says(&appliance, "crm", "500 tools").await;
    assert_eq!(
        shown(&appliance, &model, "c", json!([])).await,
        (vec![], true)
    );

    let search = |query: &str| json!(["tool_search", {"query": query}]);
    let calls = json!([
        search("creating invoices"),
        search("mcp__crm__delete_ticket"),
        search("zebra")
    ]);
    let (results, _) = turn(&appliance, "c", calls).await;
    assert!(
        results[0].starts_with(r#"{"tools":[{"name":"mcp__crm__create_invoice""#),
        "{}",
        results[0]
    );
    assert!(results[1].contains("ticket") && !results[1].contains("delete"));
    assert_has(&results[2], "Nothing matches");

    appliance.restart().await;
    status_says(&appliance, "crm", "500 tools").await;
    let (found, _) = shown(
        &appliance,
        &model,
        "c",
        json!([["mcp__crm__create_invoice", {"text": "x"}]]),
    )
    .await;
    assert!(found.contains(&"mcp__crm__create_invoice".into()) && found.len() <= 16);
    assert_eq!(catalogue.calls(), ["create_invoice"]);
    assert_eq!(
        shown(&appliance, &model, "other", json!([])).await,
        (vec![], true)
    );

    appliance.project("a", "permissions: {deniedTools: ['*invoice']}");
    appliance.reload().await;
    let (found, _) = shown(&appliance, &model, "c", json!([])).await;
    assert!(!found.is_empty() && !found.concat().contains("invoice"));
}

#[tokio::test]
async fn hiding_starts_above_twenty_tools_and_sooner_with_a_smaller_or_fuller_context() {
    let model = FakeModel::start(obedient);
    let catalogue = Catalogue::start();
    catalogue.fill(20);
    let mut appliance = serving(&model, json!([{"name": "crm", "url": catalogue.url()}]));
    appliance.start().await;
    status_says(&appliance, "crm", "20 tools").await;
    let count = async |conversation: &str, calls: Value| {
        shown(&appliance, &model, conversation, calls).await.0.len()
    };
    let window = async |tokens: u32| {
        appliance
            .settings(json!({"models": {"catalog": [{"name": "fake", "context_window": tokens}]}}));
        appliance.reload().await;
    };

    window(16_000).await;
    assert_eq!(count("small", json!([])).await, 0);
    window(70_000).await;
    assert_eq!(count("large", json!([])).await, 20);
    assert_eq!(
        count(
            "full",
            json!([["current_time", {"padding": "word ".repeat(6000)}]])
        )
        .await,
        0
    );

    catalogue.add("one_more", "Is one too many.");
    status_says(&appliance, "crm", "21 tools").await;
    assert_eq!(count("many", json!([])).await, 0);
    appliance.project("a", "permissions: {deniedTools: [tool_search]}");
    appliance.reload().await;
    assert_eq!(count("no-search", json!([])).await, 21);
}

#[tokio::test]
async fn found_tools_that_are_too_large_or_refused_leave_no_conversation_stuck() {
    let model = FakeModel::start(|request| match request.offers("mcp__crm__odd") {
        true => Reply::error(400, "Invalid schema for function 'mcp__crm__odd'"),
        false if request.offers("file_read") => obedient(request),
        false => Reply::text("Notes."),
    });
    let catalogue = Catalogue::start();
    catalogue.add("odd", "Has a schema that the provider refuses.");
    for number in 0..8 {
        catalogue.add(&format!("wordy{number}"), &"lengthy ".repeat(500));
    }
    let mut appliance = serving(&model, json!([{"name": "crm", "url": catalogue.url()}]));
    appliance.settings("models: {catalog: [{name: fake, context_window: 12000}]}");
    appliance.start().await;
    status_says(&appliance, "crm", "9 tools").await;
    let search = |query: &str| json!([["tool_search", {"query": query}]]);

    let (found, _) = shown(&appliance, &model, "large", search("lengthy")).await;
    assert_eq!(
        found,
        [0, 1].map(|number| format!("mcp__crm__wordy{number}"))
    );

    let refused = ["chat", "-p", "a", "-c", "c", &search("odd").to_string()];
    appliance
        .ctl(&refused)
        .await
        .exits(1)
        .says("Invalid schema");
    assert_eq!(
        shown(&appliance, &model, "c", json!([])).await,
        (vec![], true)
    );
}
