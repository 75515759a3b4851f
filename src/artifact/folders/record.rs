//! Storing what a call changed: from this node to the manifest.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use tokio::{io::AsyncReadExt, task::spawn_blocking, time::sleep};

use super::{
    Settled,
    copy::{LocalCopy, Turn},
    merge::{Entries, merge},
    quota,
};
use crate::{
    artifact::TRANSFERS_AT_ONCE,
    backoff,
    store::{FolderEntry, PathKind, is_outage},
    workspace::{Change, kept_path},
};

/// Outlasts a restart of the database, so that a command's work need not be done again.
const MOST_FAILURES: u32 = 5;
/// A file's times move in steps of the kernel's clock, which are at most this long.
const CLOCK_STEP: Duration = Duration::from_millis(10);

/// A MIME type, and the file that has it.
pub(super) type Typed<'a> = Option<(&'a str, PathBuf)>;

impl Turn {
    pub async fn record(&self, typed: Typed<'_>) -> Result<Settled> {
        let mut settled = Settled::default();
        let mut failures = 0;
        loop {
            match self.try_to_record(&typed, &mut settled).await {
                Err(error) if is_outage(&error) && failures < MOST_FAILURES => {
                    failures += 1;
                    log::warn!(project = self.folder.project; "cannot store an agent's files yet: {error:#}");
                    sleep(backoff::delay(failures, Duration::MAX)).await;
                }
                done => return done.map(|()| settled),
            }
        }
    }

    async fn try_to_record(&self, typed: &Typed<'_>, settled: &mut Settled) -> Result<()> {
        let (limit, is_shared) = (self.limit, self.blobs.bucket().is_some());
        let looked = self.blocking(move |copy| {
            let (changes, cut) = quota::changes_within(copy, limit)?;
            if !is_shared && !changes.is_empty() {
                (copy.tracker.files).sync(changes.iter().map(|change| &*change.path))?;
            }
            Ok((changes, cut))
        });
        let (changes, cut) = looked.await.context("cannot look through the files")?;
        settled.cut.extend(cut);
        if changes.is_empty() {
            return Ok(());
        }
        if is_shared && self.copy().loans() > 0 {
            // Whatever a running command writes after the upload then has a new time.
            sleep(CLOCK_STEP).await;
        }
        let mut entries = self.entries(&changes).await?;
        if let Some((mime_type, path)) = typed
            && let Some(entry) = entries.iter_mut().find(|it| Path::new(&it.path) == path)
        {
            entry.mime_type = Some(mime_type.to_string());
        }
        let is_unkept = |change: &&Change| {
            (change.new).is_some_and(|new| {
                new.kind == PathKind::Nothing || kept_path(&change.path).is_none()
            })
        };
        settled.unkept = (changes.iter().filter(is_unkept).map(|it| it.path.clone())).collect();
        self.commit(changes, entries).await
    }

    /// Uploads the files, if there is a bucket.
    pub async fn entries(&self, changes: &[Change]) -> Result<Vec<FolderEntry>> {
        let mut entries = Vec::with_capacity(changes.len());
        for some in changes.chunks(TRANSFERS_AT_ONCE) {
            let made = try_join_all(some.iter().map(|change| self.entry(change))).await?;
            entries.extend(made.into_iter().flatten());
        }
        Ok(entries)
    }

    async fn entry(&self, change: &Change) -> Result<Option<FolderEntry>> {
        let Some(path) = kept_path(&change.path) else {
            return Ok(None);
        };
        let mut entry = change.new.unwrap_or_default().entry(path);
        let files = &self.folder.files;
        if entry.kind == PathKind::Link {
            entry.target = files.link_target(&change.path);
            if entry.target.is_none() {
                entry = FolderEntry::deleted(path);
            }
        }
        if entry.kind == PathKind::File && self.blobs.bucket().is_some() {
            let (files, inner) = (files.clone(), change.path.clone());
            let file = match spawn_blocking(move || files.open_exactly(&inner)).await? {
                // A running command has removed it, which that command's end records.
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                file => file.with_context(|| format!("cannot read `{path}`"))?,
            };
            let content = tokio::fs::File::from_std(file).take(entry.size as u64);
            let blob = self.blobs.put(&self.folder.project, content).await?;
            (entry.blob, entry.size) = (Some(blob.key), blob.size as i64);
        }
        Ok(Some(entry))
    }

    pub async fn commit(&self, changes: Vec<Change>, entries: Vec<FolderEntry>) -> Result<()> {
        let (recorded, merged) = loop {
            let (expected, merged) = {
                let copy = self.copy();
                // With local blobs the manifest has no other writer.
                let expected = self.blobs.bucket().map(|_| copy.version.unwrap_or(-1));
                (expected, merge(&entries, &copy.incoming))
            };
            let rows = Vec::from_iter(merged.values().cloned());
            let recorded = (self.manifest()).record_change(&self.folder.name, expected, &rows);
            match recorded.await? {
                Some(recorded) => break (recorded, merged),
                None => _ = self.read_manifest().await?,
            }
        };
        self.blocking(move |copy| {
            copy.recorded(&changes, merged, recorded.version);
            Ok(())
        })
        .await?;
        super::discard(&self.store, &self.blobs, recorded.replaced_blobs).await
    }
}

impl LocalCopy {
    fn recorded(&mut self, changes: &[Change], mut merged: Entries, version: i64) {
        self.version = Some(version);
        for Change { path, new, .. } in changes {
            let mut new = *new;
            if merged.remove(path).is_some() {
                self.incoming.remove(path);
                new.iter_mut().for_each(|stamp| stamp.version = version);
            } else if new.is_none() && !self.incoming.is_empty() {
                // The deletion gave way, so what it took must be fetched again.
                self.version = None;
            }
            self.tracker.accept(path, new);
        }
        for (path, entry) in merged {
            self.incoming.insert(path, FolderEntry { version, ..entry });
        }
    }
}
