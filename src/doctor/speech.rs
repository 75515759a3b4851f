//! Each speech model that the tree names loads and runs in the sandbox.

use super::{Check, Finding, Patient};
use crate::{
    config::{Feature, ImageSlot},
    media::Workshop,
};

const FIX: &str = "name a model file that every user can read; docs/voice.md says where to get one";

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let generation = patient.live.now();
    [Feature::Audio, Feature::VoiceStt, Feature::VoiceTts]
        .into_iter()
        .filter(|&feature| generation.tree.settings.model_file(feature).is_some())
        .map(|feature| Check::new(format!("speech/{feature}"), try_model(patient, feature)))
        .collect()
}

async fn try_model(patient: &Patient, feature: Feature) -> Finding {
    if patient.status.is_none() {
        return Finding::skipped("a model is tried only by the running daemon");
    }
    let generation = patient.live.now();
    let workshop = Workshop {
        sandbox: &patient.sandbox,
        project: "",
        slot: ImageSlot::Default,
        settings: &generation.tree.settings,
    };
    match workshop.try_model(feature).await {
        Ok(()) => Finding::ok("the model runs on a fixture"),
        Err(failure) => Finding::failed(failure.message, FIX),
    }
}
