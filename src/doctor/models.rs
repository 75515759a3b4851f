//! Each model that the tree names answers a short call.

use std::collections::BTreeSet;

use super::{Check, Finding, Patient};
use crate::model::{ModelError, probe};

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let generation = patient.live.now();
    let (tree, settings) = (&generation.tree, &generation.tree.settings);
    let roles = tree.swarms.values().flat_map(|swarm| &swarm.roles);
    let names: BTreeSet<&String> = (tree.projects.values())
        .filter_map(|project| project.chat.model.as_ref())
        .chain(roles.flat_map(|role| role.model.iter().chain(&role.model_fallback)))
        .chain(
            settings
                .models
                .catalog
                .iter()
                .flat_map(|model| [&model.name].into_iter().chain(&model.fallback)),
        )
        .chain(&settings.chat.model)
        .chain(
            settings
                .intentjudge
                .refiner_model
                .iter()
                .filter(|name| !name.is_empty()),
        )
        .collect();
    if names.is_empty() {
        let finding = Finding::skipped(ModelError::NotConfigured);
        return vec![Check::known("model", finding)];
    }
    let check = |name: &String| Check::new(format!("model/{name}"), call(patient, name.clone()));
    names.into_iter().map(check).collect()
}

async fn call(patient: &Patient, name: String) -> Finding {
    let generation = patient.live.now();
    let settings = &generation.tree.settings;
    let Some(model) = settings.model(&name) else {
        return Finding::skipped(ModelError::NotConfigured);
    };
    if let Some(Err(error)) = model.provider.api_key().map(|key| key.read()) {
        return Finding::skipped(error);
    }
    match probe(settings, &model).await {
        Ok(()) => Finding::ok("it answered"),
        Err(error @ ModelError::Unavailable { .. }) => Finding::failed(
            error,
            "start the model's server, or correct its endpoint in vornik.yaml",
        ),
        Err(error) => Finding::failed(
            error,
            "check the model's name, the endpoint and the API key",
        ),
    }
}
