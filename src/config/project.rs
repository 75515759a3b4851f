//! `projects/<id>.yaml`: one project, the unit of isolation.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::{
    BUNDLED_SWARM, Budget, Destination, Email, ID_PATTERN, Mcp, McpServer, Permissions,
    RuntimeOverride, SecretRef, Slack,
};

/// One project. Its id is the file's name; an empty mapping is a valid project.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    /// The project's id. If given, it must equal the file's name.
    #[serde(rename = "projectId")]
    pub project_id: Option<String>,
    /// The name by which the agent knows itself.
    #[serde(rename = "displayName")]
    pub display_name: Option<String>,
    /// The workflow of a task that names none.
    #[serde(rename = "defaultWorkflowId")]
    pub default_workflow_id: String,
    /// The team of roles. Unset, the bundled swarm.
    #[serde(rename = "swarmId")]
    pub swarm_id: Option<String>,
    /// The workflows that a task may delegate to. Empty, every one that does not itself route.
    #[serde(rename = "adaptiveCandidateWorkflows")]
    pub adaptive_candidate_workflows: Vec<String>,
    /// The priority of a task that names none. Higher runs first, within the project.
    #[serde(rename = "defaultPriority")]
    #[schemars(range(min = 0, max = 100))]
    pub default_priority: u8,
    /// How many of this project's tasks run at once, on all nodes together.
    #[serde(rename = "maxConcurrentTasks")]
    #[schemars(range(min = 1))]
    pub max_concurrent_tasks: u32,
    /// The IANA time zone of schedules and reminders, such as `Europe/Prague`.
    #[schemars(extend("format" = "time-zone"))]
    pub timezone: String,
    /// Which tools the project's agents may call.
    pub permissions: Permissions,
    /// The MCP servers whose tools the project may allow.
    pub mcp: Mcp,
    /// How the project's agent chats.
    pub chat: ProjectChat,
    /// How much the project's agents may spend on models.
    pub budget: Budget,
    /// How long the project's finished work is kept.
    pub retention: super::ProjectRetention,
    /// The project's own image and limits for containers.
    pub runtime: RuntimeOverride,
    /// The project's Telegram bot.
    pub telegram: Option<Telegram>,
    /// The project's Slack app.
    pub slack: Option<Slack>,
    /// The project's mail account.
    pub email: Option<Email>,
    /// Tasks that start by the clock.
    pub schedules: Vec<Schedule>,
    /// Where the `web_fetch` tool may go.
    pub web_fetch: WebFetch,
}

impl Default for Project {
    fn default() -> Self {
        Self {
            project_id: None,
            display_name: None,
            default_workflow_id: "quick-task".into(),
            swarm_id: None,
            adaptive_candidate_workflows: Vec::new(),
            default_priority: 50,
            max_concurrent_tasks: 4,
            timezone: "UTC".into(),
            permissions: Permissions::default(),
            mcp: Mcp::default(),
            chat: ProjectChat::default(),
            budget: Budget::default(),
            retention: Default::default(),
            runtime: RuntimeOverride::default(),
            telegram: None,
            slack: None,
            email: None,
            schedules: Vec::new(),
            web_fetch: WebFetch::default(),
        }
    }
}

impl Project {
    pub fn swarm_id(&self) -> &str {
        self.swarm_id.as_deref().unwrap_or(BUNDLED_SWARM)
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = SecretRef> {
        (self.telegram.iter().filter_map(Telegram::bot_token))
            .chain(self.slack.iter().flat_map(Slack::secrets))
            .chain(self.email.iter().flat_map(Email::secrets))
            .chain(self.mcp.servers.iter().flat_map(McpServer::all_secrets))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectChat {
    /// Says that an AI system is writing: once in each Telegram or Slack chat, and at the end of every email.
    #[schemars(length(min = 1, max = 1000))]
    pub disclosure: String,
    /// How many messages of one sender are answered in a minute. 0 sets no limit.
    pub messages_per_minute: u32,
    /// Text put at the start of the system prompt in chat.
    pub system_prefix: Option<String>,
    /// The project's model, in place of the daemon's `chat.model`.
    #[schemars(length(min = 1))]
    pub model: Option<String>,
}

impl Default for ProjectChat {
    fn default() -> Self {
        Self {
            disclosure: "This assistant is an AI system. Its messages and files are AI-generated."
                .into(),
            messages_per_minute: 60,
            system_prefix: None,
            model: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Telegram {
    /// The environment variable, or systemd credential, that holds the bot's token.
    pub bot_token_env: Option<String>,
    /// The file that holds the bot's token.
    pub bot_token_file: Option<PathBuf>,
    /// The numeric ids of the people who may talk to the bot. Empty admits nobody.
    pub sender_allowlist: Vec<u64>,
    /// The Bot API server.
    pub api_url: Url,
}

impl Default for Telegram {
    fn default() -> Self {
        Self {
            bot_token_env: None,
            bot_token_file: None,
            sender_allowlist: Vec::new(),
            api_url: Url::parse("https://api.telegram.org").expect("a constant URL"),
        }
    }
}

impl Telegram {
    /// The loader refuses a block that names no token.
    pub fn bot_token(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.bot_token_env, &self.bot_token_file)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// Names the schedule within its project.
    #[schemars(regex(pattern = ID_PATTERN))]
    pub name: String,
    /// When to run: minute, hour, day of month, month, day of week.
    #[schemars(extend("format" = "cron"))]
    pub cron: String,
    /// The IANA time zone of `cron`. Unset, the project's.
    #[schemars(extend("format" = "time-zone"))]
    pub timezone: Option<String>,
    /// What the task is asked to do.
    #[schemars(length(min = 1))]
    pub prompt: String,
    /// The task's workflow. Unset, the project's default.
    pub workflow: Option<String>,
    /// Where outputs and the summary go. Unset, they are only stored.
    pub destination: Option<Destination>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WebFetch {
    /// The only domains that may be fetched, with their subdomains. Unset, any; empty, none.
    pub allowed_domains: Option<Vec<String>>,
    /// Also allows private, loopback and link-local addresses.
    pub allow_private_addresses: bool,
}

impl WebFetch {
    /// Whether `allowed_domains` covers a host. Letter case and a final dot do not count.
    pub fn allows_domain(&self, host: &str) -> bool {
        let canonical =
            |name: &str| Some(Host::parse(name.trim_end_matches('.')).ok()?.to_string());
        self.allowed_domains.as_ref().is_none_or(|domains| {
            let host = canonical(host).unwrap_or_default();
            (domains.iter().filter_map(|domain| canonical(domain)))
                .any(|domain| host == domain || host.ends_with(&format!(".{domain}")))
        })
    }
}
