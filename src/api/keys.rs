//! Managing API keys.

use axum::{Json, extract::State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ApiError, Principal, Shared,
    answer::Created,
    extract::{Body, Path, Query},
};
use crate::{
    refusal::Refusal,
    store::{Access, ApiKey, Page, PageRequest},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// What the key is for
    pub name: String,
    /// What the key may do
    #[arg(long, visible_alias = "scope", default_value = "read")]
    pub access: Access,
    /// Limit the key to a project; repeat for several [default: every project]
    #[arg(short, long = "project", value_name = "PROJECT")]
    #[serde(default)]
    pub projects: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreatedKey {
    #[serde(flatten)]
    pub record: ApiKey,
    /// Shown this once.
    pub key: String,
}

pub(super) async fn create(
    State(api): Shared,
    principal: Principal,
    Body(new): Body<NewKey>,
) -> Result<Created<CreatedKey>, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    if !(1..=100).contains(&new.name.chars().count()) || new.name.contains(char::is_control) {
        return Err(
            Refusal::Invalid("the name must be one line of 1 to 100 characters".into()).into(),
        );
    }
    for project in &new.projects {
        api.live.now().tree.project(project)?;
    }
    let (record, key) = api
        .store
        .create_key(&new.name, new.access, new.projects)
        .await?;
    api.store.flush().await?;
    Ok(Created(CreatedKey { record, key }))
}

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<ApiKey>>, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    Ok(Json(page.cut_from(api.store.keys().await?)))
}

pub(super) async fn revoke(
    State(api): Shared,
    principal: Principal,
    Path(id): Path<String>,
) -> Result<Json<ApiKey>, ApiError> {
    principal.require_everywhere(Access::Admin)?;
    let key = api.store.revoke_key(&id).await?;
    api.store.flush().await?;
    Ok(Json(key))
}
