//! Schedules and reminders run when they are due.

use std::time::Duration;

use super::{Check, Finding, Patient};
use crate::store::{Store, Time};

/// Well over the longest that the scheduler sleeps.
const OVERDUE: Duration = Duration::from_mins(5);

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let name = "schedules";
    vec![match (&patient.store, &patient.status) {
        (Ok(store), Some(_)) => Check::new(name, punctuality(patient, store)),
        _ => Check::known(
            name,
            Finding::skipped("they run only while the daemon does"),
        ),
    }]
}

async fn punctuality(patient: &Patient, store: &Store) -> Finding {
    let mut schedules = match store.schedules().await {
        Ok(schedules) => schedules,
        Err(error) => return Finding::skipped(format!("cannot read them: {error:#}")),
    };
    // Those of a removed project wait for its return.
    let generation = patient.live.now();
    schedules.retain(|schedule| generation.tree.projects.contains_key(&schedule.project));
    let mut faults = schedules.iter().filter_map(|schedule| {
        let name = format!("{}/{}", schedule.project, schedule.id);
        if Time::now().since(schedule.next_at) > OVERDUE {
            return Some(format!("{name} has been due since {}", schedule.next_at));
        }
        Some(format!(
            "{name} skipped a run: {}",
            schedule.problem.as_ref()?
        ))
    });
    let fix = "`vornikctl schedule list` says why each is paused or was skipped";
    match (faults.next(), faults.count()) {
        (None, _) => Finding::ok(format!("none of {} is overdue", schedules.len())),
        (Some(fault), 0) => Finding::warning(fault, fix),
        (Some(fault), more) => Finding::warning(format!("{fault} (and {more} more)"), fix),
    }
}
