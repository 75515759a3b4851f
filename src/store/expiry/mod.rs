//! Finds and deletes what retention has no more use for, one short transaction at a time.
//!
//! A dry run makes the same choices, and leaves out the deletions.

mod conversations;
mod files;
mod limits;
mod records;
mod tasks;

use anyhow::Result;
use sha2::{Digest, Sha256};

pub use self::{
    files::{Attacher, StoredBlob},
    limits::RetentionLimit,
};
use super::{Store, Time, Tx, tasks::UNFINISHED};

/// Rows that are looked at, or deleted, in one go.
const BATCH: i64 = 200;

/// One project's rows from before a time.
#[derive(Clone, Copy)]
pub struct Expiry<'a> {
    pub store: &'a Store,
    pub project: &'a str,
    pub before: Time,
    pub is_dry: bool,
}

/// What one go came to.
pub struct Batch<T> {
    pub deleted: T,
    /// Where the next goes on, if there may be more.
    pub next: Option<i64>,
}

impl Store {
    /// Nodes take turns, so that they neither deadlock nor count a row twice.
    async fn begin_expiry(&self) -> Result<Tx> {
        let mut tx = self.begin().await?;
        tx.lock("retention").await?;
        Ok(tx)
    }
}

/// What `spent_keys` holds of a key, which may name a person.
pub(super) fn digest(dedupe_key: &str) -> String {
    hex::encode(&Sha256::digest(dedupe_key)[..16])
}

/// Rows are numbered in the order of their times, so a page with none that is old is the last.
fn next_page(page: &[(i64, Time)], before: Time) -> Option<i64> {
    let has_old = page.iter().any(|(_, time)| *time < before);
    page.last().filter(|_| has_old).map(|(seq, _)| *seq)
}
