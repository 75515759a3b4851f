//! An agent's saved files, as people and channels get at them.

use std::{
    io::{ErrorKind, Seek, SeekFrom},
    ops::Range,
};

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use super::{Artifacts, Blobs, Folder, Reader, folders::discard, safe_name};
use crate::{
    refusal::Refusal,
    store::{Conversation, FolderEntry, Page, PageRequest, SavedFilter, Time},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SavedFile {
    /// Its path below `/_self/artifacts/`.
    pub name: String,
    pub size: u64,
    /// As it was saved, or else guessed from the name.
    pub mime_type: String,
    pub modified_at: Time,
}

/// One version of a saved file.
pub struct SavedContent {
    /// Changes whenever the content does.
    pub version: String,
    source: Source,
}

enum Source {
    Local(std::fs::File),
    Blob(Blobs, String),
}

impl From<FolderEntry> for SavedFile {
    fn from(entry: FolderEntry) -> Self {
        let modified = jiff::Timestamp::from_nanosecond(entry.modified_ns.into());
        Self {
            mime_type: (entry.mime_type).unwrap_or_else(|| guessed_type(&entry.path)),
            name: entry.path,
            size: entry.size as u64,
            modified_at: modified.unwrap_or_default().into(),
        }
    }
}

pub fn guessed_type(name: &str) -> String {
    let guess = mime_guess::from_path(name).first_raw();
    guess.unwrap_or("application/octet-stream").into()
}

impl SavedContent {
    pub async fn read(self, range: Range<u64>) -> Result<Reader> {
        match self.source {
            Source::Blob(blobs, key) => blobs.open_range(&key, range).await,
            Source::Local(mut file) => {
                file.seek(SeekFrom::Start(range.start))?;
                let file = tokio::fs::File::from_std(file);
                Ok(Box::new(file.take(range.end - range.start)))
            }
        }
    }
}

impl Artifacts {
    pub async fn has_saved(&self, agent: &Folder) -> Result<bool> {
        let manifest = self.store.project(&agent.project);
        Ok(manifest.folder_version(&agent.name).await? != 0)
    }

    pub async fn saved_files(
        &self,
        agent: &Folder,
        filter: &SavedFilter,
        page: PageRequest,
    ) -> Result<Page<SavedFile>> {
        self.update_index(agent).await?;
        let manifest = self.store.project(&agent.project);
        let Page { items, next } = manifest.saved_files(&agent.name, filter, page).await?;
        let items = items.into_iter().map(SavedFile::from).collect();
        Ok(Page { items, next })
    }

    pub async fn open_saved(
        &self,
        agent: &Folder,
        name: &str,
    ) -> Result<(SavedFile, SavedContent)> {
        let mut entry = self.saved_entry(agent, name).await?;
        let source = match entry.blob.take() {
            Some(key) => Source::Blob(self.blobs.clone(), key),
            None => match agent.files.open_exactly(entry.path.as_ref()) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Err(missing(name)),
                file => Source::Local(file.context("cannot read the saved file")?),
            },
        };
        let version = format!("{}/{}/{}", agent.name, entry.version, entry.path);
        Ok((entry.into(), SavedContent { version, source }))
    }

    pub async fn delete_saved(&self, agent: &Folder, name: &str) -> Result<SavedFile> {
        let entry = self.saved_entry(agent, name).await?;
        if self.blobs.bucket().is_some() {
            let (manifest, gone) = (
                self.store.project(&agent.project),
                [FolderEntry::deleted(&entry.path)],
            );
            let recorded = manifest.record_change(&agent.name, None, &gone).await?;
            let blobs = recorded.map(|it| it.replaced_blobs).unwrap_or_default();
            discard(&self.store, &self.blobs, blobs).await?;
        } else {
            let path = entry.path.clone();
            let deleted = (self.folders).write(agent, name, None, move |files, _| {
                Ok(files.delete(path.as_ref())?)
            });
            deleted.await?;
        }
        Ok(entry.into())
    }

    /// Queues a saved file, as it is now, once for each `dedupe_key`. Returns its name in the chat.
    pub async fn deliver_saved(
        &self,
        conversation: &Conversation,
        dedupe_key: &str,
        agent: &Folder,
        name: &str,
    ) -> Result<String> {
        let (file, content) = self.open_saved(agent, name).await?;
        let project = &conversation.project;
        let blob = match &content.source {
            Source::Blob(_, key) => self.blobs.share(project, key).await?,
            Source::Local(_) => {
                (self.blobs.put(project, content.read(0..file.size).await?)).await?
            }
        };
        let name = safe_name(file.name.rsplit('/').next().unwrap_or(name));
        self.deliver(conversation, dedupe_key, &name, blob).await?;
        Ok(name)
    }

    async fn saved_entry(&self, agent: &Folder, name: &str) -> Result<FolderEntry> {
        let path = agent.files.inner_path(name).ok_or_else(|| missing(name))?;
        self.update_index(agent).await?;
        let manifest = self.store.project(&agent.project);
        let entry = manifest
            .saved_file(&agent.name, &path.to_string_lossy())
            .await?;
        entry.ok_or_else(|| missing(name))
    }

    /// Local files can be changed by hand, or by a command that a crash cut off.
    async fn update_index(&self, agent: &Folder) -> Result<()> {
        if self.blobs.bucket().is_none() {
            self.folders.lend(agent, ".").await?;
        }
        Ok(())
    }
}

fn missing(name: &str) -> anyhow::Error {
    Refusal::NotFound(format!("the agent has no saved file `{name}`")).into()
}
