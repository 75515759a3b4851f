//! A project's `slack` block.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::SecretRef;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Slack {
    /// The environment variable, or systemd credential, that holds the bot token (`xoxb-…`).
    pub bot_token_env: Option<String>,
    /// The file that holds the bot token.
    pub bot_token_file: Option<PathBuf>,
    /// The environment variable, or systemd credential, that holds the app-level token (`xapp-…`). With one, messages are received in Socket Mode.
    pub app_token_env: Option<String>,
    /// The file that holds the app-level token.
    pub app_token_file: Option<PathBuf>,
    /// The environment variable, or systemd credential, that holds the signing secret. With one, messages are received at `/slack/<project>`.
    pub signing_secret_env: Option<String>,
    /// The file that holds the signing secret.
    pub signing_secret_file: Option<PathBuf>,
    /// The member ids, such as `U012AB3CD`, of the people who may talk to the app. Empty admits nobody.
    #[schemars(inner(regex(pattern = r"^[UW][A-Z0-9]+$")))]
    pub sender_allowlist: Vec<String>,
    /// The ids, such as `C012AB3CD`, of the channels in which the app answers. Empty, only direct messages.
    #[schemars(inner(regex(pattern = r"^[CG][A-Z0-9]+$")))]
    pub channel_allowlist: Vec<String>,
    /// The Web API's base.
    pub api_url: Url,
}

impl Default for Slack {
    fn default() -> Self {
        Self {
            bot_token_env: None,
            bot_token_file: None,
            app_token_env: None,
            app_token_file: None,
            signing_secret_env: None,
            signing_secret_file: None,
            sender_allowlist: Vec::new(),
            channel_allowlist: Vec::new(),
            api_url: Url::parse("https://slack.com/api").expect("a constant URL"),
        }
    }
}

impl Slack {
    /// The loader refuses a block that names none.
    pub fn bot_token(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.bot_token_env, &self.bot_token_file)
    }

    pub fn app_token(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.app_token_env, &self.app_token_file)
    }

    pub fn signing_secret(&self) -> Option<SecretRef> {
        SecretRef::from_keys(&self.signing_secret_env, &self.signing_secret_file)
    }

    /// The id of a direct message starts with `D`.
    pub fn is_direct(channel: &str) -> bool {
        channel.starts_with('D')
    }

    pub fn answers_in(&self, channel: &str) -> bool {
        Self::is_direct(channel) || self.channel_allowlist.iter().any(|id| id == channel)
    }

    pub fn secrets(&self) -> impl Iterator<Item = SecretRef> + use<> {
        [self.bot_token(), self.app_token(), self.signing_secret()]
            .into_iter()
            .flatten()
    }
}
