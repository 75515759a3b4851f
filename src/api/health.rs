//! What a load balancer asks.

use axum::{extract::State, http::StatusCode};

use super::{ApiError, Shared};
use crate::store;

pub(super) async fn alive() -> &'static str {
    "ok\n"
}

/// Ready means that a tree is live, and the database answers and is not known to be corrupt. A
/// stalled channel does not take the API out of service.
pub(super) async fn ready(State(api): Shared) -> Result<&'static str, ApiError> {
    let is_reachable = api.store.generations(0, 1).await.is_ok();
    let cause = match store::get_corruption() {
        Some(corruption) => corruption.to_string(),
        None if !is_reachable => "the database does not answer".into(),
        None if api.live.now().number == 0 => "no tree has been accepted".into(),
        None => return Ok("ok\n"),
    };
    let message = format!("not ready: {cause}");
    Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message))
}
