//! Differences between podman hosts: the version's /dev/shm, and the delegated cgroup controllers.

use std::fs;

use serde_json::json;

use crate::harness::{AGENT_IMAGE, Appliance, FakeModel, Output, Reply};

/// Emulates podman 4.7 and later on any version: `--read-only-tmpfs=false` makes /dev/shm
/// read-only, unless another argument mounts it.
const READ_ONLY_SHM: &str = r#"
    if [[ $* == *--read-only-tmpfs=false* && $* != */dev/shm* ]]; then
        set -- run --tmpfs=/dev/shm:ro,notmpcopyup "${@:2}"
    fi"#;

/// Emulates rootless podman with crun, when systemd does not delegate the `cpu` controller.
const NO_CPU_CONTROLLER: &str = r#"
    if [[ $* == *--cpus=* ]]; then
        echo 'Error: OCI runtime error: the requested cgroup controller `cpu` is not available' >&2
        exit 126
    fi"#;

const REMEDY: &str = "Delegate=cpu memory pids";

async fn start_appliance(mut appliance: Appliance, podman_script: &str) -> Appliance {
    appliance.wrap_podman(podman_script);
    appliance.use_agent_image();
    appliance.settings("{runtime: {memory: 128MiB}, sandbox_tools: {max_concurrent: 1}}");
    appliance.project("p", "permissions: {allowedTools: [run_shell]}");
    appliance.start().await;
    appliance
}

/// Runs `command` through `run_shell` in a new appliance. The output contains only the tool result.
async fn run_command(podman_script: &str, command: &'static str) -> Output {
    let model = FakeModel::start(move |request| match request.tool_results().pop() {
        None => Reply::call("run_shell", json!({"command": command})),
        Some(result) => Reply::text(result.content),
    });
    let appliance = start_appliance(Appliance::new(&model), podman_script).await;
    appliance.ctl(&["chat", "-p", "p", "run"]).await.success()
}

#[tokio::test]
async fn python_multiprocessing_works_when_the_default_dev_shm_is_read_only() {
    let command =
        "python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2, -3]))'";
    run_command(READ_ONLY_SHM, command).await.says("[1, 2, 3]");
}

#[tokio::test]
async fn dev_shm_is_limited_to_a_quarter_of_the_memory_limit() {
    let command = "cat /dev/zero >/dev/shm/full; echo $(($(stat -c %s /dev/shm/full) >> 20)) MiB";
    let output = run_command("", command).await;
    output.says("No space left on device").says("32 MiB");
}

#[tokio::test]
async fn a_missing_cpu_controller_is_reported_with_its_remedy_in_status_and_job_errors() {
    let appliance = start_appliance(Appliance::without_model(), NO_CPU_CONTROLLER).await;
    let resource = format!("image/{AGENT_IMAGE}");
    let message = appliance.until_resource(&resource, "Stalled").await;
    assert!(message.contains("`cpu`"), "{message}");
    assert!(message.contains(REMEDY), "{message}");

    fs::write(appliance.work().join("note.md"), "# Note").unwrap();
    let render = ["render", "note.md", "--format", "html", "--out", "out"];
    appliance.ctl(&render).await.exits(1).says(REMEDY);
}

#[tokio::test]
async fn the_doctor_gives_the_remedy_for_a_missing_cpu_controller() {
    let appliance = start_appliance(Appliance::without_model(), NO_CPU_CONTROLLER).await;
    let report = appliance.ctl(&["doctor", "--json"]).await.exits(1).json();
    let name = format!("image/{AGENT_IMAGE}");
    let checks = report["checks"].as_array().unwrap();
    let check = checks.iter().find(|check| check["name"] == name).unwrap();
    assert_eq!(check["outcome"], "failed", "{check}");
    assert!(check["fix"].as_str().unwrap().contains(REMEDY), "{check}");
}
