//! Secrets in the tree's URLs.

use serde_json::json;
use vornik::config::Files;

use crate::harness::{Appliance, FakeModel};

const SECRET: &str = "hunter2";

/// Each URL-typed key, and the MCP keys that can carry a URL. `URL` is a placeholder.
#[rustfmt::skip]
const URL_KEYS: [(&str, &str); 9] = [
    ("vornik.yaml", "chat: {model: m, endpoint: 'URL'}"),
    ("vornik.yaml", "models: {providers: [{name: a, endpoint: 'URL'}]}"),
    ("vornik.yaml", "memory: {embedding_model: m, embedding_endpoint: 'URL'}"),
    ("vornik.yaml", "server: {public_url: 'URL'}"),
    ("projects/p.yaml", "telegram: {bot_token_env: BOT, api_url: 'URL'}"),
    ("projects/p.yaml", "slack: {bot_token_env: BOT, api_url: 'URL'}"),
    ("projects/p.yaml", "mcp: {servers: [{name: a, url: 'URL'}]}"),
    ("projects/p.yaml", "mcp: {servers: [{name: a, image: localhost/a, args: ['URL']}]}"),
    ("projects/p.yaml", "mcp: {servers: [{name: a, image: localhost/a, env: {API: 'URL'}}]}"),
];

#[tokio::test]
async fn a_secret_in_any_url_is_refused_and_not_echoed() {
    for (file, template) in URL_KEYS {
        for url in [
            format!("https://example.com/v1?key={SECRET}"),
            format!("https://example.com/v1?api-version=1&sig={SECRET}"),
            format!("https://user:{SECRET}@example.com/v1"),
        ] {
            let appliance = Appliance::without_model();
            appliance.write(file, template.replace("URL", &url));
            let output = appliance.ctl(&["config", "validate", "../tree"]).await;
            let output = output.exits(1).says("error[inline-secret]");
            assert!(!output.to_string().contains(SECRET), "{output}");
        }
    }
}

#[tokio::test]
async fn a_harmless_query_is_accepted() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    let endpoint = model.endpoint() + "?api-version=2025-04-01-preview";
    appliance.settings(json!({"chat": {"endpoint": endpoint}}));
    appliance.project("p", "{}");
    appliance.start().await;
    (appliance.ctl(&["chat", "-p", "p", "hello"]).await).says("echo: hello");
}

#[tokio::test]
async fn a_refused_url_is_neither_stored_nor_logged() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    appliance.start().await;
    let endpoint = format!("{}?key={SECRET}", model.endpoint());
    appliance.settings(json!({"chat": {"endpoint": endpoint}}));
    (appliance.ctl(&["config", "reload"]).await.exits(1)).says("inline-secret");
    appliance.stop().await;
    assert!(!appliance.dump_database().await.contains(SECRET));
    assert!(!appliance.log().contains(SECRET));
}

#[tokio::test]
async fn a_generation_stored_with_a_secret_url_keeps_running_with_a_warning() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    let set_query = |appliance: &Appliance, query: &str| {
        appliance.settings(json!({"chat": {"endpoint": model.endpoint() + query}}));
    };
    set_query(&appliance, "?placeholder");
    appliance.project("p", "{}");
    appliance.start().await;
    appliance.stop().await;
    // Rewrites the generation to what release 0.1.0 stored for such a tree.
    set_query(&appliance, &format!("?key={SECRET}"));
    let hash = Files::read(&appliance.tree(), false).unwrap().hash();
    let update = format!(
        "UPDATE generations SET hash = '{hash}', source_hash = '{hash}',
                                files = replace(files, '?placeholder', '?key={SECRET}')"
    );
    appliance.execute(&update).await;

    appliance.start().await;
    (appliance.ctl(&["chat", "-p", "p", "hello"]).await).says("echo: hello");
    let status = appliance.ctl(&["status"]).await;
    let status = status.says("warning[inline-secret]").says("rotate");
    assert!(!status.to_string().contains(SECRET), "{status}");

    set_query(&appliance, "");
    appliance.reload().await;
    assert_eq!(appliance.ctl_json(&["status"]).await["warnings"], json!([]));
}
