//! Waits that grow while something keeps failing.

use std::{panic::AssertUnwindSafe, time::Duration};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;

/// One second after the first failure, doubling up to `longest`.
pub fn delay(failures: u32, longest: Duration) -> Duration {
    Duration::from_secs(1 << failures.saturating_sub(1).min(20)).min(longest)
}

/// Retries after any error. For a service's own queries: work on one item uses
/// [`crate::store::retry_transient`], so that a bad item cannot block the next.
pub async fn persist<T, F: Future<Output = Result<T>>>(
    action: &str,
    mut attempt: impl FnMut() -> F,
) -> T {
    let mut failure_count = 0;
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => wait_before_retry(action, &error, &mut failure_count).await,
        }
    }
}

/// Logs and counts a failure of `action`, and sleeps for the backoff delay.
pub async fn wait_before_retry(action: &str, error: &anyhow::Error, failure_count: &mut u32) {
    *failure_count += 1;
    let retry_delay = delay(*failure_count, Duration::from_secs(30));
    log::error!("cannot {action}: {error:#}; trying again in {retry_delay:?}");
    crate::deadline::pause_during(tokio::time::sleep(retry_delay)).await;
}

/// Converts a panic in `future` to an error. The panic hook has logged its message.
pub fn catch_panic<T, E: From<anyhow::Error>>(
    future: impl Future<Output = Result<T, E>>,
) -> impl Future<Output = Result<T, E>> {
    let to_error = |_| Err(anyhow!("an internal error; see the daemon's log").into());
    // Boxed, because each wrapper around a large future would hold a copy on the stack.
    let outcome = AssertUnwindSafe(Box::pin(future)).catch_unwind();
    outcome.map(move |outcome| outcome.unwrap_or_else(to_error))
}
