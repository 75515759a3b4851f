//! Slack: the Web API out, and Socket Mode or the signed Events API in.

mod events;
pub(super) mod mrkdwn;
mod send;
mod signature;
mod socket;
mod web;

use std::sync::Arc;

use anyhow::{Context, Result};
use secrecy::ExposeSecret;
use serde_json::json;
use url::Url;

use self::web::Web;
pub use self::{events::take, signature::is_signed};
use super::{ChannelError, Connection, Courier, Intake};
use crate::config::{SecretRef, Slack};

/// Those of the manifest. Without a history scope, Slack silently leaves those messages out.
const SCOPES: [&str; 8] = [
    "app_mentions:read",
    "chat:write",
    "files:read",
    "files:write",
    "im:history",
    "channels:history",
    "groups:history",
    "mpim:history",
];

#[derive(Clone, PartialEq)]
pub struct Login {
    api_url: Url,
    bot_token: String,
    app_token: Option<String>,
}

impl Login {
    pub(super) fn read(config: &Slack) -> Result<Self> {
        let read = |secret: SecretRef| anyhow::Ok(secret.read()?.expose_secret().to_owned());
        // Only each request needs it, but status should say at once if it is missing.
        config.signing_secret().map(read).transpose()?;
        Ok(Self {
            api_url: config.api_url.clone(),
            bot_token: read(config.bot_token().context("no bot token is named")?)?,
            app_token: config.app_token().map(read).transpose()?,
        })
    }

    pub async fn missing_scopes(&self) -> Result<Vec<&'static str>> {
        let granted = self.as_bot().scopes().await?;
        let granted = granted.context("Slack does not list the bot token's scopes")?;
        Ok(SCOPES
            .into_iter()
            .filter(|scope| !granted.iter().any(|it| it == scope))
            .collect())
    }

    fn as_bot(&self) -> Web {
        Web::new(&self.api_url, &self.bot_token, "bot token")
    }
}

pub(super) async fn connect(login: &Login, intake: Intake) -> Result<Connection, ChannelError> {
    let bot = login.as_bot();
    let me = bot.call("auth.test", json!({})).await?;
    let name = |key: &str| me[key].as_str().unwrap_or_default();
    Ok(Connection {
        identity: format!("@{} in {}", name("user"), name("team")),
        courier: Courier::Chat(Arc::new(send::SlackCourier(bot))),
        bookmark: None,
        listener: match &login.app_token {
            None => Box::pin(std::future::pending()),
            Some(token) => {
                let app = Web::new(&login.api_url, token, "app-level token");
                let first = socket::new_url(&app).await?;
                Box::pin(socket::listen(app, first, intake))
            }
        },
    })
}
