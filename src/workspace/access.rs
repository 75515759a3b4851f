//! Who owns a workspace's files, and getting at them whatever modes the agent set.

use std::{io, os::fd::AsFd, path::Path};

use cap_std::fs::{Dir, Metadata, MetadataExt, Permissions, PermissionsExt};
use rustix::{
    fs::fchown,
    process::{Gid, Uid, getegid, geteuid},
};

/// Outside the ranges that distributions give to people and services.
const UNPRIVILEGED_ID: u32 = 65532;

pub const READ: u32 = 0o400;
pub const LIST: u32 = 0o500;
pub const CHANGE: u32 = 0o700;

/// The user that containers run as, and that owns every workspace. It is never root.
#[derive(Debug, Clone, Copy)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
    /// False when the daemon is root.
    pub is_daemon: bool,
}

impl Owner {
    pub fn current() -> Self {
        let is_daemon = !geteuid().is_root();
        let (uid, gid) = match is_daemon {
            true => (geteuid().as_raw(), getegid().as_raw()),
            false => (UNPRIVILEGED_ID, UNPRIVILEGED_ID),
        };
        Self {
            uid,
            gid,
            is_daemon,
        }
    }

    /// Lets the agent change what the daemon has just made.
    pub(super) fn take(self, file: impl AsFd) -> io::Result<()> {
        if !self.is_daemon {
            let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
            fchown(file, Some(uid), Some(gid))?;
        }
        Ok(())
    }
}

/// Gives the owner back the mode bits in `needed`, where the agent took them away.
pub fn grant(dir: &Dir, path: &Path, found: &Metadata, needed: u32) -> io::Result<()> {
    if found.mode() & needed == needed {
        return Ok(());
    }
    dir.set_permissions(path, Permissions::from_mode(found.mode() & 0o777 | needed))
}
