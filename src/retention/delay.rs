//! Delays each shorter retention limit by a day. Does no I/O.
//!
//! The delay is counted in the daemon's running time, on the monotonic clock, and the remainder is
//! stored. No change of the wall clock shortens it, also across a restart.

use std::{collections::HashMap, fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::RetentionPolicy,
    store::{RetentionLimit, Time},
    syntax::Age,
};

const ENFORCEMENT_DELAY_MS: i64 = 24 * 3600 * 1000;

/// A limit of the tree that does not yet delete anything by itself.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PendingLimit {
    /// Unset for `generations`.
    pub project: Option<String>,
    /// The key under `retention`.
    pub key: String,
    pub age: Age,
    /// When it starts to delete, if the daemon keeps running.
    pub enforced_at: Time,
}

impl fmt::Display for PendingLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "retention.{}: {}", self.key, self.age)?;
        if let Some(project) = &self.project {
            write!(f, " of the project `{project}`")?;
        }
        write!(f, " starts to delete at {}", self.enforced_at)
    }
}

/// The limits as of the policy `declared`.
///
/// `observed` is what this node's previous update left, `elapsed` ago. That time is counted only for
/// a limit that is still the same, so that several nodes never count one interval twice.
pub(super) fn advance_limits(
    stored: &[RetentionLimit],
    declared: &RetentionPolicy,
    observed: &[RetentionLimit],
    elapsed: Duration,
) -> Vec<RetentionLimit> {
    let (stored, observed) = (index_limits(stored), index_limits(observed));
    let elapsed_ms = i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX);
    let mut limits: Vec<RetentionLimit> = (declared.list_limits())
        .map(|(project, name, days)| {
            let (declared_days, previous) = (days as i64, stored.get(&(project, name)));
            let enforced_days = previous.and_then(|limit| limit.enforced_days);
            let remaining_ms = match previous {
                _ if enforced_days.is_some_and(|enforced| enforced <= declared_days) => 0,
                Some(limit) if limit.declared_days == declared_days => {
                    match observed.get(&(project, name)) == previous {
                        true => (limit.remaining_ms - elapsed_ms).max(0),
                        false => limit.remaining_ms,
                    }
                }
                _ => ENFORCEMENT_DELAY_MS,
            };
            RetentionLimit {
                project: project.into(),
                name: name.into(),
                declared_days,
                enforced_days: (remaining_ms == 0)
                    .then_some(declared_days)
                    .or(enforced_days),
                remaining_ms,
            }
        })
        .collect();
    limits.sort_by(|a, b| (&a.project, &a.name).cmp(&(&b.project, &b.name)));
    limits
}

fn index_limits(limits: &[RetentionLimit]) -> HashMap<(&str, &str), &RetentionLimit> {
    (limits.iter())
        .map(|limit| ((limit.project.as_str(), limit.name.as_str()), limit))
        .collect()
}

pub(super) fn to_enforced_policy(limits: &[RetentionLimit]) -> RetentionPolicy {
    RetentionPolicy::from_limits(limits.iter().filter_map(|limit| {
        let days = limit.enforced_days? as u64;
        Some((limit.project.as_str(), limit.name.as_str(), days))
    }))
}

/// The soonest first.
pub(super) fn list_pending(limits: &[RetentionLimit], now: Time) -> Vec<PendingLimit> {
    let mut pending: Vec<PendingLimit> = (limits.iter())
        .filter(|limit| limit.remaining_ms > 0)
        .map(|limit| PendingLimit {
            project: Some(limit.project.clone()).filter(|project| !project.is_empty()),
            key: limit.name.clone(),
            age: Age::Days(limit.declared_days as u64),
            enforced_at: now + Duration::from_millis(limit.remaining_ms as u64),
        })
        .collect();
    pending.sort_by_key(|limit| limit.enforced_at);
    pending
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_hours(1);

    fn build_policy(days: Option<u64>) -> RetentionPolicy {
        RetentionPolicy::from_limits(days.map(|days| ("p", "tasks", days)))
    }

    /// One node declares `days`, and runs for `hours`.
    fn declare_for(
        limits: &[RetentionLimit],
        days: Option<u64>,
        hours: u32,
    ) -> Vec<RetentionLimit> {
        let policy = build_policy(days);
        let limits = advance_limits(limits, &policy, &[], Duration::ZERO);
        advance_limits(&limits, &policy, &limits, HOUR * hours)
    }

    #[test]
    fn the_previous_limit_is_enforced_while_a_shorter_one_is_pending() {
        let limits = declare_for(&declare_for(&[], Some(90), 24), Some(7), 23);
        assert_eq!(to_enforced_policy(&limits), build_policy(Some(90)));
        let limits = declare_for(&limits, Some(7), 1);
        assert_eq!(to_enforced_policy(&limits), build_policy(Some(7)));
    }

    #[test]
    fn a_longer_limit_is_enforced_at_once() {
        for days in [Some(90), None] {
            let limits = declare_for(&declare_for(&[], Some(7), 24), days, 0);
            assert_eq!(to_enforced_policy(&limits), build_policy(days));
        }
    }

    #[test]
    fn two_nodes_do_not_count_one_interval_twice() {
        let policy = build_policy(Some(7));
        let initial = declare_for(&[], Some(7), 0);
        let after_first = advance_limits(&initial, &policy, &initial, HOUR * 12);
        let after_second = advance_limits(&after_first, &policy, &initial, HOUR * 12);
        assert_eq!(after_second[0].remaining_ms, ENFORCEMENT_DELAY_MS / 2);
    }

    #[test]
    fn no_limit_is_enforced_that_is_shorter_than_one_declared_within_the_last_day() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut limits, mut hourly_ages) = (Vec::new(), vec![Age::Forever]);
        for _ in 0..5000 {
            let days = random.choice([None, Some(1), Some(30), Some(90)]).unwrap();
            let hours = random.u32(1..30);
            limits = declare_for(&limits, days, hours);
            hourly_ages.extend(vec![days.map_or(Age::Forever, Age::Days); hours as usize]);
            let enforced = to_enforced_policy(&limits).projects.remove("p");
            let enforced = enforced.and_then(|ages| ages.tasks).unwrap_or(Age::Forever);
            let longest = hourly_ages.iter().rev().take(24).max().unwrap();
            assert!(enforced >= *longest, "{enforced} < {longest}");
            assert!(hours < 24 || enforced == *longest, "{enforced} > {longest}");
        }
    }
}
