//! Whether a change lets anyone do more than before, judged by its effect and not its wording.

use serde_json::Value;
use strum::VariantArray;

use super::{
    McpServer, Permissions, Project, Role, Slack, Swarm, Telegram, ToolName, Tree, WebFetch,
    permissions::covers,
};
use crate::workflow::{Action, Step, Workflow};

/// One value in a file. `entry` is the name that fills the `[]` in `key`, or empty.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub key: String,
    pub entry: String,
}

impl Place {
    pub fn label(&self) -> String {
        self.key.replace("[]", &format!("[{}]", self.entry))
    }
}

pub struct Widening<'a> {
    pub old: &'a Tree,
    pub new: &'a Tree,
}

impl Widening<'_> {
    pub fn settings_key(&self, key: &str) -> bool {
        let (old, new) = (&self.old.settings, &self.new.settings);
        let (was_on, is_on) = (old.server.address.ip(), new.server.address.ip());
        match key {
            "intentjudge.enforce" => {
                (old.intentjudge.enforce).is_some_and(|risk| !new.intentjudge.enforces(risk))
            }
            "server.public_url" => new.server.public_url.is_some(),
            "server.address" => is_on != was_on && !is_on.is_loopback() && !was_on.is_unspecified(),
            _ => false,
        }
    }

    /// Beyond the built-in tools, which every project has.
    pub fn new_project(&self, project: &Project) -> bool {
        gained_tools(&Permissions::default(), &project.permissions)
            .next()
            .is_some()
            || !senders(project).is_empty()
            || project
                .slack
                .iter()
                .any(|app| !app.sender_allowlist.is_empty())
            || (project.email.as_ref()).is_some_and(|email| !email.sender_allowlist.is_empty())
            || project.web_fetch.allow_private_addresses
            || !project.mcp.servers.is_empty()
            || swarm_of(self.new, project)
                .roles
                .iter()
                .any(|role| has_network(project, role))
    }

    pub fn project_key(&self, old: &Project, new: &Project, key: &str) -> bool {
        if let (Some(key), Some(email)) = (key.strip_prefix("email."), &new.email) {
            return email.widens(&old.email.clone().unwrap_or_default(), key);
        }
        let was = &old.permissions;
        let mut gained = gained_tools(was, &new.permissions);
        match key {
            "permissions.allowedTools" => gained.any(|tool| !was.grants(tool)),
            "permissions.deniedTools" => gained.any(|tool| was.denies(tool)),
            "telegram.sender_allowlist" => senders(new).iter().any(|id| !senders(old).contains(id)),
            "slack.sender_allowlist" => slack_gains(old, new, |app| &app.sender_allowlist),
            "slack.channel_allowlist" => slack_gains(old, new, |app| &app.channel_allowlist),
            "permissions.requireApproval" => (ToolName::VARIANTS.iter().copied()).any(|tool| {
                was.needs_approval(tool.into())
                    && !new.permissions.needs_approval(tool.into())
                    && new.permissions.allows(tool)
            }),
            "runtime.network" => new.runtime.network == Some(true),
            "web_fetch.allow_private_addresses" => new.web_fetch.allow_private_addresses,
            "web_fetch.allowed_domains" => reaches_further(&old.web_fetch, &new.web_fetch),
            key if key.starts_with("budget.") => new.budget.loosens(&old.budget, key),
            "swarmId" => {
                let (old_swarm, new_swarm) = (swarm_of(self.old, old), swarm_of(self.new, new));
                let names = old_swarm.role_names().chain(new_swarm.role_names());
                (names.map(|name| (acting(old_swarm, name), acting(new_swarm, name))))
                    .chain([(old_swarm.lead(), new_swarm.lead())])
                    .any(|(before, after)| gains(new, before, after))
            }
            _ => false,
        }
    }

    /// A role has effect only in the projects that use its swarm.
    pub fn swarm_key(&self, id: &str, old: &Swarm, new: &Swarm, place: &Place) -> bool {
        let name = &place.entry;
        let is_in_both = old.role(name).is_some() && new.role(name).is_some();
        let (before, after) = (acting(old, name), acting(new, name));
        (self.new.projects.values())
            .filter(|project| project.swarm_id() == id)
            .any(|project| match place.key.as_str() {
                "leadRole" => gains(project, old.lead(), new.lead()),
                "roles[].name" => gains(project, before, after),
                "roles[].permissions.allowedTools" => {
                    is_in_both && gains_tool(project, before, after)
                }
                "roles[].runtime.network" => is_in_both && gains_network(project, before, after),
                _ => false,
            })
    }
}

/// Whether a key's new value sends conversations, files or a secret to someone new.
pub fn sends_elsewhere(key: &str, value: &Value) -> bool {
    match key {
        "telegram.api_url" => value != Telegram::default().api_url.as_str(),
        "slack.api_url" => value != Slack::default().api_url.as_str(),
        "email.smtp_host" | "email.imap_host" => true,
        "email.smtp_tls" | "email.imap_tls" => value == "none",
        _ => key.ends_with("endpoint") || key.contains(".destination."),
    }
}

pub fn drops_an_approval(old: &Workflow, new: &Workflow) -> bool {
    let asks = |step: &Step| matches!(step.action, Action::Approval { .. });
    (old.steps.iter()).any(|(id, step)| asks(step) && !new.steps.get(id).is_some_and(asks))
}

/// Only a server knows its tools, so here the entries of lists are compared in their place.
pub fn mcp_key(old: &Project, new: &Project, place: &Place) -> bool {
    let (was, is) = (&old.permissions, &new.permissions);
    let (before, after) = (old.mcp.server(&place.entry), new.mcp.server(&place.entry));
    let is_now = |flag: fn(&McpServer) -> bool| after.is_some_and(flag);
    match place.key.as_str() {
        "permissions.allowedTools" => {
            has_mcp_entry_beyond(new, &is.allowed_tools, &was.allowed_tools)
        }
        "permissions.deniedTools" => has_mcp_entry_beyond(new, &was.denied_tools, &is.denied_tools),
        "permissions.requireApproval" => {
            has_mcp_entry_beyond(new, &was.require_approval, &is.require_approval)
        }
        "mcp.servers[].name" => before.is_none(),
        "mcp.servers[].host" => is_now(|server| server.host),
        "mcp.servers[].network" => is_now(|server| server.network),
        "mcp.servers[].timeout" | "mcp.servers[].start_timeout" | "mcp.servers[].memory" => false,
        // Another program or address now stands behind the same grant.
        key => key.starts_with("mcp.servers[].") && before.is_some() && after.is_some(),
    }
}

fn has_mcp_entry_beyond(project: &Project, entries: &[String], others: &[String]) -> bool {
    (entries.iter())
        .filter(|entry| {
            project
                .mcp
                .servers
                .iter()
                .any(|server| server.may_match(entry))
        })
        .any(|entry| !others.iter().any(|other| covers(other, entry)))
}

fn swarm_of<'t>(tree: &'t Tree, project: &Project) -> &'t Swarm {
    &tree.swarms[project.swarm_id()]
}

/// The lead stands in for a role that the swarm lacks.
fn acting<'s>(swarm: &'s Swarm, name: &str) -> &'s Role {
    swarm.role(name).unwrap_or(swarm.lead())
}

fn senders(project: &Project) -> &[u64] {
    project
        .telegram
        .as_ref()
        .map_or(&[], |bot| &bot.sender_allowlist)
}

fn slack_gains(old: &Project, new: &Project, list: fn(&Slack) -> &Vec<String>) -> bool {
    let had = |id| old.slack.iter().any(|app| list(app).contains(id));
    new.slack.iter().flat_map(list).any(|id| !had(id))
}

fn gained_tools(old: &Permissions, new: &Permissions) -> impl Iterator<Item = ToolName> {
    (ToolName::VARIANTS.iter().copied()).filter(|&tool| new.allows(tool) && !old.allows(tool))
}

fn gains(project: &Project, old: &Role, new: &Role) -> bool {
    gains_tool(project, old, new) || gains_network(project, old, new)
}

fn gains_tool(project: &Project, old: &Role, new: &Role) -> bool {
    let widest =
        (new.permissions.allowed_tools.as_ref()).unwrap_or(&project.permissions.allowed_tools);
    (old.permissions.allowed_tools.as_ref())
        .is_some_and(|was| has_mcp_entry_beyond(project, widest, was))
        || ToolName::VARIANTS.iter().any(|&tool| {
            project.permissions.allows(tool)
                && new.permissions.allows(tool)
                && !old.permissions.allows(tool)
        })
}

fn gains_network(project: &Project, old: &Role, new: &Role) -> bool {
    has_network(project, new) && !has_network(project, old)
}

fn has_network(project: &Project, role: &Role) -> bool {
    role.runtime.network.or(project.runtime.network) == Some(true)
}

fn reaches_further(old: &WebFetch, new: &WebFetch) -> bool {
    match &new.allowed_domains {
        Some(domains) => domains.iter().any(|domain| !old.allows_domain(domain)),
        None => old.allowed_domains.is_some(),
    }
}
