//! What retention deletes, and that it keeps up.

use anyhow::Result;

use super::{Check, Finding, Patient};
use crate::{
    config::RetentionPolicy,
    retention::{self, Enforcement},
    store::Store,
};

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    vec![Check::new("retention", retention(patient))]
}

async fn retention(patient: &Patient) -> Finding {
    let policy = RetentionPolicy::of(&patient.live.now().tree);
    if policy.is_off() {
        return Finding::ok("it is off, so nothing is deleted");
    }
    let (Ok(store), Some(_)) = (&patient.store, &patient.status) else {
        return Finding::skipped("it is applied only while the daemon runs");
    };
    (check_enforcement(store, &policy).await)
        .unwrap_or_else(|error| Finding::failed(error, super::storage::MEND_DATABASE))
}

async fn check_enforcement(store: &Store, policy: &RetentionPolicy) -> Result<Finding> {
    let Enforcement { enforced, pending } = retention::get_enforcement(store, policy).await?;
    let pending_summary = retention::summarize_pending(&pending);
    let suffix = (pending_summary.as_ref()).map_or(String::new(), |text| format!("; {text}"));
    if let Some(overdue) = retention::overdue(store, &enforced).await?.summary() {
        return Ok(Finding::warning(
            format!("overdue for deletion are {overdue}{suffix}"),
            "run `vornikctl retention`, which deletes them or says why it cannot",
        ));
    }
    if let Some((summary, last)) = pending_summary.zip(pending.last())
        && let Some(expired) =
            (retention::count_expired(store, policy, last.enforced_at).await?).summary()
    {
        return Ok(Finding::warning(
            format!("{summary}; expired by then are {expired}"),
            "to keep them, lengthen `retention` before then; to delete them now, run `vornikctl retention`",
        ));
    }
    let ages = shortest_ages(policy);
    Ok(Finding::ok(format!("nothing is overdue; {ages}{suffix}")))
}

fn shortest_ages(policy: &RetentionPolicy) -> String {
    let ages = policy.projects.values().flat_map(|ages| ages.ages());
    let ages = ages.chain([("generations", policy.generations)]);
    let mut ages: Vec<_> = ages.filter_map(|(key, age)| Some((key, age?))).collect();
    ages.sort();
    ages.dedup_by_key(|(key, _)| *key);
    let ages: Vec<_> = ages
        .iter()
        .map(|(key, age)| format!("{key} {age}"))
        .collect();
    format!("the shortest ages are {}", ages.join(", "))
}
