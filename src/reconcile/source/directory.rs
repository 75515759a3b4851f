//! A tree in a local directory. It is read only while none of its files is being written.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

use super::{
    watcher::PathWatcher,
    writers::{ReadOutcome, WriteTracker},
};
use crate::{config::Files, syntax::Diagnostic};

/// How long one read waits for a writer to close its file, before it reports an error.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Directory {
    root: PathBuf,
    watcher: PathWatcher,
    tracker: Arc<Mutex<WriteTracker>>,
}

impl Directory {
    pub(super) fn new(root: PathBuf) -> Result<Self> {
        Ok(Self {
            root,
            watcher: PathWatcher::new()?,
            tracker: Arc::new(Mutex::new(WriteTracker::new()?)),
        })
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Fails if a file is still being written after [`CLOSE_TIMEOUT`].
    pub(super) async fn read_files(&mut self) -> Result<Result<Files, Vec<Diagnostic>>> {
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        loop {
            let update_watches = self.watcher.watch(Some(self.root.clone()), Vec::new());
            let (root, tracker) = (self.root.clone(), self.tracker.clone());
            // Watches first, so that no change can fall between the read and the next wake-up.
            let outcome = spawn_blocking(move || {
                update_watches();
                tracker.lock().read_tree(&root)
            });
            match outcome.await? {
                ReadOutcome::Complete(files) => return Ok(files),
                ReadOutcome::Incomplete(name) if Instant::now() >= deadline => bail!(
                    "{name} was modified and is still open for writing, so the tree is not loaded; \
                     close or replace the file, or `touch` it if it is complete"
                ),
                ReadOutcome::Incomplete(_) => {
                    _ = timeout_at(deadline, self.watcher.changed()).await
                }
            }
        }
    }

    /// Resolves when the tree may have changed.
    pub(super) async fn wait_for_change(&mut self) {
        self.watcher.changed().await;
    }
}
