//! API keys. Only a hash of each is kept.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    Store, Time,
    db::{self, Json},
    new_id,
};
use crate::refusal::Refusal;

/// Each level includes those before it.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    sqlx::Type,
    strum::Display,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    /// Look at tasks, artifacts and the audit trail
    Read,
    /// Also submit, cancel and approve tasks, chat and render
    Write,
    /// Also delete; with no project named, manage config and keys
    Admin,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct ApiKey {
    pub id: String,
    pub name: String,
    pub access: Access,
    /// Empty means every project.
    #[sqlx(try_from = "Json<Vec<String>>")]
    pub projects: Vec<String>,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
}

/// A key is 256 random bits, so a fast hash is enough.
pub(super) fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

pub(super) fn new_secret() -> String {
    let mut random = [0; 32];
    getrandom::fill(&mut random).expect("the system's random source");
    hex::encode(random)
}

impl Store {
    /// Returns the key with its secret, which cannot be had again.
    pub async fn create_key(
        &self,
        name: &str,
        access: Access,
        projects: Vec<String>,
    ) -> Result<(ApiKey, String)> {
        let secret = format!("vornik_{}", new_secret());
        let key = ApiKey {
            id: new_id("key"),
            name: name.into(),
            access,
            projects,
            created_at: Time::now(),
            revoked_at: None,
        };
        db::query(
            "INSERT INTO api_keys (id, name, hash, access, projects, created_at)
             VALUES ($1, $2, $3, $4, $5, $6)",
        )
        .bind(&key.id)
        .bind(&key.name)
        .bind(hash(&secret))
        .bind(key.access)
        .bind(Json(&key.projects))
        .bind(key.created_at)
        .execute(&self.pool)
        .await?;
        Ok((key, secret))
    }

    pub async fn valid_key(&self, secret: &str) -> Result<Option<ApiKey>> {
        Ok(
            db::query_as("SELECT * FROM api_keys WHERE hash = $1 AND revoked_at IS NULL")
                .bind(hash(secret))
                .fetch_optional(&self.pool)
                .await?,
        )
    }

    pub async fn keys(&self) -> Result<Vec<ApiKey>> {
        Ok(db::query_as("SELECT * FROM api_keys ORDER BY created_at")
            .fetch_all(&self.pool)
            .await?)
    }

    /// So that no key reaches a later project of the same name. Returns whether any named it.
    pub async fn withdraw_keys_from(&self, project: &str) -> Result<bool> {
        let mut tx = self.begin().await?;
        let mut keys: Vec<ApiKey> = db::query_as(
            "SELECT * FROM api_keys WHERE revoked_at IS NULL
             /*postgres ORDER BY id FOR NO KEY UPDATE*/",
        )
        .fetch_all(&mut *tx)
        .await?;
        keys.retain(|key| key.projects.iter().any(|own| own == project));
        for key in &mut keys {
            // An empty list would mean every project.
            if key.projects.iter().all(|own| own == project) {
                key.revoked_at = Some(Time::now());
            } else {
                key.projects.retain(|own| own != project);
            }
            db::query("UPDATE api_keys SET projects = $2, revoked_at = $3 WHERE id = $1")
                .bind(&key.id)
                .bind(Json(&key.projects))
                .bind(key.revoked_at)
                .execute(&mut *tx)
                .await?;
        }
        tx.commit().await?;
        self.wakeups.keys.send(());
        Ok(!keys.is_empty())
    }

    pub async fn revoke_key(&self, id: &str) -> Result<ApiKey> {
        db::query_as(
            "UPDATE api_keys SET revoked_at = COALESCE(revoked_at, $2) WHERE id = $1 RETURNING *",
        )
        .bind(id)
        .bind(Time::now())
        .fetch_all(&self.pool)
        .await?
        .pop()
        .inspect(|_| self.wakeups.keys.send(()))
        .ok_or_else(|| Refusal::NotFound(format!("there is no key `{id}`")).into())
    }
}
