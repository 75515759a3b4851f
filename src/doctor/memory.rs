//! Whether memory search is on its best tier.

use super::{Check, Finding, Patient};
use crate::memory::{Health, Memory};

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    vec![Check::new("memory", async {
        let Ok(store) = &patient.store else {
            return Finding::skipped("the database cannot be read");
        };
        match Memory::new(store.clone(), patient.live.clone())
            .health()
            .await
        {
            Err(error) => Finding::skipped(format!("the database cannot be read: {error:#}")),
            Ok(Health::FullTextDamaged(error)) => Finding::failed(
                format!("the full-text index is damaged: {error:#}"),
                "run `vornikctl memory reindex`",
            ),
            Ok(Health::NoModel) => Finding::warning(
                "search is on the full-text fallback, because no embedding model is set",
                "to search by meaning too, \
                 set memory.embedding_endpoint and memory.embedding_model",
            ),
            Ok(Health::ModelFails(error)) => Finding::failed(
                format!("the embedding model fails, so search is on a fallback: {error:#}"),
                "check memory.embedding_endpoint, memory.embedding_model and the API key",
            ),
            Ok(Health::Semantic { model, waiting }) => Finding::ok(format!(
                "{model} answers; passages waiting to be embedded: {waiting}"
            )),
        }
    })]
}
