//! Making sample files with the agent image's own tools, and the speech models.

use std::{
    env,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::{AGENT_IMAGE, run};

/// Runs bash in a new container that works in `folder`, and returns what it printed. The script
/// has the functions of `workbench.sh`, and the speech models in `/models`.
pub async fn in_image(folder: &Path, script: &str) -> String {
    // For a rootless container's user, whoever that is on the host.
    fs::set_permissions(folder, Permissions::from_mode(0o777)).unwrap();
    let mut podman = Command::new("podman");
    podman.args(["run", "--rm", "--pull=never", "--network=none", "--user=0"]);
    podman.args(["--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"]);
    podman.args(["--security-opt=label=disable", "--workdir=/work"]);
    podman.arg(format!("--volume={}:/work", folder.display()));
    podman.arg(format!("--volume={}:/models:ro", models().display()));
    let script = format!("{}\n{script}", include_str!("workbench.sh"));
    podman.args([AGENT_IMAGE, "bash", "-c", &script]);
    run(podman).await.success().stdout
}

pub fn whisper_model() -> PathBuf {
    models().join("ggml-tiny.bin")
}

pub fn piper_voice() -> PathBuf {
    models().join("voice.onnx")
}

fn models() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    let cache = cache.unwrap_or_else(|| env::home_dir().unwrap().join(".cache"));
    let folder = cache.join("vornik/speech");
    let is_there = folder.join("ggml-tiny.bin").exists();
    assert!(is_there, "run `checks/setup --tests` for the speech models");
    folder
}
