//! Declared against live, as `vornikctl status` and `wait` report it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::NodeStatus;
use crate::syntax::Diagnostic;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    #[serde(flatten)]
    pub config: ConfigStatus,
    /// By `kind/name`.
    pub resources: BTreeMap<String, ResourceStatus>,
    /// Counted when `status` is asked for. They do not hold up a wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_deliveries: Option<i64>,
    /// By name. Read for `status`, `wait` and `doctor`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeStatus>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigStatus {
    /// The live generation; 0 before any tree has been accepted.
    pub generation: i64,
    pub hash: String,
    pub commit: Option<String>,
    /// Set while a rollback holds.
    pub rollback_of: Option<i64>,
    /// Why this node cannot run the newest generation, which another has published.
    pub behind: Option<String>,
    pub warnings: Vec<Diagnostic>,
    pub source: SourceStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceStatus {
    pub location: String,
    /// Whether it has been read since the daemon started.
    pub has_answered: bool,
    /// The commit last read, whether or not it is live.
    pub commit: Option<String>,
    /// That commit's recent ancestors, since polling can pass over a commit that someone waits for.
    #[serde(skip)]
    pub ancestors: Vec<String>,
    /// Why the source cannot be read or applied just now.
    pub error: Option<String>,
    /// Why what the source holds was refused. Empty if it was not.
    pub refused: Vec<Diagnostic>,
    /// It holds a valid tree other than the one that the nodes run, and is published when it changes.
    pub is_withheld: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ResourceStatus {
    pub condition: Condition,
    /// For programs, such as `ImageUnavailable`.
    pub reason: String,
    pub message: String,
    pub observed_generation: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Condition {
    Ready,
    Reconciling,
    /// It is still tried again, but is unlikely to recover without an admin.
    Stalled,
}

/// How a wait ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "WaitVerdict")]
pub enum Verdict {
    Converged,
    Refused,
    SourceUnavailable,
    /// A rollback holds, so the commit is not live.
    RolledBack,
    Stalled,
    TimedOut,
}

impl Status {
    /// Where this machine reaches the listener, whose message is its URL while it is ready.
    pub fn listener_url(&self) -> Option<Url> {
        let message = &self.resources.get("listener")?.message;
        let mut url = Url::parse(message)
            .ok()
            .filter(|url| url.scheme() == "http")?;
        if matches!(url.host_str(), Some("0.0.0.0" | "[::]")) {
            url.set_host(Some("localhost")).ok()?;
        }
        Some(url)
    }

    pub(super) fn new(config: ConfigStatus) -> Self {
        Self {
            config,
            resources: BTreeMap::new(),
            failed_deliveries: None,
            nodes: Vec::new(),
        }
    }

    pub(super) fn worst_condition(&self) -> Condition {
        let any_is = |condition| self.resources.values().any(|it| it.condition == condition);
        if self.config.behind.is_some() || any_is(Condition::Stalled) {
            Condition::Stalled
        } else if any_is(Condition::Reconciling) {
            Condition::Reconciling
        } else {
            Condition::Ready
        }
    }

    /// None while there is still something to wait for.
    pub fn verdict(&self, commit: Option<&str>) -> Option<Verdict> {
        let source = &self.config.source;
        let has_seen = |wanted: &str| {
            source
                .commit
                .iter()
                .chain(&source.ancestors)
                .any(|seen| seen.starts_with(wanted))
        };
        match commit {
            Some(commit) if !has_seen(commit) => None,
            _ if !source.refused.is_empty() => Some(Verdict::Refused),
            _ if source.error.is_some() => Some(Verdict::SourceUnavailable),
            Some(_) if self.config.rollback_of.is_some() => Some(Verdict::RolledBack),
            _ => match self.worst_condition() {
                Condition::Ready => Some(Verdict::Converged),
                Condition::Reconciling => None,
                Condition::Stalled => Some(Verdict::Stalled),
            },
        }
    }
}
