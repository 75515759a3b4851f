//! Shell containers: started by a workspace's first command, and kept for its next ones.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Sandbox, SandboxError, command,
    container::Container,
    launch::{GUEST, Launch, Mode},
    queue::{Capacity, Queue},
    volume::{Quota, UNMEASURABLE, measure, mount},
    wire::CommandOutcome,
};
use crate::{
    config::{ImageSlot, Settings, ShellBounds, Tree},
    syntax::Size,
    workspace::Workspace,
};

#[derive(Debug, Clone, Copy)]
pub struct ShellRequest<'a> {
    pub project: &'a str,
    pub workspace: &'a Workspace,
    /// The agent's saved files, which the caller holds to their quota.
    pub saved: &'a Workspace,
    pub slot: &'a ImageSlot,
    pub bounds: ShellBounds,
    pub command: &'a str,
}

#[derive(Default)]
pub(super) struct Shells {
    queue: Queue,
    /// Longest unused first.
    idle: Mutex<Vec<Idle>>,
}

struct Idle {
    container: Container,
    workspace: Workspace,
    /// What the workspace held after the last command.
    used: Size,
    since: Instant,
    _expiry: AbortOnDropHandle<()>,
}

fn max_shells(settings: &Settings) -> usize {
    settings.runtime.max_shells as usize
}

/// With several projects, one slot is reserved, so that one project's commands cannot take them all.
fn get_shell_capacity(tree: &Tree) -> Capacity {
    Capacity {
        total: max_shells(&tree.settings),
        reserved: usize::from(tree.projects.len() > 1),
    }
}

impl Shells {
    pub fn count(&self) -> usize {
        let idle = self.idle.lock();
        self.queue.running_count() + idle.iter().filter(|i| i.container.is_alive()).count()
    }

    pub fn clear(&self) {
        self.idle.lock().clear();
    }

    fn last_measured(&self, workspace: &Workspace) -> Option<Size> {
        let idle = self.idle.lock();
        Some(idle.iter().rfind(|i| i.workspace == *workspace)?.used)
    }

    /// Also drops the workspace's containers that have another image or other limits.
    fn take(&self, workspace: &Workspace, launch: &Launch) -> Option<Container> {
        let mut idle = self.idle.lock();
        idle.retain(|i| {
            i.container.is_alive() && (i.workspace != *workspace || i.container.launch == *launch)
        });
        let latest = idle.iter().rposition(|i| i.container.launch == *launch)?;
        Some(idle.remove(latest).container)
    }
}

impl Sandbox {
    /// Runs a command in the workspace. Dropping the future kills the command's container.
    pub async fn run_shell(
        &self,
        request: ShellRequest<'_>,
    ) -> Result<CommandOutcome, SandboxError> {
        let workspace = request.workspace;
        let permit = (self.shells.queue)
            .acquire(request.project, &self.live, get_shell_capacity)
            .await;
        let image = self.images.get(request.slot, &[GUEST]).await?;
        let cap = self.live.now().tree.settings.runtime.workspace_size;
        let mounts = tokio::try_join!(mount(workspace), mount(request.saved))?;
        // The daemon's own writes stop at the cap, so a workspace that was within it still is.
        let before = match self.shells.last_measured(workspace) {
            Some(used) if used <= cap => used,
            _ => measure(workspace).await.unwrap_or(UNMEASURABLE),
        };
        let launch = Launch {
            mounts: vec![mounts.0, mounts.1],
            // In a full workspace commands can delete, but cannot write.
            max_file_size: Some(if before > cap { Size(0) } else { cap }),
            ..Launch::new(Mode::Shell, &image.id, request.bounds.container)
        };
        let kept = self.shells.take(workspace, &launch);
        self.trim_shells();
        let started = kept.map_or_else(|| Container::start(&self.podman, launch), Ok);
        let mut container = Container::for_job(started).await?;

        let quota = Quota {
            workspace,
            cap,
            before,
        };
        let limit = request.bounds.command_timeout;
        let mut finished = tokio::select! {
            finished = command::run(&mut container, request.command, limit) => finished?,
            error = quota.breach() => return Err(error),
        };
        let used = quota.check().await?;
        if used > cap {
            let note = format!(
                "the workspace is over its limit of {cap}, or its folders are nested too deeply; \
                 nothing can be written until files are deleted"
            );
            command::add_note(&mut finished.outcome, &note);
        }
        if finished.is_reusable {
            self.keep(container, workspace, used);
        }
        drop(permit);
        Ok(finished.outcome)
    }

    /// Ends the workspace's idle containers. Its files stay.
    pub fn release_shells(&self, workspace: &Workspace) {
        self.shells
            .idle
            .lock()
            .retain(|idle| idle.workspace != *workspace);
    }

    /// Drops idle containers that are dead, outdated or over the cap.
    pub(super) fn trim_shells(&self) {
        let mut idle = self.shells.idle.lock();
        idle.retain(|Idle { container, .. }| {
            container.is_alive() && self.images.is_pinned(&container.launch.image_id)
        });
        let cap = max_shells(&self.live.now().tree.settings);
        let room = cap.saturating_sub(self.shells.queue.running_count());
        let excess = idle.len().saturating_sub(room);
        idle.drain(..excess);
    }

    fn keep(&self, container: Container, workspace: &Workspace, used: Size) {
        let mut idle = self.shells.idle.lock();
        let since = Instant::now();
        let (shells, mut live) = (Arc::downgrade(&self.shells), self.live.clone());
        let expiry = tokio::spawn(async move {
            loop {
                let timeout = live.now().tree.settings.runtime.idle_timeout;
                tokio::select! {
                    () = sleep_until(since + timeout.0) => break,
                    () = live.changed() => {}
                }
            }
            if let Some(shells) = shells.upgrade() {
                shells.idle.lock().retain(|idle| idle.since > since);
            }
        });
        idle.push(Idle {
            container,
            workspace: workspace.clone(),
            used,
            since,
            _expiry: AbortOnDropHandle::new(expiry),
        });
    }
}
