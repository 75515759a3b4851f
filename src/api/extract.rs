//! axum's extractors, with their rejections in the API's own error format.

use std::sync::LazyLock;

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Request},
    http::request::Parts,
};
use regex::bytes::Regex;
use serde::de::DeserializeOwned;

use super::{ApiError, LARGEST_JSON, body::buffer_request};
use crate::{
    cpu::{offload_future, offload_work},
    refusal::Refusal,
};

/// A parsed JSON value takes many times the memory of its text.
pub(super) const MAX_JSON_VALUES: usize = 10_000;

pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let (request, bytes) = buffer_request(request, LARGEST_JSON).await?;
        if offload_work(bytes.len(), || has_too_many_values(&bytes)) {
            let message = format!("the request's body has over {MAX_JSON_VALUES} JSON values");
            return Err(Refusal::TooLarge(message).into());
        }
        let body = offload_future(bytes.len(), axum::Json::from_request(request, state)).await;
        body.map(|json| Self(json.0))
            .map_err(|rejection| ApiError::new(rejection.status(), rejection.body_text()))
    }
}

/// Goes by the commas outside strings, and allocates nothing.
fn has_too_many_values(json: &[u8]) -> bool {
    static STRING_OR_COMMA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)"[^"\\]*(?:\\.[^"\\]*)*"?|,"#).expect("a constant pattern")
    });
    // A body cannot have more values than bytes, so an ordinary request compiles no pattern.
    if json.len() < MAX_JSON_VALUES {
        return false;
    }
    let tokens = STRING_OR_COMMA.find_iter(json);
    tokens
        .filter(|token| token.as_bytes() == b",")
        .nth(MAX_JSON_VALUES - 1)
        .is_some()
}

pub struct RawBody(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for RawBody {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let (request, _) = buffer_request(request, LARGEST_JSON).await?;
        let body = Bytes::from_request(request, state).await;
        body.map(Self)
            .map_err(|rejection| ApiError::new(rejection.status(), rejection.body_text()))
    }
}

macro_rules! from_parts {
    ($name:ident) => {
        pub struct $name<T>(pub T);

        impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for $name<T> {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
                let value = axum::extract::$name::from_request_parts(parts, state).await;
                value
                    .map(|value| Self(value.0))
                    .map_err(|rejection| ApiError::new(rejection.status(), rejection.body_text()))
            }
        }
    };
}

from_parts!(Path);
from_parts!(Query);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_values_count_and_not_commas_in_strings() {
        let encode = |count| serde_json::to_vec(&vec!["a,\",\\,"; count]).unwrap();
        assert!(!has_too_many_values(&encode(MAX_JSON_VALUES)));
        assert!(has_too_many_values(&encode(MAX_JSON_VALUES + 1)));
    }
}
