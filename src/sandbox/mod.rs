//! The one door to podman. Agents' commands and users' files are handled behind it, never on the
//! host. It knows nothing of agents, tasks or channels.

mod command;
mod container;
mod error;
mod feature;
mod image;
mod input;
mod launch;
mod podman;
mod pool;
mod probe;
mod queue;
mod replies;
mod scheduler;
mod server;
mod shell;
mod supervisor;
mod volume;
pub mod wire;

use std::{path::Path, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::time::timeout;

pub use error::SandboxError;
pub(crate) use error::{DELEGATION_REMEDY, LAST_WORDS, excerpt};
pub use image::Image;
pub use input::Input;
pub(crate) use pool::Job;
pub use probe::ObservedLimits;
pub(crate) use scheduler::JobRequest;
pub use server::{ServerContainer, ServerRequest};
pub use shell::ShellRequest;

use crate::config::{ImageSlot, Live};

/// A container that outlasts this still ends with the daemon, whose exit closes its stdin.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Sandbox {
    live: Live,
    podman: Arc<podman::Podman>,
    images: Arc<image::Slots>,
    pool: Arc<pool::Pool>,
    scheduler: Arc<scheduler::Scheduler>,
    shells: Arc<shell::Shells>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Feature containers started ahead.
    pub waiting: usize,
    /// Feature jobs.
    pub running: usize,
    /// Shell containers, busy or idle.
    pub shells: usize,
}

impl Sandbox {
    /// Starts nothing. `state_dir`, which should exist, marks containers as this daemon's.
    pub fn new(state_dir: &Path, live: Live) -> Self {
        Self {
            live,
            podman: Arc::new(podman::Podman::new(state_dir)),
            images: Arc::default(),
            pool: Arc::default(),
            scheduler: Arc::default(),
            shells: Arc::default(),
        }
    }

    /// Finds the local image that a tag, `name@sha256:…` or ID names. Never pulls.
    pub async fn resolve(&self, pin: &str) -> Result<Image, SandboxError> {
        Image::resolve(pin).await
    }

    /// Holds from the slot's next job. With an error, its jobs fail for that reason.
    pub fn set_image(&self, slot: ImageSlot, image: Result<Image, String>) {
        self.images.set(slot, image);
    }

    pub fn forget_image(&self, slot: &ImageSlot) {
        self.images.forget(slot);
    }

    /// One pass that makes our containers equal to what is declared.
    pub async fn maintain(&self) -> Result<(), SandboxError> {
        self.trim_shells();
        let (reaped, filled) = tokio::join!(self.podman.reap(), self.maintain_pool());
        filled.and(reaped)
    }

    /// Resolves when a pass is due: a waiting container died, or a job found its image gone.
    pub async fn disturbed(&self) {
        self.podman.disturbed.notified().await;
    }

    /// Fails the jobs that are running, refuses new ones and removes every container.
    pub async fn shutdown(&self) {
        self.podman.stopping.cancel();
        self.pool.clear();
        self.shells.clear();
        self.podman.supervisors.close();
        let removed = timeout(SHUTDOWN_WAIT, async {
            self.podman.supervisors.wait().await;
            self.podman.reap().await
        });
        let no_answer = podman::no_answer(SHUTDOWN_WAIT);
        if let Err(error) = removed.await.unwrap_or(Err(no_answer)) {
            log::warn!("cannot confirm that all containers are gone: {error}");
        }
    }

    pub fn usage(&self) -> Usage {
        Usage {
            waiting: self.pool.waiting(),
            running: self.scheduler.running_count(),
            shells: self.shells.count(),
        }
    }
}
