//! Why something did not run, in words for people and models.

use crate::syntax::{Period, Size};

/// How to give rootless podman the cgroup controllers that a container's limits need.
pub const DELEGATION_REMEDY: &str = "set `Delegate=cpu memory pids` under `[Service]` in \
    /etc/systemd/system/user@.service.d/delegate.conf, run `loginctl enable-linger` for the \
    daemon's user, and reboot; see docs/sandbox.md";

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum SandboxError {
    #[error("{0}")]
    Podman(String),
    #[error("{0}; {DELEGATION_REMEDY}")]
    MissingController(MissingController),
    #[error("the image `{0}` is not present, and is never pulled; build or load it")]
    MissingImage(String),
    #[error("the pin `{pin}` does not match the image found under it, {found}")]
    WrongImage { pin: String, found: String },
    /// A job could not start, for one of the reasons above.
    #[error("the sandbox is not available: {0}")]
    Unavailable(String),
    #[error("`{0}` is not available in the agent image; build the image again")]
    NotInImage(&'static str),
    #[error("speech is not available: no model is set in {0}")]
    NoModel(&'static str),
    #[error("speech is not available: the model `{name}` cannot be used: {cause}")]
    UnusableModel { name: String, cause: String },
    #[error("the input is {size}, over the limit of {limit}")]
    InputTooLarge { size: Size, limit: Size },
    #[error("the job's output passed its limit of {0}")]
    OutputTooLarge(Size),
    #[error("the job timed out after {0}")]
    TimedOut(Period),
    #[error("the job exceeded its memory limit of {0}")]
    OutOfMemory(Size),
    #[error("the command filled the workspace past its limit of {0}; delete files to go on")]
    WorkspaceFull(Size),
    #[error("the workspace cannot be used: {0}")]
    Workspace(String),
    #[error("the container failed: {0}")]
    Guest(String),
    #[error("the daemon is stopping")]
    Stopping,
}

impl SandboxError {
    pub(crate) fn unexpected_reply() -> Self {
        Self::Guest("it sent a message that does not answer the request".into())
    }
}

/// The OCI runtime could not set a limit, because its cgroup v2 controller is not available.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("the cgroup controller `{controller}` is not available to podman ({cause})")]
pub struct MissingController {
    controller: &'static str,
    cause: String,
}

impl MissingController {
    /// Recognizes the error messages of crun and runc. podman's exit status does not identify it.
    pub(super) fn parse(cause: &str) -> Option<Self> {
        let lowercase = cause.to_lowercase();
        let is_file_error =
            lowercase.contains("no such file") || lowercase.contains("permission denied");
        let controller = ["cpu", "memory", "pids"].into_iter().find(|controller| {
            cause.contains(&format!("controller `{controller}` is not available"))
                || (is_file_error && cause.contains(&format!("{controller}.max")))
        })?;
        let cause = excerpt(cause);
        Some(Self { controller, cause })
    }
}

/// How many bytes of the end of a server's log are kept.
pub const LAST_WORDS: usize = 800;

/// Bounds text from a container or podman, and keeps it to one line.
pub fn excerpt(text: &str) -> String {
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    text.trim().chars().take(1000).map(printable).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_controller_is_recognized_in_crun_and_runc_errors() {
        for controller in ["cpu", "memory", "pids"] {
            for cause in [
                format!("crun: the requested cgroup controller `{controller}` is not available"),
                format!("opening file `{controller}.max` for writing: Permission denied"),
                format!(
                    "runc: openat2 /sys/fs/cgroup/a/{controller}.max: no such file or directory"
                ),
            ] {
                let parsed = MissingController::parse(&cause).map(|error| error.controller);
                assert_eq!(parsed, Some(controller), "{cause}");
            }
        }
    }

    #[test]
    fn other_runtime_errors_are_not_a_missing_controller() {
        for cause in [
            "runc: write /sys/fs/cgroup/a/cpu.max: invalid argument",
            "statfs /var/lib/vornik/memory: no such file or directory",
            "",
        ] {
            assert_eq!(MissingController::parse(cause), None, "{cause}");
        }
    }
}
