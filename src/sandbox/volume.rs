//! A workspace as a container's volume: mounting it, and holding a command to its size limit.

use std::{io, time::Duration};

use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep},
};

use super::{SandboxError, launch::Mount};
use crate::{syntax::Size, workspace::Workspace};

/// A workspace that cannot be measured, such as one nested too deeply, counts as full.
pub const UNMEASURABLE: Size = Size(u64::MAX);
/// Between two measurements while a command runs.
const MEASURE_INTERVAL: Duration = Duration::from_millis(250);

pub async fn mount(workspace: &Workspace) -> Result<Mount, SandboxError> {
    off_thread(workspace, |workspace| {
        Ok(Mount {
            inode: workspace.prepare()?,
            source: std::path::absolute(workspace.host_path())?,
            target: workspace.mount_point(),
        })
    })
    .await
}

pub async fn measure(workspace: &Workspace) -> Result<Size, SandboxError> {
    off_thread(workspace, Workspace::used).await.map(Size)
}

/// One command's allowance: up to the cap, or no growth if the workspace was already past it.
pub struct Quota<'a> {
    pub workspace: &'a Workspace,
    pub cap: Size,
    pub before: Size,
}

impl Quota<'_> {
    /// What the workspace holds now.
    pub async fn check(&self) -> Result<Size, SandboxError> {
        match measure(self.workspace).await {
            Ok(used) if used > self.cap.max(self.before) => {
                Err(SandboxError::WorkspaceFull(self.cap))
            }
            Err(_) if self.before == UNMEASURABLE => Ok(UNMEASURABLE),
            measured => measured,
        }
    }

    /// Checks again and again until a check fails.
    pub async fn breach(&self) -> SandboxError {
        let mut pause = MEASURE_INTERVAL;
        loop {
            sleep(pause).await;
            let began = Instant::now();
            if let Err(error) = self.check().await {
                return error;
            }
            // Measuring a large tree takes at most a fifth of one core.
            pause = MEASURE_INTERVAL.max(began.elapsed() * 4);
        }
    }
}

async fn off_thread<T: Send + 'static>(
    workspace: &Workspace,
    work: fn(&Workspace) -> io::Result<T>,
) -> Result<T, SandboxError> {
    let workspace = workspace.clone();
    let done = spawn_blocking(move || work(&workspace)).await;
    (done.map_err(io::Error::from).flatten())
        .map_err(|error| SandboxError::Workspace(error.to_string()))
}
