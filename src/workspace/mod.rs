//! An agent's working folder, or the one with its saved files, as the daemon sees it. Every method blocks.
//!
//! All that is in it is untrusted, so every access goes through a capability on its root: a link
//! made in the sandbox leads nowhere outside. This module knows nothing of containers.

mod access;
mod mirror;
mod path;
mod read;
mod stamp;
mod tracker;
mod walk;
mod watch;
mod write;

use std::{
    fs::{self, DirBuilder, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use cap_std::{ambient_authority, fs::Dir};

use access::CHANGE;
pub(crate) use access::{LIST, Owner, READ, grant};
pub use mirror::kept_path;
use path::InnerPath;
pub use read::{Entry, EntryKind};
pub use stamp::Stamp;
pub use tracker::{Change, Tracker};
pub use write::Cap;

/// Where commands see the workspace.
pub const MOUNT_POINT: &str = "/workspace";
/// Where commands and file tools see the agent's saved files.
pub const SAVED_MOUNT_POINT: &str = "/_self/artifacts";
/// Parents come before their children.
const LAYOUT: [&str; 3] = ["artifacts", "artifacts/in", "artifacts/out"];
const TEMPORARY: &str = ".vornik-";
const MAX_DEPTH: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workspace {
    path: PathBuf,
    is_saved: bool,
}

impl Workspace {
    /// Does no I/O: the folder is created by the first write or command.
    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            is_saved: false,
        }
    }

    /// Saved files have no layout, and each write is on disk when it returns.
    pub fn saved_at(path: PathBuf) -> Self {
        Self {
            path,
            is_saved: true,
        }
    }

    pub fn is_saved(&self) -> bool {
        self.is_saved
    }

    pub fn mount_point(&self) -> &'static str {
        if self.is_saved {
            SAVED_MOUNT_POINT
        } else {
            MOUNT_POINT
        }
    }

    /// An agent's path as one from the root, unless it leads outside.
    pub fn inner_path(&self, path: &str) -> Option<PathBuf> {
        Some(self.parse(path).ok()?.as_path().into())
    }

    fn parse(&self, path: &str) -> Result<InnerPath> {
        InnerPath::parse(path, self.mount_point())
    }

    fn layout(&self) -> &'static [&'static str] {
        if self.is_saved { &[] } else { &LAYOUT }
    }

    /// The folder on the host, for mounting. Never open anything below it by this path.
    pub(crate) fn host_path(&self) -> &Path {
        &self.path
    }

    /// Readies the folder for a command. Its inode tells it from an earlier one at the same path.
    pub(crate) fn prepare(&self) -> io::Result<u64> {
        Ok(self.create()?.into_std_file().metadata()?.ino())
    }

    /// The bytes that count against the cap.
    pub(crate) fn used(&self) -> io::Result<u64> {
        walk::total_weight(&self.root()?)
    }

    /// Deletes everything. A workspace that does not exist is fine.
    pub fn remove(&self) -> Result<()> {
        let emptied = self.root().and_then(|root| walk::empty(&root));
        match emptied.and_then(|()| fs::remove_dir(&self.path)) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(anyhow!("cannot delete {}: {error}", self.path.display()))
            }
            _ => Ok(()),
        }
    }

    /// A command can change the root's mode, but cannot replace it: it is a mount point there.
    fn root(&self) -> io::Result<Dir> {
        if fs::metadata(&self.path)?.mode() & 0o777 != CHANGE {
            fs::set_permissions(&self.path, Permissions::from_mode(CHANGE))?;
        }
        Dir::open_ambient_dir(&self.path, ambient_authority())
    }

    fn create_root(&self) -> io::Result<Dir> {
        let mut builder = DirBuilder::new();
        builder.recursive(true).mode(CHANGE).create(&self.path)?;
        let root = self.root()?;
        Owner::current().take(root.open(".")?)?;
        Ok(root)
    }

    /// Also brings back the parts of the layout that a command deleted.
    fn create(&self) -> io::Result<Dir> {
        let root = self.create_root()?;
        for folder in self.layout() {
            match write::make_folder(&root, folder.as_ref()) {
                // A file is in the way, which the agent must still be able to move.
                Err(error) if error.kind() == ErrorKind::NotADirectory => {}
                made => made?,
            }
        }
        Ok(root)
    }
}

fn temporary_name() -> String {
    format!("{TEMPORARY}{:016x}", fastrand::u64(..))
}

/// Whether this is a write under way, or one that a crash cut off.
fn is_temporary(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with(TEMPORARY)
}

fn explain(verb: &str, path: &InnerPath, error: &io::Error) -> anyhow::Error {
    let cause = match error.kind() {
        ErrorKind::NotFound => "it does not exist",
        ErrorKind::IsADirectory => "it is a folder",
        ErrorKind::NotADirectory => "a part of its path is not a folder",
        // cap-std's own refusal has no error number.
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            "it goes through a link that is absolute or leads outside the workspace"
        }
        _ => &error.to_string(),
    };
    anyhow!("cannot {verb} `{path}`: {cause}")
}
