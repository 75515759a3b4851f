//! The main job with an unprivileged daemon on rootless podman.
//!
//! Run as root, the test uses the account that `checks/setup --tests` makes. Run by anyone else,
//! every test is rootless already, and this one runs as they are.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use crate::{
    harness::{Appliance, FakeModel, FakeTelegram, run},
    main_job::{ask_for_files, worker},
};

const ACCOUNT: &str = "vornik-test";

#[tokio::test]
async fn an_unprivileged_daemon_harvests_and_deletes_what_the_agent_wrote() {
    let (model, telegram) = (FakeModel::start(worker), FakeTelegram::start());
    let bot = telegram.add_bot("assistant_bot");
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.project(
        "assistant",
        "permissions: {allowedTools: [send_artifact, run_shell]}",
    );
    appliance.connect("assistant", &bot, &[42]);

    let mut daemon = appliance.daemon_command();
    if rustix::process::geteuid().is_root() {
        // The build folder may be closed to other users.
        let program = appliance.root().join("vornik");
        let mut install = Command::new("install");
        install.arg(daemon.get_program()).arg(&program);
        run(install).await.success();
        let mut chown = Command::new("chown");
        chown.args(["-R", ACCOUNT]).arg(appliance.root());
        run(chown).await.success();
        fs::set_permissions(appliance.root(), fs::Permissions::from_mode(0o755)).unwrap();

        daemon = Command::new("setpriv");
        daemon.args([
            "--reuid",
            ACCOUNT,
            "--regid",
            ACCOUNT,
            "--init-groups",
            "--reset-env",
        ]);
        daemon
            .arg(program)
            .args(&appliance.args)
            .current_dir(appliance.root());
    }
    appliance.start_command(daemon).await;
    appliance.wait().await;

    let status = fs::read_to_string(format!("/proc/{}/status", appliance.pid())).unwrap();
    assert!(!status.contains("Uid:\t0\t"), "{status}");
    ask_for_files(&appliance, &bot).await;
}
