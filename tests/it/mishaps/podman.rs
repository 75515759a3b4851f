//! podman hangs, or what runs in it runs wild.

use std::{fs, os::unix::net::UnixStream, time::Duration};

use serde_json::json;

use super::Clock;
use crate::harness::{Appliance, FakeModel, Reply};

#[tokio::test]
async fn a_podman_that_hangs_fails_its_job_by_name_holds_up_no_chat_and_is_used_again() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    let clock = Clock::with_timers(&mut appliance);
    let jam = appliance.root().join("jam");
    appliance.wrap_podman(&format!("while [ -e {jam:?} ]; do sleep 0.2; done"));
    appliance.use_agent_image();
    appliance.settings("sandbox_tools: {max_concurrent: 1}");
    appliance.project("p", "{}");
    appliance.start().await;
    appliance.wait().await;
    fs::write(appliance.work().join("note.md"), "# Note").unwrap();
    let render = ["render", "note.md", "--format", "md,html", "--out"];
    let render = async |out| appliance.ctl(&[&render[..], &[out]].concat()).await;

    fs::write(&jam, "").unwrap();
    // The container that was waiting needs no more of podman.
    render("first").await.success();
    let chat = appliance.ctl(&["chat", "-p", "p", "hello"]).await;
    chat.success().says("echo: hello");
    let hurry = async {
        for step in 1..=1000 {
            clock.set_ahead(step * 301);
            // Wakes the daemon, which then looks at its timers.
            UnixStream::connect(appliance.socket()).unwrap();
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    let failed = tokio::select! {
        failed = render("second") => failed,
        () = hurry => unreachable!(),
    };
    failed.exits(1).says("podman gave no answer in");
    assert!(appliance.work().join("second/note.md").is_file());

    fs::remove_file(jam).unwrap();
    render("third").await.success();
    appliance.stop().await;
    assert_eq!(appliance.labelled_containers().await, [""; 0]);
}

#[tokio::test]
async fn a_fork_bomb_and_endless_output_end_with_their_command_and_the_chat_carries_on() {
    let model = FakeModel::start(|request| match request.tool_results().pop() {
        None => Reply::call("run_shell", json!({"command": request.user_text()})),
        Some(result) => Reply::text(result.content),
    });
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.settings("{runtime: {pids: 32, cpus: 0.5}, sandbox_tools: {max_concurrent: 1}}");
    appliance.project("p", "permissions: {allowedTools: [run_shell]}");
    appliance.start().await;
    let run = async |command| {
        let chat = ["chat", "-p", "p", "-c", "one", command];
        appliance.ctl(&chat).await.success()
    };
    run("echo kept >note").await;

    appliance.settings("runtime: {command_timeout: 2s}");
    appliance.reload().await;
    for wild in ["f() { f | f & }; f; while :; do :; done", "yes"] {
        let told = run(wild).await.says("timed");
        assert!(told.stdout.len() < 200_000);
    }

    appliance.settings("runtime: {command_timeout: null}");
    appliance.reload().await;
    let after = run("set -- /proc/[0-9]*; echo $(<note) among $#").await;
    after.says("kept among 2");
}
