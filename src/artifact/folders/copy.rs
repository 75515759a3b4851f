//! What this node knows of a folder with a manifest, one call's turn at it, and its expiry.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    sync::{Mutex as AsyncMutex, OwnedMutexGuard},
    task::spawn_blocking,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use super::{Blobs, Folder, Folders, remove_tree};
use crate::{
    store::{FolderEntry, PathKind, ProjectStore, Store},
    syntax::Size,
    workspace::{Stamp, Tracker},
};

/// Saved files can be many, and are likely to be used again.
const SAVED_COPY_KEPT: Duration = Duration::from_hours(24);
/// With local blobs, only memory is freed.
const STAMPS_KEPT: Duration = Duration::from_hours(1);

pub(super) struct LocalCopy {
    /// Knows each path as it was last fetched or recorded.
    pub tracker: Tracker,
    /// The manifest's, as far as it has been read. Unset, all of it must be.
    pub version: Option<i64>,
    /// Entries that other nodes recorded, and that are not in the copy yet.
    pub incoming: BTreeMap<PathBuf, FolderEntry>,
    /// Each loan holds a clone.
    pub borrowers: Arc<()>,
    /// Whether a command may have written since the last look, and so must be held to the limit.
    pub is_policed: bool,
    last_used: Instant,
    is_forgotten: bool,
}

impl LocalCopy {
    pub fn new(folder: &Folder) -> Self {
        Self {
            tracker: Tracker::new(folder.files.clone()),
            version: None,
            incoming: BTreeMap::new(),
            borrowers: Arc::default(),
            is_policed: false,
            last_used: Instant::now(),
            is_forgotten: false,
        }
    }

    pub fn loans(&self) -> usize {
        Arc::strong_count(&self.borrowers) - 1
    }

    /// What the manifest's entries count as, whether or not they are here.
    pub fn used(&self) -> u64 {
        let known = self.tracker.known();
        let to_come = self.incoming.iter().map(|(path, entry)| {
            let new = (entry.kind != PathKind::Nothing).then(|| Stamp::recorded(entry).weight);
            let old = known.get(path).map(|stamp| stamp.weight);
            i128::from(new.unwrap_or(0)) - i128::from(old.unwrap_or(0))
        });
        u64::try_from(self.tracker.weight() + to_come.sum::<i128>()).unwrap_or(u64::MAX)
    }
}

type Shared = Arc<AsyncMutex<Mutex<LocalCopy>>>;

pub(super) struct Slot {
    folder: Folder,
    copy: Shared,
    _expiry: AbortOnDropHandle<()>,
}

/// By the folder's name.
pub(super) type Copies = Arc<Mutex<HashMap<String, Slot>>>;

/// The sole use of a copy. Blocking work keeps a clone, so it outlasts a call that is cancelled.
#[derive(Clone)]
pub(super) struct Turn {
    pub store: Store,
    pub blobs: Blobs,
    pub folder: Folder,
    pub limit: Option<Size>,
    pub held: Arc<OwnedMutexGuard<Mutex<LocalCopy>>>,
}

impl Turn {
    pub fn copy(&self) -> MutexGuard<'_, LocalCopy> {
        self.held.lock()
    }

    pub fn manifest(&self) -> ProjectStore<'_> {
        self.store.project(&self.folder.project)
    }

    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut LocalCopy) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.clone();
        spawn_blocking(move || work(&mut turn.copy())).await?
    }
}

impl Folders {
    pub(super) async fn turn(&self, folder: &Folder) -> Turn {
        loop {
            let turn = Turn {
                held: Arc::new(self.copy_of(folder).lock_owned().await),
                store: self.store.clone(),
                blobs: self.blobs.clone(),
                folder: folder.clone(),
                limit: self.limit(folder),
            };
            if !turn.copy().is_forgotten {
                turn.copy().last_used = Instant::now();
                return turn;
            }
        }
    }

    fn copy_of(&self, folder: &Folder) -> Shared {
        let mut copies = self.copies.lock();
        let slot = copies.entry(folder.name.clone()).or_insert_with(|| {
            let copy = Shared::new(Mutex::new(LocalCopy::new(folder)).into());
            let expiry = tokio::spawn(self.clone().expire(folder.clone(), copy.clone()));
            Slot {
                folder: folder.clone(),
                copy,
                _expiry: AbortOnDropHandle::new(expiry),
            }
        });
        slot.copy.clone()
    }

    /// Drops what is known of these folders, once no call is at work on them.
    pub(super) async fn forget(&self, which: impl Fn(&Folder) -> bool) {
        let chosen: Vec<(String, Shared)> = (self.copies.lock().iter())
            .filter(|(_, slot)| which(&slot.folder))
            .map(|(name, slot)| (name.clone(), slot.copy.clone()))
            .collect();
        for (name, copy) in chosen {
            self.drop_slot(&name, &*copy.lock().await);
        }
    }

    fn drop_slot(&self, name: &str, copy: &Mutex<LocalCopy>) {
        if !std::mem::replace(&mut copy.lock().is_forgotten, true) {
            self.copies.lock().remove(name);
        }
    }

    async fn expire(self, folder: Folder, copy: Shared) {
        loop {
            let kept = match (self.is_shared(), folder.files.is_saved()) {
                (true, false) => self.live.now().tree.settings.runtime.idle_timeout.0,
                (true, true) => SAVED_COPY_KEPT,
                (false, _) => STAMPS_KEPT,
            };
            let held = copy.lock().await;
            let left = match &*held.lock() {
                copy if copy.loans() > 0 => kept,
                copy => kept.saturating_sub(copy.last_used.elapsed()),
            };
            if left.is_zero() {
                if self.is_shared()
                    && let Err(error) = remove_tree(self.root.join(&folder.name)).await
                {
                    log::warn!("{error:#}");
                }
                return self.drop_slot(&folder.name, &held);
            }
            drop(held);
            sleep(left).await;
        }
    }
}
