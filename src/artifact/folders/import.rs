//! Moving the folders of an install with local files into a bucket.

use std::{
    io::{self, ErrorKind},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::{
    Blobs, Folder,
    copy::{LocalCopy, Turn},
};
use crate::{
    state_dir::{AGENTS, CHAT_WORKSPACES, StateDir},
    store::{FolderEntry, PathKind, Store},
};

/// Stores every workspace and every agent's saved files of a stopped daemon, and leaves the
/// originals. `store` already holds its rows. It can be run again. Returns how many files it stored.
pub async fn move_folders(state: &StateDir, store: &Store, blobs: &Blobs) -> Result<usize> {
    ensure!(
        blobs.bucket().is_some(),
        "folders can only move to a bucket"
    );
    let root = state.root();
    let mut folders = Vec::new();
    for (project, execution) in store.executions_with_workspaces().await? {
        folders.push(Folder::of_task(root, &project, &execution));
    }
    type Named = fn(&Path, &str, &str) -> Folder;
    let kinds: [(&str, Named); 2] = [
        (CHAT_WORKSPACES, Folder::of_chat),
        (AGENTS, Folder::of_agent),
    ];
    for (parent, named) in kinds {
        for project in names_in(&root.join(parent))? {
            let names = names_in(&root.join(parent).join(&project))?;
            folders.extend(names.iter().map(|name| named(root, &project, name)));
        }
    }
    let mut files = 0;
    for folder in folders {
        if root.join(&folder.name).exists() {
            let failed = format!("cannot move {}", folder.name);
            files += move_one(folder, store, blobs).await.context(failed)?;
        }
    }
    Ok(files)
}

async fn move_one(folder: Folder, store: &Store, blobs: &Blobs) -> Result<usize> {
    let copy = tokio::sync::Mutex::new(Mutex::new(LocalCopy::new(&folder)));
    let turn = Turn {
        store: store.clone(),
        blobs: blobs.clone(),
        held: Arc::new(Arc::new(copy).lock_owned().await),
        limit: None,
        folder,
    };
    let changes = turn.blocking(|copy| Ok(copy.tracker.changes()?)).await?;
    let mut entries = turn.entries(&changes).await?;
    let files = entries
        .iter()
        .filter(|it| it.kind == PathKind::File)
        .count();
    // The index may name files that have since been deleted by hand.
    turn.read_manifest().await?;
    let mut stale = std::mem::take(&mut turn.copy().incoming);
    for entry in &entries {
        stale.remove(Path::new(&entry.path));
    }
    entries.extend(stale.into_values().map(|it| FolderEntry::deleted(it.path)));
    turn.commit(changes, entries).await.map(|()| files)
}

/// Of the folders in `parent`, which need not exist.
pub(super) fn names_in(parent: &Path) -> io::Result<Vec<String>> {
    let entries = match parent.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut names = Vec::new();
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().into_string().ok();
        names.extend(name.filter(|_| entry.path().is_dir()));
    }
    Ok(names)
}
