//! `/metrics`: the daemon's counts, and gauges that are read at each scrape.

use axum::{
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
};

use super::{ApiError, Principal, Shared, openapi::Operation};
use crate::{
    metrics::{self, Labels},
    reconcile::Condition,
    store::Access,
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(super) async fn scrape(State(api): Shared, principal: Principal) -> Result<Response, ApiError> {
    principal.require_everywhere(Access::Read)?;
    let tasks = api.store.count_tasks().await?;
    let (status, containers) = (api.reconciler.status(), api.sandbox.usage());
    let source = &status.config.source;

    let mut registry = metrics::registry();
    let (is_refused, is_unavailable) = (!source.refused.is_empty(), source.error.is_some());
    #[rustfmt::skip]
    let plain = [
        ("generation", "The live generation", status.config.generation),
        ("source_refused", "1 while the source's tree is refused", is_refused.into()),
        ("source_unavailable", "1 while the source cannot be read", is_unavailable.into()),
    ];
    for (name, help, value) in plain {
        registry.register(name, help, ConstGauge::new(value));
    }

    let tasks = (tasks.into_iter()).map(|(status, count)| (vec![("status", status)], count));
    registry.register("tasks", "Stored tasks", gauges(tasks));

    let containers = [
        ("waiting", containers.waiting),
        ("running", containers.running),
        ("shell", containers.shells),
    ];
    let containers = containers.map(|(state, count)| (vec![("state", state.into())], count as i64));
    registry.register("containers", "Sandbox containers", gauges(containers));

    let outages = api.store.list_model_outages().await?.into_iter();
    let outages = outages.map(|outage| (vec![("model", outage.model)], 1));
    let help = "1 for each model that has an outage";
    registry.register("model_unavailable", help, gauges(outages));

    let resources = status.resources.iter().flat_map(|(name, resource)| {
        [Condition::Ready, Condition::Reconciling, Condition::Stalled].map(|condition| {
            let labels = vec![
                ("resource", name.clone()),
                ("condition", condition.to_string()),
            ];
            (labels, (resource.condition == condition).into())
        })
    });
    let help = "1 for the condition that each resource is in";
    registry.register("resource_condition", help, gauges(resources));

    let mut text = String::new();
    encode(&mut text, &registry)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text).into_response())
}

pub(super) fn describe(operation: &mut Operation) {
    operation.answers_bytes(StatusCode::OK, OPEN_METRICS);
}

fn gauges(values: impl IntoIterator<Item = (Labels, i64)>) -> Family<Labels, Gauge> {
    let family = Family::<Labels, Gauge>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).set(value);
    }
    family
}
