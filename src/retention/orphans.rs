//! Files whose rows a crash kept from being written, or whose rows went first.

use std::{io::ErrorKind, ops::Range, path::Path, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use tokio::fs::{self, ReadDir};

use super::{Retention, pass::Pass};
use crate::{
    state_dir::CHAT_WORKSPACES,
    store::{Expiry, Time},
};

/// Far longer than from a blob's last byte to its row.
const GRACE: Duration = Duration::from_hours(24);
const AT_ONCE: usize = 200;

impl Pass<'_> {
    /// A file from before this database may be all that is left of another, and so stays.
    pub(super) async fn sweep_blobs(&mut self, of: &Retention) -> Result<()> {
        // A bucket may also serve a copy of this database, which names other blobs.
        if of.blobs.bucket().is_some() {
            return Ok(());
        }
        let (Some(since), Some(mut projects)) = (
            self.store.known_since().await?,
            list(&of.state.blobs()).await?,
        ) else {
            return Ok(());
        };
        // A delivery's blob is new when it is queued, so an old one cannot join these.
        let unsent = self.store.unsent_blobs().await?;
        let written = since..self.now - GRACE;
        while let Some(project) = projects.next_entry().await? {
            let Some(mut blobs) = list(&project.path()).await? else {
                continue;
            };
            let project = project.file_name().to_string_lossy().into_owned();
            while let Some(old) = next_few(&mut blobs, &["blob_", ".tmp"], &written).await? {
                let old: Vec<_> = (old.into_iter())
                    .map(|(name, size)| (format!("{project}/{name}"), size))
                    .collect();
                let keys: Vec<&str> = old.iter().map(|(key, _)| key.as_str()).collect();
                let catalogued = self.store.catalogued_blobs(&keys).await?;
                for (key, size) in &old {
                    if !catalogued.contains(key) && !unsent.contains(key) {
                        self.remove_orphan(key, *size).await?;
                    }
                }
            }
        }
        Ok(())
    }

    async fn remove_orphan(&mut self, key: &str, size: u64) -> Result<()> {
        self.deleted.orphans += 1;
        self.deleted.bytes += size;
        if let Some(retention) = self.retention() {
            self.store.flush().await?;
            retention.blobs.remove(key).await;
        }
        Ok(())
    }

    pub(super) async fn sweep_workspaces(&self, expiry: Expiry<'_>) -> Result<()> {
        let Some(retention) = self.retention() else {
            return Ok(());
        };
        let parent = format!("{CHAT_WORKSPACES}/{}", expiry.project);
        let mut chats = self.store.folders_in(&parent).await?;
        if retention.blobs.bucket().is_none()
            && let Some(mut folders) = list(&retention.state.root().join(parent)).await?
        {
            let changed = Time::from(Timestamp::UNIX_EPOCH)..expiry.before;
            while let Some(old) = next_few(&mut folders, &["chat_"], &changed).await? {
                chats.extend(old.into_iter().map(|(chat, _)| chat));
            }
        }
        for chat in chats {
            let scoped = self.store.project(expiry.project);
            if !scoped.has_conversation(&chat).await? {
                self.remove_workspaces(expiry.project, &[chat]).await?;
            }
        }
        Ok(())
    }
}

async fn list(folder: &Path) -> Result<Option<ReadDir>> {
    match fs::read_dir(folder).await {
        Err(error) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => {
            Ok(None)
        }
        listed => Ok(Some(listed?)),
    }
}

/// The names and sizes of entries that the daemon made, and last changed within `times`.
async fn next_few(
    folder: &mut ReadDir,
    prefixes: &[&str],
    times: &Range<Time>,
) -> Result<Option<Vec<(String, u64)>>> {
    let mut few = Vec::new();
    while few.len() < AT_ONCE
        && let Some(entry) = folder.next_entry().await?
    {
        if let Ok(name) = entry.file_name().into_string()
            && prefixes.iter().any(|prefix| name.starts_with(prefix))
            && let Ok(found) = entry.metadata().await
            && let Ok(modified) = Timestamp::try_from(found.modified()?)
            && times.contains(&Time::from(modified))
        {
            few.push((name, found.len()));
        }
    }
    Ok(Some(few).filter(|few| !few.is_empty()))
}
