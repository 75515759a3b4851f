//! Deliveries that were given up: listing, retrying and discarding them.

use axum::{Json, extract::State};

use super::{
    Api, ApiError, Principal, Shared,
    extract::{Path, Query},
};
use crate::store::{Access, FailedDelivery, Page, PageRequest, Scope};

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<FailedDelivery>>, ApiError> {
    principal.require_everywhere(Access::Read)?;
    Ok(Json(
        api.store
            .failed_deliveries(&Scope::Everything, page)
            .await?,
    ))
}

pub(super) async fn retry(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<i64>,
) -> Result<Json<FailedDelivery>, ApiError> {
    let failed = find(&api, &principal, id).await?;
    api.store.retry_delivery(&failed).await?;
    api.store.flush().await?;
    Ok(Json(failed))
}

pub(super) async fn discard(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<i64>,
) -> Result<Json<FailedDelivery>, ApiError> {
    let failed = find(&api, &principal, id).await?;
    api.outbox.settle(&[(failed.id, &failed.content)]).await?;
    api.store.flush().await?;
    Ok(Json(failed))
}

async fn find(api: &Api, principal: &Principal, id: i64) -> Result<FailedDelivery, ApiError> {
    principal.require_everywhere(Access::Write)?;
    Ok(api.store.failed_delivery(&Scope::Everything, id).await?)
}
