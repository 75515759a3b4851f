//! What the loader makes of servers and of the controls' keys.

use serde_json::json;

use crate::harness::{Appliance, FakeModel};

#[tokio::test]
async fn a_mistake_in_a_server_is_named() {
    let appliance = Appliance::without_model();
    let tree = appliance.tree().display().to_string();
    for (server, message) in [
        ("{name: docs, command: serve}", "does not say where it runs"),
        (
            "{name: docs, url: 'https://example.com', network: true}",
            "`network` has no effect on a server with `url`",
        ),
        (
            "{name: docs, image: docs, host: true}",
            "`host` has no effect on a server with `image`",
        ),
        (
            "{name: docs, image: docs, env: {GITHUB_TOKEN: abc}}",
            "move it to `secrets`",
        ),
        (
            "{name: docs, image: docs, env: {'A=B': c}}",
            "cannot name an environment variable",
        ),
        (
            "{name: docs, image: docs, secrets: {KEY: {}}}",
            "names no secret",
        ),
        (
            "{name: docs, image: docs}, {name: docs, image: docs}",
            "already a server",
        ),
        ("{name: doc, image: docs}", "there is no server `docs`"),
    ] {
        let project = format!(
            "permissions: {{allowedTools: ['mcp__docs__*']}}\nmcp: {{servers: [{server}]}}"
        );
        appliance.write("projects/a.yaml", project);
        appliance
            .ctl(&["config", "validate", &tree])
            .await
            .exits(1)
            .says(message);
    }

    appliance.write(
        "projects/a.yaml",
        "mcp: {servers: [{name: docs, host: true, command: serve}]}",
    );
    let validate = async |flags: &[&str]| {
        appliance
            .ctl(&[&["config", "validate", &tree], flags].concat())
            .await
    };
    validate(&[])
        .await
        .success()
        .says("no tool of the server `docs` is allowed");
    validate(&["--git"])
        .await
        .exits(1)
        .says("only with --allow-host-commands");
    validate(&["--git", "--allow-host-commands"])
        .await
        .success();
}

#[tokio::test]
async fn loosening_a_control_is_marked_as_widening_and_tightening_it_is_not() {
    let model = FakeModel::echo();
    let mut live = Appliance::new(&model);
    let declare = |appliance: &Appliance| {
        appliance.settings("intentjudge: {enforce: high}");
        appliance.write("projects/a.yaml", json!({
            "mcp": {"servers": [{"name": "docs", "image": "localhost/absent"}]},
            "permissions": {"allowedTools": ["mcp__docs__get*"], "requireApproval": ["file_write", "mcp__docs__get_key"]},
        }).to_string());
    };
    declare(&live);
    live.start().await;
    live.reload().await;

    let draft = Appliance::new(&model);
    for (settings, project, widens) in [
        ("intentjudge: {enforce: critical}", "{}", true),
        ("intentjudge: {enforce: low}", "{}", false),
        ("{}", "permissions: {requireApproval: [file_write]}", true),
        ("{}", "permissions: {requireApproval: ['mcp__*']}", true),
        ("{}", "permissions: {requireApproval: ['*']}", false),
        ("{}", "permissions: {allowedTools: ['mcp__docs__*']}", true),
        (
            "{}",
            "permissions: {allowedTools: [mcp__docs__get_page]}",
            false,
        ),
        (
            "{}",
            "mcp: {servers: [{name: docs, image: localhost/absent, network: true}]}",
            true,
        ),
        (
            "{}",
            "mcp: {servers: [{name: docs, image: localhost/absent, timeout: 5s}]}",
            false,
        ),
    ] {
        declare(&draft);
        draft.settings(settings);
        draft.project("a", project);
        let plan = live
            .ctl(&["config", "plan", draft.tree().to_str().unwrap()])
            .await
            .success();
        assert_eq!(plan.stdout.contains("WIDENS"), widens, "{plan}");
    }
}
