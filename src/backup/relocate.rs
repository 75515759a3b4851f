//! Moves a stopped install from SQLite and local files to PostgreSQL and a bucket, by copying it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use secrecy::SecretString;
use serde::Serialize;

use crate::{
    artifact::{Blobs, TRANSFERS_AT_ONCE, move_folders},
    memory,
    state_dir::StateDir,
    store::{Destination, FILE as DATABASE_FILE, Store},
};

#[derive(Debug, Default, Serialize)]
pub struct Moved {
    /// By table.
    pub rows: BTreeMap<String, i64>,
    pub blobs: usize,
    /// In workspaces and agents' folders.
    pub files: usize,
}

/// With no bucket, files stay in the state folder. `tell` hears of each stage as it begins.
pub async fn relocate(
    state: &StateDir,
    url: &SecretString,
    bucket: Option<&Blobs>,
    tell: impl Fn(&str),
) -> Result<Moved> {
    let nothing = || format!("there is no database in {}", state.root().display());
    ensure!(state.root().join(DATABASE_FILE).try_exists()?, nothing());
    let _lock = state.lock()?;
    state.ensure_whole()?;
    let source = Store::open_read_only(state.root())
        .await?
        .with_context(nothing)?;
    source.ensure_of_this_release().await?;
    let mut target = Destination::reserve(url).await?;
    let local = Blobs::new(state.blobs());
    if let Some(bucket) = bucket {
        ensure_has_all(&source, &sizes(&local).await?, "the state folder").await?;
        if target.begun_bucket.as_deref() != bucket.bucket() {
            let first = bucket.list(None).try_next().await;
            if let Some(blob) = first.context("cannot use the bucket")? {
                bail!(
                    "the bucket is not empty (it has `{}`); name a new prefix",
                    blob.key
                );
            }
        }
    }

    target.begin(bucket.and_then(Blobs::bucket)).await?;
    let copy = async {
        let mut moved = Moved::default();
        if let Some(bucket) = bucket {
            // What an earlier attempt stored of folders is stored anew.
            bucket
                .remove_all(target.store.blobs_of_folders().await?)
                .await;
            tell("Copying stored files.");
            moved.blobs = copy_blobs(&local, bucket).await?;
        }
        tell("Copying the database.");
        moved.rows = target.copy_from(&source).await?;
        tell("Indexing memory.");
        while memory::index_some_terms(&target.store).await? {}
        if let Some(bucket) = bucket {
            tell("Copying workspaces and agents' files.");
            moved.files = move_folders(state, &target.store, bucket).await?;
            ensure_has_all(&target.store, &sizes(bucket).await?, "the bucket").await?;
        }
        target.finish().await.map(|()| moved)
    };
    let moved = copy.await;
    source.close().await;
    moved.context("the move stopped, and can be run again")
}

/// Passes over those that an earlier attempt copied.
async fn copy_blobs(local: &Blobs, bucket: &Blobs) -> Result<usize> {
    let (wanted, there) = (sizes(local).await?, sizes(bucket).await?);
    let missing = (wanted.iter()).filter(|(key, size)| there.get(*key) != Some(size));
    let uploads = stream::iter(missing).map(async |(key, _)| {
        let stored = bucket.put_as(key, local.open(key).await?).await;
        stored
            .with_context(|| format!("cannot copy `{key}`"))
            .map(drop)
    });
    let () = uploads
        .buffer_unordered(TRANSFERS_AT_ONCE)
        .try_collect()
        .await?;
    let there = sizes(bucket).await?;
    for (key, size) in &wanted {
        ensure!(there.get(key) == Some(size), "`{key}` did not arrive whole");
    }
    Ok(wanted.len())
}

async fn sizes(blobs: &Blobs) -> Result<HashMap<String, u64>> {
    let sizes = blobs.list(None).map_ok(|blob| (blob.key, blob.size));
    sizes.try_collect().await
}

async fn ensure_has_all(store: &Store, blobs: &HashMap<String, u64>, place: &str) -> Result<()> {
    let mut named = store.blobs_of_artifacts().await?;
    named.extend(store.blobs_of_folders().await?);
    named.extend(store.unsent_blobs().await?);
    named.retain(|key| !blobs.contains_key(key));
    match named.first() {
        None => Ok(()),
        Some(key) => bail!(
            "{place} lacks {} of the blobs that the database names, such as `{key}`",
            named.len()
        ),
    }
}
