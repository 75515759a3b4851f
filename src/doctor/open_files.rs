//! Checks that the daemon's limit on open files does not throttle it.

use super::{Check, Finding, Patient};
use crate::open_files::{LISTENER, MODEL_CALLS, get_soft_limit};

/// The kernel's default hard limit.
const MIN_RECOMMENDED_LIMIT: u64 = 4096;

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    // With the daemon down, this process's limit is not the daemon's.
    if patient.status.is_none() {
        return Vec::new();
    }
    let limit = get_soft_limit();
    let finding = match limit >= MIN_RECOMMENDED_LIMIT {
        true => Finding::ok(format!("the limit on open files is {limit}")),
        false => Finding::warning(
            format!(
                "the limit on open files is {limit}, so work waits beyond {} model calls or {} \
                 API connections",
                MODEL_CALLS.get_max_connections(),
                LISTENER.get_max_connections(),
            ),
            format!(
                "raise the hard limit to at least {MIN_RECOMMENDED_LIMIT} (`LimitNOFILE=` in a \
                 systemd unit, or `ulimit -Hn`), and restart the daemon"
            ),
        ),
    };
    vec![Check::known("open_files", finding)]
}
