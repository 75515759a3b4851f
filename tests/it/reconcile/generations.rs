//! Refusals, history, plans and rollbacks.

use std::fs;

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn an_invalid_tree_is_refused_whole_and_the_last_good_one_survives_restarts() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    appliance.project("a", "displayName: Good");
    appliance.start().await;

    appliance.write(
        "projects/a.yaml",
        "permissions:\n  alowedTools: [run_shell]\n",
    );
    appliance.project("b", "{}");
    let wait = appliance.ctl(&["wait", "--timeout", "1h"]).await.exits(1);
    wait.says("projects/a.yaml:2:3").says("`allowedTools`");
    appliance.ctl(&["config", "reload"]).await.exits(1);
    appliance.ctl(&["chat", "-p", "a", "hi"]).await.success();
    assert!(!model.request(0).await.offers("run_shell"));
    appliance
        .ctl(&["wait", "--commit", "abcd"])
        .await
        .exits(1)
        .says("no commits");

    for code in ["unknown-key", "tree-missing"] {
        appliance.restart().await;
        let status = appliance.until_named("a", "Good").await;
        assert_eq!(status["generation"], 1);
        assert_eq!(status["source"]["refused"][0]["code"], code);
        assert!(status["resources"]["project/b"].is_null());
        let _ = fs::rename(appliance.tree(), appliance.root().join("away"));
    }
    fs::write(
        appliance.root().join("away/projects/a.yaml"),
        "displayName: Back",
    )
    .unwrap();
    fs::rename(appliance.root().join("away"), appliance.tree()).unwrap();
    appliance.until_named("a", "Back").await;
}

#[tokio::test]
async fn a_first_start_on_an_invalid_tree_fails_and_says_why() {
    let appliance = Appliance::without_model();
    appliance.project("a", "colour: red");
    run(appliance.daemon_command())
        .await
        .exits(1)
        .says("colour");
}

#[tokio::test]
async fn a_rollback_is_a_new_generation_that_holds_until_the_source_changes() {
    let mut appliance = Appliance::without_model();
    appliance.project("a", "displayName: One");
    appliance.start().await;
    appliance.project("a", "displayName: Two");
    appliance.reload().await;
    appliance.ctl(&["config", "rollback", "9"]).await.exits(1);
    appliance.ctl(&["config", "rollback", "1"]).await.success();

    appliance.reload().await;
    appliance.restart().await;
    assert_eq!(appliance.until_named("a", "One").await["rollback_of"], 1);
    let history = &appliance.ctl_json(&["config", "history"]).await["items"];
    assert_eq!(history[0]["number"], 3);
    assert_eq!(history[0]["hash"], history[2]["hash"]);
    assert_ne!(history[0]["hash"], history[1]["hash"]);
    let change = &history[1]["changes"][0];
    assert_eq!(change["key"], "projects/a.yaml: displayName");
    assert_eq!(
        (&change["before"], &change["after"]),
        (&json!("One"), &json!("Two"))
    );

    appliance.project("a", "colour: red");
    appliance.ctl(&["config", "reload"]).await.exits(1);
    appliance.until_named("a", "One").await;
    appliance.project("a", "colour: null");
    assert!(appliance.until_named("a", "Two").await["rollback_of"].is_null());
}

#[tokio::test]
async fn a_plan_shows_reconnections_and_widenings_and_applies_nothing() {
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("plan_bot");
    let (mut live, proposed) = (Appliance::without_model(), Appliance::without_model());
    live.connect("a", &bot, &[1]);
    live.start().await;
    proposed.connect("a", &bot, &[1, 2]);

    let plan = async |of: &Appliance| {
        let plan = live
            .ctl(&["config", "plan", of.tree().to_str().unwrap()])
            .await;
        plan.success()
    };
    plan(&live).await.says("Nothing would change");
    let shown = plan(&proposed).await.says("reconnects the channel");
    shown.says("[1] -> [1,2] (read at next use; WIDENS PERMISSIONS)");
    assert_eq!(live.ctl_json(&["status"]).await["generation"], 1);
}
