//! `vornik.yaml`: the daemon-wide settings. Doc comments here are the schema's descriptions.

use std::{net::SocketAddr, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Extractors, IntentJudge, MaxTokensField, ModelSettings, Protocol, Runtime, SandboxTools, Voice,
};
use crate::syntax::{Period, Size};

/// Daemon-wide settings. Every key is optional, and every key applies without a restart.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The HTTP listener.
    pub server: Server,
    /// The model that chats and runs workflow steps.
    pub chat: Chat,
    /// More providers, and each model's context window, price and fallback.
    pub models: ModelSettings,
    /// The containers in which agents' commands run.
    pub runtime: Runtime,
    /// The containers that render documents and read people's files.
    pub sandbox_tools: SandboxTools,
    /// What follows from the verdict on each tool call.
    pub intentjudge: IntentJudge,
    /// How projects' memory is searched.
    pub memory: super::MemorySettings,
    /// How attached files are turned into text.
    pub extractors: Extractors,
    /// Voice notes.
    pub voice: Voice,
    /// The task queue.
    pub tasks: Tasks,
    /// How the live system is kept equal to the tree.
    pub reconcile: Reconcile,
    /// How long finished work is kept. What is unset is never deleted.
    pub retention: super::RetentionSettings,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Server {
    /// The IP address and port to listen on.
    #[schemars(extend("format" = "socket-address"))]
    pub address: SocketAddr,
    /// Where people reach the daemon by name or through a proxy, such as `https://vornik.example.com`. Unset, the console answers only at an IP address or `localhost`.
    pub public_url: Option<Url>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            address: ([127, 0, 0, 1], 8080).into(),
            public_url: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Chat {
    /// The protocol that the endpoint speaks.
    pub provider: Protocol,
    /// The API's base URL, such as `http://127.0.0.1:11434/v1`.
    pub endpoint: Option<Url>,
    /// The model's name at that endpoint, or a name from `models.catalog`.
    #[schemars(length(min = 1))]
    pub model: Option<String>,
    /// The environment variable, or systemd credential, that holds the API key.
    pub api_key_env: Option<String>,
    /// The file that holds the API key.
    pub api_key_file: Option<PathBuf>,
    /// The longest reply, in tokens. Unset, the server decides.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u32>,
    /// The request field that carries a token limit. OpenAI wants `max_completion_tokens`.
    pub max_tokens_field: MaxTokensField,
    /// How many calls the endpoint is sent at once. Unset, any number.
    #[schemars(range(min = 1))]
    pub max_concurrent: Option<u32>,
    /// How many times one chat turn may call tools before it must answer.
    #[schemars(range(min = 1))]
    pub max_tool_rounds: u32,
    /// The longest that one chat turn may take, without its waits for a model slot or for storage.
    pub turn_timeout: Period,
    /// How long a message waits for an unavailable model before it gets an apology.
    pub outage_timeout: Period,
    /// How long the model may stay silent before the call is given up and tried again.
    pub stall_timeout: Period,
    /// How much of a conversation's past the model is shown in full. Older turns are summarised.
    pub max_history: Size,
}

impl Default for Chat {
    fn default() -> Self {
        Self {
            provider: Protocol::Openai,
            endpoint: None,
            model: None,
            api_key_env: None,
            api_key_file: None,
            max_tokens: None,
            max_tokens_field: MaxTokensField::MaxTokens,
            max_concurrent: None,
            max_tool_rounds: 25,
            turn_timeout: Period::seconds(15 * 60),
            outage_timeout: Period::seconds(6 * 3600),
            stall_timeout: Period::seconds(3 * 60),
            max_history: Size(64 << 10),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tasks {
    /// How many tasks run at once on each node, over all projects.
    #[schemars(range(min = 1))]
    pub max_concurrent: u32,
    /// How many times one workflow step may call tools before it must answer.
    #[schemars(range(min = 1))]
    pub max_tool_rounds: u32,
    /// How many levels of child tasks may hang below a task.
    pub max_delegation_depth: u32,
    /// How many child tasks one task may start.
    pub max_children: u32,
    /// How long a workflow step waits for an unavailable model before it fails.
    pub outage_timeout: Period,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            max_concurrent: 16,
            max_tool_rounds: 100,
            max_delegation_depth: 3,
            max_children: 16,
            outage_timeout: Period::seconds(24 * 3600),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reconcile {
    /// How often everything is checked for drift that raised no event.
    pub resync_interval: Period,
    /// A chat that is told when a change to the tree is applied or refused, and of model outages.
    pub notify: Option<AdminChat>,
}

impl Default for Reconcile {
    fn default() -> Self {
        Self {
            resync_interval: Period::seconds(60),
            notify: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AdminChat {
    /// The project whose channel carries the message.
    pub project: String,
    /// Where on that channel.
    pub destination: Destination,
}

/// A place on one of a project's channels. Give exactly one key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    /// A Telegram chat id. A private chat's id is the person's own.
    pub telegram: Option<i64>,
    /// The id of a Slack channel or direct message.
    #[schemars(regex(pattern = r"^[CDG][A-Z0-9]+$"))]
    pub slack: Option<String>,
    /// An email address.
    #[schemars(regex(pattern = r"^[^@\s]+@[^@\s]+$"))]
    pub email: Option<String>,
}
