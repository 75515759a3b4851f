//! `models`: more providers, and what is known about each model. Also what a model's name means.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Agent, ID_PATTERN, SecretRef, Settings};

/// The name of the provider that the `chat` section declares.
pub const CHAT_PROVIDER: &str = "chat";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// Endpoints besides the one in `chat`.
    pub providers: Vec<Provider>,
    /// Models by name. Any other name means that model at the `chat` endpoint.
    pub catalog: Vec<DeclaredModel>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// The name that models in the catalog use.
    #[schemars(regex(pattern = ID_PATTERN))]
    pub name: String,
    /// The protocol that the endpoint speaks.
    #[serde(default)]
    pub protocol: Protocol,
    /// The API's base URL, such as `https://api.anthropic.com/v1`.
    pub endpoint: Url,
    /// The environment variable, or systemd credential, that holds the API key.
    pub api_key_env: Option<String>,
    /// The file that holds the API key.
    pub api_key_file: Option<PathBuf>,
    /// The field that carries a token limit in the `openai` protocol.
    #[serde(default)]
    pub max_tokens_field: MaxTokensField,
    /// How many calls it is sent at once. Unset, any number.
    #[schemars(range(min = 1))]
    pub max_concurrent: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    #[default]
    Openai,
    OpenaiResponses,
    Anthropic,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MaxTokensField {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredModel {
    /// The name that `chat`, projects and roles use.
    #[schemars(length(min = 1))]
    pub name: String,
    /// One of `models.providers`. Unset, the `chat` endpoint.
    pub provider: Option<String>,
    /// The provider's own name for it. Unset, `name`.
    #[schemars(length(min = 1))]
    pub model: Option<String>,
    /// How many tokens it holds, reply included. Unset, an overflow is learnt from its error.
    #[schemars(range(min = 2048))]
    pub context_window: Option<u32>,
    /// Its longest reply in tokens, in place of `chat.max_tokens`.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u32>,
    /// How hard it thinks, in the provider's words, such as `low` or `high`.
    #[schemars(length(min = 1))]
    pub reasoning_effort: Option<String>,
    /// Whether it is sent images.
    #[serde(default)]
    pub vision: bool,
    /// What a million tokens cost, in the currency of your budgets.
    pub price: Option<Price>,
    /// The model to ask when this one fails.
    #[schemars(length(min = 1))]
    pub fallback: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// For a million input tokens.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub input: f64,
    /// For a million output tokens, reasoning included.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub output: f64,
    /// For a million input tokens read from the provider's cache. Unset, as `input`.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cache_read: Option<f64>,
    /// For a million input tokens written to the provider's cache. Unset, as `input`.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub cache_write: Option<f64>,
}

/// What a model's name means.
#[derive(Debug, Clone)]
pub struct Model {
    pub provider: Provider,
    /// For a name that is not in the catalog, only the name.
    pub declared: DeclaredModel,
}

impl Model {
    /// The provider's own name for it.
    pub fn id(&self) -> &str {
        self.declared.model.as_ref().unwrap_or(&self.declared.name)
    }
}

impl Provider {
    pub fn api_key(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.api_key_env, &self.api_key_file)
    }
}

impl Settings {
    /// None if the name leads to the `chat` endpoint and there is none.
    pub fn model(&self, name: &str) -> Option<Model> {
        let mut declared = self.declared(name).cloned().unwrap_or(DeclaredModel {
            name: name.into(),
            ..DeclaredModel::default()
        });
        declared.max_tokens = declared.max_tokens.or(self.chat.max_tokens);
        let wanted = declared.provider.as_deref().unwrap_or(CHAT_PROVIDER);
        let provider = self.providers().find(|provider| provider.name == wanted)?;
        Some(Model { provider, declared })
    }

    /// The `chat` endpoint, if there is one, and then `models.providers`.
    pub fn providers(&self) -> impl Iterator<Item = Provider> {
        let chat = &self.chat;
        let first = chat.endpoint.clone().map(|endpoint| Provider {
            name: CHAT_PROVIDER.into(),
            protocol: chat.provider,
            endpoint,
            api_key_env: chat.api_key_env.clone(),
            api_key_file: chat.api_key_file.clone(),
            max_tokens_field: chat.max_tokens_field,
            max_concurrent: chat.max_concurrent,
        });
        (first.into_iter()).chain(self.models.providers.iter().cloned())
    }

    /// The names to try in order: each of `first`, followed by its declared fallbacks.
    pub fn with_fallbacks<'a>(&'a self, first: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let mut names = Vec::new();
        for name in first {
            let mut next = Some(name);
            while let Some(name) = next.filter(|name| !names.contains(name)) {
                names.push(name);
                next = (self.declared(name)).and_then(|model| model.fallback.as_deref());
            }
        }
        names
    }

    pub fn declared(&self, name: &str) -> Option<&DeclaredModel> {
        self.models.catalog.iter().find(|model| model.name == name)
    }
}

impl<'a> Agent<'a> {
    /// The role's model, else the project's, else the daemon's.
    pub fn model_name(&self, settings: &'a Settings) -> Option<&'a str> {
        (self.role.model.as_deref())
            .or(self.project.chat.model.as_deref())
            .or(settings.chat.model.as_deref())
    }
}
