//! The length limit that the control socket puts on the state directory's path.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use crate::harness::{Appliance, run, vornikctl};

const MAX_SOCKET_PATH_BYTES: usize = 107;

fn build_state_path(appliance: &Appliance, socket_path_bytes: usize) -> PathBuf {
    let fixed_bytes = appliance.root().as_os_str().len() + "//vornik.sock".len();
    (appliance.root()).join("s".repeat(socket_path_bytes - fixed_bytes))
}

#[tokio::test]
async fn a_state_path_over_the_limit_is_refused_before_anything_is_created() {
    let mut appliance = Appliance::without_model();
    let state = build_state_path(&appliance, MAX_SOCKET_PATH_BYTES + 1);
    appliance.args[3] = state.clone().into();
    let mut commands = vec![appliance.daemon_command()];
    for args in [&["status"][..], &["restore", "backup.tar"]] {
        let mut command = vornikctl();
        command.args(args).arg("--state").arg(&state);
        commands.push(command);
    }
    for command in commands {
        (run(command).await.exits(1))
            .says("108 bytes, and the limit for a Unix socket is 107")
            .says("shorter --state");
        assert!(!state.exists());
    }
}

#[tokio::test]
async fn the_limit_applies_to_the_target_of_a_symlink() {
    let mut appliance = Appliance::without_model();
    let target = build_state_path(&appliance, MAX_SOCKET_PATH_BYTES);
    fs::create_dir(&target).unwrap();
    symlink(&target, appliance.root().join("link")).unwrap();
    appliance.args[3] = "link/state".into();
    (run(appliance.daemon_command()).await.exits(1)).says("shorter --state");
    assert!(!target.join("state").exists());
}

#[tokio::test]
async fn a_state_path_at_the_limit_works() {
    let mut appliance = Appliance::without_model();
    let state = build_state_path(&appliance, MAX_SOCKET_PATH_BYTES);
    fs::create_dir(&state).unwrap();
    symlink(&state, appliance.state()).unwrap();
    appliance.start().await;
    let status = ["status", "--state", state.to_str().unwrap()];
    appliance.ctl(&status).await.success();
}
