//! How each node stands: this one tells the database, and reads the others from there.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, Reconciler, Status, Verdict};
use crate::{
    backoff::persist,
    store::{NodeRecord, NodeRole, NodeState, Time, woken},
};

/// Keeps a node's row small.
const MOST_PROBLEMS: usize = 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeStatus {
    pub name: String,
    pub roles: Vec<NodeRole>,
    pub version: String,
    pub state: NodeState,
    pub last_seen: Time,
    /// It is up, and so is each of its resources.
    pub ready: bool,
    /// Such as `telegram/assistant` and `schedules`. Empty on SQLite, where one node has it all.
    pub owns: Vec<String>,
    #[serde(flatten)]
    pub report: NodeReport,
}

/// What a node says of itself.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeReport {
    pub generation: i64,
    /// That of its worst resource.
    pub condition: Condition,
    /// It cannot load the newest generation, and stays at an older one.
    pub is_stuck: bool,
    /// Why it is not ready.
    pub problems: Vec<String>,
    /// Why its own source is not what is live.
    pub source_problem: Option<String>,
}

impl NodeReport {
    const STARTING: Self = Self {
        generation: 0,
        condition: Condition::Reconciling,
        is_stuck: false,
        problems: Vec::new(),
        source_problem: None,
    };

    fn of(status: &Status) -> Self {
        let Status {
            config, resources, ..
        } = status;
        let unready = (resources.iter())
            .filter(|(_, it)| it.condition != Condition::Ready)
            .map(|(name, it)| format!("{name}: {} {}", it.reason, it.message));
        let problems = config.behind.iter().cloned().chain(unready);
        let source = &config.source;
        Self {
            generation: config.generation,
            condition: match status.worst_condition() {
                Condition::Ready if resources.is_empty() => Condition::Reconciling,
                worst => worst,
            },
            is_stuck: config.behind.is_some(),
            problems: problems.take(MOST_PROBLEMS).collect(),
            source_problem: match (&source.error, source.refused.first()) {
                (Some(error), _) => Some(format!("its source cannot be followed: {error}")),
                (_, Some(first)) => Some(format!(
                    "its source was refused: {}: {}",
                    first.file, first.message
                )),
                _ => (source.is_withheld)
                    .then(|| "its source holds another tree than the live one".into()),
            },
        }
    }
}

impl Reconciler {
    /// Like `status`, with every node in it.
    pub async fn status_with_nodes(&self) -> Result<Status> {
        let mut records = self.store.nodes().await?;
        if !self.store.is_shared() {
            records.push(NodeRecord {
                name: self.node.name.clone(),
                state: NodeState::Up,
                roles: self.node.roles.clone(),
                version: env!("CARGO_PKG_VERSION").into(),
                seen_at: Time::now(),
                owns: Vec::new(),
                report: None,
            });
        }
        let mut status = self.status();
        for record in records {
            let report = match record.name == self.node.name {
                true => NodeReport::of(&status),
                false => (record
                    .report
                    .and_then(|it| serde_json::from_value(it.0).ok()))
                .unwrap_or(NodeReport::STARTING),
            };
            status.nodes.push(NodeStatus {
                name: record.name,
                roles: record.roles,
                version: record.version,
                state: record.state,
                last_seen: record.seen_at,
                ready: record.state == NodeState::Up && report.condition == Condition::Ready,
                owns: record.owns,
                report,
            });
        }
        Ok(status)
    }

    /// Waits until every node that is up is ready at `generation` or a later one, or has stalled.
    pub(super) async fn nodes_settled(&self, generation: i64) -> Result<Verdict> {
        let (mut reports, mut own) = (self.store.wakeups.nodes.subscribe(), self.watch_status());
        loop {
            let mut nodes = self.status_with_nodes().await?.nodes;
            nodes.retain(|node| node.state == NodeState::Up);
            let is_current = |node: &NodeStatus| node.report.generation >= generation;
            let has_stalled = |node: &NodeStatus| {
                node.report.condition == Condition::Stalled
                    && (is_current(node) || node.report.is_stuck)
            };
            if nodes.iter().any(has_stalled) {
                return Ok(Verdict::Stalled);
            }
            if nodes.iter().all(|node| node.ready && is_current(node)) {
                return Ok(Verdict::Converged);
            }
            tokio::select! {
                () = woken(&mut reports, |()| true) => {}
                changed = own.changed() => changed?,
            }
        }
    }

    /// Keeps this node's row equal to its status, until it is dropped.
    pub async fn keep_reporting(self) {
        let (mut status, mut told) = (self.watch_status(), None);
        loop {
            let report = NodeReport::of(&status.borrow_and_update());
            if told.as_ref() != Some(&report) {
                persist("report on this node", || self.store.report_node(&report)).await;
                told = Some(report);
            }
            if status.changed().await.is_err() {
                return;
            }
        }
    }
}
