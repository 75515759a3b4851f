//! Notices rotated secret files. It is apart from the source, which may be hanging.

use std::path::PathBuf;

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::watcher::PathWatcher;
use crate::config::{SecretRef, Tree};

pub(in crate::reconcile) struct SecretFiles {
    watcher: PathWatcher,
    watched: Vec<PathBuf>,
}

impl SecretFiles {
    pub(in crate::reconcile) fn new() -> Result<Self> {
        Ok(Self {
            watcher: PathWatcher::new()?,
            watched: Vec::new(),
        })
    }

    pub(in crate::reconcile) async fn watch(&mut self, tree: &Tree) {
        self.watched = named_in(tree);
        let _ = spawn_blocking(self.watcher.watch(None, self.watched.clone())).await;
    }

    pub(in crate::reconcile) fn covers(&self, tree: &Tree) -> bool {
        self.watched == named_in(tree)
    }

    pub(in crate::reconcile) async fn changed(&mut self) {
        self.watcher.changed().await;
    }
}

fn named_in(tree: &Tree) -> Vec<PathBuf> {
    let file = |secret| match secret {
        SecretRef::File(path) => Some(path),
        SecretRef::Env(_) => None,
    };
    tree.secrets().into_iter().filter_map(file).collect()
}
