//! What a tool's name stands for, if the caller may call it: one of ours, or an MCP server's.

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::{
    Call, Caller, Detailed, Place, Toolbox,
    catalogue::{self, CATALOGUE, Entry},
};
use crate::{
    config::{AnyTool, Live, Permissions},
    guard,
    mcp::{McpTool, Server},
    syntax::nearest,
};

const LONGEST_MCP_RESULT: usize = 1 << 20;

pub(super) enum Target {
    Own(&'static Entry),
    Mcp(Server, Arc<McpTool>),
}

impl Target {
    /// The MCP server that the name points to. After a restart, it may have to start first.
    pub async fn server(
        toolbox: &Toolbox,
        live: &Live,
        caller: &Caller,
        tool: &str,
    ) -> Option<Server> {
        let generation = live.now();
        let declared = generation
            .tree
            .projects
            .get(&caller.project)?
            .mcp
            .server_of(tool)?;
        Some(toolbox.mcp.started(&caller.project, declared).await)
    }

    /// The error is what the model is told.
    pub fn find(call: &Call<'_>, tool: &str, server: Option<Server>) -> Result<Self, String> {
        let (agent, place) = (&call.agent, &call.caller.place);
        if let Some((server, declared)) = server.zip(agent.project.mcp.server_of(tool)) {
            // A tool that is not allowed gets the same answer as one that does not exist.
            return match (server.tool(tool), server.session(&declared.name)) {
                (Some(found), _) if agent.may_call(found.as_permission()) => {
                    Ok(Self::Mcp(server.clone(), found.clone()))
                }
                (None, Err(down)) if agent.may_call(AnyTool::Mcp([tool; 2])) => {
                    Err(down.to_string())
                }
                _ => Err(format!("there is no tool `{tool}` that you may call")),
            };
        }
        Err(match (own(tool), place) {
            (Some(entry), _) if !agent.may_call(entry.name) => {
                format!("the tool `{tool}` is not allowed here")
            }
            (Some(entry), _) if entry.is_offered(place) => return Ok(Self::Own(entry)),
            (Some(_), Place::Chat { .. }) => {
                format!("the tool `{tool}` works only in a workflow step")
            }
            (Some(_), Place::Step { .. }) => format!("the tool `{tool}` works only in a chat"),
            (None, _) => {
                let names =
                    catalogue::offered(agent, place).map(|entry| entry.definition.name.as_str());
                match nearest(tool, names) {
                    Some(near) => format!("there is no tool `{tool}`; did you mean `{near}`?"),
                    None => format!("there is no tool `{tool}`"),
                }
            }
        })
    }

    pub fn own_name(tool: &str) -> Option<&'static str> {
        own(tool).map(|entry| entry.name.into())
    }

    /// A server's word that its tool is idempotent is not taken.
    pub fn is_repeatable(tool: &str) -> bool {
        own(tool).is_some_and(|entry| entry.repeatable)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Own(entry) => &entry.definition.name,
            Self::Mcp(_, tool) => &tool.definition.name,
        }
    }

    pub fn is_marked_destructive(&self) -> bool {
        matches!(self, Self::Mcp(_, tool) if tool.marked_destructive)
    }

    pub fn needs_approval(&self, permissions: &Permissions) -> bool {
        permissions.needs_approval(match self {
            Self::Own(entry) => entry.name.into(),
            Self::Mcp(_, tool) => tool.as_permission(),
        })
    }

    pub async fn run(&self, arguments: &str, call: &Call<'_>) -> Result<String> {
        match self {
            Self::Own(entry) => (entry.run)(arguments, call).await,
            Self::Mcp(server, tool) => call_server(server, tool, arguments, call).await,
        }
    }
}

fn own(tool: &str) -> Option<&'static Entry> {
    CATALOGUE.iter().find(|entry| entry.definition.name == tool)
}

async fn call_server(
    server: &Server,
    tool: &McpTool,
    arguments: &str,
    call: &Call<'_>,
) -> Result<String> {
    // What a server does with its arguments is unknown, and may be to save them.
    guard::check_replacement("", arguments)?;
    let arguments = serde_json::from_str(arguments).context("the arguments are not valid")?;
    let declared = (call.agent.project.mcp.server_of(&tool.full_name))
        .context("the MCP server is no longer declared")?;
    let mut outcome = server
        .session(&declared.name)?
        .call(tool, arguments, declared.timeout)
        .await?;
    if outcome.text.len() > LONGEST_MCP_RESULT {
        outcome
            .text
            .truncate(outcome.text.floor_char_boundary(LONGEST_MCP_RESULT));
        outcome.text += "\n[the rest was cut off: ask for less]";
    }
    match outcome.is_error {
        true => Err(Detailed(json!({ "error": outcome.text })).into()),
        false => Ok(outcome.text),
    }
}
