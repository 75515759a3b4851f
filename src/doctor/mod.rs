//! Proves that each part works, and names the fix for each that does not. It changes nothing.
//!
//! To add a check, return it from an area's `checks`. A new area is a file and a row in [`AREAS`].

mod bucket;
mod channels;
mod config;
mod console;
mod files;
mod finding;
mod mcp;
mod memory;
mod models;
mod nodes;
mod offline;
mod open_files;
mod retention;
mod sandbox;
mod schedules;
mod secrets;
mod speech;
mod storage;
mod tools;

use std::time::Duration;

use futures_util::{StreamExt, future::BoxFuture, stream};

pub use self::{
    finding::{Checked, Finding, Outcome, Report},
    offline::examine_offline,
};
use crate::{
    artifact::Blobs, config::Live, reconcile::Status, sandbox::Sandbox, state_dir::StateDir,
    store::Store,
};

/// In the order of the report.
const AREAS: &[for<'a> fn(&'a Patient) -> Vec<Check<'a>>] = &[
    config::checks,
    console::checks,
    nodes::checks,
    open_files::checks,
    storage::checks,
    bucket::checks,
    files::checks,
    retention::checks,
    secrets::checks,
    channels::checks,
    models::checks,
    mcp::checks,
    memory::checks,
    sandbox::checks,
    schedules::checks,
    speech::checks,
];

const TIME_FOR_ONE_CHECK: Duration = Duration::from_secs(60);
const CHECKS_AT_ONCE: usize = 16;

/// What is examined.
pub struct Patient {
    /// With the daemon down and no usable tree, an empty one.
    pub live: Live,
    pub sandbox: Sandbox,
    pub state: Option<StateDir>,
    /// With the daemon down it is read-only, or else why it cannot be opened.
    pub store: Result<Store, Finding>,
    /// None when the daemon is down, since only its flags say where they are.
    pub blobs: Option<Blobs>,
    /// None when the daemon is down. The user and environment are then not the daemon's.
    pub status: Option<Status>,
}

struct Check<'a> {
    /// `area` or `area/subject`.
    name: String,
    proof: BoxFuture<'a, Finding>,
}

impl<'a> Check<'a> {
    fn new(name: impl Into<String>, proof: impl Future<Output = Finding> + Send + 'a) -> Self {
        Self {
            name: name.into(),
            proof: Box::pin(proof),
        }
    }

    /// For what is known without waiting.
    fn known(name: impl Into<String>, finding: Finding) -> Self {
        Self::new(name, std::future::ready(finding))
    }

    async fn run(self, place: usize) -> (usize, Checked) {
        let finding = tokio::time::timeout(TIME_FOR_ONE_CHECK, self.proof).await;
        let finding = finding.unwrap_or_else(|_| {
            Finding::failed(
                format!("there was no answer in {TIME_FOR_ONE_CHECK:?}"),
                "check that it is running, and that no firewall drops the traffic",
            )
        });
        let name = self.name;
        (place, Checked { name, finding })
    }
}

pub async fn examine(patient: &Patient) -> Report {
    let mut runs = Vec::new();
    for area in AREAS {
        for check in area(patient) {
            runs.push(check.run(runs.len()));
        }
    }
    let runs = stream::iter(runs).buffer_unordered(CHECKS_AT_ONCE);
    let mut done: Vec<_> = runs.collect().await;
    done.sort_by_key(|(place, _)| *place);
    Report::new(done.into_iter().map(|(_, checked)| checked).collect())
}
