//! Stored files: taking them in, harvesting them from a workspace, and handing them out.

mod blobs;
mod folders;
mod harvest;
mod hold;
mod names;
mod saved;

use anyhow::Result;
use tokio::io::AsyncRead;

pub use self::{
    blobs::{Blob, BlobOptions, Blobs, ListedBlob, Reader, TRANSFERS_AT_ONCE, is_missing},
    folders::{Folder, Folders, Loan, Settled, move_folders},
    hold::{Held, Hold},
    names::{safe_name, with_suffix},
    saved::{SavedContent, SavedFile, guessed_type},
};
use crate::{
    config::Live,
    refusal::Refusal,
    state_dir::StateDir,
    store::{
        Artifact, ArtifactClass, Content, Conversation, Document, StepRun, Store, Task, Time,
        kept_id, may_have_committed, new_id,
    },
};

#[derive(Clone)]
pub struct Artifacts {
    store: Store,
    pub blobs: Blobs,
    pub task_workspaces: Hold,
    pub folders: Folders,
}

impl Artifacts {
    pub fn new(store: Store, blobs: Blobs, live: Live, state: StateDir) -> Self {
        let folders = Folders::new(store.clone(), blobs.clone(), live, state);
        Self {
            store,
            blobs,
            folders,
            task_workspaces: Hold::default(),
        }
    }

    /// Stores a file that a person attached.
    pub async fn add_input(
        &self,
        project: &str,
        name: &str,
        content: impl AsyncRead + Unpin,
    ) -> Result<Artifact> {
        self.add(project, ArtifactClass::Input, name, content).await
    }

    /// Stores a file that was made from an attached one, such as a video's frame.
    pub async fn add_derived(&self, project: &str, name: &str, content: &[u8]) -> Result<Artifact> {
        self.add(project, ArtifactClass::Intermediate, name, content)
            .await
    }

    async fn add(
        &self,
        project: &str,
        class: ArtifactClass,
        name: &str,
        content: impl AsyncRead + Unpin,
    ) -> Result<Artifact> {
        let blob = self.blobs.put(project, content).await?;
        let artifact = of_blob(project, class, safe_name(name), blob);
        self.store.add_artifact(&artifact).await?;
        Ok(artifact)
    }

    /// Keeps a delivery's file beyond its acknowledgement, as the artifact [`kept_id`].
    pub async fn keep_delivered(
        &self,
        project: &str,
        delivery: i64,
        name: &str,
        blob: &str,
    ) -> Result<()> {
        let keep = async {
            let copy = self.blobs.share(project, blob).await?;
            let key = copy.key.clone();
            let artifact = Artifact {
                id: kept_id(delivery),
                ..of_blob(project, ArtifactClass::Delivered, safe_name(name), copy)
            };
            let added = self.store.add_artifact(&artifact).await;
            if added.as_ref().is_err_and(|it| !may_have_committed(it)) {
                self.blobs.remove(&key).await;
            }
            added
        };
        let Err(error) = keep.await else {
            return Ok(());
        };
        // Another client, or a try that was cut short, may have kept it already.
        let kept = self
            .store
            .project(project)
            .artifact(&kept_id(delivery))
            .await;
        kept.map(drop).map_err(|_| error)
    }

    pub async fn open(&self, artifact: &Artifact) -> Result<Reader> {
        Ok(match &artifact.blob {
            Some(key) => self.blobs.open(key).await?,
            None => Box::new(std::io::Cursor::new(
                self.store.transcript_text(artifact).await?,
            )),
        })
    }

    pub async fn open_range(
        &self,
        artifact: &Artifact,
        range: std::ops::Range<u64>,
    ) -> Result<Reader> {
        Ok(match &artifact.blob {
            Some(key) => self.blobs.open_range(key, range).await?,
            None => {
                let mut text = std::io::Cursor::new(self.store.transcript_text(artifact).await?);
                text.set_position(range.start);
                Box::new(tokio::io::AsyncReadExt::take(text, range.end - range.start))
            }
        })
    }

    pub async fn delete(&self, artifact: &Artifact) -> Result<()> {
        self.store.delete_artifact(artifact).await?;
        if let Some(key) = &artifact.blob {
            self.store.flush().await?;
            self.blobs.remove(key).await;
        }
        Ok(())
    }

    /// With the pictures that were made for it. They go first, so that a second try finds the rest.
    pub async fn delete_document(&self, document: &Document) -> Result<()> {
        let scoped = self.store.project(&document.project);
        for id in &document.picture_ids {
            match scoped.artifact(id).await {
                Ok(picture) => self.delete(&picture).await?,
                Err(error) if error.is::<Refusal>() => {}
                Err(error) => return Err(error),
            }
        }
        scoped.delete_document(&document.id).await
    }

    /// Copies an artifact into a workspace, unless it is there already.
    pub async fn stage(&self, artifact: &Artifact, workspace: &Folder, path: &str) -> Result<()> {
        let file = blocking(self.blobs.open(blob_key(artifact)?).await?);
        let target = path.to_owned();
        let staged = self
            .folders
            .write(workspace, path, None, move |files, cap| {
                match files.is_file(&target) {
                    true => Ok(()),
                    false => files.write(&target, file, cap).map(drop),
                }
            });
        staged.await
    }

    /// Queues an output for a conversation, once for each `dedupe_key`.
    pub async fn deliver_output(
        &self,
        conversation: &Conversation,
        dedupe_key: &str,
        artifact: &Artifact,
    ) -> Result<()> {
        anyhow::ensure!(
            artifact.class == ArtifactClass::Output && artifact.project == conversation.project,
            "`{}` is not an output of this project",
            artifact.name
        );
        let blob = self
            .blobs
            .share(&artifact.project, blob_key(artifact)?)
            .await?;
        self.deliver(conversation, dedupe_key, &artifact.name, blob)
            .await
    }

    /// Queues a blob for a conversation, once for each `dedupe_key`. It is deleted once it is sent.
    pub async fn deliver(
        &self,
        conversation: &Conversation,
        dedupe_key: &str,
        name: &str,
        blob: Blob,
    ) -> Result<()> {
        let content = Content::File {
            name: name.into(),
            blob: blob.key.clone(),
            size: blob.size,
            is_voice_note: false,
        };
        if !self
            .store
            .post(conversation, Some(dedupe_key), &content)
            .await?
        {
            self.blobs.remove(&blob.key).await;
        }
        Ok(())
    }
}

/// The catalogue entry for how a step answered.
pub fn transcript(task: &Task, run: &StepRun, text: &str) -> Artifact {
    let original_name = safe_name(&format!("{}-response.md", run.step));
    Artifact {
        id: new_id("art"),
        project: task.project.clone(),
        task_id: Some(task.id.clone()),
        class: ArtifactClass::Transcript,
        name: names::with_suffix(
            &original_name,
            &format!("{}-{}.{}", names::stamp(task), run.visit, run.attempt),
        ),
        original_name,
        size: text.len() as i64,
        created_at: Time::now(),
        blob: None,
        step_run: Some(run.seq),
    }
}

/// Where each of a task's inputs is staged. Two of one name do not overwrite each other.
pub fn staged_paths(inputs: &[Artifact]) -> Vec<String> {
    let mut names = names::Distinct::default();
    inputs
        .iter()
        .map(|input| format!("artifacts/in/{}", names.claim(&input.name)))
        .collect()
}

/// For a thread that may block.
fn blocking(reader: Reader) -> impl std::io::Read + Send {
    std::io::BufReader::with_capacity(256 << 10, tokio_util::io::SyncIoBridge::new(reader))
}

fn of_blob(project: &str, class: ArtifactClass, name: String, blob: Blob) -> Artifact {
    Artifact {
        id: new_id("art"),
        project: project.into(),
        task_id: None,
        class,
        original_name: name.clone(),
        name,
        size: blob.size as i64,
        created_at: Time::now(),
        blob: Some(blob.key),
        step_run: None,
    }
}

fn blob_key(artifact: &Artifact) -> Result<&str> {
    artifact
        .blob
        .as_deref()
        .ok_or_else(|| anyhow::anyhow!("`{}` is a transcript, not a file", artifact.name))
}
