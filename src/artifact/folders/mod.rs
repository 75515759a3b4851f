//! The folders that agents work and save in, and the one way to them.
//!
//! With local blobs, a folder in the state folder is the truth, and only saved files have a
//! manifest, as their index. With a bucket, every folder's truth is its manifest and blobs, and a
//! node works on a copy: brought up to date before each call, and stored before the call returns.

mod copy;
mod fetch;
mod import;
mod loan;
mod merge;
mod quota;
mod record;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use tokio::task::spawn_blocking;

use self::copy::Copies;
pub use self::{
    import::move_folders,
    loan::{Loan, Settled},
};
use super::Blobs;
use crate::{
    config::Live,
    state_dir::{AGENTS, CHAT_WORKSPACES, StateDir, TASK_WORKSPACES},
    store::{Store, new_id},
    syntax::Size,
    workspace::{Cap, Workspace, kept_path},
};

#[derive(Debug, Clone)]
pub struct Folder {
    pub(super) project: String,
    /// Its path in a state folder.
    pub(super) name: String,
    /// This node's. Use it only inside a call of [`Folders`], or while it is lent.
    pub files: Workspace,
}

#[derive(Clone)]
pub struct Folders {
    store: Store,
    blobs: Blobs,
    live: Live,
    state: StateDir,
    /// Where this node has the folders.
    root: Arc<PathBuf>,
    copies: Copies,
}

impl Folders {
    pub fn new(store: Store, blobs: Blobs, live: Live, state: StateDir) -> Self {
        let root = match blobs.bucket() {
            Some(_) => state.copies().join(new_id("run")),
            None => state.root().into(),
        };
        Self {
            store,
            blobs,
            live,
            state,
            root: Arc::new(root),
            copies: Copies::default(),
        }
    }

    pub fn of_task(&self, project: &str, execution: &str) -> Folder {
        Folder::of_task(&self.root, project, execution)
    }

    pub fn of_chat(&self, project: &str, conversation: &str) -> Folder {
        Folder::of_chat(&self.root, project, conversation)
    }

    pub fn of_agent(&self, project: &str, role: &str) -> Folder {
        Folder::of_agent(&self.root, project, role)
    }

    /// Runs blocking work that reads at or below `path`.
    pub async fn read<T: Send + 'static>(
        &self,
        folder: &Folder,
        path: &str,
        work: impl FnOnce(&Workspace) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _held = match self.is_shared() {
            true => Some(self.lend(folder, path).await?),
            false => None,
        };
        let files = folder.files.clone();
        spawn_blocking(move || work(&files)).await?
    }

    pub async fn is_file(&self, folder: &Folder, path: &str) -> Result<bool> {
        let owned = path.to_owned();
        self.read(folder, path, move |files| Ok(files.is_file(&owned)))
            .await
    }

    /// Runs blocking work that writes the file `path`, and stores what it wrote.
    pub async fn write<T: Send + 'static>(
        &self,
        folder: &Folder,
        path: &str,
        mime_type: Option<&str>,
        work: impl FnOnce(&Workspace, Cap) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (files, limit) = (folder.files.clone(), self.limit(folder));
        let limit = limit.unwrap_or(Size(u64::MAX));
        if !self.has_manifest(folder) {
            return spawn_blocking(move || work(&files, limit.into())).await?;
        }
        let inner = folder.files.inner_path(path);
        ensure!(
            inner.is_none_or(|inner| kept_path(&inner).is_some()),
            "a path may have at most 1,024 bytes, and a name may not start with `.vornik-`"
        );
        let turn = self.turn(folder).await;
        turn.catch_up(path).await?;
        let done = turn.blocking(move |copy| {
            let used = Some(if limit.0 < u64::MAX { copy.used() } else { 0 });
            work(&files, Cap { limit, used })
        });
        let done = done.await?;
        let written = folder.files.inner_path(path).unwrap_or_default();
        let settled = (turn.record(mime_type.map(|it| (it, written.clone())))).await?;
        ensure!(
            !settled.cut.contains(&written),
            "`{path}` would pass the limit of {limit}"
        );
        Ok(done)
    }

    /// The executions that have a workspace, here or in the bucket.
    pub async fn executions(&self) -> Result<Vec<String>> {
        let mut executions = import::names_in(&self.root.join(TASK_WORKSPACES))?;
        if self.is_shared() {
            executions.extend(self.store.folders_in(TASK_WORKSPACES).await?);
        }
        Ok(executions)
    }

    /// This node's files of an execution, whichever project's it is.
    pub fn task_files(&self, execution: &str) -> Workspace {
        Workspace::at(self.root.join(TASK_WORKSPACES).join(execution))
    }

    pub async fn remove_task(&self, execution: &str) -> Result<()> {
        self.remove(&format!("{TASK_WORKSPACES}/{execution}")).await
    }

    /// Leaves the manifest and its blobs to the node that ended the task.
    pub async fn remove_task_copy(&self, execution: &str) -> Result<()> {
        self.remove_here(&format!("{TASK_WORKSPACES}/{execution}"))
            .await
    }

    pub async fn remove_chat(&self, project: &str, conversation: &str) -> Result<()> {
        self.remove(&self.of_chat(project, conversation).name).await
    }

    /// What made a workspace needless is on disk before the workspace is gone.
    async fn remove(&self, name: &str) -> Result<()> {
        if self.is_shared() {
            let blobs = self.store.remove_folder(name).await?;
            discard(&self.store, &self.blobs, blobs).await?;
        } else if self.root.join(name).exists() {
            self.store.flush().await?;
        }
        self.remove_here(name).await
    }

    async fn remove_here(&self, name: &str) -> Result<()> {
        self.forget(|folder| folder.name == name).await;
        remove_tree(self.root.join(name)).await.map(drop)
    }

    /// For a project whose rows are gone. Returns whether this node had any of its folders.
    pub async fn remove_project(&self, project: &str, executions: &[String]) -> Result<bool> {
        self.forget(|folder| folder.project == project).await;
        let tasks = (executions.iter()).map(|execution| format!("{TASK_WORKSPACES}/{execution}"));
        let others = [CHAT_WORKSPACES, AGENTS].map(|parent| format!("{parent}/{project}"));
        let mut had_any = false;
        for name in Vec::from_iter(tasks.chain(others)) {
            had_any |= remove_tree(self.root.join(name)).await?;
        }
        Ok(had_any)
    }

    /// Deletes the copies that earlier runs of the daemon left.
    pub async fn remove_old_copies(self) {
        let parent = self.state.copies();
        for name in import::names_in(&parent).unwrap_or_default() {
            if parent.join(&name) != *self.root
                && let Err(error) = remove_tree(parent.join(name)).await
            {
                log::warn!("{error:#}");
            }
        }
    }

    fn is_shared(&self) -> bool {
        self.blobs.bucket().is_some()
    }

    fn has_manifest(&self, folder: &Folder) -> bool {
        self.is_shared() || folder.files.is_saved()
    }

    fn limit(&self, folder: &Folder) -> Option<Size> {
        let runtime = &self.live.now().tree.settings.runtime;
        match folder.files.is_saved() {
            true => runtime.artifact_quota,
            false => Some(runtime.workspace_size),
        }
    }
}

impl Folder {
    fn of_task(root: &Path, project: &str, execution: &str) -> Self {
        Self::new(
            root,
            project,
            format!("{TASK_WORKSPACES}/{execution}"),
            Workspace::at,
        )
    }

    fn of_chat(root: &Path, project: &str, conversation: &str) -> Self {
        let name = format!("{CHAT_WORKSPACES}/{project}/{conversation}");
        Self::new(root, project, name, Workspace::at)
    }

    fn of_agent(root: &Path, project: &str, role: &str) -> Self {
        let name = format!("{AGENTS}/{project}/{role}/artifacts");
        Self::new(root, project, name, Workspace::saved_at)
    }

    fn new(root: &Path, project: &str, name: String, at: fn(PathBuf) -> Workspace) -> Self {
        Self {
            project: project.into(),
            files: at(root.join(&name)),
            name,
        }
    }
}

/// For blobs that a commit has left without an entry.
pub(super) async fn discard(store: &Store, blobs: &Blobs, keys: Vec<String>) -> Result<()> {
    if !keys.is_empty() {
        store.flush().await?;
        blobs.remove_all(keys).await;
    }
    Ok(())
}

/// Returns whether it was there.
async fn remove_tree(path: PathBuf) -> Result<bool> {
    if !path.exists() {
        return Ok(false);
    }
    spawn_blocking(|| Workspace::at(path).remove()).await??;
    Ok(true)
}
