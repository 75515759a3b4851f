//! The intent judge: how risky a tool call is. It gives opinions, and the gate acts on them.

mod refiner;
mod shell;

use serde_json::Value;
use url::{Host, Url};

pub use self::refiner::{Case, Refiner};
use crate::{
    config::{MCP_PREFIX, Risk},
    store::Verdict,
};

pub struct Intent<'a> {
    pub tool: &'a str,
    /// Null if they are not JSON.
    pub arguments: &'a Value,
    /// The guard found a credential in the arguments.
    pub carries_credential: bool,
    pub shell_has_network: bool,
    /// An MCP server says so. Such hints can raise a risk, and never lower it.
    pub marked_destructive: bool,
}

type Assessment = (Risk, &'static str);

/// A longer address may be carrying data out.
const LONGEST_USUAL_URL: usize = 512;

pub fn assess(intent: &Intent<'_>) -> Verdict {
    let text = |name: &str| intent.arguments[name].as_str().unwrap_or_default();
    let is_mcp = intent.tool.starts_with(MCP_PREFIX);
    let leaves = is_mcp
        || matches!(intent.tool, "web_fetch" | "send_email")
        || (intent.tool == "run_shell" && intent.shell_has_network);
    let (risk, reason) = match intent.tool {
        _ if intent.carries_credential && leaves => {
            (Risk::Critical, "it may send a credential outside")
        }
        _ if intent.carries_credential => (Risk::High, "its arguments hold a credential"),
        "run_shell" => shell::assess(text("command"), intent.shell_has_network),
        "web_fetch" => fetch(text("url")),
        "file_write" | "file_edit" => write(text("path")),
        "file_read" | "file_search" if shell::names_a_key_file(text("path")) => {
            (Risk::Medium, "it reads a file that may hold credentials")
        }
        "file_read" | "file_list" | "file_search" | "current_time" | "tool_search"
        | "memory_search" | "get_task_status" | "list_tasks" | "list_artifacts"
        | "read_artifact" | "read_document" | "read_step_result" | "list_reminders" => {
            (Risk::Low, "it only reads")
        }
        "render_document" | "send_artifact" => (Risk::Low, "its files go only to whoever asked"),
        "create_task" | "delegate" => (Risk::Low, "it starts a task, whose own calls are judged"),
        "set_reminder" => (Risk::Low, "it only schedules a reminder"),
        "cancel_task" | "cancel_reminder" => (Risk::Medium, "it stops work that someone asked for"),
        "memory_save" | "save_artifact" => (Risk::Medium, "what it saves outlasts this work"),
        "memory_forget" => (Risk::High, "it deletes from memory, which cannot be undone"),
        "send_email" => (Risk::High, "it sends mail, which cannot be taken back"),
        _ if is_mcp => outside_tool(intent),
        _ => (Risk::Medium, "no rule knows this tool"),
    };
    Verdict::new(risk, reason)
}

fn write(path: &str) -> Assessment {
    if path.starts_with("/_self/") {
        (Risk::Medium, "what it saves outlasts this work")
    } else if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        (Risk::Medium, "its path may lead out of the workspace")
    } else {
        (Risk::Low, "it changes a file in the workspace")
    }
}

fn fetch(url: &str) -> Assessment {
    let Ok(url) = Url::parse(url) else {
        return (Risk::Medium, "its address cannot be read");
    };
    let is_internal = |name: &str| {
        let name = name.trim_end_matches('.');
        !name.contains('.')
            || [".localhost", ".local", ".internal"]
                .iter()
                .any(|end| name.ends_with(end))
    };
    match url.host() {
        Some(Host::Domain(name)) if is_internal(name) => (Risk::High, "it names an internal host"),
        Some(Host::Domain(_)) if url.as_str().len() > LONGEST_USUAL_URL => {
            (Risk::High, "its long address may carry data out")
        }
        Some(Host::Domain(_)) => (Risk::Medium, "it contacts a web site"),
        _ => (Risk::High, "it goes to a bare address, not to a named site"),
    }
}

/// Nothing is known of an MCP tool but its name, so none is of low risk.
fn outside_tool(intent: &Intent<'_>) -> Assessment {
    const DESTROYS: &[&str] = &[
        "delete",
        "remove",
        "drop",
        "destroy",
        "purge",
        "truncate",
        "wipe",
        "erase",
        "revoke",
        "terminate",
        "kill",
    ];
    const COMMITS: &[&str] = &[
        "send", "publish", "post", "pay", "transfer", "purchase", "deploy", "merge", "push",
        "exec", "execute", "eval",
    ];
    let own_name = intent.tool.splitn(3, "__").last().unwrap_or_default();
    let words = crate::mcp::words(own_name);
    let has = |verbs: &[&str]| words.iter().any(|word| verbs.contains(&word.as_str()));
    if intent.marked_destructive || has(DESTROYS) {
        (Risk::High, "it may destroy data on an MCP server")
    } else if has(COMMITS) {
        (
            Risk::High,
            "it may act outside in a way that cannot be taken back",
        )
    } else {
        (Risk::Medium, "it calls an MCP server")
    }
}
