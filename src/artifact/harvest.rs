//! Turning what a task left in `artifacts/out/` into artifacts.

use anyhow::{Result, ensure};
use futures_util::future::join_all;
use tokio::task::spawn_blocking;

use super::{Artifacts, Blob, Folder, TRANSFERS_AT_ONCE, names, of_blob, safe_name};
use crate::{
    store::{Artifact, ArtifactClass, Task},
    syntax::Size,
    workspace::{Entry, Workspace},
};

const OUT: &str = "artifacts/out/";
const MOST_FILES: usize = 1000;

impl Artifacts {
    /// Stores each output, and as many of the other regular files as the limits leave room for.
    /// The caller records the returned entries as it ends the task.
    pub async fn harvest(
        &self,
        task: &Task,
        workspace: &Folder,
        cap: Size,
        is_output: impl Fn(&str) -> bool,
    ) -> Result<Vec<Artifact>> {
        let _current = self.folders.lend(workspace, OUT).await?;
        let listed = workspace.files.clone();
        let files = spawn_blocking(move || listed.files_under(OUT)).await??;
        let chosen = choose(files, cap, is_output)?;
        let mut distinct = names::Distinct::default();
        let mut harvested = Vec::with_capacity(chosen.len());
        for some in chosen.chunks(TRANSFERS_AT_ONCE) {
            let copies = (some.iter())
                .map(|(path, _)| self.copy_out(task, workspace.files.clone(), path.clone()));
            // Each is let finish, so that none is left behind unnamed.
            let copies = join_all(Vec::from_iter(copies)).await;
            let mut failure = None;
            for ((path, class), copied) in some.iter().zip(copies) {
                let original = distinct.claim(&safe_name(path.strip_prefix(OUT).unwrap_or(path)));
                match copied {
                    Ok(blob) => harvested.push(Artifact {
                        task_id: Some(task.id.clone()),
                        name: names::with_suffix(&original, &names::stamp(task)),
                        ..of_blob(&task.project, *class, original, blob)
                    }),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
            if let Some(error) = failure {
                self.discard(&harvested).await;
                return Err(error);
            }
        }
        Ok(harvested)
    }

    /// The total size of the files that a harvest would consider.
    pub async fn measure_outputs(&self, workspace: &Folder) -> Result<Size> {
        let _current = self.folders.lend(workspace, OUT).await?;
        let listed = workspace.files.clone();
        let files = spawn_blocking(move || listed.files_under(OUT)).await??;
        Ok(Size(
            (files.iter()).fold(0, |sum, file| sum.saturating_add(file.size)),
        ))
    }

    async fn copy_out(&self, task: &Task, workspace: Workspace, path: String) -> Result<Blob> {
        let file = spawn_blocking(move || workspace.open(&path)).await??;
        self.blobs
            .put(&task.project, tokio::fs::File::from_std(file))
            .await
    }

    /// For a harvest that was not recorded after all.
    pub async fn discard(&self, harvested: &[Artifact]) {
        let keys = Vec::from_iter(harvested.iter().filter_map(|it| it.blob.clone()));
        self.blobs.remove_all(keys).await;
    }
}

fn choose(
    files: Vec<Entry>,
    cap: Size,
    is_output: impl Fn(&str) -> bool,
) -> Result<Vec<(String, ArtifactClass)>> {
    let (outputs, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| is_output(&file.path));
    ensure!(
        outputs.len() <= MOST_FILES,
        "{OUT} holds {} files, and a task may publish {MOST_FILES}; put them in an archive",
        outputs.len()
    );
    // Sparse files and hard links take little room in the workspace, but would here.
    let total = (outputs.iter()).fold(0, |sum: u64, file| sum.saturating_add(file.size));
    ensure!(
        total <= cap.0,
        "{OUT} holds {}, over runtime.workspace_size ({cap})",
        Size(total)
    );
    let mut room = cap.0 - total;
    let fitting = others.into_iter().filter_map(|file| {
        room = room.checked_sub(file.size)?;
        Some((file.path, ArtifactClass::Intermediate))
    });
    let outputs = (outputs.into_iter()).map(|file| (file.path, ArtifactClass::Output));
    Ok(outputs.chain(fitting).take(MOST_FILES).collect())
}
