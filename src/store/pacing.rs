//! Keeps bulk work from monopolising SQLite's single connection.

use std::time::{Duration, Instant};

use super::Store;

const MAX_PAUSE: Duration = Duration::from_millis(500);

impl Store {
    /// Call it between two batches of bulk work. On SQLite it sleeps for as long as the batch took.
    /// The connection is handed out in FIFO order, so without a pause each statement of a chat turn
    /// would wait for a whole batch.
    pub async fn pause_after_batch(&self, batch_started_at: Instant) {
        if self.postgres().is_none() {
            tokio::time::sleep(batch_started_at.elapsed().min(MAX_PAUSE)).await;
        }
    }
}
