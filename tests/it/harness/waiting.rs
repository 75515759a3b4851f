//! Waiting on conditions, with one limit that is generous enough for a loaded machine.

use std::{sync::Mutex, time::Duration};

use tokio::sync::Notify;

pub const PATIENCE: Duration = Duration::from_secs(90);

/// Fails the test, naming `what`, if the future outlasts [`PATIENCE`].
pub async fn within<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls a condition that raises no event: `eventually("the file", async || path.exists())`.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    within(what, async {
        let mut pause = Duration::from_millis(2);
        while !holds().await {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    })
    .await
}

/// State whose changes wake those who wait on it.
#[derive(Default)]
pub(super) struct Watched<T> {
    state: Mutex<T>,
    changed: Notify,
}

impl<T> Watched<T> {
    /// Gives access without waking anyone.
    pub fn with<R>(&self, access: impl FnOnce(&mut T) -> R) -> R {
        access(&mut self.state.lock().unwrap())
    }

    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = self.with(change);
        self.changed.notify_waiters();
        result
    }

    pub async fn until<R>(&self, mut find: impl FnMut(&mut T) -> Option<R>) -> R {
        loop {
            // Made before the look, so that no change falls between the two.
            let changed = self.changed.notified();
            match self.with(&mut find) {
                Some(found) => return found,
                None => changed.await,
            }
        }
    }
}
