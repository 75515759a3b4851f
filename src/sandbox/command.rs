//! One command in a shell container, and what the kernel's limits did to it.

use std::time::Duration;

use tokio::time::timeout;

use super::{
    SandboxError,
    container::Container,
    wire::{CommandOutcome, Reply, Request},
};
use crate::syntax::{Period, Size};

const MAX_OUTPUT_BYTES: u64 = 32 << 10;
/// The guest enforces the timeout. Past this much more, it is taken to be stuck.
const GUEST_GRACE: Duration = Duration::from_secs(10);
const KILLED: i32 = 128 + 9;
const FILE_TOO_LARGE: i32 = 128 + 25;
/// Succeeds if the kernel has killed a process here for memory, under cgroup v2 or v1.
const WAS_OUT_OF_MEMORY: &str = "grep -qs '^oom_kill [1-9]' \
    /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control";

pub struct Finished {
    pub outcome: CommandOutcome,
    /// False after a kill for memory: the kernel's count of those cannot be reset.
    pub is_reusable: bool,
}

pub async fn run(
    container: &mut Container,
    command: &str,
    limit: Period,
) -> Result<Finished, SandboxError> {
    let mut outcome = exchange(container, command, limit).await?;
    // bash says "Killed" when the process was not the script's last.
    let was_killed = outcome.exit_code == KILLED || outcome.stderr.contains("Killed");
    let was_out_of_memory = was_killed
        && (exchange(container, WAS_OUT_OF_MEMORY, Period(GUEST_GRACE)).await)
            .is_ok_and(|check| check.exit_code == 0);
    if was_out_of_memory {
        let memory = container.launch.limits.memory;
        let note = format!("the command exceeded its memory limit of {memory}");
        add_note(&mut outcome, &note);
    }
    if outcome.exit_code == FILE_TOO_LARGE {
        add_note(&mut outcome, "a file would pass the workspace's size limit");
    }
    Ok(Finished {
        outcome,
        is_reusable: !was_out_of_memory,
    })
}

async fn exchange(
    container: &mut Container,
    command: &str,
    limit: Period,
) -> Result<CommandOutcome, SandboxError> {
    let request = Request::Shell {
        command: command.into(),
        timeout_ms: limit.0.as_millis() as u64,
        max_output_bytes: MAX_OUTPUT_BYTES,
    };
    let reply = timeout(limit.0 + GUEST_GRACE, async {
        container.send(&request, &[]).await?;
        container.receive(Size(0)).await
    });
    match reply.await.map_err(|_| SandboxError::TimedOut(limit))?? {
        (Reply::Exited(outcome), _) => Ok(outcome),
        _ => Err(SandboxError::unexpected_reply()),
    }
}

/// Puts the daemon's explanation where the reader of the output will see it.
pub fn add_note(outcome: &mut CommandOutcome, note: &str) {
    if !outcome.stderr.is_empty() && !outcome.stderr.ends_with('\n') {
        outcome.stderr.push('\n');
    }
    outcome.stderr += &format!("vornik: {note}\n");
}
