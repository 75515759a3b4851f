//! How each key takes effect while the daemon runs. A test fails for a key that is not here.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FileKind;

/// In rising order of what is disturbed.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum Applied {
    #[strum(to_string = "read at next use")]
    AtNextUse,
    #[strum(to_string = "reschedules")]
    Reschedules,
    #[strum(to_string = "applies retention")]
    AppliesRetention,
    #[strum(to_string = "embeds memory again")]
    EmbedsAgain,
    #[strum(to_string = "refills the pool")]
    RefillsPool,
    #[strum(to_string = "proves the image")]
    ProvesImage,
    #[strum(to_string = "replaces the listener")]
    ReplacesListener,
    #[strum(to_string = "reconnects the channel")]
    ReconnectsChannel,
    #[strum(to_string = "restarts the MCP server")]
    RestartsServer,
}

/// Stands for every key of a file that is taken as a whole.
const WHOLE_FILE: &str = "*";

#[rustfmt::skip]
const TABLE: &[(FileKind, Applied, &[&str])] = &[
    (FileKind::Settings, Applied::ReplacesListener, &["server.address"]),
    (FileKind::Settings, Applied::AtNextUse, &["server.public_url"]),
    (FileKind::Settings, Applied::EmbedsAgain, &["memory.embedding_model"]),
    (FileKind::Settings, Applied::AtNextUse, &[
        "memory.embedding_endpoint", "memory.embedding_api_key_env", "memory.embedding_api_key_file",
    ]),
    (FileKind::Settings, Applied::ProvesImage, &["runtime.image"]),
    (FileKind::Settings, Applied::RefillsPool, &[
        "sandbox_tools.max_concurrent",
        "sandbox_tools.limits.render", "sandbox_tools.limits.document",
        "sandbox_tools.limits.pdf", "sandbox_tools.limits.image_ocr",
        "sandbox_tools.limits.video", "sandbox_tools.limits.audio",
        "sandbox_tools.limits.voice_stt", "sandbox_tools.limits.voice_tts",
        "sandbox_tools.cpus.render", "sandbox_tools.cpus.document",
        "sandbox_tools.cpus.pdf", "sandbox_tools.cpus.image_ocr",
        "sandbox_tools.cpus.video", "sandbox_tools.cpus.audio",
        "sandbox_tools.cpus.voice_stt", "sandbox_tools.cpus.voice_tts",
    ]),
    (FileKind::Settings, Applied::AtNextUse, &[
        "chat.provider", "chat.endpoint", "chat.model", "chat.api_key_env", "chat.api_key_file",
        "chat.max_tokens", "chat.max_tokens_field", "chat.max_tool_rounds", "chat.turn_timeout",
        "chat.stall_timeout", "chat.max_history", "chat.max_concurrent", "chat.outage_timeout",
        "models.providers[].name", "models.providers[].protocol", "models.providers[].endpoint",
        "models.providers[].api_key_env", "models.providers[].api_key_file",
        "models.providers[].max_tokens_field", "models.providers[].max_concurrent",
        "models.catalog[].name", "models.catalog[].provider", "models.catalog[].model",
        "models.catalog[].context_window", "models.catalog[].max_tokens",
        "models.catalog[].reasoning_effort", "models.catalog[].vision", "models.catalog[].fallback",
        "models.catalog[].price.input", "models.catalog[].price.output",
        "models.catalog[].price.cache_read", "models.catalog[].price.cache_write",
        "runtime.memory", "runtime.cpus", "runtime.pids", "runtime.command_timeout",
        "runtime.workspace_size", "runtime.artifact_quota",
        "runtime.max_shells", "runtime.idle_timeout",
        "sandbox_tools.timeouts.render", "sandbox_tools.timeouts.document",
        "sandbox_tools.timeouts.pdf", "sandbox_tools.timeouts.image_ocr",
        "sandbox_tools.timeouts.video", "sandbox_tools.timeouts.audio",
        "sandbox_tools.timeouts.voice_stt", "sandbox_tools.timeouts.voice_tts",
        "sandbox_tools.max_input_bytes",
        "extractors.audio.model_path", "extractors.audio.language", "extractors.ocr.languages",
        "voice.stt.model", "voice.stt.language", "voice.tts.model",
        "tasks.max_concurrent", "tasks.max_tool_rounds", "tasks.max_delegation_depth",
        "tasks.max_children", "tasks.outage_timeout",
        "reconcile.resync_interval", "reconcile.notify.project",
        "reconcile.notify.destination.telegram", "reconcile.notify.destination.slack",
        "reconcile.notify.destination.email",
    ]),
    (FileKind::Project, Applied::ReconnectsChannel, &[
        "telegram.bot_token_env", "telegram.bot_token_file", "telegram.api_url",
        "slack.bot_token_env", "slack.bot_token_file", "slack.app_token_env", "slack.app_token_file",
        "slack.api_url",
    ]),
    (FileKind::Settings, Applied::AtNextUse, &[
        "intentjudge.enforce", "intentjudge.approval_timeout", "intentjudge.refine",
        "intentjudge.refiner_model", "intentjudge.refine_from",
    ]),
    (FileKind::Project, Applied::AtNextUse, &["permissions.requireApproval", "mcp.servers[].timeout"]),
    (FileKind::Project, Applied::RestartsServer, &[
        "mcp.servers[].name", "mcp.servers[].url", "mcp.servers[].image", "mcp.servers[].host",
        "mcp.servers[].command", "mcp.servers[].args", "mcp.servers[].network",
        "mcp.servers[].memory", "mcp.servers[].start_timeout",
        "mcp.servers[].bearer_token_env", "mcp.servers[].bearer_token_file",
        // A plan shows each of these mappings whole; the reference shows its entries.
        "mcp.servers[].env", "mcp.servers[].env.<id>",
        "mcp.servers[].headers", "mcp.servers[].headers.<id>",
        "mcp.servers[].secrets", "mcp.servers[].secrets.<id>.value_env",
        "mcp.servers[].secrets.<id>.value_file",
        "mcp.servers[].query_secrets", "mcp.servers[].query_secrets.<id>.value_env",
        "mcp.servers[].query_secrets.<id>.value_file",
    ]),
    (FileKind::Project, Applied::ProvesImage, &["runtime.image"]),
    (FileKind::Project, Applied::Reschedules, &[
        "timezone", "schedules[].name", "schedules[].cron", "schedules[].timezone",
    ]),
    (FileKind::Project, Applied::AtNextUse, &[
        "projectId", "displayName", "defaultWorkflowId", "swarmId", "adaptiveCandidateWorkflows",
        "defaultPriority", "maxConcurrentTasks",
        "permissions.allowedTools", "permissions.deniedTools",
        "chat.system_prefix", "chat.model",
        "budget.daily.soft_cost", "budget.daily.hard_cost",
        "budget.daily.soft_tokens", "budget.daily.hard_tokens",
        "budget.monthly.soft_cost", "budget.monthly.hard_cost",
        "budget.monthly.soft_tokens", "budget.monthly.hard_tokens",
        "runtime.memory", "runtime.cpus", "runtime.pids", "runtime.command_timeout",
        "runtime.network",
        "chat.disclosure", "chat.messages_per_minute",
        "slack.signing_secret_env", "slack.signing_secret_file", "slack.sender_allowlist",
        "slack.channel_allowlist", "schedules[].destination.slack", "schedules[].destination.email",
        "telegram.sender_allowlist",
        "schedules[].prompt", "schedules[].workflow", "schedules[].destination.telegram",
        "web_fetch.allowed_domains", "web_fetch.allow_private_addresses",
    ]),
    (FileKind::Project, Applied::ReconnectsChannel, &[
        "email.smtp_host", "email.smtp_port", "email.smtp_tls", "email.smtp_username",
        "email.smtp_password_env", "email.smtp_password_file", "email.from_address",
        "email.imap_host", "email.imap_port", "email.imap_tls", "email.imap_username",
        "email.imap_password_env", "email.imap_password_file", "email.imap_mailbox",
        "email.imap_poll_interval",
    ]),
    (FileKind::Project, Applied::AtNextUse, &[
        "email.attachment_size_cap_bytes", "email.authserv_id",
        "email.allow_unauthenticated_senders", "email.sender_allowlist",
        "email.recipient_allowlist", "email.max_incoming_size", "email.max_replies_per_hour",
    ]),
    (FileKind::Settings, Applied::AppliesRetention, &[
        "retention.tasks", "retention.conversations", "retention.audit", "retention.usage",
        "retention.generations",
    ]),
    (FileKind::Project, Applied::AppliesRetention, &[
        "retention.tasks", "retention.conversations", "retention.audit", "retention.usage",
    ]),
    (FileKind::Swarm, Applied::ProvesImage, &["roles[].runtime.image"]),
    (FileKind::Swarm, Applied::AtNextUse, &[
        "swarmId", "leadRole", "rolePrelude",
        "roles[].name", "roles[].description", "roles[].prompt", "roles[].model",
        "roles[].modelFallback", "roles[].maxTokens", "roles[].outputSchema",
        "roles[].runtime.memory", "roles[].runtime.cpus", "roles[].runtime.pids",
        "roles[].runtime.command_timeout", "roles[].runtime.network",
        "roles[].permissions.allowedTools",
    ]),
    // A task takes a workflow's whole text when it is created, and keeps it.
    (FileKind::Workflow, Applied::AtNextUse, &[WHOLE_FILE]),
];

impl Applied {
    /// For a key that holds a value, written like `schedules[].cron`. A section has none.
    pub fn of(kind: FileKind, key: &str) -> Option<Self> {
        (TABLE.iter())
            .find(|(of, _, keys)| *of == kind && (keys.contains(&key) || *keys == [WHOLE_FILE]))
            .map(|(_, applied, _)| *applied)
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn every_key_in_the_schemas_has_a_declared_way_of_being_applied() {
        for &kind in FileKind::VARIANTS {
            let keys = kind.keys();
            assert!(keys.len() > 10);
            for (key, _) in keys {
                assert!(
                    Applied::of(kind, &key).is_some(),
                    "add the {kind} key `{key}` to TABLE"
                );
            }
        }
    }
}
