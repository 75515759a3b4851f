//! Readying a folder for a call: from its manifest to this node.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::task::spawn_blocking;

use super::{
    copy::{LocalCopy, Turn},
    merge::at_or_below,
};
use crate::{
    artifact::{TRANSFERS_AT_ONCE, blocking, is_missing},
    store::{FOLDER_HISTORY, FolderEntry, PathKind},
    workspace::Stamp,
};

impl Turn {
    /// Afterwards, all that is at or below `path` is current.
    pub async fn catch_up(&self, path: &str) -> Result<()> {
        if self.blobs.bucket().is_none() {
            self.load_index().await?;
            return self.record(None).await.map(drop);
        }
        self.blocking(|copy| Ok(copy.undo_unrecorded()?)).await?;
        let path = self.folder.files.inner_path(path);
        self.read_manifest().await?;
        loop {
            let path = path.clone();
            let wanted = self.blocking(move |copy| {
                copy.apply_all_but_files()?;
                Ok(path.map_or_else(Vec::new, |path| copy.files_for(&path)))
            });
            match self.download(wanted.await?).await {
                // Another node may have replaced the file just now.
                Err(error) if is_missing(&error) && self.read_manifest().await? => {}
                done => return done,
            }
        }
    }

    async fn load_index(&self) -> Result<()> {
        if self.copy().version.is_some() {
            return Ok(());
        }
        let entries = self.manifest().folder_entries(&self.folder.name, 0).await?;
        // They would all look deleted.
        ensure!(
            entries.iter().all(|entry| entry.blob.is_none()),
            "these files are kept in a bucket, and the daemon was started without --blobs"
        );
        self.blocking(move |copy| {
            for entry in entries.iter().filter(|it| it.kind != PathKind::Nothing) {
                (copy.tracker).accept(entry.path.as_ref(), Some(Stamp::recorded(entry)));
            }
            copy.version = Some(0);
            Ok(())
        })
        .await
    }

    /// Notes what others have recorded. Returns false if that is nothing.
    pub async fn read_manifest(&self) -> Result<bool> {
        let (manifest, name) = (self.manifest(), &self.folder.name);
        let latest = manifest.folder_version(name).await?;
        let read = self.copy().version;
        if read == Some(latest) {
            return Ok(false);
        }
        let since = read.filter(|read| (0..=FOLDER_HISTORY).contains(&(latest - read)));
        let entries = manifest.folder_entries(name, since.unwrap_or(0)).await?;
        self.blocking(move |copy| {
            copy.note(entries, since.is_none());
            copy.version = Some(latest);
            Ok(true)
        })
        .await
    }

    async fn download(&self, files: Vec<FolderEntry>) -> Result<()> {
        for some in files.chunks(TRANSFERS_AT_ONCE) {
            try_join_all(some.iter().map(|entry| self.download_one(entry.clone()))).await?;
        }
        Ok(())
    }

    async fn download_one(&self, entry: FolderEntry) -> Result<()> {
        let failed = format!("cannot fetch `{}`", entry.path);
        let key = (entry.blob.as_deref())
            .with_context(|| format!("{failed}: it was never moved to the bucket"))?;
        let content = blocking(self.blobs.open(key).await.context(failed.clone())?);
        let turn = self.clone();
        let placed = spawn_blocking(move || {
            if !turn.copy().tracker.is_unchanged(entry.path.as_ref()) {
                return Ok(());
            }
            let placed = turn.folder.files.place(&entry, content);
            turn.copy().applied(&entry, placed)
        });
        placed.await?.context(failed)
    }
}

impl LocalCopy {
    /// A call that was cut off leaves nothing, just as if its node had died.
    fn undo_unrecorded(&mut self) -> io::Result<()> {
        if self.loans() > 0 {
            return Ok(());
        }
        for change in self.tracker.changes()?.iter().rev() {
            match self.tracker.files.delete(&change.path) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
                deleted => deleted?,
            }
            // A folder that stays is known as it is, and the manifest then puts it right.
            let left = self.tracker.files.stamp(&change.path);
            self.tracker.accept(&change.path, left);
            self.version = None;
        }
        Ok(())
    }

    fn note(&mut self, entries: Vec<FolderEntry>, is_whole: bool) {
        let known = self.tracker.known();
        if is_whole {
            let gone = |path: &PathBuf| (path.clone(), FolderEntry::default());
            self.incoming = known.keys().map(gone).collect();
        }
        for entry in entries {
            let path = PathBuf::from(&entry.path);
            let is_here = match known.get(&path) {
                Some(stamp) => stamp.version == entry.version,
                None => entry.kind == PathKind::Nothing,
            };
            match is_here {
                true => self.incoming.remove(&path),
                false => self.incoming.insert(path, entry),
            };
        }
    }

    /// What a running command has changed stays, and wins when it is recorded.
    fn apply_all_but_files(&mut self) -> io::Result<()> {
        let (deleted, made): (Vec<_>, Vec<_>) = (self.incoming.iter())
            .filter(|(_, entry)| entry.kind != PathKind::File)
            .map(|(path, entry)| (path.clone(), entry.clone()))
            .partition(|(_, entry)| entry.kind == PathKind::Nothing);
        for (path, entry) in deleted.into_iter().rev().chain(made) {
            if self.tracker.is_unchanged(&path) {
                let outcome = match entry.kind {
                    PathKind::Nothing => self.tracker.files.delete(&path),
                    _ => self.tracker.files.place(&entry, io::empty()),
                };
                self.applied_at(&path, entry.version, outcome)?;
            }
        }
        Ok(())
    }

    fn applied(&mut self, entry: &FolderEntry, outcome: io::Result<()>) -> io::Result<()> {
        self.applied_at(entry.path.as_ref(), entry.version, outcome)
    }

    fn applied_at(&mut self, path: &Path, version: i64, outcome: io::Result<()>) -> io::Result<()> {
        match outcome.as_ref().map_err(io::Error::kind) {
            // A running command has put something in the way.
            Err(ErrorKind::DirectoryNotEmpty | ErrorKind::NotADirectory) => return Ok(()),
            _ => outcome?,
        }
        let mut stamp = self.tracker.files.stamp(path);
        stamp.iter_mut().for_each(|stamp| stamp.version = version);
        self.tracker.accept(path, stamp);
        self.incoming.remove(path);
        Ok(())
    }

    /// The files still to come that work on `path` can reach.
    fn files_for(&self, path: &Path) -> Vec<FolderEntry> {
        let known = self.tracker.known();
        let is_link = |part: &Path| known.get(part).is_some_and(|it| it.kind == PathKind::Link);
        let top = match path.ancestors().any(is_link) {
            true => Path::new(""),
            false => path,
        };
        // One of these may be a file where the path needs a folder.
        let on_the_way = (top.ancestors().skip(1)).filter_map(|part| self.incoming.get(part));
        let reached = at_or_below(&self.incoming, top).map(|(_, entry)| entry);
        (on_the_way.chain(reached))
            .filter(|entry| entry.kind == PathKind::File)
            .cloned()
            .collect()
    }
}
