//! A stdio server that runs on the host.

use std::{collections::BTreeMap, process::Stdio, time::Duration};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::watch,
    time::timeout,
};

use crate::sandbox::{LAST_WORDS, excerpt};

/// How long a server gets to exit by itself once its stdin has closed.
const EXIT_GRACE: Duration = Duration::from_secs(2);

/// Dropping it ends the program, and all that the program started.
pub(super) struct HostProcess(watch::Receiver<Option<String>>);

/// Launchers such as `npx` leave the real server as their child, so the whole group is killed.
struct Group(Pid);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(self.0, Signal::KILL);
    }
}

impl HostProcess {
    pub fn start(
        command: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
    ) -> Result<(Self, ChildStdout, ChildStdin)> {
        let mut child = Command::new(command)
            .args(args)
            .env_clear()
            .envs(env)
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run `{command}`"))?;
        let group = Group(
            child
                .id()
                .and_then(|id| Pid::from_raw(id as i32))
                .expect("it has just started"),
        );
        let output = child.stdout.take().expect("stdout is piped");
        let input = child.stdin.take().expect("stdin is piped");
        let (ending, ended) = watch::channel(None);
        tokio::spawn(follow(child, group, ending));
        Ok((Self(ended), output, input))
    }

    /// Resolves when it has ended, with the reason.
    pub async fn ended(&self) -> String {
        let mut ending = self.0.clone();
        let ended = ending.wait_for(Option::is_some).await;
        ended
            .ok()
            .and_then(|reason| reason.clone())
            .unwrap_or_default()
    }
}

async fn follow(mut child: Child, group: Group, ending: watch::Sender<Option<String>>) {
    let mut stderr = child.stderr.take().expect("stderr is piped");
    let last_words = tokio::spawn(async move {
        let (mut kept, mut chunk) = (Vec::new(), [0; 1024]);
        while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
            kept.extend(&chunk[..read]);
            kept.drain(..kept.len().saturating_sub(LAST_WORDS));
        }
        kept
    });
    let status = tokio::select! {
        status = child.wait() => status,
        () = ending.closed() => return drop(timeout(EXIT_GRACE, child.wait()).await),
    };
    drop(group);
    let words = timeout(EXIT_GRACE, last_words)
        .await
        .ok()
        .and_then(Result::ok)
        .unwrap_or_default();
    let status = status.map_or_else(|error| error.to_string(), |status| status.to_string());
    let reason = format!(
        "it ended ({status}) {}",
        excerpt(&String::from_utf8_lossy(&words))
    );
    ending.send_replace(Some(reason.trim_end().into()));
}
