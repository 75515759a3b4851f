//! The layout of the state folder.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

pub const LOCK: &str = "vornik.lock";
/// A file that is there from the start of a restore to its end.
pub const UNFINISHED_RESTORE: &str = "restore.unfinished";

/// Holds `<project>/<blob>` for each stored file.
pub const BLOBS: &str = "blobs";
/// Holds the next two.
pub const WORKSPACES: &str = "workspaces";
/// Holds one folder for each unfinished execution of a task.
pub const TASK_WORKSPACES: &str = "workspaces/tasks";
/// Holds `<project>/<conversation>` for each conversation that has used files.
pub const CHAT_WORKSPACES: &str = "workspaces/chats";
/// Holds `<project>/<role>/artifacts` for each agent that has saved files.
pub const AGENTS: &str = "agents";

/// The size of `sockaddr_un.sun_path` on Linux, less its NUL terminator.
const MAX_SOCKET_PATH_BYTES: usize = 107;

#[derive(Debug, Clone)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Returns the canonical form of `path`, which need not exist, if a daemon can run on it.
    pub fn resolve(path: &Path) -> Result<Self> {
        let absolute = std::path::absolute(path)
            .with_context(|| format!("cannot resolve the state directory {}", path.display()))?;
        let canonical = absolute.ancestors().find_map(|ancestor| {
            let missing_suffix = absolute.strip_prefix(ancestor).ok()?;
            let mut canonical = fs::canonicalize(ancestor).ok()?;
            canonical.extend(missing_suffix);
            Some(canonical)
        });
        let state = Self(canonical.unwrap_or(absolute));
        state.ensure_socket_path_fits()?;
        Ok(state)
    }

    /// Fails if [`Self::socket`] is too long for a Unix socket address.
    pub fn ensure_socket_path_fits(&self) -> Result<()> {
        let socket = self.socket();
        let byte_count = socket.as_os_str().len();
        ensure!(
            byte_count <= MAX_SOCKET_PATH_BYTES,
            "the control socket's path {} has {byte_count} bytes, and the limit for a Unix socket \
             is {MAX_SOCKET_PATH_BYTES}; use a shorter --state (or VORNIK_STATE), such as /var/lib/vornik",
            socket.display()
        );
        Ok(())
    }

    /// Returns any blob or workspace file. Saved files do not count, because an admin may put them
    /// there before the first start.
    pub fn find_data_file(&self) -> Option<PathBuf> {
        let mut directories = Vec::from([WORKSPACES, BLOBS].map(|name| self.0.join(name)));
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => directories.push(entry.path()),
                    _ => return Some(entry.path()),
                }
            }
        }
        None
    }

    /// Creates the folder and takes it for this process, for as long as the returned file is open.
    pub fn claim(path: &Path) -> Result<(Self, File)> {
        let cannot_use = || format!("cannot use {} as the state folder", path.display());
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .with_context(cannot_use)?;
        let state = Self(fs::canonicalize(path).with_context(cannot_use)?);
        let lock = state.lock()?;
        state.ensure_whole()?;
        state.empty_scratch().with_context(cannot_use)?;
        Ok((state, lock))
    }

    /// Keeps others out for as long as the returned file is open.
    pub fn lock(&self) -> Result<File> {
        let shown = self.0.display();
        let cannot_use = || format!("cannot use {shown} as the state folder");
        let lock = File::create(self.0.join(LOCK)).with_context(cannot_use)?;
        match lock.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => bail!("another vornik is already running on {shown}"),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot_use),
        }
    }

    pub fn ensure_whole(&self) -> Result<()> {
        ensure!(
            !self.0.join(UNFINISHED_RESTORE).exists(),
            "a restore into {} was cut off; run `vornikctl restore` again",
            self.0.display()
        );
        Ok(())
    }

    fn empty_scratch(&self) -> std::io::Result<()> {
        if fs::exists(self.scratch())? {
            fs::remove_dir_all(self.scratch())?;
        }
        DirBuilder::new().mode(0o700).create(self.scratch())
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("vornik.sock")
    }

    /// The copy of the git source.
    pub fn git(&self) -> PathBuf {
        self.0.join("git")
    }

    pub fn blobs(&self) -> PathBuf {
        self.0.join(BLOBS)
    }

    /// Holds this node's copies of folders that are kept in a bucket.
    pub fn copies(&self) -> PathBuf {
        self.0.join("copies")
    }

    /// Holds what need not outlast the daemon. It is emptied at each start.
    pub fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }
}
