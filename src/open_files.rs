//! The limit on open files (`RLIMIT_NOFILE`), and each kind of connection's share of it.
//!
//! The shares add up to less than the limit, so the database and stored files can always be opened.

use std::sync::OnceLock;

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Child processes inherit the soft limit, and some close every descriptor below it when they
/// start. A hard limit may be a billion. Containers are given a limit of their own.
const TARGET_SOFT_LIMIT: u64 = 65_536;

/// Connections to the HTTP listener. Each may also have one file open.
pub static LISTENER: Share = Share::from_divisor(8);
/// Connections to the control socket. Each may also have one file open.
pub static CONTROL_SOCKET: Share = Share::from_divisor(16);
pub static MODEL_CALLS: Share = Share::from_divisor(4);
pub static TELEGRAM_CALLS: Share = Share::from_divisor(16);
pub static SLACK_CALLS: Share = Share::from_divisor(16);
/// Requests to web pages, MCP servers and embedding servers.
pub static TOOL_CALLS: Share = Share::from_divisor(16);

/// Raises the soft limit to [`TARGET_SOFT_LIMIT`], or to the hard limit if that is lower. It must
/// be called before any [`Share`] is used.
pub fn raise_soft_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    let target = TARGET_SOFT_LIMIT.min(limit.maximum.unwrap_or(u64::MAX));
    if get_soft_limit() < target {
        limit.current = Some(target);
        if let Err(error) = setrlimit(Resource::Nofile, limit) {
            log::warn!("cannot raise the soft limit on open files to {target}: {error}");
        }
    }
}

pub fn get_soft_limit() -> u64 {
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// A fraction of the limit on open files.
pub struct Share {
    divisor: u64,
    permits: OnceLock<Semaphore>,
}

impl Share {
    const fn from_divisor(divisor: u64) -> Self {
        Self {
            divisor,
            permits: OnceLock::new(),
        }
    }

    pub fn get_max_connections(&self) -> usize {
        (get_soft_limit().min(TARGET_SOFT_LIMIT) / self.divisor).max(1) as usize
    }

    /// Waits, in FIFO order, until one more connection of this kind may be opened.
    pub async fn acquire(&self) -> SemaphorePermit<'_> {
        let permits = (self.permits).get_or_init(|| Semaphore::new(self.get_max_connections()));
        (permits.acquire().await).expect("the semaphore is never closed")
    }
}
