//! The rules within one file that a schema cannot state.

use std::{collections::HashSet, path::PathBuf};

use strum::VariantArray;

use super::{
    Feature, MCP_PREFIX, Mcp, Project, Settings, Slack, Telegram, ToolName, Trust,
    host_file::HostFile, mcp, permissions::covers,
};
use crate::{
    syntax::{At, Report, Size, looks_like_secret},
    workflow::{Action, Workflow},
};

/// Podman's own floor. A smaller value is nearly always a number that lacks its unit.
const LEAST_MEMORY: Size = Size::mib(6);

/// The variables and credentials with which the daemon reaches git, its database and its bucket.
const DAEMONS_OWN_SECRETS: [&str; 8] = [
    "VORNIK_GIT",
    "git-*",
    "VORNIK_DATABASE_URL",
    "PGPASSWORD",
    "database-url-file",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "blobs-credentials-file",
];

pub fn settings(settings: &Settings, trust: &Trust, report: &Report) {
    let chat = &settings.chat;
    let is_declared = (chat.model.as_deref()).is_some_and(|name| settings.declared(name).is_some());
    if !report.has_errors_under("/chat")
        && !is_declared
        && chat.endpoint.is_some() != chat.model.is_some()
    {
        let (given, missing, example) = match chat.model {
            Some(_) => ("model", "endpoint", "http://127.0.0.1:11434/v1"),
            None => ("endpoint", "model", "qwen3"),
        };
        report.error(
            "missing-key",
            At::Key(&format!("/chat/{given}")),
            format!("`chat.{given}` needs `chat.{missing}`"),
            format!("add it, as in `{missing}: {example}`"),
        );
    }
    secret(
        "/chat/api_key",
        &chat.api_key_env,
        &chat.api_key_file,
        trust,
        report,
    );
    embeddings(&settings.memory, trust, report);
    super::model_rules::settings(settings, trust, report);
    memory("/runtime/memory", Some(settings.runtime.memory), report);
    for &feature in Feature::VARIANTS {
        let limit = settings.sandbox_tools.limits.get(feature);
        memory(&format!("/sandbox_tools/limits/{feature}"), limit, report);
    }
    super::media::check_model_paths(settings, trust, report);
}

fn embeddings(memory: &super::MemorySettings, trust: &Trust, report: &Report) {
    let (env, file) = (
        &memory.embedding_api_key_env,
        &memory.embedding_api_key_file,
    );
    secret("/memory/embedding_api_key", env, file, trust, report);
    let is_whole = memory.embedding_endpoint.is_some() && memory.embedding_model.is_some();
    if !is_whole
        && *memory != super::MemorySettings::default()
        && !report.has_errors_under("/memory")
    {
        let message = "`memory` needs both `embedding_endpoint` and `embedding_model`";
        report.error(
            "missing-key",
            At::Key("/memory"),
            message,
            "add what is missing, or remove the block",
        );
    }
}

pub fn project(id: &str, project: &Project, trust: &Trust, report: &Report) {
    own_id("projectId", project.project_id.as_deref(), id, report);
    for (key, entries) in project.permissions.lists() {
        tool_list(
            &format!("/permissions/{key}"),
            entries,
            Some(&project.mcp),
            report,
        );
    }
    mcp::check_servers(project, trust, report);
    memory("/runtime/memory", project.runtime.memory, report);
    if let Some(bot) = &project.telegram {
        telegram(bot, trust, report);
    }
    if let Some(app) = &project.slack {
        slack(app, trust, report);
    }
    if !project.chat.disclosure.contains(char::is_alphanumeric)
        && !report.has_errors_under("/chat/disclosure")
    {
        let hint = "reword it, or remove the key to get the usual notice";
        report.error(
            "bad-value",
            At::Value("/chat/disclosure"),
            "the disclosure has no words",
            hint,
        );
    }
    if let Some(email) = &project.email {
        email.check(trust, report);
    }
    let mut names = HashSet::new();
    for (index, schedule) in project.schedules.iter().enumerate() {
        if !names.insert(&schedule.name) {
            name_is_taken(
                &format!("/schedules/{index}"),
                "schedule",
                &schedule.name,
                report,
            );
        }
    }
    domains(
        project
            .web_fetch
            .allowed_domains
            .as_deref()
            .unwrap_or_default(),
        report,
    );
}

fn domains(domains: &[String], report: &Report) {
    for (index, domain) in domains.iter().enumerate() {
        if domain.contains('*') || domain.starts_with('.') || url::Host::parse(domain).is_err() {
            let at = At::Value(&format!("/web_fetch/allowed_domains/{index}"));
            let hint = "write a bare name such as example.com, which covers its subdomains";
            report.error("bad-value", at, format!("`{domain}` is not a domain"), hint);
        }
    }
}

fn telegram(bot: &Telegram, trust: &Trust, report: &Report) {
    let (env, file) = (&bot.bot_token_env, &bot.bot_token_file);
    secret("/telegram/bot_token", env, file, trust, report);
    if bot.bot_token().is_none() && !report.has_errors_under("/telegram") {
        let at = At::Key("/telegram");
        let hint = "add `bot_token_env` or `bot_token_file`";
        report.error("missing-key", at, "`telegram` names no token", hint);
    }
}

fn slack(app: &Slack, trust: &Trust, report: &Report) {
    for (stem, env, file) in [
        ("/slack/bot_token", &app.bot_token_env, &app.bot_token_file),
        ("/slack/app_token", &app.app_token_env, &app.app_token_file),
        (
            "/slack/signing_secret",
            &app.signing_secret_env,
            &app.signing_secret_file,
        ),
    ] {
        secret(stem, env, file, trust, report);
    }
    if report.has_errors_under("/slack") {
        return;
    }
    let at = At::Key("/slack");
    let can_receive = app.app_token().or(app.signing_secret()).is_some();
    if app.bot_token().is_none() {
        let hint = "add `bot_token_env` or `bot_token_file`";
        report.error("missing-key", at, "`slack` names no bot token", hint);
    } else if !can_receive && !app.sender_allowlist.is_empty() {
        let hint =
            "add `app_token_env` for Socket Mode, or `signing_secret_env` for the Events API";
        report.error(
            "missing-key",
            at,
            "`slack` allows senders, but has no way to hear them",
            hint,
        );
    }
}

/// The workflow parser knows no tools, so the names in tool steps are checked here.
pub fn workflow(workflow: &Workflow, report: &Report) {
    for (id, step) in &workflow.steps {
        if let Action::Tool { tool, .. } = &step.action
            && !tool.is_empty()
            && !tool.starts_with(MCP_PREFIX)
        {
            let pointer = format!("/steps/{id}/tool");
            tool_name(&pointer, tool, report);
            if tool.parse().is_ok_and(|it: ToolName| !it.works_in_steps()) {
                report.error(
                    "chat-only-tool",
                    At::Value(&pointer),
                    format!("`{tool}` works only in a chat, so no step can call it"),
                    "a step starts tasks with `delegate`, and delivers files from artifacts/out/",
                );
            }
        }
    }
}

/// Ids end up in paths, URLs and container labels.
pub fn is_id(id: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_allowed = |c: char| is_plain(c) || c == '-' || c == '_';
    id.len() <= 64 && id.starts_with(is_plain) && id.chars().all(is_allowed)
}

pub fn file_id(id: &str, report: &Report) {
    if !is_id(id) {
        report.error(
            "id-invalid",
            At::Position(1, 1),
            format!("the file's name gives the id `{id}`, which is not allowed"),
            "rename the file: up to 64 of a-z, 0-9, `-` and `_`, starting with a letter or digit",
        );
    }
}

pub fn own_id(key: &str, declared: Option<&str>, id: &str, report: &Report) {
    if let Some(declared) = declared.filter(|&declared| declared != id) {
        report.error(
            "id-mismatch",
            At::Value(&format!("/{key}")),
            format!("`{key}` is `{declared}`, but the file's name gives `{id}`"),
            format!("remove `{key}`, or rename the file"),
        );
    }
}

/// `entry` is the pointer to an item of a list, whose `name` an earlier item has.
pub fn name_is_taken(entry: &str, kind: &str, name: &str, report: &Report) {
    let message = format!("there is already a {kind} `{name}`");
    let at = At::Value(&format!("{entry}/name"));
    report.error("duplicate-name", at, message, "rename one");
}

/// A swarm may serve many projects, so it is checked without `mcp`.
pub fn tool_list(pointer: &str, entries: &[String], mcp: Option<&Mcp>, report: &Report) {
    for (index, entry) in entries.iter().enumerate() {
        let may_be_mcp = match mcp {
            Some(mcp) => {
                report.has_errors_under("/mcp")
                    || mcp.servers.iter().any(|server| server.may_match(entry))
            }
            None => entry.starts_with(MCP_PREFIX),
        };
        if may_be_mcp || ToolName::VARIANTS.iter().any(|tool| tool.matches(entry)) {
            continue;
        }
        let pointer = format!("{pointer}/{index}");
        let server = (entry.strip_prefix(MCP_PREFIX)).and_then(|rest| rest.split_once("__"));
        if let Some(((name, _), mcp)) = server.filter(|(name, _)| !name.contains('*')).zip(mcp) {
            let known = mcp.servers.iter().map(|server| server.name.as_str());
            let message = format!("there is no server `{name}` in mcp.servers");
            report.unknown("unknown-server", At::Value(&pointer), message, name, known);
        } else if entry.contains('*') {
            let message = format!("`{entry}` matches no tool");
            report.warning(
                "pattern-unused",
                At::Value(&pointer),
                message,
                "correct or remove it",
            );
        } else {
            tool_name(&pointer, entry, report);
        }
    }
}

fn tool_name(pointer: &str, name: &str, report: &Report) {
    if name.parse::<ToolName>().is_err() {
        let tools = ToolName::VARIANTS.iter().map(<&str>::from);
        report.unknown(
            "unknown-tool",
            At::Value(pointer),
            format!("unknown tool `{name}`"),
            name,
            tools,
        );
    }
}

pub fn memory(pointer: &str, size: Option<Size>, report: &Report) {
    if let Some(size) = size.filter(|&size| size < LEAST_MEMORY) {
        let message = format!("a container needs at least {LEAST_MEMORY} of memory, not {size}");
        report.error(
            "bad-value",
            At::Value(pointer),
            message,
            "give a unit, as in 512MiB",
        );
    }
}

/// `stem` is the pointer to the pair of keys, without `_env` or `_file`.
pub(super) fn secret(
    stem: &str,
    env: &Option<String>,
    file: &Option<PathBuf>,
    trust: &Trust,
    report: &Report,
) {
    let key = stem.rsplit('/').next().unwrap_or(stem);
    let file_pointer = format!("{stem}_file");
    if env.is_some() && file.is_some() {
        let message = format!("`{key}_env` and `{key}_file` are both set");
        report.error(
            "secret-conflict",
            At::Key(&file_pointer),
            message,
            "keep one",
        );
    }
    if let Some(name) = env.as_deref().filter(|name| !is_variable_name(name)) {
        let hint = match name.starts_with('$') {
            true => "write the variable's name alone, without `$` or braces",
            false => "keep the secret in an environment variable, and write only its name here",
        };
        let message = format!("`{key}_env` is not the name of an environment variable");
        report.error(
            "inline-secret",
            At::Value(&format!("{stem}_env")),
            message,
            hint,
        );
    }
    let is_reserved = |name: &&str| DAEMONS_OWN_SECRETS.iter().any(|own| covers(own, name));
    if let Some(name) = env.as_deref().filter(is_reserved)
        && *trust != Trust::Local
    {
        report.error(
            "secret-reserved",
            At::Value(&format!("{stem}_env")),
            format!("a tree from git may not name `{name}`"),
            "rename the secret: this name is for the daemon's own git remote, database or bucket",
        );
    }
    if let Some(path) = file {
        HostFile::Secret.check(&file_pointer, path, trust, report);
    }
}

/// `-` and `.` are for systemd credentials.
fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && !looks_like_secret(name)
}
