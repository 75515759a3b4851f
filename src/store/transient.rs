//! Which storage errors are transient, and retrying after those.

use std::io::{self, ErrorKind};

use anyhow::Result;

use super::db;
use crate::backoff;

/// A transient failure of storage other than the database, such as the bucket.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Outage(pub String);

/// Returns true if the database or the bucket failed transiently, so the work must be retried.
pub fn is_outage(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        // An I/O error's chain skips the error that it wraps.
        let wrapped = cause.downcast_ref().and_then(io::Error::get_ref);
        cause.downcast_ref().is_some_and(db::is_transient)
            || cause.is::<Outage>()
            || wrapped.is_some_and(|it| it.is::<Outage>())
    })
}

/// Like [`is_outage`], and also true if the host is out of disk space or file descriptors. A tool
/// reports those to its agent, whose own files may be the cause.
pub fn is_transient(error: &anyhow::Error) -> bool {
    use rustix::io::Errno;
    let is_exhaustion = |error: &io::Error| {
        matches!(
            error.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        ) || matches!(
            Errno::from_io_error(error),
            Some(Errno::MFILE | Errno::NFILE)
        )
    };
    is_outage(error) || (error.chain().filter_map(|it| it.downcast_ref())).any(is_exhaustion)
}

/// Retries `attempt` with backoff while it fails transiently. Any other error is returned.
pub async fn retry_transient<T, F: Future<Output = Result<T>>>(
    action: &str,
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let mut failure_count = 0;
    loop {
        match attempt().await {
            Err(error) if is_transient(&error) => {
                backoff::wait_before_retry(action, &error, &mut failure_count).await;
            }
            outcome => return outcome,
        }
    }
}
