//! Tracks which models are unavailable, for `status`, the metrics and the admin's chat.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use super::{ModelError, Models, probe};
use crate::{
    backoff::persist,
    store::{Content, ModelOutage, Time},
    syntax::Period,
};

/// An outage is announced when its first probe fails, so a shorter one notifies nobody.
const PROBE_INTERVAL: Duration = Duration::from_secs(10);
/// How often a node looks for an outage that a stopped node has left on record.
const CLUSTER_POLL_INTERVAL: Duration = Duration::from_secs(60);
const MIN_RETRY_DELAY: Duration = Duration::from_secs(2);
/// A fallback or a change of the tree can end the wait before a long `Retry-After` does.
const MAX_RETRY_AFTER: Duration = Duration::from_mins(5);

/// This node's copy of the models in `model_outages`, so that a healthy call runs no query.
#[derive(Default)]
pub(super) struct KnownOutages {
    models: Mutex<HashSet<String>>,
    inserted: Notify,
}

/// How one turn or step waits for a model.
#[derive(Clone, Copy)]
pub struct OutagePolicy {
    pub timeout: Period,
    pub max_retry_delay: Duration,
}

impl OutagePolicy {
    /// The delay before the next attempt, or None once `waited` has reached the timeout. It is a
    /// quarter of `waited`, with jitter, and at least the server's `retry_after`.
    pub fn get_retry_delay(
        self,
        waited: Duration,
        retry_after: Option<Duration>,
    ) -> Option<Duration> {
        let remaining = self.timeout.0.saturating_sub(waited);
        let backoff = (waited / 4).clamp(MIN_RETRY_DELAY, self.max_retry_delay);
        let delay = backoff.mul_f64(1.0 - fastrand::f64() / 2.0);
        let retry_after = retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
        (!remaining.is_zero()).then(|| delay.max(retry_after).min(remaining))
    }
}

impl KnownOutages {
    pub(super) fn contains(&self, model: &str) -> bool {
        self.models.lock().contains(model)
    }
}

impl Models {
    pub(super) async fn record_outage(&self, model: &str, cause: &str) {
        if self.outages.contains(model) {
            return;
        }
        match self.store.insert_model_outage(model, cause).await {
            Ok(()) => {
                self.outages.models.lock().insert(model.into());
                self.outages.inserted.notify_one();
            }
            Err(error) => log::error!(model; "cannot record the model's outage: {error:#}"),
        }
    }

    pub(super) async fn record_recovery(&self, model: &str) {
        let was_unavailable = self.outages.models.lock().remove(model);
        if was_unavailable && let Err(error) = self.end_outage(model).await {
            log::error!(model; "cannot record the model's recovery: {error:#}");
        }
    }

    async fn end_outage(&self, model: &str) -> Result<()> {
        let Some(outage) = self.store.delete_model_outage(model).await? else {
            return Ok(());
        };
        let seconds = Time::now().since(outage.started_at).as_secs();
        let text = format!(
            "The outage of the model `{model}` ended after {}.",
            Period::seconds(seconds)
        );
        log::info!(model; "{text}");
        if outage.announced_at.is_some() {
            self.notify_admin(None, &Content::text(text)).await?;
        }
        Ok(())
    }

    /// Probes each unavailable model until it answers, so that an outage ends without traffic too.
    pub async fn monitor_outages(self) {
        loop {
            let outages = persist("list model outages", || self.store.list_model_outages()).await;
            *self.outages.models.lock() = outages.iter().map(|it| it.model.clone()).collect();
            if outages.is_empty() {
                tokio::select! {
                    () = self.outages.inserted.notified() => {}
                    () = sleep(CLUSTER_POLL_INTERVAL), if self.store.is_shared() => {}
                }
                continue;
            }
            sleep(PROBE_INTERVAL).await;
            join_all(outages.iter().map(|outage| self.check_outage(outage))).await;
        }
    }

    async fn check_outage(&self, outage: &ModelOutage) {
        let (generation, name) = (self.live.now(), outage.model.as_str());
        let settings = &generation.tree.settings;
        let outcome = match settings.model(name) {
            Some(model) if self.outages.contains(name) => probe(settings, &model).await,
            _ => Ok(()),
        };
        // Any other error is a response, which the waiting turns and steps report themselves.
        if !matches!(outcome, Err(ModelError::Unavailable { .. })) {
            self.record_recovery(name).await;
        } else if outage.announced_at.is_none()
            && let Err(error) = self.announce_outage(outage).await
        {
            log::error!(model = name; "cannot announce the model's outage: {error:#}");
        }
    }

    async fn announce_outage(&self, outage: &ModelOutage) -> Result<()> {
        let ModelOutage {
            model,
            cause,
            started_at,
            ..
        } = outage;
        // An indented line is a code block, so the server's text cannot become markup.
        let cause = cause.replace(['\n', '\r'], " ");
        let text = format!(
            "The model `{model}` has been unavailable since {started_at}. Messages and tasks that have no fallback wait for it.\n\n    {cause}"
        );
        let key = format!("outage/{model}/{started_at}");
        self.notify_admin(Some(&key), &Content::text(text)).await?;
        self.store.mark_model_outage_announced(model).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_stay_within_their_bounds_and_add_up_to_the_timeout() {
        fastrand::seed(15);
        for _ in 0..200 {
            let policy = OutagePolicy {
                timeout: Period::seconds(fastrand::u64(1..10_000)),
                max_retry_delay: Duration::from_secs(fastrand::u64(2..300)),
            };
            let retry_after = fastrand::bool().then(|| Duration::from_secs(fastrand::u64(..300)));
            let min_delay = retry_after.unwrap_or_default().max(MIN_RETRY_DELAY / 2);
            let mut waited = Duration::ZERO;
            while let Some(delay) = policy.get_retry_delay(waited, retry_after) {
                waited += delay;
                assert!(delay <= policy.max_retry_delay.max(min_delay));
                assert!(delay >= min_delay || waited == policy.timeout.0);
            }
            assert_eq!(waited, policy.timeout.0);
        }
    }
}
