//! Telegram, through teloxide. Its reqwest version and its token-bearing errors stay in here.

pub(super) mod html;
mod message;
mod receive;
mod send;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use anyhow::{Context, Result};
use secrecy::ExposeSecret;
use teloxide::{ApiError, Bot, RequestError, requests::Requester};
use url::Url;

use super::{ChannelError, Connection, Courier, Intake};
use crate::config::Telegram;

/// For calls that carry no file and do not long-poll.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Every bot is a copy of this one's HTTP client, so they share connections and certificates.
/// Calls set their own deadlines: the client's default of 17 s would cut uploads and polls short.
static SHARED: LazyLock<Bot> = LazyLock::new(|| {
    let client = teloxide::net::default_reqwest_settings()
        .timeout(Duration::from_mins(10))
        .pool_max_idle_per_host(crate::http::MAX_IDLE_CONNECTIONS_PER_HOST)
        .build();
    Bot::with_client("", client.expect("a client with fixed settings"))
});

#[derive(Clone, PartialEq)]
pub struct Login {
    api_url: Url,
    token: String,
}

impl Login {
    pub(super) fn read(config: &Telegram) -> Result<Self> {
        let token = config
            .bot_token()
            .context("no bot token is named")?
            .read()?;
        let mut api_url = config.api_url.clone();
        api_url.set_path(config.api_url.path().trim_end_matches('/'));
        Ok(Self {
            api_url,
            token: token.expose_secret().into(),
        })
    }
}

pub(super) async fn connect(login: &Login, intake: Intake) -> Result<Connection, ChannelError> {
    let bot =
        Bot::with_client(&login.token, SHARED.client().clone()).set_api_url(login.api_url.clone());
    let me = call(&bot, CALL_TIMEOUT, bot.get_me()).await?;
    Ok(Connection {
        identity: me.user.mention().unwrap_or_else(|| me.user.full_name()),
        courier: Courier::Chat(Arc::new(send::TelegramCourier::new(bot.clone()))),
        bookmark: None,
        listener: Box::pin(receive::listen(bot, me, intake)),
    })
}

async fn call<T>(
    bot: &Bot,
    limit: Duration,
    request: impl IntoFuture<Output = Result<T, RequestError>>,
) -> Result<T, ChannelError> {
    match tokio::time::timeout(limit, request).await {
        Ok(answer) => answer.map_err(|error| classify(error, bot.token())),
        Err(_) => Err(ChannelError::Unreachable(format!(
            "Telegram did not answer within {limit:?}"
        ))),
    }
}

fn classify(error: RequestError, token: &str) -> ChannelError {
    let without_token = |text: String| text.replace(token, "[REDACTED:credential]");
    match error {
        RequestError::RetryAfter(seconds) => ChannelError::SlowDown(seconds.duration()),
        RequestError::Api(ApiError::InvalidToken) => {
            ChannelError::Unauthorised("Telegram refused the bot token".into())
        }
        RequestError::Api(
            error @ (ApiError::TerminatedByOtherGetUpdates | ApiError::CantGetUpdates),
        ) => ChannelError::Conflict(error.to_string()),
        // teloxide drops the status code, and Telegram starts each description with its name.
        RequestError::Api(ApiError::Unknown(description)) => {
            let description = without_token(description);
            let starts_with_any =
                |names: &[&str]| names.iter().any(|name| description.starts_with(name));
            if starts_with_any(&["Conflict"]) {
                ChannelError::Conflict(description)
            } else if starts_with_any(&["Bad Request", "Forbidden", "Request Entity Too Large"]) {
                ChannelError::Rejected(description)
            } else {
                ChannelError::Unreachable(description)
            }
        }
        RequestError::Api(error) => ChannelError::Rejected(without_token(error.to_string())),
        RequestError::MigrateToChatId(_) => ChannelError::Unreachable(error.to_string()),
        RequestError::Io(_) => ChannelError::Rejected(error.to_string()),
        RequestError::InvalidJson { .. } => {
            ChannelError::Unreachable("the server's answer is not the Bot API's".into())
        }
        RequestError::Network(error) => {
            let cause = anyhow::Error::new(error).root_cause().to_string();
            ChannelError::Unreachable(format!("cannot reach Telegram: {}", without_token(cause)))
        }
    }
}
