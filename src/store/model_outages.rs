//! The models that are unavailable, and how long workflow steps have waited for them.

use std::time::Duration;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{StepRun, Store, Time, db};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct ModelOutage {
    pub model: String,
    /// The error of the first call that failed.
    pub cause: String,
    pub started_at: Time,
    #[serde(skip)]
    pub announced_at: Option<Time>,
}

impl Store {
    pub async fn list_model_outages(&self) -> Result<Vec<ModelOutage>> {
        let outages = db::query_as("SELECT * FROM model_outages ORDER BY model");
        Ok(outages.fetch_all(&self.pool).await?)
    }

    /// Leaves an outage that is already recorded unchanged.
    pub async fn insert_model_outage(&self, model: &str, cause: &str) -> Result<()> {
        let insert = db::query(
            "INSERT INTO model_outages (model, cause, started_at) VALUES ($1, $2, $3)
             ON CONFLICT (model) DO NOTHING",
        );
        let insert = insert.bind(model).bind(cause).bind(Time::now());
        insert.execute(&self.pool).await?;
        Ok(())
    }

    pub async fn mark_model_outage_announced(&self, model: &str) -> Result<()> {
        let update = db::query("UPDATE model_outages SET announced_at = $2 WHERE model = $1");
        let update = update.bind(model).bind(Time::now());
        update.execute(&self.pool).await?;
        Ok(())
    }

    /// Returns the outage to the one caller, among all nodes, that deleted it.
    pub async fn delete_model_outage(&self, model: &str) -> Result<Option<ModelOutage>> {
        let delete = db::query_as("DELETE FROM model_outages WHERE model = $1 RETURNING *");
        Ok(delete.bind(model).fetch_all(&self.pool).await?.pop())
    }

    pub async fn get_outage_wait(&self, run: &StepRun) -> Result<Duration> {
        let select = db::query_scalar("SELECT outage_wait_ms FROM step_runs WHERE seq = $1");
        let wait_ms: i64 = select.bind(run.seq).fetch_one(&self.pool).await?;
        Ok(Duration::from_millis(wait_ms.try_into()?))
    }

    pub async fn set_outage_wait(&self, run: &StepRun, wait: Duration) -> Result<()> {
        let update = db::query("UPDATE step_runs SET outage_wait_ms = $2 WHERE seq = $1");
        let update = update.bind(run.seq).bind(i64::try_from(wait.as_millis())?);
        update.execute(&self.pool).await?;
        Ok(())
    }
}
