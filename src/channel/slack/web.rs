//! Calls to the Web API, and what their failures mean. No error from here holds a URL or a token.

use std::time::Duration;

use reqwest::{Client, RequestBuilder, Response, StatusCode, header::RETRY_AFTER};
use serde_json::Value;
use url::Url;

use crate::{
    channel::ChannelError,
    http::{self, LazyClient},
};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// For a 429 that names no wait.
const USUAL_PAUSE: Duration = Duration::from_secs(30);

const REFUSED_LOGIN: [&str; 6] = [
    "not_authed",
    "invalid_auth",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
];
const MAY_PASS: [&str; 5] = [
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
    "team_added_to_org",
];

pub(super) fn client() -> Result<&'static Client, ChannelError> {
    static CLIENT: LazyClient = LazyClient::new(|client| client.connect_timeout(CALL_TIMEOUT));
    CLIENT.get().map_err(unreachable)
}

pub(super) struct Web {
    base: Url,
    token: String,
    /// Which token it is, for messages.
    kind: &'static str,
}

impl Web {
    pub fn new(base: &Url, token: &str, kind: &'static str) -> Self {
        Self {
            base: base.clone(),
            token: token.into(),
            kind,
        }
    }

    fn request(&self, method: &str) -> Result<RequestBuilder, ChannelError> {
        let post = client()?.post(http::below(&self.base, method));
        Ok(post.bearer_auth(&self.token).timeout(CALL_TIMEOUT))
    }

    /// None if Slack does not say, as when it refuses the token.
    pub async fn scopes(&self) -> Result<Option<Vec<String>>, ChannelError> {
        let response = send(self.request("auth.test")?.form(&[("", ""); 0])).await?;
        let listed = response.headers().get("x-oauth-scopes");
        Ok((listed.and_then(|listed| listed.to_str().ok()))
            .map(|listed| listed.split(',').map(|scope| scope.trim().into()).collect()))
    }

    /// Arguments go as a form, which every method takes. Those that are null are left out.
    pub async fn call(&self, method: &str, arguments: Value) -> Result<Value, ChannelError> {
        let form: Vec<(&String, String)> = (arguments.as_object().into_iter().flatten())
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| {
                (
                    name,
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned),
                )
            })
            .collect();
        let response = send(self.request(method)?.form(&form)).await?;
        let answer: Value = response.json().await.map_err(unreachable)?;
        if answer["ok"] == true {
            return Ok(answer);
        }
        let code = answer["error"].as_str().unwrap_or("no reason given");
        let code = code.replace(&self.token, "[REDACTED:credential]");
        Err(match code.as_str() {
            "ratelimited" | "rate_limited" => ChannelError::SlowDown(USUAL_PAUSE),
            "missing_scope" => {
                let scope = answer["needed"].as_str().unwrap_or("that it needs");
                ChannelError::Rejected(format!("the Slack app lacks the scope {scope}"))
            }
            code if REFUSED_LOGIN.contains(&code) => {
                ChannelError::Unauthorised(format!("Slack refused the {} ({code})", self.kind))
            }
            code if MAY_PASS.contains(&code) => {
                ChannelError::Unreachable(format!("Slack failed ({code})"))
            }
            code => ChannelError::Rejected(format!("Slack refused it ({code})")),
        })
    }

    /// Gets a private file. The token goes only to the API's own host and its subdomains.
    pub async fn download(&self, url: &str) -> Result<Response, ChannelError> {
        let is_slacks = |url: &Url| {
            let host = |url: &Url| format!(".{}", url.host_str().unwrap_or_default());
            (url.scheme(), url.port()) == (self.base.scheme(), self.base.port())
                && host(url).ends_with(&host(&self.base))
        };
        let url = (Url::parse(url).ok().filter(is_slacks))
            .ok_or_else(|| ChannelError::Rejected("it is not stored on Slack".into()))?;
        send(client()?.get(url).bearer_auth(&self.token)).await
    }
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response, ChannelError> {
    let _permit = crate::open_files::SLACK_CALLS.acquire().await;
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    if status == StatusCode::TOO_MANY_REQUESTS {
        let seconds =
            (response.headers().get(RETRY_AFTER)).and_then(|wait| wait.to_str().ok()?.parse().ok());
        Err(ChannelError::SlowDown(
            seconds.map_or(USUAL_PAUSE, Duration::from_secs),
        ))
    } else if status.is_success() {
        Ok(response)
    } else if status.is_client_error() && status != StatusCode::REQUEST_TIMEOUT {
        Err(ChannelError::Rejected(format!("Slack answered {status}")))
    } else {
        Err(ChannelError::Unreachable(format!(
            "Slack answered {status}"
        )))
    }
}

/// A field that a successful answer must have.
pub(super) fn field<'a>(answer: &'a Value, name: &str) -> Result<&'a str, ChannelError> {
    (answer[name].as_str())
        .ok_or_else(|| ChannelError::Unreachable(format!("Slack's answer has no `{name}`")))
}

fn unreachable(error: reqwest::Error) -> ChannelError {
    ChannelError::Unreachable(format!("cannot reach Slack: {}", http::cause(error)))
}
