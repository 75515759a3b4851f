//! Lets a backup put off changes to files, which must stay as its snapshot of the database has them.

use std::sync::Arc;

use tokio::sync::{OwnedRwLockWriteGuard, RwLock};

#[derive(Clone, Default)]
pub struct Hold(Arc<RwLock<()>>);

/// Released when it is dropped.
pub type Held = OwnedRwLockWriteGuard<()>;

impl Hold {
    /// Does not wait for changes that have begun.
    pub async fn take(&self) -> Held {
        self.0.clone().write_owned().await
    }

    pub fn is_taken(&self) -> bool {
        self.0.try_read().is_err()
    }

    pub async fn released(&self) {
        drop(self.0.read().await);
    }
}
