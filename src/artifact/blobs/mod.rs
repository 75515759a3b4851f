//! The bytes of stored files, in the state folder or in a bucket.
//!
//! A blob never changes, and is durable before its key, `<project>/<id>`, is handed out.

mod bucket;
mod credentials;
mod local;
mod options;

use std::{ops::Range, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use futures_util::stream::BoxStream;
use tokio::io::{AsyncRead, AsyncReadExt};

pub use self::options::BlobOptions;
use self::{bucket::Bucket, local::Local};
use super::Hold;
use crate::{
    store::{Time, new_id},
    syntax::Size,
};

/// No project's id starts with a dot.
const PROBES: &str = ".doctor";

/// How many files one piece of work stores or fetches side by side.
pub const TRANSFERS_AT_ONCE: usize = 8;

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;

#[derive(Debug)]
pub struct Blob {
    pub key: String,
    pub size: u64,
}

#[derive(Debug)]
pub struct ListedBlob {
    pub key: String,
    pub size: u64,
    pub modified_at: Time,
}

#[derive(Clone)]
pub struct Blobs {
    backend: Arc<Backend>,
    /// While it is taken, what is removed stays a while longer.
    pub removals: Hold,
}

enum Backend {
    Local(Local),
    Bucket(Bucket),
}

impl Blobs {
    /// Blobs in a local folder. [`BlobOptions::open`] also knows buckets.
    pub fn new(root: PathBuf) -> Self {
        Self::on(Backend::Local(Local(root)))
    }

    fn on(backend: Backend) -> Self {
        Self {
            backend: Arc::new(backend),
            removals: Hold::default(),
        }
    }

    /// The `s3://` URL, unless the blobs are local.
    pub fn bucket(&self) -> Option<&str> {
        match &*self.backend {
            Backend::Local(_) => None,
            Backend::Bucket(bucket) => Some(&bucket.url),
        }
    }

    /// The most memory that one [`Self::put`] uses. None for local blobs, which are not buffered.
    pub fn write_buffer_size(&self) -> Option<Size> {
        self.bucket().map(|_| bucket::WRITE_BUFFER_SIZE)
    }

    pub async fn put(&self, project: &str, content: impl AsyncRead + Unpin) -> Result<Blob> {
        let key = new_key(project);
        let size = self.put_as(&key, content).await?;
        Ok(Blob { key, size })
    }

    /// Stores a blob that already has a key elsewhere, whole or not at all. Returns its size.
    pub async fn put_as(&self, key: &str, content: impl AsyncRead + Unpin) -> Result<u64> {
        let parts: Vec<&str> = key.split('/').collect();
        ensure!(
            parts.len() == 2 && parts.iter().all(|part| !matches!(*part, "" | "." | "..")),
            "`{key}` is not a blob's key"
        );
        match &*self.backend {
            Backend::Local(local) => local.put(key, content).await,
            Backend::Bucket(bucket) => bucket.put(key, content).await,
        }
        .context("cannot store the file")
    }

    /// A second key for the same bytes, so that each can be removed without the other.
    pub async fn share(&self, project: &str, original: &str) -> Result<Blob> {
        let key = new_key(project);
        let size = match &*self.backend {
            Backend::Local(local) => local.link(original, &key).await,
            Backend::Bucket(bucket) => bucket.copy(original, &key).await,
        };
        let size = size.context("cannot read the stored file")?;
        Ok(Blob { key, size })
    }

    pub async fn open(&self, key: &str) -> Result<Reader> {
        self.read(key, None).await
    }

    /// The range must lie within the blob. It may be empty.
    pub async fn open_range(&self, key: &str, range: Range<u64>) -> Result<Reader> {
        match range.is_empty() {
            true => Ok(Box::new(tokio::io::empty())),
            false => self.read(key, Some(range)).await,
        }
    }

    async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<Reader> {
        match &*self.backend {
            Backend::Local(local) => local.read(key, range).await,
            Backend::Bucket(bucket) => bucket.read(key, range).await,
        }
        .context("cannot read the stored file")
    }

    /// One project's blobs, or else all, in no particular order.
    pub fn list<'a>(&'a self, project: Option<&'a str>) -> BoxStream<'a, Result<ListedBlob>> {
        match &*self.backend {
            Backend::Local(local) => local.list(project),
            Backend::Bucket(bucket) => bucket.list(project),
        }
    }

    /// A failure only wastes space, so it is logged.
    pub async fn remove(&self, key: &str) {
        self.remove_all(vec![key.into()]).await;
    }

    pub async fn remove_all(&self, keys: Vec<String>) {
        if keys.is_empty() {
            return;
        }
        let blobs = self.clone();
        let removal = async move {
            blobs.removals.released().await;
            if let Err(error) = blobs.delete(keys).await {
                log::warn!("cannot delete a stored file: {error:#}");
            }
        };
        match self.removals.is_taken() {
            true => _ = tokio::spawn(removal),
            false => removal.await,
        }
    }

    async fn delete(&self, keys: Vec<String>) -> Result<()> {
        match &*self.backend {
            Backend::Local(local) => local.delete(keys).await,
            Backend::Bucket(bucket) => bucket.delete(keys).await,
        }
    }

    /// Returns whether there was anything to remove.
    pub async fn remove_project(&self, project: &str) -> Result<bool> {
        self.removals.released().await;
        match &*self.backend {
            Backend::Local(local) => local.remove_project(project).await,
            Backend::Bucket(bucket) => bucket.remove_project(project).await,
        }
    }

    /// Writes a small blob, reads a part of it back, and lists and deletes it.
    pub async fn probe(&self) -> Result<()> {
        let blob = self.put(PROBES, &b"a probe"[..]).await?;
        let mut part = String::new();
        let mut reader = self.open_range(&blob.key, 2..7).await?;
        reader.read_to_string(&mut part).await?;
        ensure!(part == "probe", "a part of a file came back wrong");
        // No backup needs it, so it does not wait for one.
        let unheld = Self {
            removals: Hold::default(),
            ..self.clone()
        };
        let was_listed = unheld.remove_project(PROBES).await?;
        ensure!(was_listed, "a new file was missing from the listing");
        Ok(())
    }
}

/// Whether a read failed because there is no such blob.
pub fn is_missing(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<std::io::Error>();
    cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::NotFound)
}

fn new_key(project: &str) -> String {
    format!("{project}/{}", new_id("blob"))
}
