//! Which tools a model is shown, and `tool_search`, which finds the MCP tools that it is not.

use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{
    Call, Caller, Place, Toolbox,
    catalogue::{self, Tool},
};
use crate::{
    config::{Agent, ToolName},
    mcp::{self, McpTool},
    model::{BYTES_PER_TOKEN, ContextFill, ToolDefinition},
};

/// With room to spare, this many MCP tools are shown.
const MOST_SHOWN: usize = 20;
/// With fewer tokens free than this, proportionally fewer are.
const AMPLE_ROOM: usize = 64_000;
/// However few they are, their definitions get at most this part of the free room.
const SHARE_OF_ROOM: usize = 4;
/// Providers take 128 tools in a request.
const MOST_FOUND: i64 = 80;
/// Their definitions get at most this part of the window, however full it is.
const FOUND_SHARE_OF_WINDOW: usize = 3;
const MATCHES: usize = 8;
const SHOWN_OF_A_DESCRIPTION: usize = 200;

pub struct Offer {
    own: Vec<&'static ToolDefinition>,
    /// Present when tools are hidden.
    search: Option<ToolDefinition>,
    mcp: Vec<Arc<McpTool>>,
}

impl Offer {
    pub fn definitions(&self) -> Vec<&ToolDefinition> {
        let mcp = self.mcp.iter().map(|tool| &tool.definition);
        self.own
            .iter()
            .copied()
            .chain(&self.search)
            .chain(mcp)
            .collect()
    }
}

pub(super) async fn offer(
    toolbox: &Toolbox,
    agent: &Agent<'_>,
    place: &Place,
    fill: ContextFill,
) -> Result<Offer> {
    let (search, own): (Vec<_>, Vec<_>) =
        catalogue::offered(agent, place).partition(|entry| entry.name == ToolName::ToolSearch);
    let mut mcp = allowed_tools(toolbox, agent).await;
    // Without the search, a hidden tool could never be found.
    let mut search = search
        .first()
        .filter(|_| !fit(&mcp, fill))
        .map(|entry| entry.definition.clone());
    if let Some(search) = &mut search {
        let servers = (agent.project.mcp.servers.iter()).filter(|server| {
            mcp.iter()
                .any(|tool| tool.full_name.starts_with(&server.tool_prefix()))
        });
        let servers: Vec<&str> = servers.map(|server| server.name.as_str()).collect();
        search.description += &format!(
            " There are {} of them, from: {}.",
            mcp.len(),
            servers.join(", ")
        );
        let found = (toolbox.store.project(agent.project_id))
            .found_tools(owner(place), MOST_FOUND)
            .await?;
        keep_found(&mut mcp, &found, fill);
    }
    Ok(Offer {
        own: own.into_iter().map(|entry| &entry.definition).collect(),
        search,
        mcp,
    })
}

/// Keeps the latest of `found` that fit, in the catalogue's order so that prompts stay the same.
fn keep_found(tools: &mut Vec<Arc<McpTool>>, found: &[String], fill: ContextFill) {
    let mut room = (fill.window).map_or(usize::MAX, |window| {
        window as usize * BYTES_PER_TOKEN / FOUND_SHARE_OF_WINDOW
    });
    let mut kept = Vec::new();
    for name in found {
        let tool = tools.iter().find(|tool| tool.definition.name == *name);
        if let Some(left) = tool.and_then(|tool| room.checked_sub(tool.weight)) {
            room = left;
            kept.push(name);
        }
    }
    tools.retain(|tool| kept.contains(&&tool.definition.name));
}

pub(super) async fn retract(toolbox: &Toolbox, offer: &Offer, caller: &Caller) -> Result<()> {
    if offer.search.is_none() || offer.mcp.is_empty() {
        return Ok(());
    }
    let store = toolbox.store.project(&caller.project);
    store.forget_found_tools(owner(&caller.place)).await
}

fn fit(tools: &[Arc<McpTool>], fill: ContextFill) -> bool {
    let room = (fill.window).map_or(AMPLE_ROOM, |window| {
        window.saturating_sub(fill.used) as usize
    });
    let tokens = tools.iter().map(|tool| tool.weight).sum::<usize>() / BYTES_PER_TOKEN;
    tools.len() <= MOST_SHOWN * room.min(AMPLE_ROOM) / AMPLE_ROOM && tokens <= room / SHARE_OF_ROOM
}

async fn allowed_tools(toolbox: &Toolbox, agent: &Agent<'_>) -> Vec<Arc<McpTool>> {
    let mut tools = toolbox
        .mcp
        .tools(agent.project_id, &agent.project.mcp.servers)
        .await;
    tools.retain(|tool| agent.may_call(tool.as_permission()));
    tools
}

/// A task's steps share what they find.
fn owner(place: &Place) -> &str {
    match place {
        Place::Chat { conversation, .. } => &conversation.id,
        Place::Step { task, .. } => &task.id,
    }
}

/// Find more tools than those you see, by name or by what they do. Matches can then be called.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ToolSearch {
    /// A few keywords, such as "create issue".
    query: String,
}

impl Tool for ToolSearch {
    const NAME: ToolName = ToolName::ToolSearch;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        ensure!(!self.query.trim().is_empty(), "`query` is empty");
        let tools = allowed_tools(call.toolbox, &call.agent).await;
        let matches = mcp::search(&tools, &self.query, MATCHES);
        if matches.is_empty() {
            return Ok(
                json!({ "tools": [], "note": "Nothing matches. Try other words." }).to_string(),
            );
        }
        let names: Vec<&str> = matches
            .iter()
            .map(|tool| tool.definition.name.as_str())
            .collect();
        call.store()
            .add_found_tools(owner(&call.caller.place), &names)
            .await?;
        let listed = matches.iter().map(|tool| {
            let ToolDefinition {
                name, description, ..
            } = &tool.definition;
            let end = description.floor_char_boundary(SHOWN_OF_A_DESCRIPTION);
            json!({ "name": name, "description": description[..end] })
        });
        Ok(json!({ "tools": listed.collect::<Vec<_>>() }).to_string())
    }
}
