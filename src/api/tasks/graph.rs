//! A task's workflow as nodes and edges, as it was when the task was submitted.

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    api::{ApiError, Principal, Shared, extract::Path},
    refusal::Refusal,
    store::Access,
    workflow::{self, Action, Step, TerminalStatus},
};

#[derive(Serialize, JsonSchema)]
pub(in crate::api) struct Graph {
    entrypoint: String,
    nodes: Vec<GraphNode>,
    edges: Vec<GraphEdge>,
}

#[derive(Serialize, JsonSchema)]
struct GraphNode {
    id: String,
    /// A step's type, or `completed` or `failed` for a terminal.
    kind: &'static str,
    role: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct GraphEdge {
    from: String,
    to: String,
    /// `branch`, `gate`, `success` or `failure`.
    kind: &'static str,
    condition: Option<String>,
}

pub(in crate::api) async fn get(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<String>,
) -> Result<Json<Graph>, ApiError> {
    let task = super::reach(&api, &principal, &id, Access::Read).await?;
    let workflow = (workflow::parse(&task.workflow, &task.workflow_source).0)
        .ok_or_else(|| Refusal::Conflict("the task's workflow no longer loads".into()))?;
    let steps = workflow.steps.iter().map(|(id, step)| GraphNode {
        id: id.clone(),
        kind: match step.action {
            Action::Agent { .. } => "agent",
            Action::Gate => "gate",
            Action::Approval { .. } => "approval",
            Action::Parallel { .. } => "parallel",
            Action::Tool { .. } => "tool",
        },
        role: step.role.clone(),
    });
    let terminals = workflow.terminals.iter().map(|(id, terminal)| GraphNode {
        id: id.clone(),
        kind: match terminal.status {
            TerminalStatus::Completed => "completed",
            TerminalStatus::Failed => "failed",
        },
        role: None,
    });
    Ok(Json(Graph {
        entrypoint: workflow.entrypoint.clone(),
        nodes: steps.chain(terminals).collect(),
        edges: (workflow.steps.iter())
            .flat_map(|(id, step)| edges(id, step))
            .collect(),
    }))
}

fn edges(from: &str, step: &Step) -> Vec<GraphEdge> {
    let edge = |kind, to: &String, condition| GraphEdge {
        from: from.into(),
        to: to.clone(),
        kind,
        condition,
    };
    let gates = (step.gates.iter())
        .map(|gate| edge("gate", &gate.target, Some(gate.condition.source.clone())));
    (step.branches().iter().map(|to| edge("branch", to, None)))
        .chain(gates)
        .chain(step.on_success.iter().map(|to| edge("success", to, None)))
        .chain(step.on_fail.iter().map(|to| edge("failure", to, None)))
        .collect()
}
