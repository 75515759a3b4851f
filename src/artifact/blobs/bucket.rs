//! Blobs as objects in an S3-compatible bucket.

use std::{
    io::{self, ErrorKind},
    ops::Range,
    sync::Arc,
};

use anyhow::Result;
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use object_store::{GetOptions, ObjectStore, ObjectStoreExt, buffered::BufWriter, path::Path};
use tokio::io::{AsyncRead, AsyncWriteExt, BufReader};
use tokio_util::io::StreamReader;

use super::{ListedBlob, Reader};
use crate::{store::Outage, syntax::Size};

/// S3 takes 10,000 parts, so a file may have 78 GiB.
const PART_BYTES: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 2;
/// The parts in flight, and the one that is being filled.
pub(super) const WRITE_BUFFER_SIZE: Size = Size(((PARTS_AT_ONCE + 1) * PART_BYTES) as u64);
/// The most that S3 copies in one request.
const LARGEST_COPY: u64 = 5_000_000_000;

pub(super) struct Bucket {
    pub url: String,
    /// Already within the URL's prefix.
    pub objects: Arc<dyn ObjectStore>,
}

impl Bucket {
    pub async fn put(&self, key: &str, content: impl AsyncRead + Unpin) -> Result<u64> {
        let mut object = BufWriter::with_capacity(self.objects.clone(), key.into(), PART_BYTES)
            .with_max_concurrency(PARTS_AT_ONCE);
        let mut content = BufReader::with_capacity(256 << 10, content);
        let stored = match tokio::io::copy_buf(&mut content, &mut object).await {
            Ok(size) => object.shutdown().await.map(|()| size),
            Err(error) => Err(error),
        };
        match stored.map_err(io::Error::downcast::<object_store::Error>) {
            Ok(size) => Ok(size),
            Err(error) => {
                // Frees the parts sent so far. The first error is the one worth reporting.
                let _ = object.abort().await;
                Err(error.map_or_else(Into::into, |of_bucket| outage(&of_bucket).into()))
            }
        }
    }

    pub async fn copy(&self, original: &str, key: &str) -> Result<u64> {
        let (from, to) = (Path::from(original), Path::from(key));
        let size = self.objects.head(&from).await.map_err(unreadable)?.size;
        if size > LARGEST_COPY {
            return self.put(key, self.read(original, None).await?).await;
        }
        self.objects.copy(&from, &to).await.map_err(unreadable)?;
        Ok(size)
    }

    pub async fn read(&self, key: &str, range: Option<Range<u64>>) -> Result<Reader> {
        let (path, options) = (Path::from(key), GetOptions::new().with_range(range));
        let object = self.objects.get_opts(&path, options).await;
        let chunks = object.map_err(unreadable)?.into_stream();
        let chunks = chunks.map_err(|error| io::Error::other(outage(&error)));
        Ok(Box::new(StreamReader::new(chunks)))
    }

    pub fn list(&self, project: Option<&str>) -> BoxStream<'static, Result<ListedBlob>> {
        let wants_probes = project == Some(super::PROBES);
        (self.objects.list(project.map(Path::from).as_ref()))
            .map(|object| {
                let object = object.map_err(|error| outage(&error))?;
                let modified = object.last_modified.timestamp_millis();
                anyhow::Ok(ListedBlob {
                    key: object.location.into(),
                    size: object.size,
                    modified_at: jiff::Timestamp::from_millisecond(modified)?.into(),
                })
            })
            .try_filter(move |blob| std::future::ready(wants_probes || !blob.key.starts_with('.')))
            .boxed()
    }

    pub async fn delete(&self, keys: Vec<String>) -> Result<()> {
        let paths = stream::iter(keys).map(|key| Ok(Path::from(key)));
        let mut deleted = self.objects.delete_stream(paths.boxed());
        while let Some(outcome) = deleted.next().await {
            outcome.map_err(|error| outage(&error))?;
        }
        Ok(())
    }

    pub async fn remove_project(&self, project: &str) -> Result<bool> {
        let keys = self.list(Some(project)).map_ok(|blob| blob.key);
        let keys: Vec<String> = keys.try_collect().await?;
        let had_any = !keys.is_empty();
        self.delete(keys).await.map(|()| had_any)
    }
}

fn unreadable(error: object_store::Error) -> anyhow::Error {
    match error {
        object_store::Error::NotFound { .. } if !error.to_string().contains("NoSuchBucket") => {
            io::Error::new(ErrorKind::NotFound, "it is not in the bucket").into()
        }
        _ => outage(&error).into(),
    }
}

/// Keeps only the code of the server's answer, which can repeat the request's key and token.
fn outage(error: &object_store::Error) -> Outage {
    let text = error.to_string();
    let (said, answer) = text.split_once('<').unwrap_or((&text, ""));
    let code = (answer.split_once("<Code>")).and_then(|(_, rest)| rest.split('<').next());
    let cause = format!("{said}{}", code.unwrap_or_default());
    Outage(format!("the bucket failed: {}", cause.trim_end()))
}
