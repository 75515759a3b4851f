//! The task that follows one container from `podman run` until it is gone.

use std::{process::Stdio, sync::Arc, time::Duration};

use tempfile::NamedTempFile;
use tokio::{
    io::AsyncReadExt,
    process::{Child, ChildStderr},
    sync::{OwnedMutexGuard, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    SandboxError,
    error::{LAST_WORDS, excerpt},
    launch::{Launch, Mode},
    podman::{self, Podman},
    replies::Replies,
    wire::{self, Reply},
};
use crate::syntax::Size;

/// Rootless podman may copy the whole image the first time that it maps our user into it.
const START_TIMEOUT: Duration = Duration::from_mins(5);
/// How long a guest gets to exit by itself once its stdin has closed.
const EXIT_GRACE: Duration = Duration::from_secs(2);
const KEPT_STDERR: usize = 8192;

#[derive(Default)]
pub struct Life {
    pub was_ready: bool,
    /// Why the container is of no more use.
    pub ending: Option<SandboxError>,
    /// The start of what podman wrote there, and from the greeting on, of what the guest wrote.
    stderr: Vec<u8>,
}

impl Life {
    pub async fn readiness(mut life: watch::Receiver<Self>) -> Result<(), SandboxError> {
        let settled = life.wait_for(|life| life.was_ready || life.ending.is_some());
        match &*settled.await.map_err(|_| SandboxError::Stopping)? {
            Self {
                was_ready: false,
                ending: Some(error),
                ..
            } => Err(error.clone()),
            _ => Ok(()),
        }
    }
}

pub struct Supervisor {
    pub podman: Arc<Podman>,
    pub name: String,
    pub launch: Launch,
    pub life: watch::Sender<Life>,
    /// Cancelled when the container's handle, and with it the guest's stdin, is dropped.
    pub released: CancellationToken,
}

impl Supervisor {
    /// Runs podman, with a pipe for each of the container's streams.
    pub fn start(podman: &Arc<Podman>, launch: Launch) -> Result<(Self, Child), SandboxError> {
        if podman.stopping.is_cancelled() {
            return Err(SandboxError::Stopping);
        }
        let name = format!("vornik-{:016x}", fastrand::u64(..));
        let mut command = podman::command();
        command.args(launch.arguments(&name, &podman.state));
        command.current_dir(podman.working_directory());
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        // Locked from before podman runs, so that no reaper sees the name unheld.
        let mut held = podman.held.lock();
        let client = command.spawn().map_err(podman::cannot_run)?;
        held.insert(name.clone());
        let supervisor = Self {
            podman: podman.clone(),
            name,
            launch,
            life: watch::Sender::default(),
            released: CancellationToken::new(),
        };
        Ok((supervisor, client))
    }

    /// Keeps `replies` only until the guest's greeting, and `env_file` until podman has read it.
    pub async fn run(
        self,
        mut client: Child,
        replies: Option<OwnedMutexGuard<Replies>>,
        env_file: Option<NamedTempFile>,
    ) {
        let stderr = client.stderr.take().expect("stderr is piped");
        // The container holds the pipe's other end, so its closing marks the container's end.
        let closed = CancellationToken::new();
        let listen = async {
            closed.run_until_cancelled(self.collect(stderr)).await;
            closed.cancel();
        };
        let follow = async {
            let started = self.await_podman(client, &closed).await;
            drop(env_file);
            match started {
                Ok(()) => drop(closed.run_until_cancelled(self.remove_if_overdue()).await),
                Err(error) => self.end(error),
            }
            closed.cancel();
        };
        let greet = async {
            if let Some(replies) = replies {
                closed
                    .run_until_cancelled(self.hear_greeting(replies))
                    .await;
            }
        };
        tokio::join!(listen, follow, greet);
        self.podman.held.lock().remove(&self.name);
        self.end(self.cause_of_death());
    }

    /// The first reason stands.
    fn end(&self, reason: SandboxError) {
        self.life.send_modify(|life| {
            life.ending.get_or_insert(reason);
        });
        self.released.cancel();
    }

    /// A guest that fails says why, unless it or its tool was killed. We kill only containers that
    /// nobody listens to, so a silent death is put down to the kernel's out-of-memory killer.
    fn cause_of_death(&self) -> SandboxError {
        match excerpt(&self.stderr()) {
            words if self.launch.mode == Mode::Server => {
                SandboxError::Guest(format!("its program ended. {words}").trim_end().into())
            }
            words if words.is_empty() => SandboxError::OutOfMemory(self.launch.limits.memory),
            words => SandboxError::Guest(words),
        }
    }

    fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.life.borrow().stderr).into_owned()
    }

    /// A release does not cut this short: podman killed half-way leaves a broken container.
    async fn await_podman(
        &self,
        mut client: Child,
        closed: &CancellationToken,
    ) -> Result<(), SandboxError> {
        let status = timeout(START_TIMEOUT, client.wait())
            .await
            .map_err(|_| podman::no_answer(START_TIMEOUT))?
            .map_err(podman::cannot_run)?;
        if status.success() {
            return Ok(());
        }
        // Its message may still be in the pipe.
        let _ = timeout(EXIT_GRACE, closed.cancelled()).await;
        let error = podman::failure(&self.stderr());
        Err(podman::name_missing_image(error, &self.launch.image_id))
    }

    async fn hear_greeting(&self, mut replies: OwnedMutexGuard<Replies>) {
        let failure = match timeout(START_TIMEOUT, replies.next(Size(0))).await {
            Ok(Ok(Some((Reply::Ready { version }, _)))) if version == wire::VERSION => {
                return self.life.send_modify(|life| {
                    life.was_ready = true;
                    life.stderr.clear();
                });
            }
            Ok(Ok(Some((Reply::Ready { version }, _)))) => SandboxError::Guest(format!(
                "its guest speaks version {version}, not {}; build the image again",
                wire::VERSION
            )),
            // It is ending, and its end will tell why.
            Ok(Ok(None)) => return self.released.cancel(),
            Ok(_) => SandboxError::unexpected_reply(),
            Err(_) => podman::no_answer(START_TIMEOUT),
        };
        self.end(failure);
    }

    async fn collect(&self, mut stderr: ChildStderr) {
        let mut chunk = [0; 1024];
        while let Ok(read @ 1..) = stderr.read(&mut chunk).await {
            self.life.send_if_modified(|life| {
                if self.launch.mode == Mode::Server {
                    // A server logs all its life, and only its last words say why it ended.
                    life.stderr.extend(&chunk[..read]);
                    life.stderr
                        .drain(..life.stderr.len().saturating_sub(LAST_WORDS));
                } else if life.stderr.len() < KEPT_STDERR {
                    life.stderr.extend(&chunk[..read]);
                }
                false
            });
        }
    }

    async fn remove_if_overdue(&self) {
        let stopping = &self.podman.stopping;
        stopping
            .run_until_cancelled(self.released.cancelled())
            .await;
        sleep(EXIT_GRACE).await;
        // On a task of its own, because the container's end cancels this one.
        let names = [self.name.clone()];
        let removal = self.podman.supervisors.spawn(async move {
            if let Err(error) = podman::remove(&names).await {
                log::warn!("cannot remove the container {}: {error}", names[0]);
            }
        });
        let _ = removal.await;
    }
}
