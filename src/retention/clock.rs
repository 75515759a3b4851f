//! The time by which retention tells what is old. Setting the clock forward does not move it.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use crate::store::Time;

/// A smaller lead is an ordinary correction, and not worth a warning.
const NOTABLE_LEAD: Duration = Duration::from_hours(1);

/// Of the process, so that a node which joins again keeps it.
static START: LazyLock<(Time, Instant)> = LazyLock::new(|| (Time::now(), Instant::now()));

pub(super) fn start() {
    LazyLock::force(&START);
}

/// The earlier of what the clock says, and what it said at the start plus the time since.
pub(super) fn now() -> Time {
    let (said, counted) = (Time::now(), START.0 + START.1.elapsed());
    if said.since(counted) > NOTABLE_LEAD {
        log::warn!(
            "the clock has jumped forward, so retention takes it to be {counted}; \
             if {said} is right, restart the daemon"
        );
    }
    said.min(counted)
}
