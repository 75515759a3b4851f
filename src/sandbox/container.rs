//! One container and the pipe to its guest.

use std::{sync::Arc, time::Duration};

use tokio::{
    io::AsyncWriteExt,
    process::ChildStdin,
    sync::{Mutex, watch},
    time::timeout,
};
use tokio_util::sync::DropGuard;

use super::{
    SandboxError,
    input::{Input, InputFolder},
    launch::Launch,
    podman::Podman,
    replies::Replies,
    supervisor::{Life, Supervisor},
    wire::{Reply, Request},
};
use crate::syntax::Size;

/// How long a guest that has closed its pipe gets to end.
const ENDING_WAIT: Duration = Duration::from_secs(10);

/// Dropping it ends the container, whatever it is doing.
pub struct Container {
    pub launch: Launch,
    podman: Arc<Podman>,
    requests: ChildStdin,
    replies: Arc<Mutex<Replies>>,
    life: watch::Receiver<Life>,
    input_folder: Option<InputFolder>,
    _release: DropGuard,
}

impl Container {
    /// Returns at once; [`Self::ready`] waits for the guest.
    pub fn start(podman: &Arc<Podman>, launch: Launch) -> Result<Self, SandboxError> {
        let input_folder = launch
            .reads_a_file()
            .then(|| InputFolder::new(&podman.scratch))
            .transpose()?;
        let mut own = launch.clone();
        own.read_only_mounts
            .extend(input_folder.as_ref().map(InputFolder::mount));
        let (supervisor, mut client) = Supervisor::start(podman, own)?;
        let replies = Replies::new(client.stdout.take().expect("stdout is piped"));
        let container = Self {
            launch,
            podman: podman.clone(),
            requests: client.stdin.take().expect("stdin is piped"),
            replies: Arc::new(Mutex::new(replies)),
            life: supervisor.life.subscribe(),
            input_folder,
            _release: supervisor.released.clone().drop_guard(),
        };
        let greeting = (container.replies.clone().try_lock_owned()).expect("the lock is new");
        podman
            .supervisors
            .spawn(supervisor.run(client, Some(greeting), None));
        Ok(container)
    }

    pub fn life(&self) -> watch::Receiver<Life> {
        self.life.clone()
    }

    pub fn is_alive(&self) -> bool {
        self.life.borrow().ending.is_none()
    }

    pub fn was_ready(&self) -> bool {
        self.life.borrow().was_ready
    }

    pub async fn ready(&self) -> Result<(), SandboxError> {
        self.unless_stopping(Life::readiness(self.life())).await
    }

    /// As [`Self::ready`], with a failure put as a job's caller should hear it.
    pub async fn for_job(started: Result<Self, SandboxError>) -> Result<Self, SandboxError> {
        let unavailable = |error| match error {
            SandboxError::Podman(_)
            | SandboxError::MissingController(_)
            | SandboxError::MissingImage(_) => SandboxError::Unavailable(error.to_string()),
            error => error,
        };
        let container = started.map_err(unavailable)?;
        let readiness = container.ready().await;
        if let Err(SandboxError::MissingImage(_)) = readiness {
            container.podman.disturbed.notify_one();
        }
        readiness.map(|()| container).map_err(unavailable)
    }

    pub fn hand_over(&self, input: &Input) -> Result<(), SandboxError> {
        let folder = self.input_folder.as_ref();
        folder.expect("its feature reads a file").put(input)
    }

    pub async fn send(&mut self, request: &Request, body: &[u8]) -> Result<(), SandboxError> {
        let mut line = serde_json::to_vec(request).expect("a request is plain data");
        line.push(b'\n');
        for part in [&line, body] {
            if self.requests.write_all(part).await.is_err() {
                return Err(self.ending().await);
            }
        }
        Ok(())
    }

    /// The next message, and the file that follows it, if any.
    pub async fn receive(&mut self, max_file: Size) -> Result<(Reply, Vec<u8>), SandboxError> {
        let mut replies = self.replies.lock().await;
        match self.unless_stopping(replies.next(max_file)).await? {
            Some(message) => Ok(message),
            None => Err(self.ending().await),
        }
    }

    async fn ending(&self) -> SandboxError {
        let mut life = self.life();
        let _ = timeout(ENDING_WAIT, life.wait_for(|life| life.ending.is_some())).await;
        let ending = self.life.borrow().ending.clone();
        ending.unwrap_or(SandboxError::Guest("it closed its pipe".into()))
    }

    async fn unless_stopping<T>(
        &self,
        work: impl Future<Output = Result<T, SandboxError>>,
    ) -> Result<T, SandboxError> {
        let done = self.podman.stopping.run_until_cancelled(work).await;
        done.unwrap_or(Err(SandboxError::Stopping))
    }
}
