//! Group commit: one sync of the write-ahead log serves everyone who was waiting when it began.

use std::{
    fs::File,
    io,
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering},
};

use tokio::sync::Mutex;

pub(super) struct Flusher {
    log: PathBuf,
    requested: AtomicU64,
    served: Mutex<u64>,
}

impl Flusher {
    pub(super) fn new(log: PathBuf) -> Self {
        Self {
            log,
            requested: AtomicU64::new(0),
            served: Mutex::new(0),
        }
    }

    pub(super) async fn flush(&self) -> io::Result<()> {
        let ticket = self.requested.fetch_add(1, Ordering::SeqCst) + 1;
        let mut served = self.served.lock().await;
        if *served < ticket {
            let covered = self.requested.load(Ordering::SeqCst);
            let log = self.log.clone();
            // SQLite locks the database and its index, never the log, so closing this drops no lock.
            tokio::task::spawn_blocking(move || File::open(log)?.sync_data()).await??;
            *served = covered;
        }
        Ok(())
    }
}
