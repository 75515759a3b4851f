//! Errors as the API gives them: `{"error": {"code", "message"}}`.

use axum::{
    Json,
    http::{StatusCode, header::WWW_AUTHENTICATE},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    message: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ErrorBody {
    pub error: ErrorDetail,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ErrorDetail {
    /// The HTTP status's name, such as `not_found`.
    pub code: String,
    pub message: String,
}

impl ApiError {
    pub(super) fn into_message(self) -> String {
        self.message
    }

    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }
}

impl<E: Into<anyhow::Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.downcast_ref() {
            Some(Refusal::NotFound(_)) => StatusCode::NOT_FOUND,
            Some(Refusal::Invalid(_)) => StatusCode::BAD_REQUEST,
            Some(Refusal::TooLarge(_)) => StatusCode::PAYLOAD_TOO_LARGE,
            Some(Refusal::Conflict(_)) => StatusCode::CONFLICT,
            None => {
                log::error!("a request failed: {error:#}");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, format!("{error:#}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let code = self
            .status
            .canonical_reason()
            .unwrap_or("error")
            .to_lowercase()
            .replace(' ', "_");
        let challenge = [(WWW_AUTHENTICATE, "Bearer")];
        (
            self.status,
            (self.status == StatusCode::UNAUTHORIZED).then_some(challenge),
            Json(ErrorBody {
                error: ErrorDetail {
                    code,
                    message: self.message,
                },
            }),
        )
            .into_response()
    }
}
