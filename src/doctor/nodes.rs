//! Each node is up, ready and at the live generation, and some node has each role.

use super::{Check, Finding, Patient};
use crate::{
    reconcile::{Condition, NodeStatus},
    store::{NodeRole, NodeState},
};

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let (Some(status), Ok(store)) = (&patient.status, &patient.store) else {
        return Vec::new();
    };
    if !store.is_shared() {
        return Vec::new();
    }
    let each = status.nodes.iter().map(|it| {
        let finding = node(it, status.config.generation);
        Check::known(format!("node/{}", it.name), finding)
    });
    let all = Check::known("nodes", roles(&status.nodes));
    std::iter::once(all).chain(each).collect()
}

fn roles(nodes: &[NodeStatus]) -> Finding {
    let up = Vec::from_iter(nodes.iter().filter(|node| node.state == NodeState::Up));
    let missing = [NodeRole::Workers, NodeRole::Channels]
        .into_iter()
        .find(|role| !up.iter().any(|node| node.roles.contains(role)));
    match missing {
        _ if nodes.is_empty() => Finding::skipped("the database did not list them"),
        Some(role) => Finding::failed(
            format!("no running node has the role `{role}`"),
            format!("start a node with `--roles {role}`, or without --roles"),
        ),
        None => Finding::ok(format!("{} up, and each role is filled", up.len())),
    }
}

fn node(node: &NodeStatus, generation: i64) -> Finding {
    let NodeStatus {
        last_seen, report, ..
    } = node;
    let problems: String = report.problems.iter().map(|it| format!("\n{it}")).collect();
    let look_there = "run `vornikctl doctor` on that node";
    match (node.state, report.condition, &report.source_problem) {
        (NodeState::Stopped, ..) => Finding::skipped(format!("it was stopped at {last_seen}")),
        (NodeState::Lost, ..) => Finding::warning(
            format!("it fell silent at {last_seen}, and its work was handed on"),
            "start it again; if it is gone for good, it leaves this list after a day",
        ),
        (_, Condition::Stalled, _) => {
            Finding::failed(format!("it has stalled:{problems}"), look_there)
        }
        _ if !node.ready || report.generation < generation => Finding::warning(
            format!("it is not ready at generation {generation} yet{problems}"),
            "run `vornikctl wait`",
        ),
        (.., Some(problem)) => Finding::warning(
            problem,
            "give every node the same source; a change to any node's source is published",
        ),
        _ => Finding::ok(format!("it is ready at generation {}", report.generation)),
    }
}
