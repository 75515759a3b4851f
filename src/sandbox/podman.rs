//! Running the podman program, and knowing which of its containers are ours.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{process::Command, sync::Notify, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    SandboxError,
    error::{MissingController, excerpt},
};
use crate::state_dir::StateDir;

pub const STATE_LABEL: &str = "io.vornik.state";
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// What podman needs to find its programs, storage and session. Nothing else reaches it.
const INHERITED: [&str; 13] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "TMPDIR",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "CONTAINERS_CONF",
    "CONTAINERS_CONF_OVERRIDE",
    "CONTAINERS_REGISTRIES_CONF",
    "CONTAINERS_STORAGE_CONF",
];

pub struct Podman {
    /// The value of our containers' [`STATE_LABEL`].
    pub state: String,
    /// Holds the files that containers are given, for as long as their jobs last.
    pub scratch: PathBuf,
    /// Names, from before podman hears of them until their containers have ended.
    pub held: Mutex<HashSet<String>>,
    pub supervisors: TaskTracker,
    pub stopping: CancellationToken,
    pub disturbed: Notify,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    names: Vec<String>,
    labels: BTreeMap<String, String>,
}

impl Podman {
    pub fn new(state_dir: &Path) -> Self {
        let state_dir = state_dir.canonicalize().unwrap_or(state_dir.into());
        Self {
            state: state_dir.to_string_lossy().into_owned(),
            scratch: StateDir::new(state_dir).scratch(),
            held: Mutex::default(),
            supervisors: TaskTracker::new(),
            stopping: CancellationToken::new(),
            disturbed: Notify::new(),
        }
    }

    /// Where `podman run` works: conmon leaves a file named `oom` there after a kill for memory.
    pub fn working_directory(&self) -> PathBuf {
        match self.scratch.is_dir() {
            true => self.scratch.clone(),
            // The doctor runs containers without a state folder of its own.
            false => std::env::temp_dir(),
        }
    }

    /// Removes the containers that carry our label and that we do not hold.
    pub async fn reap(&self) -> Result<(), SandboxError> {
        let mut strays = self.strays().await?;
        if strays.is_empty() {
            return Ok(());
        }
        let Err(error) = remove(&strays).await else {
            return Ok(());
        };
        // A container that is removing itself at the same moment can fail the call.
        let left = self.strays().await?;
        strays.retain(|name| left.contains(name));
        if strays.is_empty() {
            return Ok(());
        }
        Err(error)
    }

    async fn strays(&self) -> Result<Vec<String>, SandboxError> {
        // podman splits a filter at commas, which a path may hold, so the value is compared here.
        let filter = format!("--filter=label={STATE_LABEL}");
        let listed: Vec<Listed> = call_json(&["ps", "--all", "--format=json", &filter]).await?;
        // Read after the list, so that it covers any container started in the meantime.
        let held = self.held.lock();
        Ok(listed
            .into_iter()
            .filter(|container| container.labels.get(STATE_LABEL) == Some(&self.state))
            .flat_map(|container| container.names)
            .filter(|name| !held.contains(name))
            .collect())
    }
}

/// In its own process group, so that Ctrl-C reaches only the daemon, which then stops in order.
pub fn command() -> Command {
    let inherited = std::env::vars_os().filter(|(key, _)| INHERITED.iter().any(|kept| key == kept));
    let mut command = Command::new("podman");
    command.env_clear().envs(inherited).current_dir("/");
    command.process_group(0).kill_on_drop(true);
    command
}

pub async fn call(arguments: &[&str]) -> Result<String, SandboxError> {
    let output = command().args(arguments).stdin(Stdio::null()).output();
    let output = timeout(CALL_TIMEOUT, output)
        .await
        .map_err(|_| no_answer(CALL_TIMEOUT))?
        .map_err(cannot_run)?;
    if !output.status.success() {
        return Err(failure(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub async fn call_json<T: DeserializeOwned>(arguments: &[&str]) -> Result<T, SandboxError> {
    serde_json::from_str(&call(arguments).await?)
        .map_err(|error| SandboxError::Podman(format!("podman's answer is unreadable: {error}")))
}

pub async fn remove(names: &[String]) -> Result<(), SandboxError> {
    let mut arguments = vec!["rm", "--force", "--time=0", "--ignore", "--"];
    arguments.extend(names.iter().map(String::as_str));
    call(&arguments).await.map(drop)
}

pub fn cannot_run(error: io::Error) -> SandboxError {
    SandboxError::Podman(match error.kind() {
        io::ErrorKind::NotFound => "podman is not installed, or is not on PATH".into(),
        _ => format!("podman cannot be run: {error}"),
    })
}

pub fn no_answer(limit: Duration) -> SandboxError {
    SandboxError::Podman(format!("podman gave no answer in {}s", limit.as_secs()))
}

/// Warnings come first, so the error is picked out from behind them.
pub fn failure(stderr: &str) -> SandboxError {
    let cause = stderr.split_once("Error: ").map_or(stderr, |(_, end)| end);
    match MissingController::parse(cause) {
        Some(error) => SandboxError::MissingController(error),
        None => SandboxError::Podman(format!("podman failed: {}", excerpt(cause))),
    }
}

/// podman's exit status is the same for this as for any other failure.
pub fn name_missing_image(error: SandboxError, pin: &str) -> SandboxError {
    match error {
        SandboxError::Podman(cause) if cause.contains("image not known") => {
            SandboxError::MissingImage(pin.into())
        }
        error => error,
    }
}
