//! Counts of what the daemon has done since it started. Any layer may import it.
//!
//! A label's value must come from a small set: never from a user's or a model's text.

use std::{sync::LazyLock, time::Instant};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub type Labels = Vec<(&'static str, String)>;

pub static TURNS: Tally = Tally::new("turns", "Chat turns");
pub static MODEL_CALLS: Tally = Tally::new("model_calls", "Model calls, with their retries");
pub static TOOL_CALLS: Tally = Tally::new("tool_calls", "Tool calls");
pub static DELIVERIES: Tally = Tally::new("deliveries", "Attempts to send a message or file");

/// How often something happened, by its labels, and how long it took.
pub struct Tally {
    name: &'static str,
    help: &'static str,
    count: LazyLock<Family<Labels, Counter>>,
    seconds: LazyLock<Histogram>,
}

impl Tally {
    const fn new(name: &'static str, help: &'static str) -> Self {
        Self {
            name,
            help,
            count: LazyLock::new(Family::default),
            seconds: LazyLock::new(|| Histogram::new(exponential_buckets(0.001, 4.0, 11))),
        }
    }

    pub fn record(&self, began: Instant, labels: &[(&'static str, &str)]) {
        let labels = labels.iter().map(|&(name, value)| (name, value.into()));
        self.count.get_or_create(&labels.collect()).inc();
        self.seconds.observe(began.elapsed().as_secs_f64());
    }
}

/// The `outcome` label of something that can only work or fail.
pub fn outcome<T, E>(result: &Result<T, E>) -> (&'static str, &'static str) {
    ("outcome", if result.is_ok() { "ok" } else { "error" })
}

pub fn registry() -> Registry {
    let mut registry = Registry::with_prefix("vornik");
    for tally in [&TURNS, &MODEL_CALLS, &TOOL_CALLS, &DELIVERIES] {
        let Tally { name, help, .. } = tally;
        registry.register(*name, *help, tally.count.clone());
        registry.register(format!("{name}_seconds"), *help, tally.seconds.clone());
    }
    registry
}
