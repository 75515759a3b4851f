//! The reconciler on a folder: what is applied, what is refused, and what is left alone.

mod convergence;
pub mod drift;
mod generations;
mod partial_writes;
mod replaced_embeddings;

use std::{
    fs::{self, File},
    net::TcpListener,
    os::unix::fs::symlink,
    time::SystemTime,
};

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn saves_apply_however_an_editor_makes_them() {
    let mut appliance = Appliance::without_model();
    appliance.settings("reconcile: {resync_interval: 1h}");
    appliance.start().await;

    // A new file in a new folder, and then two saves that rename over it.
    for name in ["First", "Second", "Third"] {
        for stray in [".a.yaml.swp", "a.yaml~", "#a.yaml#", ".#a.yaml", "4913"] {
            appliance.write(&format!("projects/{stray}"), "not: [yaml");
        }
        appliance.project("a", json!({"displayName": name}));
        appliance.until_named("a", name).await;
    }
    let in_place = appliance.tree().join("projects/a.yaml");
    fs::write(in_place, "\u{feff}displayName: Fourth\r\n").unwrap();
    appliance.until_named("a", "Fourth").await;
    appliance.project("b", "displayName: Added");
    appliance.until_named("b", "Added").await;
    // Under the other spellings that the loader takes. The second save is in a known folder.
    for lead in ["first", "second"] {
        let swarm = format!("---\nroles: [{{name: {lead}}}]\n---\n");
        appliance.write("Swarms/crew.markdown", swarm);
        eventually("the swarm to be applied", async || {
            let history = appliance.ctl_json(&["config", "history"]).await;
            history["items"][0]["changes"].to_string().contains(lead)
        })
        .await;
    }
    assert!(!appliance.log().contains("None"), "{}", appliance.log());
}

#[tokio::test]
async fn a_repointed_root_applies_though_every_mtime_is_equal() {
    let mut appliance = Appliance::without_model();
    appliance.settings("reconcile: {resync_interval: 1h}");
    let (root, settings) = (
        appliance.root().to_owned(),
        appliance.tree().join("vornik.yaml"),
    );
    let point_at = |name: &str| {
        fs::create_dir_all(root.join(name).join("projects")).unwrap();
        fs::copy(&settings, root.join(name).join("vornik.yaml")).unwrap();
        let project = root.join(name).join("projects/a.yaml");
        fs::write(&project, format!("displayName: {name}")).unwrap();
        let file = File::open(project).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        symlink(name, root.join("next")).unwrap();
        fs::rename(root.join("next"), root.join("static")).unwrap();
    };
    point_at("one");
    // As on NixOS, the link that moves is not the one that the daemon is given.
    symlink("static", root.join("etc")).unwrap();
    appliance.args[1] = root.join("etc").into();
    appliance.start().await;
    for name in ["two", "six"] {
        point_at(name);
        appliance.until_named("a", name).await;
    }
}

#[tokio::test]
async fn a_limit_edited_during_a_task_leaves_the_task_and_every_connection_running() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("finished").behind(&held));
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("steady_bot");
    let mut appliance = Appliance::new(&model);
    appliance.connect("a", &bot, &[42]);
    appliance.start().await;
    bot.first_poll().await;
    let url = appliance.until_resource("listener", "Ready").await;

    let edit = async {
        model.request(0).await;
        appliance.settings("{sandbox_tools: {max_concurrent: 5}, runtime: {memory: 512MiB}}");
        appliance.project("a", "{maxConcurrentTasks: 1, runtime: {pids: 64}}");
        appliance.reload().await;
        gate.open();
    };
    let submit = ["task", "submit", "-p", "a", "--prompt", "work", "--wait"];
    let (task, ()) = tokio::join!(appliance.ctl(&submit), edit);
    task.success().says("finished");
    assert_eq!(model.requests().len(), 1);
    assert_eq!((bot.calls("getMe").len(), bot.dropped_polls()), (1, 0));
    assert_eq!(appliance.until_resource("listener", "Ready").await, url);
    let pool = appliance.until_resource("sandbox", "Ready").await;
    assert_eq!(pool, "a pool of 5");
}

#[tokio::test]
async fn a_tightened_permission_holds_from_the_next_call_of_a_running_task() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |request| match request.tool_results().len() {
        0 => Reply::call("current_time", json!({})),
        1 => Reply::call("current_time", json!({})).behind(&held),
        _ => Reply::text("done"),
    });
    let mut appliance = Appliance::new(&model);
    appliance.project("a", "{}");
    appliance.start().await;
    let submit = ["task", "submit", "-p", "a", "--prompt", "work"];
    appliance.ctl(&submit).await.success();
    model.request(1).await;
    appliance.project("a", "permissions: {deniedTools: [current_time]}");
    appliance.reload().await;
    gate.open();

    let last = model.request(2).await;
    let results = last.tool_results();
    assert!(!results[0].content.contains("not allowed"));
    assert!(results[1].content.contains("not allowed"));
    assert!(!last.offers("current_time"));
}

#[tokio::test]
async fn allow_lists_models_and_rotated_secrets_apply_and_touch_only_what_they_must() {
    let (model, other_model) = (FakeModel::echo(), FakeModel::echo());
    let telegram = FakeTelegram::start();
    let [old, new, bystander] = ["old_bot", "new_bot", "by_bot"].map(|it| telegram.add_bot(it));
    let mut appliance = Appliance::new(&model);
    appliance.settings("reconcile: {resync_interval: 1h}");
    appliance.connect("a", &old, &[1, 2]);
    appliance.connect("b", &bystander, &[1]);
    appliance.start().await;
    old.say(1, "before");
    old.text_containing(1, "echo: before").await;

    let key = appliance.secret("model-key", "first-key");
    let chat = json!({"endpoint": other_model.endpoint(), "model": "next", "api_key_file": key});
    appliance.settings(json!({"chat": chat}));
    appliance.project("a", "telegram: {sender_allowlist: [2]}");
    appliance.reload().await;
    old.say(1, "shut out");
    old.say(2, "let in");
    old.text_containing(2, "echo: let in").await;
    let request = other_model.request(0).await;
    assert_eq!(
        (request.model(), request.bearer_key()),
        ("next", Some("first-key"))
    );
    assert!(!old.texts(1).iter().any(|text| text.contains("shut out")));
    assert_eq!(old.calls("getMe").len(), 1);

    appliance.secret("a-bot-token", "1:mistyped");
    let stall = appliance.until_resource("telegram/a", "Stalled").await;
    assert!(stall.contains("still using the earlier login as @old_bot"));
    old.say(2, "still here");
    old.text_containing(2, "echo: still here").await;

    appliance.secret("model-key", "second-key");
    appliance.secret("a-bot-token", &new.token);
    new.say(2, "rotated");
    new.text_containing(2, "echo: rotated").await;
    assert_eq!(
        other_model.request(2).await.bearer_key(),
        Some("second-key")
    );
    assert_eq!(
        (bystander.calls("getMe").len(), bystander.dropped_polls()),
        (1, 0)
    );
    assert!(!appliance.log().contains("mistyped"));
}

#[tokio::test]
async fn the_listener_moves_only_to_an_address_that_it_could_bind() {
    let mut appliance = Appliance::without_model();
    appliance.start().await;
    let old = appliance.until_resource("listener", "Ready").await;
    let is_up = async |url: &str| {
        http_client()
            .get(format!("{url}/healthz"))
            .send()
            .await
            .is_ok()
    };

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    appliance.settings(json!({"server": {"address": address}}));
    let stall = appliance.until_resource("listener", "Stalled").await;
    assert!(stall.ends_with(&format!("still using {old}")), "{stall}");
    assert!(is_up(&old).await);
    let wait = appliance.ctl(&["wait", "--timeout", "1h"]).await;
    wait.exits(1).says("BindFailed");

    drop(taken);
    let new = appliance.until_resource("listener", "Ready").await;
    assert_eq!(new, format!("http://{address}"));
    assert!(is_up(&new).await);
}

#[tokio::test]
async fn a_host_that_hangs_on_connect_delays_neither_start_up_nor_other_changes() {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_url = format!("http://{}", silent.local_addr().unwrap());
    let mut appliance = Appliance::new(&model);
    appliance.connect("hung", &telegram.add_bot("hung_bot"), &[]);
    appliance.project("hung", json!({"telegram": {"api_url": silent_url}}));
    appliance.start().await;

    let bot = telegram.add_bot("late_bot");
    appliance.connect("late", &bot, &[42]);
    bot.say(42, "hello");
    bot.text_containing(42, "echo: hello").await;
    let status = appliance.ctl_json(&["status"]).await;
    assert_ne!(status["resources"]["telegram/hung"]["condition"], "Ready");
    let late = &status["resources"]["telegram/late"];
    assert_eq!(late["condition"], "Ready");
    assert_eq!(late["observed_generation"], status["generation"]);

    appliance.project("hung", json!({"telegram": {"api_url": bot.api_url}}));
    appliance.until_resource("telegram/hung", "Ready").await;
}

#[tokio::test]
async fn a_removed_project_stops_and_keeps_its_data_until_it_is_purged() {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("keeper_bot");
    let mut appliance = Appliance::new(&model);
    appliance.start().await;
    let remembered = async |text: &str| {
        appliance.connect("a", &bot, &[42]);
        bot.say(42, text);
        bot.text_containing(42, &format!("echo: {text}")).await;
        bot.acknowledged().await;
        model.requests().last().unwrap().texts("user").len()
    };
    let remove = async || {
        let dropped = bot.dropped_polls();
        appliance.remove("projects/a.yaml");
        eventually("the poll to end", async || bot.dropped_polls() > dropped).await;
    };
    let purge = ["project", "purge", "a", "--yes"];

    assert_eq!(remembered("one").await, 1);
    appliance
        .ctl(&purge)
        .await
        .exits(1)
        .says("still in the tree");
    remove().await;
    appliance.ctl(&["chat", "-p", "a", "hello"]).await.exits(1);
    assert_eq!(remembered("two").await, 2);
    remove().await;
    appliance.ctl(&purge[..3]).await.exits(2);
    appliance.ctl(&purge).await.success();
    assert_eq!(remembered("three").await, 1);
}

#[tokio::test]
async fn a_purge_that_was_cut_short_can_be_finished_and_leaves_no_key_for_the_name() {
    let mut appliance = Appliance::without_model();
    // It plants leftovers in the state folder.
    appliance.stay_local();
    appliance.project("a", "{}");
    appliance.project("b", "{}");
    appliance.start().await;
    let create = ["key", "create", "both", "-p", "a", "-p", "b"];
    appliance.ctl(&create).await.success();
    appliance
        .ctl(&["key", "create", "own", "-p", "a"])
        .await
        .success();
    appliance.remove("projects/a.yaml");
    appliance.reload().await;
    let purge = async |id: &str| appliance.ctl(&["project", "purge", id, "--yes"]).await;

    purge("a").await.success();
    let keys = appliance.ctl_json(&["key", "list"]).await["items"].take();
    assert_eq!(keys[0]["projects"], json!(["b"]));
    assert!(keys[0]["revoked_at"].is_null() && !keys[1]["revoked_at"].is_null());

    let left = ["blobs/a", "workspaces/chats/a"].map(|it| appliance.state().join(it));
    for folder in &left {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("file"), "private").unwrap();
    }
    purge("a/").await.exits(1).says("nothing is stored");
    assert!(left.iter().all(|folder| folder.exists()));
    purge("a").await.success();
    assert!(!left.iter().any(|folder| folder.exists()));
    purge("a").await.exits(1).says("nothing is stored");
}

#[tokio::test]
async fn a_key_that_is_missing_or_is_a_pipe_stalls_only_what_needs_it() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::without_model();
    let [pipe, missing] = ["pipe", "missing"].map(|it| appliance.root().join("secrets").join(it));
    let mut mkfifo = std::process::Command::new("mkfifo");
    mkfifo.arg(&pipe);
    run(mkfifo).await.success();
    let endpoint = model.endpoint();
    appliance.settings(json!({
        "models": {"providers": [{"name": "own", "endpoint": endpoint, "api_key_file": pipe}]},
        "memory": {"embedding_endpoint": endpoint, "embedding_model": "m", "embedding_api_key_file": missing},
    }));
    appliance.start().await;
    let stall = appliance.until_resource("model", "Stalled").await;
    assert!(stall.contains("not a regular file"), "{stall}");
    appliance.until_resource("embeddings", "Stalled").await;
    appliance.secret("missing", "embedding-key");
    appliance.until_resource("embeddings", "Ready").await;
}
