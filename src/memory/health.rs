//! Which tier searches are on, and why, for the doctor.

use anyhow::Result;

use super::Memory;

pub enum Health {
    FullTextDamaged(anyhow::Error),
    NoModel,
    ModelFails(anyhow::Error),
    /// `waiting` passages have no vector from this model yet.
    Semantic {
        model: String,
        waiting: i64,
    },
}

impl Memory {
    /// Changes nothing.
    pub async fn health(&self) -> Result<Health> {
        if let Err(error) = self.store.last_chunk_with_terms().await {
            return Ok(Health::FullTextDamaged(error));
        }
        let Some(target) = self.target() else {
            return Ok(Health::NoModel);
        };
        if let Err(error) = self.probe(&target).await {
            return Ok(Health::ModelFails(error));
        }
        let space = self
            .store
            .embedding_spaces()
            .await?
            .into_iter()
            .find(|space| space.model == target.model);
        let waiting = self
            .store
            .count_chunks_after(space.map_or(0, |space| space.embedded_through))
            .await?;
        Ok(Health::Semantic {
            model: target.model,
            waiting,
        })
    }
}
