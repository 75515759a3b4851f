//! Each MCP server starts and lists its tools, on the doctor's own connection. None is called.

use std::sync::Arc;

use anyhow::Result;

use super::{Check, Finding, Patient};
use crate::{
    config::{McpServer, Project},
    guard::Guard,
    mcp::{Endpoint, McpTool, Session},
};

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let generation = patient.live.now();
    let mut checks = Vec::new();
    for (id, project) in &generation.tree.projects {
        for server in &project.mcp.servers {
            let name = format!("mcp/{id}/{}", server.name);
            checks.push(Check::new(
                name,
                examine(patient, project.clone(), server.clone()),
            ));
        }
    }
    checks
}

async fn examine(patient: &Patient, project: Arc<Project>, server: McpServer) -> Finding {
    if server.host && patient.status.is_none() {
        return Finding::skipped("the daemon is down, and only it runs commands on the host");
    }
    let generation = patient.live.now();
    let endpoint = match Endpoint::new(&server, &project, &generation.tree.settings) {
        Ok(endpoint) => endpoint,
        Err(error) => return Finding::skipped(error),
    };
    let guard = Guard::default();
    guard.learn_secrets(&generation.tree);
    match list(patient, &endpoint, &guard).await {
        Ok(tools) => compare(&project, &server, &tools),
        Err(error) => Finding::failed(
            guard.without_credentials(&format!("{error:#}")).text,
            "check the server's address, or its image and command, and its secrets",
        ),
    }
}

async fn list(
    patient: &Patient,
    endpoint: &Endpoint,
    guard: &Guard,
) -> Result<Arc<[Arc<McpTool>]>> {
    let image_id = endpoint.image_id(&patient.sandbox).await?;
    let prove = async {
        Session::open(endpoint, image_id.as_deref(), &patient.sandbox)
            .await?
            .list_tools(guard)
            .await
    };
    endpoint.in_time(prove).await
}

/// The loader cannot know a server's tools, so a misspelt one shows only here.
fn compare(project: &Project, server: &McpServer, tools: &[Arc<McpTool>]) -> Finding {
    let prefix = server.tool_prefix();
    for (key, entries) in project.permissions.lists() {
        let is_unused =
            |entry: &&String| !tools.iter().any(|tool| tool.as_permission().matches(entry));
        if let Some(entry) = entries
            .iter()
            .filter(|entry| entry.starts_with(&prefix))
            .find(is_unused)
        {
            let names = tools.iter().map(|tool| tool.full_name.as_str());
            let fix = crate::syntax::nearest(entry, names)
                .map_or("correct or remove it".into(), |near| {
                    format!("write `{near}`")
                });
            return Finding::warning(
                format!("`{entry}` in permissions.{key} matches none of its tools"),
                fix,
            );
        }
    }
    let allowed = tools
        .iter()
        .filter(|tool| project.permissions.allows(tool.as_permission()));
    Finding::ok(format!(
        "it lists {} tools, of which {} are allowed",
        tools.len(),
        allowed.count()
    ))
}
