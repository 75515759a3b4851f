//! Retention deletes what is old and finished, and nothing else.

use std::time::{Duration, SystemTime};

use super::*;

const DAY: u64 = 24 * 3600;
const TIMES: [(&str, &[&str]); 8] = [
    ("tasks", &["created_at", "finished_at"]),
    ("artifacts", &["created_at"]),
    ("conversations", &["active_at"]),
    ("inbox", &["created_at"]),
    ("outbox", &["created_at"]),
    ("audit", &["started_at"]),
    ("model_calls", &["ended_at"]),
    ("generations", &["created_at"]),
];

/// Moving the stored times stands in for moving the clock.
async fn let_days_pass(appliance: &mut Appliance, days: u64) {
    appliance.kill().await;
    for (table, columns) in TIMES {
        for column in columns {
            let earlier = format!(
                "UPDATE {table} SET {column} = {column} - {}",
                days * DAY * 1000
            );
            appliance.execute(&earlier).await;
        }
    }
    appliance.start().await;
}

/// Waits for the first retention limits to be stored, and ends their delay.
async fn skip_retention_delay(appliance: &mut Appliance) {
    let is_stored = async || rows(appliance, "retention_limits").await > 0;
    eventually("the pending limits", is_stored).await;
    appliance.kill().await;
    (appliance.execute("UPDATE retention_limits SET remaining_ms = 0")).await;
    appliance.start().await;
}

async fn rows(appliance: &Appliance, from: &str) -> i64 {
    appliance
        .number(&format!("SELECT COUNT(*) FROM {from}"))
        .await
}

fn backdate(path: &Path, days: u64) {
    let then = SystemTime::now() - Duration::from_secs(days * DAY);
    fs::File::open(path).unwrap().set_modified(then).unwrap();
}

#[tokio::test]
async fn old_tasks_go_with_their_files_and_unfinished_ones_keep_all_that_they_need() {
    let gate = Gate::default();
    let model = obliging_model(&gate);
    let mut appliance = Appliance::new(&model);
    appliance.project("p", "{}");
    let bucket = match on_postgres() {
        true => Some(Bucket::start().await),
        false => None,
    };
    bucket.iter().for_each(|it| appliance.use_bucket(it));
    let folder = appliance.state().join("blobs/p");
    let blobs = async || match &bucket {
        Some(bucket) => (bucket.sizes().await.keys())
            .filter(|key| key.contains("/p/"))
            .count(),
        None => names_in(&folder).len(),
    };
    appliance.project("kept", "retention: {tasks: forever, audit: forever}");
    appliance.start().await;
    fs::write(appliance.work().join("in.bin"), [0, 1, 2]).unwrap();
    let old = submit(&appliance, "p", "old", &["--attach", "in.bin"]).await;
    let child = submit(&appliance, "p", "child", &[]).await;
    let kept = submit(&appliance, "kept", "kept", &[]).await;
    for task in [&old, &child, &kept] {
        output_of(&appliance, task).await;
    }
    let unfinished = submit(&appliance, "p", "linger", &["--attach", "in.bin"]).await;
    let lingers = |it: &Request| it.user_text().contains("linger") && it.tool_results().len() == 1;
    model.request_where(lingers).await;
    let adopt = format!("UPDATE tasks SET parent_id = '{unfinished}' WHERE id = '{child}'");
    appliance.execute(&adopt).await;
    appliance.project("p", "displayName: Second");
    appliance.reload().await;
    let_days_pass(&mut appliance, 20).await;
    let recent = submit(&appliance, "p", "recent", &[]).await;
    output_of(&appliance, &recent).await;
    (appliance.ctl(&["retention"]).await.success()).says("Nothing was deleted");

    let proposed = Appliance::new(&model);
    for project in ["p", "kept"] {
        let path = format!("projects/{project}.yaml");
        proposed.write(&path, fs::read(appliance.tree().join(&path)).unwrap());
    }
    let ages = "retention: {tasks: 10d, audit: 1week, usage: 1d, generations: 10d}";
    proposed.settings(ages);
    let tree = proposed.tree().display().to_string();
    let plan = appliance.ctl(&["config", "plan", &tree]).await.success();
    plan.says("retention.audit: \"7d\" (applies retention; DELETES DATA SOONER)");
    let count = ["retention", "--dry-run", "--tree", &tree];
    let expected = json!({
        "tasks": 1, "conversations": 0, "files": 2, "audit": 1, "usage": 0, "generations": 1,
        "orphans": 0, "bytes": 6,
    });
    assert_eq!(appliance.ctl_json(&count).await, expected);
    assert_eq!(rows(&appliance, "tasks").await, 5);

    appliance.settings(ages);
    skip_retention_delay(&mut appliance).await;
    let summary = "retention deleted tasks: 1, files: 2, audit entries: 1, generations: 1";
    eventually("retention", async || appliance.log().contains(summary)).await;
    (appliance.ctl(&["task", "get", &old]).await.exits(1)).says("there is no task");
    assert_eq!(rows(&appliance, "step_runs").await, 4);
    assert_eq!(
        rows(&appliance, "(SELECT DISTINCT thread FROM messages) AS t").await,
        4
    );
    assert_eq!(rows(&appliance, "artifacts WHERE class = 'input'").await, 1);
    gate.open();
    for (task, content) in [
        (&child, "child"),
        (&kept, "kept"),
        (&recent, "recent"),
        (&unfinished, "linger"),
    ] {
        assert_eq!(output_of(&appliance, task).await.1, content);
    }
    eventually("the workspaces to go", async || blobs().await == 4).await;
    // The calls of the task that has only now ended.
    (appliance.ctl(&["doctor"]).await).says("overdue for deletion are audit entries: 2");
    assert_eq!(appliance.ctl_json(&["retention"]).await["audit"], 2);
    let doctor = appliance.ctl(&["doctor"]).await;
    doctor.says("the shortest ages are audit 7d, generations 10d, tasks 10d, usage 1d");

    // Usage goes once no budget can count it, and a family once its last member is old.
    let_days_pass(&mut appliance, 40).await;
    let runs = [(); 3].map(|()| appliance.ctl_json(&["retention"]));
    futures_util::future::join_all(runs).await;
    assert_eq!(rows(&appliance, "tasks").await, 1);
    assert_eq!(rows(&appliance, "model_calls WHERE project = 'p'").await, 0);
    assert_eq!(rows(&appliance, "generations").await, 1);
    eventually("the files to go", async || blobs().await == 0).await;
}

#[tokio::test]
async fn a_silent_conversation_goes_whole_and_its_messages_are_not_answered_again() {
    let (gone, reminded, talkative) = (1, 2, 3);
    let model = obliging_model(&Gate::default());
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("forgetful_bot");
    let mut appliance = Appliance::new(&model);
    appliance.connect("p", &bot, &[gone, reminded, talkative]);
    appliance.start().await;
    let first = bot.message(gone, gone, "only once");
    let update_id = bot.push(json!({"message": first})).update_id;
    bot.say(
        gone,
        r#"memory_save {"content": "The heron nests in May."}"#,
    );
    bot.say(
        gone,
        r#"file_write {"path": "notes.txt", "content": "private"}"#,
    );
    bot.say(reminded, r#"set_reminder {"text": "Renew", "in": "100d"}"#);
    for person in [gone, reminded, talkative] {
        bot.say(person, "last");
        bot.text_containing(person, "echo: last").await;
    }
    let is_sent = async || rows(&appliance, "outbox WHERE state = 'pending'").await == 0;
    eventually("the replies to be on record", is_sent).await;
    assert_eq!(rows(&appliance, "schedules").await, 1);
    // Longer than one batch.
    let lengthen = "WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 450)
        INSERT INTO inbox (conversation_id, track, event, done, created_at)
        SELECT conversation_id, track, event, done, created_at FROM copies, inbox WHERE id = (SELECT MIN(id) FROM inbox)";
    appliance.execute(lengthen).await;
    let_days_pass(&mut appliance, 40).await;
    bot.say(talkative, "anew");
    bot.text_containing(talkative, "echo: anew").await;
    // One that a crash left without its conversation goes too.
    let folder = appliance.state().join("workspaces/chats/p");
    if on_postgres() {
        let stray = "INSERT INTO folders VALUES ('workspaces/chats/p/chat_stray', 'p', 1)";
        appliance.execute(stray).await;
    } else {
        fs::create_dir(folder.join("chat_stray")).unwrap();
        backdate(&folder.join("chat_stray"), 40);
    }
    let workspaces = async |of: &Appliance| {
        names_in(&folder).len() as i64 + rows(of, "folders WHERE name LIKE 'workspaces/%'").await
    };
    assert_eq!(workspaces(&appliance).await, 2);

    appliance.project("p", "retention: {conversations: 30d}");
    skip_retention_delay(&mut appliance).await;
    let summary = "retention deleted conversations: 1\n";
    eventually("retention", async || appliance.log().contains(summary)).await;
    assert_eq!(workspaces(&appliance).await, 0);
    assert_eq!(rows(&appliance, "conversations").await, 2);
    assert_eq!(rows(&appliance, "inbox").await, 4);
    assert_eq!(
        rows(&appliance, "messages WHERE body LIKE '%only once%'").await,
        0
    );
    let search = ["memory", "search", "-p", "p", "-q", "heron"];
    appliance.ctl(&search).await.success().says("nests in May");

    // Telegram offers an update again only to a poller that has not confirmed it.
    appliance.kill().await;
    bot.push(json!({"update_id": update_id, "message": first}));
    bot.say(gone, "back");
    appliance.start().await;
    bot.text_containing(gone, "echo: back").await;
    let answers = bot.texts(gone).into_iter();
    assert_eq!(answers.filter(|text| text == "echo: only once").count(), 1);
}

#[tokio::test]
async fn a_file_delivered_in_the_console_goes_with_its_chat_and_the_saved_one_stays() {
    let model = obliging_model(&Gate::default());
    let mut appliance = Appliance::new(&model);
    appliance.project("p", "permissions: {allowedTools: [send_artifact]}");
    appliance.start().await;
    let key = text(
        &appliance
            .ctl_json(&["key", "create", "k", "--access", "write"])
            .await["key"],
    );
    let say = async |appliance: &Appliance, chat: &str, text: &str| {
        let base = appliance.until_resource("listener", "Ready").await;
        let chat = format!("{base}/api/v1/projects/p/chats/{chat}");
        let post = |route: &str| {
            http_client()
                .post(format!("{chat}/{route}"))
                .bearer_auth(&key)
        };
        let said = post("messages").json(&json!({"text": text})).send().await;
        said.unwrap().error_for_status().unwrap();
        let is_done = async || rows(appliance, "inbox WHERE done = 0").await == 0;
        eventually("the turn to end", is_done).await;
        post("collect")
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap();
    };
    let save = r#"save_artifact {"filename": "plan.md", "content": "Plan"}"#;
    say(&appliance, "silent", save).await;
    for chat in ["silent", "lively"] {
        say(
            &appliance,
            chat,
            r#"send_artifact {"artifact_name": "plan.md"}"#,
        )
        .await;
    }
    assert_eq!(rows(&appliance, "artifacts").await, 2);
    let_days_pass(&mut appliance, 40).await;
    say(&appliance, "lively", "anew").await;

    appliance.settings("retention: {conversations: 30d}");
    skip_retention_delay(&mut appliance).await;
    let summary = "retention deleted conversations: 1, files: 1\n";
    eventually("retention", async || appliance.log().contains(summary)).await;
    let of_a_chat = "artifacts JOIN outbox ON artifacts.id = 'art_sent' || outbox.id";
    assert_eq!(rows(&appliance, of_a_chat).await, 1);
    let saved = [
        "artifact", "get", "-p", "p", "--agent", "lead", "plan.md", "-o", "-",
    ];
    assert_eq!(appliance.ctl(&saved).await.success().stdout, "Plan");
}

#[tokio::test]
async fn only_an_old_blob_of_this_database_that_nothing_names_is_swept() {
    let model = obliging_model(&Gate::default());
    let mut appliance = local_appliance(&model);
    appliance.start().await;
    let task = submit(&appliance, "p", "named", &[]).await;
    output_of(&appliance, &task).await;
    let_days_pass(&mut appliance, 10).await;
    let blobs = appliance.state().join("blobs/p");
    let named = names_in(&blobs).remove(0);
    backdate(&blobs.join(&named), 5);
    for (name, days) in [
        ("blob_orphan", 5),
        (".tmpHalf", 5),
        ("blob_recent", 0),
        ("blob_of_a_lost_database", 20),
        ("someone's", 5),
    ] {
        fs::write(blobs.join(name), "x").unwrap();
        backdate(&blobs.join(name), days);
    }
    let before = names_in(&blobs);
    assert_eq!(
        appliance.ctl_json(&["retention", "--dry-run"]).await["orphans"],
        2
    );
    assert_eq!(names_in(&blobs), before);
    assert_eq!(appliance.ctl_json(&["retention"]).await["orphans"], 2);
    let kept = [
        &named,
        "blob_of_a_lost_database",
        "blob_recent",
        "someone's",
    ];
    assert_eq!(names_in(&blobs), kept);
}

#[tokio::test]
async fn a_plan_marks_only_what_deletes_sooner_and_a_slip_of_the_unit_is_refused() {
    let tree = |daemon: &str, project: &str| {
        let appliance = Appliance::without_model();
        appliance.settings(format!("retention: {{{daemon}}}"));
        appliance.project("p", format!("retention: {{{project}}}"));
        appliance
    };
    let old = tree("tasks: 30d", "audit: 1y, tasks: forever");
    let against = old.tree().display().to_string();
    for (daemon, project, shortenings) in [
        ("tasks: 60d", "audit: 7y, tasks: forever", 0),
        ("", "", 0),
        (
            "tasks: 29d, generations: 1y",
            "audit: 1y, tasks: forever",
            2,
        ),
        ("tasks: 30d", "audit: 1y", 1),
        ("tasks: 30d", "audit: 6months, tasks: Forever", 1),
    ] {
        let plan = ["config", "plan", "../tree", "--against", &against];
        let plan = tree(daemon, project).ctl_json(&plan).await;
        assert_eq!(plan["shortenings"], shortenings, "{plan:#}");
    }
    for (age, cause) in [
        ("6m", "less than a day"),
        ("30", "retention.tasks"),
        ("soon", "such as 30d"),
    ] {
        let slipped = tree(&format!("tasks: {age}"), "");
        (slipped
            .ctl(&["config", "validate", "../tree"])
            .await
            .exits(1))
        .says(cause);
    }
}
