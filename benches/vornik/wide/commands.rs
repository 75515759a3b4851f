//! `vornikctl`, from its start to its end.

use std::{process::Command, time::Instant};

use serde_json::{Value, json};

use super::{Install, REPEATS, Times, has_timed, outside::PERSON, tools};
use crate::{
    harness::{Appliance, Bucket, Database, Fault, Output, eventually, run},
    measure::{Samples, timed},
};

const REPEATABLE: &[&str] = &[
    "completions bash",
    "config schema",
    "config validate ../tree",
    "config plan ../tree",
    "config reload",
    "config history",
    "status",
    "wait",
    "doctor",
    "workflow list",
    "workflow show research",
    "workflow validate ../tree/workflows",
    "task submit -p p --prompt Go --wait",
    "task list",
    "task get TASK",
    "task tail TASK",
    "schedule list",
    "artifact list -p p",
    "artifact list -p p --agent lead",
    "artifact get -p p report.md -o -",
    "chat -p p -c console-long Again",
    "delivery list",
    "audit",
    "approval list",
    "memory search -p p -q warehouse",
    "memory list -p p",
    "memory read -p p DOCUMENT",
    "usage",
    "key list",
    "retention --dry-run",
    "ui",
];

const ONCE: &[&str] = &[
    "init new",
    "schedule run -p p daily",
    "render report.md --format html --out rendered",
    "render report.md --format docx --out rendered",
    "task submit -p other-0 --prompt Go --attach report.md --wait",
    "memory save -p p Note",
    "memory reindex",
    "backup all.tar",
    "memory forget -p p DOCUMENT",
    "artifact delete -p p report.md",
];

pub async fn time(install: &mut Install, times: &mut Times) {
    let command = |line: &str| {
        let line = line.replace("TASK", &install.task);
        command(
            &install.appliance,
            &line.replace("DOCUMENT", &install.document),
        )
    };
    for (lines, repeats) in [(REPEATABLE, REPEATS), (ONCE, 1)] {
        for line in lines {
            let samples = Samples::of(repeats, async || _ = run(command(line)).await.success());
            times.insert(format!("vornikctl {line}"), samples.await.median());
        }
    }
    decisions(install, times).await;
    second_thoughts(install, times).await;
    administration(&mut install.appliance, times).await;
}

async fn decisions(install: &Install, times: &mut Times) {
    let appliance = &install.appliance;
    let task = install.ask("task submit -p p --workflow ask --prompt Go", "/task_id");
    let task = task.await;
    for (verb, status) in [
        ("cancel", "AWAITING_APPROVAL"),
        ("retry", "CANCELLED"),
        ("reject", "AWAITING_APPROVAL"),
        ("retry", "FAILED"),
        ("approve", "AWAITING_APPROVAL"),
    ] {
        let get = format!("task get {task}");
        eventually(status, async || {
            install.ask(&get, "/status").await == status
        })
        .await;
        once(times, appliance, &format!("task {verb}"), &task).await;
    }
    for verb in ["approve", "reject"] {
        install
            .ask("task submit -p careful --prompt Time", "/task_id")
            .await;
        let waiting =
            async || appliance.ctl_json(&["approval", "list"]).await["items"] != json!([]);
        eventually("a request for approval", waiting).await;
        let id = install.ask("approval list", "/items/0/approval_id").await;
        once(times, appliance, &format!("approval {verb}"), &id).await;
    }
}

async fn second_thoughts(install: &Install, times: &mut Times) {
    let (appliance, bot) = (&install.appliance, &install.outside.bot);
    let reminder = json!({"text": "Go", "in": "2h"});
    let (_, set) = tools::call(install, "p", "set_reminder", &reminder).await;
    let set: Value = serde_json::from_str(&set).unwrap();
    let arguments = format!("-p p {}", set["reminder_id"].as_str().unwrap());
    once(times, appliance, "schedule cancel", &arguments).await;

    bot.say(PERSON, "Hello");
    bot.text_containing(PERSON, "the answer").await;
    for verb in ["discard", "retry"] {
        bot.fail("sendMessage", 1, Fault::Refused(403, "Forbidden"));
        bot.say(PERSON, "Hello");
        let failed =
            async || appliance.ctl_json(&["delivery", "list"]).await["items"][0]["id"].clone();
        eventually("a failed delivery", async || !failed().await.is_null()).await;
        let id = failed().await.to_string();
        once(times, appliance, &format!("delivery {verb}"), &id).await;
    }
}

async fn administration(appliance: &mut Appliance, times: &mut Times) {
    let key = once(times, appliance, "key create", "bench --json")
        .await
        .json();
    once(times, appliance, "key revoke", key["id"].as_str().unwrap()).await;

    let backup = appliance.work().join("all.tar").display().to_string();
    let restored = Appliance::without_model();
    once(times, &restored, "restore", &backup).await;
    let (database, bucket) = (Database::blank(""), Bucket::start().await);
    let mut relocate = command(
        &restored,
        &format!("move --database-url {}", database.url()),
    );
    relocate.envs(bucket.variables());
    // Not through `run`, whose patience it may outlast.
    let mut relocate = tokio::process::Command::from(relocate);
    let moved = timed(async { assert!(relocate.output().await.unwrap().status.success()) });
    times.insert("vornikctl move".into(), moved.await);

    appliance.remove("projects/p.yaml");
    appliance.reload().await;
    once(times, appliance, "project purge", "p --yes").await;
    once(times, appliance, "config rollback", "1").await;
    appliance.stop().await;
    times.insert(
        "vornik, until it listens".into(),
        timed(appliance.start()).await,
    );
}

async fn once(times: &mut Times, appliance: &Appliance, name: &str, arguments: &str) -> Output {
    let start = Instant::now();
    let output = run(command(appliance, &format!("{name} {arguments}"))).await;
    times.insert(format!("vornikctl {name}"), start.elapsed());
    output.success()
}

fn command(appliance: &Appliance, line: &str) -> Command {
    appliance.ctl_command(&line.split(' ').collect::<Vec<_>>())
}

pub fn untimed(times: &Times) -> impl Iterator<Item = String> {
    let lines = include_str!("../../../docs/commands.md").lines();
    let all = lines.filter_map(|line| line.strip_prefix("### `")?.strip_suffix('`'));
    all.filter(|name| !has_timed(times, name)).map(String::from)
}
