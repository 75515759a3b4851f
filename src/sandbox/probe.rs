//! Proving that podman, an image and its limits work, in containers made for the purpose.

use serde::Serialize;

use super::{
    Image, Sandbox, SandboxError, command,
    container::Container,
    launch::{GUEST, Launch, Mode},
    podman,
    wire::CommandOutcome,
};
use crate::config::{ContainerLimits, ImageSlot, RuntimeOverride, ShellBounds};

/// Prints `file:content` for each limit that exists, under cgroup v2 or v1.
const READ_LIMITS: &str = "cd /sys/fs/cgroup && grep -Hs . memory.max cpu.max pids.max \
    memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us pids/pids.max";
/// cgroup v1 writes "no limit" as a number above this.
const UNLIMITED: u64 = 1 << 62;

/// The limits that the kernel applies to a container. `None` is no limit.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ObservedLimits {
    pub memory: Option<u64>,
    pub cpus: Option<f64>,
    pub pids: Option<u64>,
}

impl ObservedLimits {
    fn parse(text: &str) -> Self {
        let number = |file: &str, field: usize| {
            let mut lines = text.lines();
            let content = lines.find_map(|line| line.strip_prefix(file)?.strip_prefix(':'))?;
            let number: u64 = content.split(' ').nth(field)?.parse().ok()?;
            (number < UNLIMITED).then_some(number)
        };
        let quota = number("cpu.max", 0).or(number("cpu/cpu.cfs_quota_us", 0));
        let period = number("cpu.max", 1).or(number("cpu/cpu.cfs_period_us", 0));
        Self {
            memory: number("memory.max", 0).or(number("memory/memory.limit_in_bytes", 0)),
            cpus: (quota.zip(period)).map(|(quota, period)| quota as f64 / period as f64),
            pids: number("pids.max", 0).or(number("pids/pids.max", 0)),
        }
    }
}

impl Sandbox {
    /// Such as `4.3.1`.
    pub async fn podman_version(&self) -> Result<String, SandboxError> {
        let version = podman::call(&["version", "--format={{.Client.Version}}"]).await?;
        Ok(version.trim().into())
    }

    /// Starts a container from the image and hears its guest answer.
    pub async fn prove(&self, image: &Image) -> Result<(), SandboxError> {
        image.require(&[GUEST])?;
        let launch = Launch::new(Mode::Shell, &image.id, self.default_bounds().container);
        Container::start(&self.podman, launch)?.ready().await
    }

    /// Runs one command in a new container that has no workspace.
    pub async fn run_once(
        &self,
        slot: &ImageSlot,
        command: &str,
    ) -> Result<CommandOutcome, SandboxError> {
        self.run_alone(slot, self.default_bounds().container, command)
            .await
    }

    /// Asks for `limits`, and reads from inside the container what it was given.
    pub async fn observed_limits(
        &self,
        slot: &ImageSlot,
        limits: ContainerLimits,
    ) -> Result<ObservedLimits, SandboxError> {
        let outcome = self.run_alone(slot, limits, READ_LIMITS).await?;
        Ok(ObservedLimits::parse(&outcome.stdout))
    }

    async fn run_alone(
        &self,
        slot: &ImageSlot,
        limits: ContainerLimits,
        command: &str,
    ) -> Result<CommandOutcome, SandboxError> {
        let image = self.images.get(slot, &[GUEST]).await?;
        let launch = Launch::new(Mode::Shell, &image.id, limits);
        let mut container = Container::for_job(Container::start(&self.podman, launch)).await?;
        let limit = self.default_bounds().command_timeout;
        Ok(command::run(&mut container, command, limit).await?.outcome)
    }

    fn default_bounds(&self) -> ShellBounds {
        let none = RuntimeOverride::default();
        (self.live.now().tree.settings.runtime).shell_bounds(&none, &none)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_from_either_cgroup_version() {
        let v2 = "memory.max:1024\ncpu.max:50000 100000\npids.max:64\n";
        let v1 = "memory/memory.limit_in_bytes:1024\ncpu/cpu.cfs_quota_us:50000\n\
            cpu/cpu.cfs_period_us:100000\npids/pids.max:64\n";
        for text in [v2, v1] {
            let ObservedLimits { memory, cpus, pids } = ObservedLimits::parse(text);
            assert_eq!((memory, cpus, pids), (Some(1024), Some(0.5), Some(64)));
        }
    }

    #[test]
    fn a_limit_that_is_not_applied_reads_as_none() {
        let v2 = "memory.max:max\ncpu.max:max 100000\npids.max:max\n";
        let v1 = "memory/memory.limit_in_bytes:9223372036854771712\ncpu/cpu.cfs_quota_us:-1\n\
            cpu/cpu.cfs_period_us:100000\n";
        for text in [v2, v1, ""] {
            let ObservedLimits { memory, cpus, pids } = ObservedLimits::parse(text);
            assert_eq!((memory, cpus, pids), (None, None, None));
        }
    }
}
