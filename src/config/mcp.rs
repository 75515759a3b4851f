//! `mcp`: the servers whose tools a project's agents may be given, and the rules for declaring one.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    ContainerLimits, IMAGE_PATTERN, Project, RuntimeOverride, SecretRef, Settings, Trust, check,
};
use crate::syntax::{At, Period, Report, Size, child, is_secret_name};

pub const MCP_PREFIX: &str = "mcp__";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    /// Each has a `url`, an `image`, or `host: true` with a `command`.
    pub servers: Vec<McpServer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    /// Its tools are named `mcp__<name>__<tool>`.
    #[schemars(regex(pattern = r"^[a-z0-9]+([_-][a-z0-9]+)*$"), length(max = 32))]
    pub name: String,
    /// The endpoint of a server that speaks Streamable HTTP.
    pub url: Option<Url>,
    /// The image in which a stdio server runs. It is never pulled.
    #[schemars(regex(pattern = IMAGE_PATTERN))]
    pub image: Option<String>,
    /// Runs a stdio server outside any container, with the daemon's own rights.
    #[serde(default)]
    pub host: bool,
    /// The program. Unset, the image's own.
    #[schemars(length(min = 1))]
    pub command: Option<String>,
    /// The program's arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// Gives the container a network.
    #[serde(default)]
    pub network: bool,
    /// Memory for the container. Unset, as for the project's shells.
    pub memory: Option<Size>,
    /// The program's environment. It inherits nothing from the daemon.
    #[serde(default)]
    pub env: BTreeMap<String, PlainValue>,
    /// HTTP headers for every request.
    #[serde(default)]
    pub headers: BTreeMap<String, PlainValue>,
    /// Secrets, by the name of the environment variable or HTTP header that carries each.
    #[serde(default)]
    pub secrets: BTreeMap<String, SecretValue>,
    /// Secrets that are added to the query of `url`, by the name of the parameter.
    #[serde(default)]
    pub query_secrets: BTreeMap<String, SecretValue>,
    /// The environment variable, or systemd credential, that holds an HTTP bearer token.
    pub bearer_token_env: Option<String>,
    /// The file that holds an HTTP bearer token.
    pub bearer_token_file: Option<PathBuf>,
    /// The longest that one call may take.
    #[serde(default = "one_minute")]
    pub timeout: Period,
    /// The longest that the server may take to start and list its tools.
    #[serde(default = "one_minute")]
    pub start_timeout: Period,
}

/// A value that is no secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlainValue(pub String);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretValue {
    /// The daemon's environment variable, or systemd credential, that holds it.
    pub value_env: Option<String>,
    /// The file that holds it.
    pub value_file: Option<PathBuf>,
}

fn one_minute() -> Period {
    Period::seconds(60)
}

impl Mcp {
    pub fn server(&self, name: &str) -> Option<&McpServer> {
        self.servers.iter().find(|server| server.name == name)
    }

    /// The server that a tool's full name points to.
    pub fn server_of(&self, tool: &str) -> Option<&McpServer> {
        self.server(tool.strip_prefix(MCP_PREFIX)?.split_once("__")?.0)
    }
}

impl McpServer {
    pub fn tool_prefix(&self) -> String {
        format!("{MCP_PREFIX}{}__", self.name)
    }

    /// Whether an entry of a tool list may cover one of its tools, which only the server knows.
    pub fn may_match(&self, entry: &str) -> bool {
        let prefix = self.tool_prefix();
        entry.starts_with(&prefix)
            || (entry.split_once('*')).is_some_and(|(start, _)| prefix.starts_with(start))
    }

    /// For a server that runs in a container.
    pub fn limits(&self, project: &Project, settings: &Settings) -> ContainerLimits {
        let own = RuntimeOverride {
            memory: self.memory,
            network: Some(self.network),
            ..RuntimeOverride::default()
        };
        (settings.runtime.shell_bounds(&project.runtime, &own)).container
    }

    pub fn bearer_token(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.bearer_token_env, &self.bearer_token_file)
    }

    pub fn named_secrets(&self) -> impl Iterator<Item = (&str, SecretRef)> {
        list_secret_references(&self.secrets)
    }

    pub fn list_query_secrets(&self) -> impl Iterator<Item = (&str, SecretRef)> {
        list_secret_references(&self.query_secrets)
    }

    pub(super) fn all_secrets(&self) -> impl Iterator<Item = SecretRef> {
        let named = self.named_secrets().chain(self.list_query_secrets());
        named.map(|(_, secret)| secret).chain(self.bearer_token())
    }
}

fn list_secret_references(
    secrets: &BTreeMap<String, SecretValue>,
) -> impl Iterator<Item = (&str, SecretRef)> {
    secrets.iter().filter_map(|(name, secret)| {
        let reference = SecretRef::from_keys(&secret.value_env, &secret.value_file)?;
        Some((name.as_str(), reference))
    })
}

pub(super) fn check_servers(project: &Project, trust: &Trust, report: &Report) {
    let mut names = HashSet::new();
    for (index, server) in project.mcp.servers.iter().enumerate() {
        let pointer = format!("/mcp/servers/{index}");
        let name = format!("{pointer}/name");
        if !names.insert(&server.name) {
            check::name_is_taken(&pointer, "server", &server.name, report);
        }
        if report.has_errors_under(&pointer) {
            continue;
        }
        check_kind(&pointer, server, trust, report);
        check_values(&pointer, server, trust, report);
        if !(project.permissions.allowed_tools.iter()).any(|entry| server.may_match(entry)) {
            let message = format!("no tool of the server `{}` is allowed", server.name);
            let hint = format!(
                "add \"{}*\" to permissions.allowedTools",
                server.tool_prefix()
            );
            report.warning("server-unused", At::Value(&name), message, hint);
        }
    }
}

fn check_kind(pointer: &str, server: &McpServer, trust: &Trust, report: &Report) {
    let (kind, usable): (&str, &[&str]) = match (&server.url, &server.image, &server.command) {
        (Some(_), ..) => (
            "url",
            &[
                "headers",
                "query_secrets",
                "bearer_token_env",
                "bearer_token_file",
            ],
        ),
        (_, Some(_), _) => (
            "image",
            &["image", "command", "args", "env", "network", "memory"],
        ),
        (_, _, Some(_)) if server.host => ("host", &["host", "command", "args", "env"]),
        _ => {
            let message = format!("the server `{}` does not say where it runs", server.name);
            let hint = "give a `url`, or an `image` to run it in, or a `command` with `host: true`";
            report.error(
                "missing-key",
                At::Value(&format!("{pointer}/name")),
                message,
                hint,
            );
            return;
        }
    };
    let given = [
        ("image", server.image.is_some()),
        ("host", server.host),
        ("command", server.command.is_some()),
        ("args", !server.args.is_empty()),
        ("env", !server.env.is_empty()),
        ("network", server.network),
        ("memory", server.memory.is_some()),
        ("headers", !server.headers.is_empty()),
        ("query_secrets", !server.query_secrets.is_empty()),
        ("bearer_token_env", server.bearer_token_env.is_some()),
        ("bearer_token_file", server.bearer_token_file.is_some()),
    ];
    for (key, _) in given
        .iter()
        .filter(|(key, is_set)| *is_set && !usable.contains(key))
    {
        let message = format!("`{key}` has no effect on a server with `{kind}`");
        report.error(
            "key-conflict",
            At::Key(&format!("{pointer}/{key}")),
            message,
            "remove one of the two",
        );
    }
    if kind == "host"
        && matches!(
            trust,
            Trust::Git {
                allow_host_commands: false,
                ..
            }
        )
    {
        report.error(
            "host-command",
            At::Key(&format!("{pointer}/host")),
            "a tree from git may run commands on the host only with --allow-host-commands",
            "give the server an `image`, or pass the flag",
        );
    }
}

fn check_values(pointer: &str, server: &McpServer, trust: &Trust, report: &Report) {
    check::memory(&format!("{pointer}/memory"), server.memory, report);
    let stem = format!("{pointer}/bearer_token");
    check::secret(
        &stem,
        &server.bearer_token_env,
        &server.bearer_token_file,
        trust,
        report,
    );
    let plain = (server.env.keys().map(|name| ("env", name)))
        .chain(server.headers.keys().map(|name| ("headers", name)));
    let mut seen = HashSet::new();
    if server.url.is_some() && server.bearer_token().is_some() {
        seen.insert("authorization".to_owned());
    }
    for (section, name) in plain.chain(server.secrets.keys().map(|name| ("secrets", name))) {
        let at = child(&format!("{pointer}/{section}"), name);
        let (what, sign, folded) = match server.url {
            Some(_) => ("an HTTP header", '-', name.to_ascii_lowercase()),
            None => ("an environment variable", '_', name.clone()),
        };
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == sign)
        {
            let message = format!("`{name}` cannot name {what}");
            report.error(
                "bad-value",
                At::Key(&at),
                message,
                format!("use letters, digits and `{sign}`"),
            );
        } else if section != "secrets" && is_secret_name(name) {
            let hint = format!(
                "move it to `secrets`, as in `{name}: {{ value_file: /run/secrets/name }}`"
            );
            report.error(
                "inline-secret",
                At::Key(&at),
                format!("`{name}` is a secret, and the tree holds none"),
                hint,
            );
        } else if !seen.insert(folded) {
            report.error(
                "duplicate-name",
                At::Key(&at),
                format!("`{name}` is set twice"),
                "keep one",
            );
        } else if section == "secrets" {
            check_secret_value(&at, name, &server.secrets[name], trust, report);
        }
    }
    for (name, secret) in &server.query_secrets {
        let at = child(&format!("{pointer}/query_secrets"), name);
        check_secret_value(&at, name, secret, trust, report);
    }
}

fn check_secret_value(at: &str, name: &str, secret: &SecretValue, trust: &Trust, report: &Report) {
    let SecretValue {
        value_env,
        value_file,
    } = secret;
    check::secret(&format!("{at}/value"), value_env, value_file, trust, report);
    if value_env.is_none() && value_file.is_none() {
        let message = format!("`{name}` names no secret");
        report.error(
            "missing-key",
            At::Key(at),
            message,
            "add `value_env` or `value_file`",
        );
    }
}
