//! A repeated `run_shell` call, as the model experiences it, against `podman exec`.

use std::process::Command;

use serde_json::json;

use crate::{
    harness::{self, AGENT_IMAGE, Appliance, FakeModel, Reply},
    measure::{Run, Samples, compare, time},
};

pub async fn run(run: &Run) {
    let calls = run.size(21, 3);
    let model = FakeModel::start(move |request| match request.tool_results().len() {
        made if made < calls => Reply::call("run_shell", json!({"command": "true"})),
        _ => Reply::text("Done."),
    });
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.project("assistant", "permissions: {allowedTools: [run_shell]}");
    appliance.start().await;
    appliance.wait().await;
    appliance
        .ctl(&["chat", "-p", "assistant", "Run it."])
        .await
        .success();
    let requests = model.requests();
    assert!(
        requests[calls]
            .tool_results()
            .iter()
            .all(|result| result.json()["exit_code"] == 0)
    );
    let mut rounds = Samples(
        requests
            .windows(2)
            .map(|pair| pair[1].at - pair[0].at)
            .collect(),
    );
    time(
        "first command, which starts the container",
        rounds.0.remove(0),
    );

    let start = [
        "run",
        "--detach",
        "--network=none",
        "--ulimit=nofile=1024:1024",
        "--ulimit=nproc=4096:4096",
    ];
    let container = podman(&[&start[..], &[AGENT_IMAGE, "sleep", "600"]].concat()).await;
    let theirs = Samples::of(calls - 1, async || {
        _ = podman(&["exec", &container, "bash", "-c", "true"]).await
    })
    .await;
    podman(&["rm", "--force", "--time=0", &container]).await;
    compare(
        "later commands, from one model request to the next",
        rounds.median(),
        "podman exec",
        theirs.median(),
    );
}

async fn podman(args: &[&str]) -> String {
    let mut command = Command::new("podman");
    command.args(args);
    harness::run(command).await.success().stdout.trim().into()
}
