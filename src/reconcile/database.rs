//! Reports database corruption as the stalled resource `database`, which is absent otherwise.

use tokio::sync::watch;

use super::{Condition, ResourceStatus, Status};
use crate::store;

impl Status {
    /// Adds the `database` resource if corruption has been detected. Returns whether it has.
    pub fn add_database_condition(&mut self) -> bool {
        let Some(corruption) = store::get_corruption() else {
            return false;
        };
        let resource = ResourceStatus {
            condition: Condition::Stalled,
            reason: "DatabaseCorrupt".into(),
            message: corruption.to_string(),
            observed_generation: self.config.generation,
        };
        self.resources.insert("database".into(), resource);
        true
    }
}

/// Waits for corruption to be detected, and then publishes it in `status`.
pub(super) async fn publish_corruption(status: watch::Sender<Status>) {
    store::wait_for_corruption().await;
    status.send_if_modified(Status::add_database_condition);
}
