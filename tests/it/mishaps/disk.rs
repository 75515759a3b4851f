//! The state folder's disk fills up, and is then given room.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::PathBuf,
    process::Command,
};

use super::PERSON;
use crate::harness::{Appliance, FakeModel, FakeTelegram, Gate, Reply, eventually, wrap};

const DISK_BYTES: u64 = 16 << 20;

/// Only the daemon has the disk mounted, so the test's way to it leads through `/proc`.
/// podman is kept out of that namespace.
const ON_A_SMALL_DISK: &str = r#"mkdir disk && mount -t tmpfs -o "size=$0,mode=700" tmpfs disk &&
    ln -s "/proc/$$/root$PWD/disk" state && PATH=/nonexistent exec "$@" --state "$PWD/disk""#;

async fn start_on_a_small_disk(appliance: &mut Appliance) {
    appliance.stay_local();
    appliance.args = vec!["--config".into(), appliance.tree().into()];
    let daemon = appliance.daemon_command();
    let mut command = Command::new("unshare");
    command
        .args(["--map-root-user", "--mount", "sh", "-c", ON_A_SMALL_DISK])
        .arg(DISK_BYTES.to_string())
        .current_dir(appliance.root());
    appliance.start_command(wrap(command, &daemon)).await;
}

fn fill(appliance: &Appliance) -> PathBuf {
    let path = appliance.state().join("filler");
    let mut zeros = io::repeat(0).take(DISK_BYTES);
    let stopped = io::copy(&mut zeros, &mut File::create(&path).unwrap());
    assert_eq!(stopped.unwrap_err().kind(), ErrorKind::StorageFull);
    path
}

#[tokio::test]
async fn a_full_disk_is_named_and_all_that_was_accepted_is_done_once_there_is_room() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |request| {
        let reply = Reply::text(format!("Re: {:.20}", request.user_text()));
        // The doctor's question is answered at once.
        match request.offers("file_read") {
            true => reply.behind(&held),
            false => reply,
        }
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("a_bot");
    let mut appliance = Appliance::new(&model);
    appliance.connect("p", &bot, &[PERSON]);
    start_on_a_small_disk(&mut appliance).await;
    let submit = ["task", "submit", "-p", "p", "--prompt", "work"];
    bot.say(PERSON, "before");
    appliance.ctl(&submit).await.success();
    model.request(1).await;

    let filler = fill(&appliance);
    // The database may have room left in its own files.
    let mut accepted = 1;
    let refusal = loop {
        match appliance.ctl(&submit).await {
            output if output.status == Some(0) => accepted += 1,
            output => break output,
        }
    };
    refusal.says("disk is full");
    appliance
        .ctl(&["doctor"])
        .await
        .exits(1)
        .says("0 B is free");
    appliance.project("p", "displayName: Renamed");
    appliance.ctl(&["config", "reload"]).await;
    gate.open();
    bot.say(PERSON, "during");
    eventually("the turn and the task to meet the full disk", async || {
        let log = appliance.log();
        log.contains("cannot finish a turn") && log.contains("cannot record a step")
    })
    .await;

    fs::remove_file(filler).unwrap();
    bot.text_containing(PERSON, "Re: during").await;
    assert_eq!(bot.texts(PERSON), ["Re: before", "Re: during"]);
    eventually("every task to complete", async || {
        let tasks = appliance.ctl_json(&["task", "list"]).await;
        let tasks = tasks["items"].as_array().unwrap();
        assert_eq!(tasks.len(), accepted);
        tasks.iter().all(|task| task["status"] == "COMPLETED")
    })
    .await;
    appliance.until_named("p", "Renamed").await;
    let examined = appliance.ctl(&["doctor"]).await;
    examined.says("passes its integrity check");
}
