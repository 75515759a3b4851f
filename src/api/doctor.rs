//! The doctor's route. Its checks run here, with the daemon's user, environment and secrets.

use std::time::Duration;

use axum::{Json, extract::State};

use super::{ApiError, Principal, Shared};
use crate::{
    doctor::{self, Patient, Report},
    store::Access,
};

/// So that a tree saved a moment ago is the one examined.
const TIME_TO_SETTLE: Duration = Duration::from_secs(10);

pub(super) async fn examine(
    State(api): Shared,
    principal: Principal,
) -> Result<Json<Report>, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    let _ = tokio::time::timeout(TIME_TO_SETTLE, api.reconciler.settled(None)).await;
    let status = api.reconciler.status_with_nodes().await;
    let patient = Patient {
        live: api.live.clone(),
        sandbox: api.sandbox.clone(),
        state: Some(api.state.clone()),
        store: Ok(api.store.clone()),
        blobs: Some(api.artifacts.blobs.clone()),
        status: Some(status.unwrap_or_else(|_| api.reconciler.status())),
    };
    Ok(Json(doctor::examine(&patient).await))
}
