//! Refuses to start a new install on an unused database beside the files of an existing one.

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::{StreamExt, TryStreamExt};

use crate::{artifact::Blobs, state_dir::StateDir};

/// A bucket that is down delays only an install's first start, and for at most this long.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);
/// The bucket may also hold another program's objects.
const MAX_LISTED_OBJECTS: usize = 1000;

/// Fails if the state directory or the bucket holds stored files. Call it for an unused database.
pub(super) async fn ensure_no_stored_files(state: &StateDir, blobs: &Blobs) -> Result<()> {
    let (file, remedy) = match (state.find_data_file(), find_bucket_blob(blobs).await) {
        (Some(path), _) => (path.display().to_string(), "another --state"),
        (None, Some(url)) => (url, "another prefix in --blobs"),
        (None, None) => return Ok(()),
    };
    bail!(
        "the database is unused, but {file} belongs to an existing install; name that install's \
         database in --database-url, restore it from a backup (see docs/backup.md), or start a \
         new install with {remedy}"
    )
}

/// Returns the URL of any blob. None for local blobs, and for a bucket that cannot be listed.
async fn find_bucket_blob(blobs: &Blobs) -> Option<String> {
    let bucket = blobs.bucket()?.trim_end_matches('/');
    let mut listed = (blobs.list(None).take(MAX_LISTED_OBJECTS))
        .try_filter(|blob| {
            let name = blob.key.split_once('/').map(|(_, name)| name);
            std::future::ready(name.is_some_and(|name| name.starts_with("blob_")))
        })
        .boxed();
    let first = tokio::time::timeout(LIST_TIMEOUT, listed.try_next()).await;
    match first.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        Ok(blob) => Some(format!("{bucket}/{}", blob?.key)),
        Err(error) => {
            log::warn!("cannot check {bucket} for an existing install's files: {error:#}");
            None
        }
    }
}
