//! Running git: it never prompts, never outlasts its time, and gets secrets only by environment.

use std::{ffi::OsString, path::Path, process::Stdio, time::Duration};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::{Child, Command},
};

const LONGEST_RUN: Duration = Duration::from_mins(5);
/// Past this the pipe is closed, which ends git.
pub(super) const LONGEST_OUTPUT: usize = 16 << 20;

/// What git needs to find its programs, the user's settings, certificates and a proxy.
#[rustfmt::skip]
const INHERITED: [&str; 18] = [
    "PATH", "HOME", "USER", "TMPDIR", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "GIT_SSL_CAINFO", "GIT_CONFIG_GLOBAL",
    "http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY",
];

pub(super) struct Git {
    command: Command,
    settings: usize,
}

pub(super) struct Ended {
    pub(super) succeeded: bool,
    pub(super) stdout: Vec<u8>,
    /// On one line.
    pub(super) complaint: String,
}

impl Git {
    pub(super) fn new(repository: &Path, arguments: &[&str]) -> Self {
        let inherited = std::env::vars_os().filter(|(key, _)| INHERITED.iter().any(|it| key == it));
        let mut command = Command::new("git");
        command.args(arguments).env_clear().envs(inherited);
        command.stdin(Stdio::null()).process_group(0);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let settings = 0;
        Self { command, settings }
            .env("GIT_DIR", repository)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("LC_ALL", "C")
            .set("core.hooksPath", "/dev/null")
            .set("core.askPass", "")
            .set("core.symlinks", "true")
            .set("gc.autoDetach", "false")
    }

    pub(super) fn env(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.command.env(name, value.into());
        self
    }

    /// As `git -c`, but out of other users' sight.
    pub(super) fn set(mut self, key: &str, value: impl Into<OsString>) -> Self {
        let index = self.settings;
        self.settings += 1;
        self.env(&format!("GIT_CONFIG_KEY_{index}"), key)
            .env(&format!("GIT_CONFIG_VALUE_{index}"), value)
            .env("GIT_CONFIG_COUNT", (index + 1).to_string())
    }

    /// What it printed. A failure is an error.
    pub(super) async fn output(self) -> Result<String> {
        let ended = self.run().await?;
        anyhow::ensure!(ended.succeeded, "git failed: {}", ended.complaint);
        Ok(String::from_utf8_lossy(&ended.stdout).into_owned())
    }

    pub(super) async fn run(mut self) -> Result<Ended> {
        let child = self.command.spawn();
        let mut group = Group(child.context("cannot run git; is it installed and on PATH?")?);
        let run = async {
            let (stdout, stderr) =
                tokio::try_join!(read(group.0.stdout.take()), read(group.0.stderr.take()))?;
            let stderr = String::from_utf8_lossy(&stderr);
            let words: Vec<&str> = stderr.split_whitespace().collect();
            Ok(Ended {
                succeeded: group.0.wait().await?.success(),
                stdout,
                complaint: crate::sandbox::excerpt(&words.join(" ")),
            })
        };
        (tokio::time::timeout(LONGEST_RUN, run).await)
            .map_err(|_| anyhow!("git did not finish in {LONGEST_RUN:?}"))?
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut pipe = pipe.expect("it is piped").take(LONGEST_OUTPUT as u64);
    pipe.read_to_end(&mut bytes).await?;
    Ok(bytes)
}

/// Dropping it ends git, along with the ssh or HTTP helper that git started.
struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process_group(leader, Signal::TERM);
        }
    }
}
