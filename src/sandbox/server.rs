//! A container that runs a program of the admin's choice, in any image, and speaks over its pipes.

use std::{collections::BTreeMap, io::Write};

use tempfile::NamedTempFile;
use tokio::{
    process::{ChildStdin, ChildStdout},
    sync::watch,
};
use tokio_util::sync::DropGuard;

use super::{
    Sandbox, SandboxError,
    launch::{Launch, Mode, Program},
    supervisor::{Life, Supervisor},
};
use crate::config::ContainerLimits;

pub struct ServerRequest<'a> {
    pub image_id: &'a str,
    /// Unset, the image's own.
    pub command: Option<&'a str>,
    pub args: &'a [String],
    pub env: &'a BTreeMap<String, String>,
    pub limits: ContainerLimits,
}

/// Dropping it ends the container.
pub struct ServerContainer {
    life: watch::Receiver<Life>,
    _release: DropGuard,
}

impl Sandbox {
    /// Returns at once, with the program's output and input.
    pub fn start_server(
        &self,
        request: ServerRequest<'_>,
    ) -> Result<(ServerContainer, ChildStdout, ChildStdin), SandboxError> {
        let env_file = env_file(request.env)?;
        let launch = Launch {
            program: Some(Program {
                command: request.command.map(String::from),
                args: request.args.to_vec(),
                env_file: env_file.path().into(),
            }),
            ..Launch::new(Mode::Server, request.image_id, request.limits)
        };
        let (supervisor, mut client) = Supervisor::start(&self.podman, launch)?;
        let output = client.stdout.take().expect("stdout is piped");
        let input = client.stdin.take().expect("stdin is piped");
        let container = ServerContainer {
            life: supervisor.life.subscribe(),
            _release: supervisor.released.clone().drop_guard(),
        };
        self.podman
            .supervisors
            .spawn(supervisor.run(client, None, Some(env_file)));
        Ok((container, output, input))
    }
}

impl ServerContainer {
    /// Resolves when it has ended, with the reason.
    pub async fn ended(&self) -> SandboxError {
        let mut life = self.life.clone();
        let ended = life.wait_for(|life| life.ending.is_some()).await;
        (ended.ok().and_then(|life| life.ending.clone())).unwrap_or(SandboxError::Stopping)
    }
}

/// Arguments can be read by every user of the host, and podman's own environment would steer
/// podman itself. So the variables go in a private file, which lasts until podman has read it.
fn env_file(env: &BTreeMap<String, String>) -> Result<NamedTempFile, SandboxError> {
    let mut lines = String::from("HOME=/tmp\n");
    for (name, value) in env {
        if value.contains(['\n', '\r', '\0']) {
            let message = format!("{name} has more than one line, which podman cannot pass on");
            return Err(SandboxError::Podman(message));
        }
        lines += &format!("{name}={value}\n");
    }
    let write = || {
        let mut file = NamedTempFile::with_prefix("vornik-env-")?;
        file.write_all(lines.as_bytes()).map(|()| file)
    };
    write().map_err(|error| {
        SandboxError::Podman(format!("cannot write the container's environment: {error}"))
    })
}
