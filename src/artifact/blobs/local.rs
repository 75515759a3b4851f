//! Blobs as files in the state folder.

use std::{
    io::{self, ErrorKind, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use tokio::{
    fs::{self, File},
    io::{AsyncRead, AsyncReadExt, AsyncSeekExt, BufReader},
    task::spawn_blocking,
};

use super::{ListedBlob, Reader};

pub(super) struct Local(pub PathBuf);

impl Local {
    pub async fn put(&self, key: &str, content: impl AsyncRead + Unpin) -> Result<u64> {
        let folder = self.folder_of(key);
        fs::create_dir_all(&folder).await?;
        // Removes itself if the write fails or is abandoned.
        let (file, draft) = tempfile::NamedTempFile::new_in(&folder)?.into_parts();
        let mut file = File::from_std(file);
        let mut content = BufReader::with_capacity(256 << 10, content);
        let size = tokio::io::copy_buf(&mut content, &mut file).await?;
        file.sync_data().await?;
        draft.persist(self.0.join(key))?;
        sync_folder(&folder).await?;
        Ok(size)
    }

    pub async fn link(&self, original: &str, key: &str) -> Result<u64> {
        let path = self.0.join(key);
        let original = self.0.join(original);
        // The new key has no row yet, and would be swept as an orphan if it looked old.
        let file = File::open(&original).await?.into_std().await;
        file.set_modified(std::time::SystemTime::now())?;
        fs::hard_link(original, &path).await?;
        sync_folder(&self.folder_of(key)).await?;
        Ok(fs::metadata(path).await?.len())
    }

    pub async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<Reader> {
        let mut file = File::open(self.0.join(key)).await?;
        let Some(range) = range else {
            return Ok(Box::new(file));
        };
        file.seek(SeekFrom::Start(range.start)).await?;
        Ok(Box::new(file.take(range.end - range.start)))
    }

    pub fn list(&self, project: Option<&str>) -> BoxStream<'static, Result<ListedBlob>> {
        let (root, project) = (self.0.clone(), project.map(String::from));
        let listed = async {
            let blobs = spawn_blocking(move || blobs_in(&root, project)).await??;
            anyhow::Ok(stream::iter(blobs).map(Ok))
        };
        stream::once(listed).try_flatten().boxed()
    }

    pub async fn delete(&self, keys: Vec<String>) -> Result<()> {
        let mut outcome = Ok(());
        for key in keys {
            outcome = outcome.and(fs::remove_file(self.0.join(&key)).await.context(key));
        }
        outcome
    }

    pub async fn remove_project(&self, project: &str) -> Result<bool> {
        Ok(unless_gone(fs::remove_dir_all(self.0.join(project)).await)?.is_some())
    }

    fn folder_of(&self, key: &str) -> PathBuf {
        self.0.join(key.split('/').next().unwrap_or(key))
    }
}

async fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder).await?.sync_all().await
}

fn blobs_in(root: &Path, project: Option<String>) -> Result<Vec<ListedBlob>> {
    let mut blobs = Vec::new();
    for project in project.map_or_else(|| names_in(root), |one| Ok(vec![one]))? {
        for name in names_in(&root.join(&project))? {
            let key = format!("{project}/{name}");
            if let Some(found) = unless_gone(root.join(&key).metadata())? {
                let modified_at = jiff::Timestamp::try_from(found.modified()?)?.into();
                let size = found.len();
                blobs.push(ListedBlob {
                    key,
                    size,
                    modified_at,
                });
            }
        }
    }
    Ok(blobs)
}

/// Leaves out drafts, whose names start with a dot.
fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in unless_gone(folder.read_dir())?.into_iter().flatten() {
        let name = entry?.file_name().into_string().ok();
        names.extend(name.filter(|name| !name.starts_with('.')));
    }
    Ok(names)
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
