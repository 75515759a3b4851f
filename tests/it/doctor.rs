//! `vornikctl doctor`, with the daemon and without it.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{harness::*, reconcile::drift::Derived};

async fn doctor(appliance: &Appliance, args: &[&str], status: i32) -> Value {
    let args = [&["doctor", "--json"], args].concat();
    let report = appliance.ctl(&args).await.exits(status).json();
    for check in report["checks"].as_array().unwrap() {
        let is_problem = check["outcome"] == "failed" || check["outcome"] == "warning";
        assert_eq!(check["fix"].is_string(), is_problem, "{check}");
    }
    report
}

#[track_caller]
fn assert_check(report: &Value, name: &str, outcome: &str, says: &str) {
    let mut checks = report["checks"].as_array().unwrap().iter();
    let check = checks.find(|check| check["name"] == name);
    let check = check.unwrap_or_else(|| panic!("no {name} in {report:#}"));
    assert_eq!(check["outcome"], outcome, "{check:#}");
    let message = check["message"].as_str().unwrap();
    assert!(message.contains(says), "{check:#}");
}

fn count_files(path: &Path) -> usize {
    fs::read_dir(path).map_or(1, |entries| {
        entries.map(|it| count_files(&it.unwrap().path())).sum()
    })
}

#[tokio::test]
async fn a_sound_appliance_passes_every_check_and_its_bot_keeps_its_poll() {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("sound_bot");
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.connect("a", &bot, &[42]);
    appliance.settings(json!({"chat": {"api_key_env": "MODEL_KEY"}}));
    appliance.env("MODEL_KEY", "known-only-to-the-daemon");
    appliance.start().await;
    appliance.wait().await;
    bot.first_poll().await;

    let report = doctor(&appliance, &[], 0).await;
    for (name, says) in [
        ("config", "is valid"),
        ("convergence", "generation 1"),
        (
            "database",
            appliance
                .database()
                .map_or("integrity", |_| "with pgvector"),
        ),
        ("secret/MODEL_KEY", "read"),
        ("telegram/a", "@sound_bot"),
        ("model/fake", "answered"),
        ("podman", "version"),
        ("limits", "processes 256"),
        (&format!("image/{AGENT_IMAGE}"), "label"),
        (&format!("tools/{AGENT_IMAGE}"), "work on a fixture"),
    ] {
        assert_check(&report, name, "ok", says);
    }
    let assets = concat!(env!("CARGO_MANIFEST_DIR"), "/src/web/assets");
    let besides_the_page = count_files(Path::new(assets)) - 1;
    let served = format!("its {besides_the_page} files");
    assert_check(&report, "console", "ok", &served);
    assert!(report.to_string().contains("is free for"));
    let key = Some("known-only-to-the-daemon");
    assert_eq!(model.request(0).await.bearer_key(), key);
    assert_eq!(bot.dropped_polls(), 0);
}

#[tokio::test]
async fn each_failure_names_its_fix_and_a_check_that_cannot_run_is_skipped() {
    let model = FakeModel::start(|_| Reply::error(404, "no such model"));
    let telegram = FakeTelegram::start();
    let mut appliance = Appliance::new(&model);
    appliance.connect("wrong", &telegram.add_bot("one_bot"), &[]);
    appliance.secret("wrong-bot-token", "1:revoked-token");
    appliance.project("unset", "telegram: {bot_token_env: UNSET_TOKEN}");
    appliance.start().await;
    appliance.project("unset", "permissions: {alowedTools: []}");

    let report = doctor(&appliance, &[], 1).await;
    for (name, outcome, says) in [
        ("config", "failed", "projects/unset.yaml:"),
        ("secret/UNSET_TOKEN", "failed", "is not set"),
        ("telegram/unset", "skipped", "is not set"),
        ("telegram/wrong", "failed", "refused the bot token"),
        ("convergence", "failed", "SecretUnavailable"),
        ("model/fake", "failed", "no such model"),
        (&format!("image/{ABSENT_IMAGE}"), "failed", "not present"),
        (&format!("tools/{ABSENT_IMAGE}"), "skipped", "not present"),
        ("limits", "skipped", "not present"),
    ] {
        assert_check(&report, name, outcome, says);
    }
    assert!(!report.to_string().contains("revoked-token"));
    let text = appliance.ctl(&["doctor"]).await.exits(1);
    text.says("fix: build the image").says("skipped  limits");
}

#[tokio::test]
async fn limits_that_podman_ignores_and_a_declared_tool_that_is_missing_both_fail() {
    let image = Derived::new("doctor", "io.vornik.sandbox-tools=vornik-guest,sed,jq").await;
    let mut appliance = Appliance::without_model();
    // It drops the limits, as rootless podman does without a word, and hides jq.
    appliance.wrap_podman(
        r#"for word; do case $word in
            --memory*|--cpus=*) ;;
            --rm) kept+=(--rm --volume=/dev/null:/usr/bin/jq) ;;
            *) kept+=("$word") ;;
        esac; done
        set -- "${kept[@]}""#,
    );
    appliance.settings(json!({"runtime": {"image": image.tag}}));
    appliance.start().await;

    let report = doctor(&appliance, &[], 1).await;
    assert_check(&report, "limits", "failed", "memory, CPUs");
    let tools = format!("tools/{}", image.tag);
    assert_check(&report, &tools, "failed", "fail:\njq:");
}

#[tokio::test]
async fn with_the_daemon_down_it_examines_what_it_can_and_changes_nothing() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    appliance.stay_local();
    let tree = appliance.tree();
    let with_tree = ["--config", tree.to_str().unwrap()];
    appliance.project("a", "telegram: {bot_token_env: UNSET_TOKEN}");
    let report = doctor(&appliance, &with_tree, 1).await;
    assert_check(&report, "daemon", "failed", "is vornik running?");
    assert_check(&report, "config", "ok", "is valid");
    assert_check(&report, "database", "skipped", "not made one");
    assert_check(&report, "secret/UNSET_TOKEN", "skipped", "may differ");
    assert!(!appliance.state().exists());

    appliance.start().await;
    appliance.stop().await;
    let database = appliance.state().join("vornik.db");
    let before = fs::read(&database).unwrap();
    let report = doctor(&appliance, &[], 1).await;
    assert_check(&report, "config", "ok", "stored generation 1");
    assert_check(&report, "database", "ok", "integrity");
    assert_check(&report, "convergence", "skipped", "down");
    assert_check(&report, "console", "skipped", "while the daemon runs");
    assert_check(&report, "model/fake", "ok", "answered");
    assert_eq!(fs::read(&database).unwrap(), before);

    fs::write(&database, vec![b'x'; before.len()]).unwrap();
    appliance.use_agent_image();
    let report = doctor(&appliance, &with_tree, 1).await;
    assert_check(&report, "database", "failed", "not a database");
    assert_check(&report, "limits", "ok", "memory");
    assert_check(&report, &format!("tools/{AGENT_IMAGE}"), "ok", "work");
}

#[tokio::test]
async fn both_slack_tokens_and_the_scopes_are_proved_and_no_link_is_opened() {
    let (model, slack) = (FakeModel::echo(), FakeSlack::start());
    let mut appliance = Appliance::new(&model);
    slack.connect(&appliance, "a", &["U1"], &[]);
    appliance.start().await;
    eventually("the link", async || slack.links() == 1).await;

    let report = doctor(&appliance, &[], 1).await;
    assert_check(&report, "slack/a", "ok", "@assistant in Example");
    assert_check(&report, "slack/a/scopes", "ok", "every scope");
    assert_eq!(slack.links(), 1);

    slack.forbid_reading_files();
    appliance.secret("slack-app-token", "xapp-revoked");
    let report = doctor(&appliance, &[], 1).await;
    assert_check(&report, "slack/a", "failed", "refused the app-level token");
    assert_check(&report, "slack/a/scopes", "warning", "lacks files:read");
}
