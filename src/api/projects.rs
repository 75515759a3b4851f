//! The projects that the live tree declares, and their agents.

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::Serialize;
use strum::VariantArray;

use super::{ApiError, Principal, Shared, extract::Path};
use crate::{
    config::{Agent, ToolName, Tree},
    store::{Access, Channel},
};

#[derive(Serialize, JsonSchema)]
pub(super) struct ProjectSummary {
    id: String,
    display_name: Option<String>,
    swarm: String,
    agents: Vec<String>,
    channels: Vec<Channel>,
    default_workflow: String,
    /// Those that a task may name.
    workflows: Vec<String>,
    timezone: String,
}

/// A role in a project.
#[derive(Serialize, JsonSchema)]
pub(super) struct AgentSummary {
    name: String,
    /// It chats, and runs the steps that name no role.
    is_lead: bool,
    description: Option<String>,
    model: Option<String>,
    prompt: String,
    /// The daemon's own tools that it may call. Those of MCP servers are not listed.
    tools: Vec<String>,
    tools_needing_approval: Vec<String>,
}

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
) -> Result<Json<Vec<ProjectSummary>>, ApiError> {
    let generation = api.live.now();
    let tree = &generation.tree;
    let reached = tree.projects.keys().filter(|id| principal.reaches(id));
    let summaries = reached.map(|id| Ok(project_summary(tree, tree.agent(id, None)?)));
    Ok(Json(summaries.collect::<anyhow::Result<_>>()?))
}

pub(super) async fn agents(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
) -> Result<Json<Vec<AgentSummary>>, ApiError> {
    principal.require(Access::Read, &project)?;
    let generation = api.live.now();
    let lead = generation.tree.agent(&project, None)?;
    let agents = lead.swarm.roles.iter().map(|role| Agent { role, ..lead });
    Ok(Json(
        agents
            .map(|agent| agent_summary(&generation.tree, agent))
            .collect(),
    ))
}

fn project_summary(tree: &Tree, lead: Agent) -> ProjectSummary {
    let project = lead.project;
    let channels = [
        (project.telegram.is_some()).then_some(Channel::Telegram),
        (project.slack.is_some()).then_some(Channel::Slack),
        (project.email.iter().any(|email| email.is_on())).then_some(Channel::Email),
    ];
    ProjectSummary {
        id: lead.project_id.into(),
        display_name: project.display_name.clone(),
        swarm: lead.swarm_id.into(),
        agents: lead.swarm.role_names().map(Into::into).collect(),
        channels: channels.into_iter().flatten().collect(),
        default_workflow: project.default_workflow_id.clone(),
        workflows: tree.workflows.keys().cloned().collect(),
        timezone: project.timezone.clone(),
    }
}

fn agent_summary(tree: &Tree, agent: Agent) -> AgentSummary {
    let tools = || (ToolName::VARIANTS.iter().copied()).filter(|&tool| agent.may_call(tool));
    let needs_approval = |tool: &ToolName| agent.project.permissions.needs_approval((*tool).into());
    AgentSummary {
        name: agent.role.name.clone(),
        is_lead: agent.role.name == agent.swarm.lead().name,
        description: agent.role.description.clone(),
        model: agent.model_name(&tree.settings).map(Into::into),
        prompt: agent.role.prompt.clone(),
        tools: tools().map(|tool| tool.to_string()).collect(),
        tools_needing_approval: tools()
            .filter(needs_approval)
            .map(|tool| tool.to_string())
            .collect(),
    }
}
