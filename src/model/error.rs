//! Why a model call failed, sorted by what can be done about it.

use std::time::Duration;

use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

use crate::http;

const LONGEST_CAUSE: usize = 300;
/// A 429 that waiting does not end: no credit, or one request above the tokens-per-minute limit.
const PERMANENT_LIMIT_SIGNS: [&str; 2] = ["insufficient_quota", "Request too large for"];
const OVERFLOW_SIGNS: [&str; 7] = [
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "prompt is too long",
    "exceeds the context window",
    "exceeds the available context size",
    "exceeds the maximum number of tokens",
];

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("no model is configured: set chat.endpoint and chat.model in vornik.yaml")]
    NotConfigured,
    #[error("the model is unavailable: {cause}")]
    Unavailable {
        cause: String,
        retry_after: Option<Duration>,
        /// The model fails whatever it is asked, so the work waits for it. Otherwise this one
        /// request may be the cause.
        is_outage: bool,
    },
    #[error("the message is too long for the model")]
    ContextOverflow,
    /// The provider finds fault with what it was sent, which may be the history.
    #[error("the model call was refused: {0}")]
    Invalid(String),
    #[error("the model call was refused: {0}")]
    Refused(String),
    #[error("{0}")]
    OverBudget(String),
    #[error("the project's spending cannot be read")]
    Store(#[source] anyhow::Error),
}

/// A failure that the caller waits out.
pub struct ModelUnavailable {
    pub retry_after: Option<Duration>,
}

impl ModelError {
    pub(super) fn unavailable(cause: impl Into<String>) -> Self {
        Self::Unavailable {
            cause: cause.into(),
            retry_after: None,
            is_outage: false,
        }
    }

    pub fn as_outage(&self) -> Option<ModelUnavailable> {
        match self {
            Self::Unavailable {
                retry_after,
                is_outage: true,
                ..
            } => Some(ModelUnavailable {
                retry_after: *retry_after,
            }),
            _ => None,
        }
    }

    pub(super) fn broke_off() -> Self {
        Self::unavailable("its reply broke off")
    }

    pub(super) fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        if status == StatusCode::PAYLOAD_TOO_LARGE
            || OVERFLOW_SIGNS.iter().any(|sign| body.contains(sign))
        {
            return Self::ContextOverflow;
        }
        let cause = format!("{status}: {}", explanation(body));
        match status.as_u16() {
            // Servers quote part of a wrong key, so the body of this answer is not repeated.
            401 => Self::Refused(format!("{status}: check the API key")),
            400 | 422 => Self::Invalid(cause),
            // How the Responses API, and llama.cpp's templates, refuse a history.
            404 if body.contains("Item with id") => Self::Invalid(cause),
            500 if body.contains("Jinja") => Self::Invalid(cause),
            408 | 409 | 429 | 500..
                if !PERMANENT_LIMIT_SIGNS.iter().any(|sign| body.contains(sign)) =>
            {
                Self::Unavailable {
                    cause,
                    retry_after: retry_after(headers),
                    is_outage: matches!(status.as_u16(), 429 | 503 | 529)
                        || body.contains("overloaded_error"),
                }
            }
            _ => Self::Refused(cause),
        }
    }

    /// For an error object that arrives after a status of 200.
    pub(super) fn from_event(error: &Value) -> Self {
        let is_invalid =
            |field: &str| (error[field].as_str()).is_some_and(|kind| kind.starts_with("invalid_"));
        let status = (error["code"].as_u64())
            .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok())
            .unwrap_or(match is_invalid("type") || is_invalid("code") {
                true => StatusCode::BAD_REQUEST,
                false => StatusCode::BAD_GATEWAY,
            });
        Self::from_response(status, &HeaderMap::new(), &error.to_string())
    }

    /// Short enough to show, and without the key. The key goes first, so that no part of it stays.
    pub(super) fn tidied(mut self, key: Option<&str>) -> Self {
        if let Self::Unavailable { cause, .. } | Self::Invalid(cause) | Self::Refused(cause) =
            &mut self
        {
            if let Some(key) = key {
                *cause = cause.replace(key, "[REDACTED:credential]");
            }
            cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
        }
        self
    }
}

impl From<reqwest::Error> for ModelError {
    fn from(error: reqwest::Error) -> Self {
        Self::Unavailable {
            is_outage: error.is_connect(),
            cause: http::cause(error),
            retry_after: None,
        }
    }
}

impl From<http::BodyError> for ModelError {
    fn from(error: http::BodyError) -> Self {
        match error {
            http::BodyError::Broken(cause) => Self::unavailable(cause),
            http::BodyError::TooLong(_) => Self::Refused(error.to_string()),
        }
    }
}

impl From<serde_json::Error> for ModelError {
    fn from(error: serde_json::Error) -> Self {
        Self::unavailable(format!("its reply is malformed: {error}"))
    }
}

fn explanation(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let places = [&json["error"]["message"], &json["error"], &json["message"]];
    let text = places.into_iter().find_map(Value::as_str).unwrap_or(body);
    text.trim().into()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let seconds = |text: &str, per_second: f64| {
        Duration::try_from_secs_f64(text.parse::<f64>().ok()? / per_second).ok()
    };
    header("retry-after-ms")
        .and_then(|text| seconds(text, 1000.0))
        .or_else(|| {
            let text = header("retry-after")?;
            seconds(text, 1.0).or_else(|| {
                let date = jiff::fmt::rfc2822::parse(text).ok()?.timestamp();
                jiff::Timestamp::now().duration_until(date).try_into().ok()
            })
        })
}
