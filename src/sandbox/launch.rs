//! What a container may have and do, as podman's arguments. Every container starts from here.

use std::{num::NonZero, path::PathBuf, thread::available_parallelism};

use rustix::process::{Resource, getrlimit};

use super::podman::STATE_LABEL;
use crate::{
    config::{ContainerLimits, Feature},
    syntax::Size,
    workspace::Owner,
};

pub const GUEST: &str = "vornik-guest";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    Shell,
    Feature(Feature),
    Server,
}

/// What runs in place of the guest.
#[derive(Debug, Clone, PartialEq)]
pub struct Program {
    /// Unset, the image's own.
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env_file: PathBuf,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Mount {
    pub source: PathBuf,
    /// A folder that was deleted and made again needs a new container.
    pub inode: u64,
    pub target: &'static str,
}

/// Containers with equal launches can stand in for each other.
#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub mode: Mode,
    pub image_id: String,
    pub limits: ContainerLimits,
    /// The first is the working directory.
    pub mounts: Vec<Mount>,
    pub read_only_mounts: Vec<Mount>,
    pub max_file_size: Option<Size>,
    pub program: Option<Program>,
}

const ALWAYS: [&str; 16] = [
    // The guest gets our pipes themselves, and podman exits once it runs: nothing relays, nothing
    // is logged, and no podman process stays in memory.
    "--detach",
    "--log-driver=passthrough",
    "--rm",
    "--pull=never",
    "--cap-drop=all",
    "--security-opt=no-new-privileges",
    "--read-only",
    "--read-only-tmpfs=false",
    "--image-volume=ignore",
    "--ipc=private",
    "--hostname=sandbox",
    "--http-proxy=false",
    "--sdnotify=ignore",
    "--systemd=false",
    "--no-healthcheck",
    "--ulimit=core=0:0",
];

const TMPFS_OPTIONS: &str = "rw,nosuid,nodev,notmpcopyup,mode=1777";

impl Launch {
    pub fn new(mode: Mode, image_id: &str, limits: ContainerLimits) -> Self {
        Self {
            mode,
            image_id: image_id.into(),
            limits,
            mounts: Vec::new(),
            read_only_mounts: Vec::new(),
            max_file_size: None,
            program: None,
        }
    }

    /// Whether its job is to work on a file. A render is sent its text over the pipe.
    pub fn reads_a_file(&self) -> bool {
        matches!(self.mode, Mode::Feature(feature) if feature != Feature::Render)
    }

    pub fn arguments(&self, name: &str, state: &str) -> Vec<String> {
        let mode = match self.mode {
            Mode::Shell => "shell".into(),
            Mode::Feature(feature) => feature.to_string(),
            Mode::Server => "mcp".into(),
        };
        let owner = Owner::current();
        let mut arguments = vec![
            "run".into(),
            format!("--name={name}"),
            format!("--label={STATE_LABEL}={state}"),
            format!("--label=io.vornik.mode={mode}"),
            format!("--user={}:{}", owner.uid, owner.gid),
        ];
        arguments.extend(ALWAYS.map(String::from));
        if owner.is_daemon {
            arguments.push("--userns=keep-id".into());
        }
        arguments.extend(self.limit_arguments());
        arguments.extend(self.mount_arguments());
        arguments.extend(self.program_arguments(mode));
        arguments
    }

    fn program_arguments(&self, mode: String) -> Vec<String> {
        let image = self.image_id.clone();
        let Some(program) = &self.program else {
            let workdir = self.mounts.first().map_or("/tmp", |mount| mount.target);
            let entrypoint = format!("--entrypoint={GUEST}");
            return vec![
                format!("--workdir={workdir}"),
                "--env=HOME=/tmp".into(),
                entrypoint,
                image,
                if self.reads_a_file() {
                    "media".into()
                } else {
                    mode
                },
            ];
        };
        let mut arguments = vec![format!("--env-file={}", program.env_file.display())];
        // As a JSON list, so that podman takes it for one word whatever it holds.
        arguments.extend(
            (program.command.iter())
                .map(|command| format!("--entrypoint={}", serde_json::json!([command]))),
        );
        arguments.push(image);
        arguments.extend(program.args.iter().cloned());
        arguments
    }

    fn mount_arguments(&self) -> Vec<String> {
        // The relabelling is for hosts with SELinux.
        let writable = self.mounts.iter().map(|it| it.argument("relabel=shared"));
        let read_only = (self.read_only_mounts.iter()).map(|it| it.argument("ro=true"));
        // A model is not ours to relabel, and the input arrives after a relabelling would.
        let unlabelled =
            (self.read_only_mounts.first()).map(|_| "--security-opt=label=disable".into());
        writable.chain(read_only).chain(unlabelled).collect()
    }

    fn limit_arguments(&self) -> Vec<String> {
        let memory = self.limits.memory.0;
        let host_cpus = available_parallelism().map_or(1, NonZero::get) as f64;
        // Both tmpfs mounts count towards `memory`. When full, they leave a quarter for processes.
        let (tmp_bytes, shm_bytes) = (memory.div_ceil(2), memory.div_ceil(4));
        let mut arguments = vec![
            format!("--memory={memory}"),
            format!("--memory-swap={memory}"),
            format!("--cpus={}", self.limits.cpus.min(host_cpus)),
            format!("--pids-limit={}", self.limits.pids),
            format!("--tmpfs=/tmp:{TMPFS_OPTIONS},exec,size={tmp_bytes}"),
            // From podman 4.7, `--read-only-tmpfs=false` makes the default /dev/shm read-only.
            format!("--tmpfs=/dev/shm:{TMPFS_OPTIONS},noexec,size={shm_bytes}"),
            ulimit("nofile", Resource::Nofile, 4096),
            ulimit("nproc", Resource::Nproc, 4096),
        ];
        let file_size = self.max_file_size;
        arguments.extend(file_size.map(|size| ulimit("fsize", Resource::Fsize, size.0)));
        if !self.limits.network {
            arguments.push("--network=none".into());
        }
        arguments
    }
}

/// A container cannot start with a limit above the daemon's own.
fn ulimit(name: &str, resource: Resource, wanted: u64) -> String {
    let limit = wanted.min(getrlimit(resource).maximum.unwrap_or(u64::MAX));
    format!("--ulimit={name}={limit}:{limit}")
}

impl Mount {
    /// podman reads this as one row of CSV.
    fn argument(&self, option: &str) -> String {
        let source = self.source.to_string_lossy().replace('"', "\"\"");
        let target = self.target;
        format!("--mount=type=bind,\"source={source}\",target={target},{option}")
    }
}
