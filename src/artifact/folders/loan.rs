//! Lending a folder to work that the daemon does not do itself, such as a command.

use std::{future::pending, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::time::{Instant, sleep};

use super::{Folder, Folders, quota::excess};

/// Between two looks while a command runs.
const LOOK_INTERVAL: Duration = Duration::from_millis(250);
const MOST_LAST_LOOKS: usize = 40;

/// While this lasts, the copy does not expire. With a bucket, what is not settled is undone.
pub struct Loan<'a> {
    folders: &'a Folders,
    folder: &'a Folder,
    /// Unset for a folder without a manifest.
    claim: Option<Arc<()>>,
}

/// What a command wrote that did not last.
#[derive(Default)]
pub struct Settled {
    /// Removed or shortened, to keep within the limit.
    pub cut: Vec<PathBuf>,
    /// Of a kind or with a path that a manifest cannot hold.
    pub unkept: Vec<PathBuf>,
}

impl Folders {
    /// Brings all at or below `path` up to date.
    pub async fn lend<'a>(&'a self, folder: &'a Folder, path: &str) -> Result<Loan<'a>> {
        let mut claim = None;
        if self.has_manifest(folder) {
            let turn = self.turn(folder).await;
            turn.catch_up(path).await?;
            claim = Some(turn.copy().borrowers.clone());
        }
        Ok(Loan {
            folders: self,
            folder,
            claim,
        })
    }

    /// All of it, for a command that is held to the folder's limit.
    pub async fn lend_to_command<'a>(&'a self, folder: &'a Folder) -> Result<Loan<'a>> {
        let loan = self.lend(folder, ".").await?;
        if loan.claim.is_some() {
            self.turn(folder).await.copy().is_policed = true;
        }
        Ok(loan)
    }
}

impl Loan<'_> {
    /// Resolves if the folder passes its limit.
    pub async fn overrun(&self) {
        let Some(limit) = self.folders.limit(self.folder) else {
            return pending().await;
        };
        let mut pause = LOOK_INTERVAL;
        loop {
            sleep(pause).await;
            let turn = self.folders.turn(self.folder).await;
            let began = Instant::now();
            let over = turn.blocking(move |copy| {
                let changes = copy.tracker.changes()?;
                Ok(excess(copy, &changes, limit) > 0)
            });
            // A look that a command has upset is made again.
            if over.await.unwrap_or(false) {
                return;
            }
            pause = LOOK_INTERVAL.max(began.elapsed() * 4);
        }
    }

    /// Stores what has changed.
    pub async fn settle(mut self, has_exited: bool) -> Result<Settled> {
        let Some(claim) = self.claim.take() else {
            return Ok(Settled::default());
        };
        let mut cut = Vec::new();
        // A command that is killed may write on for a moment.
        if !has_exited && self.folders.limit(self.folder).is_some() {
            for _ in 0..MOST_LAST_LOOKS {
                let settled = self.folders.turn(self.folder).await.record(None).await?;
                sleep(LOOK_INTERVAL).await;
                if settled.cut.is_empty() {
                    break;
                }
                cut.extend(settled.cut);
            }
        }
        let turn = self.folders.turn(self.folder).await;
        drop(claim);
        let mut settled = turn.record(None).await?;
        settled.cut.extend(cut);
        Ok(settled)
    }
}
