//! Timeouts that count only active time: not the time spent in a queue or waiting for storage.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

tokio::task_local! {
    /// That of the innermost [`run_with_timeout`]. An outer one may have other work in progress,
    /// such as a parallel step's other branches, so it is never paused.
    static TIMER: watch::Sender<Timer>;
}

#[derive(Clone, Copy)]
struct Timer {
    /// The time that remained at `updated_at`.
    remaining: Duration,
    updated_at: Instant,
    pause_count: usize,
}

impl Timer {
    fn get_remaining(&self) -> Duration {
        match self.pause_count {
            0 => self.remaining.saturating_sub(self.updated_at.elapsed()),
            _ => self.remaining,
        }
    }
}

/// Returns None if `future` is active for longer than `timeout`.
pub fn run_with_timeout<T>(
    timeout: Duration,
    future: impl Future<Output = T>,
) -> impl Future<Output = Option<T>> {
    // A turn's future is large, and each wrapper around it would hold a copy on the stack.
    run_boxed_with_timeout(timeout, Box::pin(future))
}

async fn run_boxed_with_timeout<T>(
    timeout: Duration,
    future: impl Future<Output = T>,
) -> Option<T> {
    let (timer, mut updates) = watch::channel(Timer {
        remaining: timeout,
        updated_at: Instant::now(),
        pause_count: 0,
    });
    let expiry = async {
        loop {
            let timer = *updates.borrow_and_update();
            tokio::select! {
                biased;
                _ = updates.changed() => {}
                () = sleep(timer.get_remaining()), if timer.pause_count == 0 => return,
            }
        }
    };
    tokio::select! {
        biased;
        output = TIMER.scope(timer, future) => Some(output),
        () = expiry => None,
    }
}

/// Pauses the innermost timeout until `future` completes or is dropped.
pub async fn pause_during<T>(future: impl Future<Output = T>) -> T {
    let guard = PauseGuard(TIMER.try_get().ok());
    guard.add_to_pause_count(1);
    future.await
}

/// The active time left before the innermost timeout. None outside [`run_with_timeout`].
pub fn get_remaining() -> Option<Duration> {
    TIMER.try_with(|timer| timer.borrow().get_remaining()).ok()
}

struct PauseGuard(Option<watch::Sender<Timer>>);

impl PauseGuard {
    fn add_to_pause_count(&self, increment: isize) {
        if let Some(timer) = &self.0 {
            timer.send_modify(|timer| {
                *timer = Timer {
                    remaining: timer.get_remaining(),
                    updated_at: Instant::now(),
                    pause_count: timer.pause_count.saturating_add_signed(increment),
                }
            });
        }
    }
}

impl Drop for PauseGuard {
    fn drop(&mut self) {
        self.add_to_pause_count(-1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn only_active_time_counts_against_the_timeout() {
        let started_at = Instant::now();
        let output = run_with_timeout(3 * MINUTE, async {
            loop {
                sleep(2 * MINUTE).await;
                pause_during(sleep(10 * MINUTE)).await;
            }
        });
        assert!(output.await.is_none());
        assert_eq!(started_at.elapsed(), 13 * MINUTE);
    }

    #[tokio::test(start_paused = true)]
    async fn a_pause_applies_only_to_the_innermost_timeout() {
        let inner = run_with_timeout(MINUTE, async {
            pause_during(sleep(10 * MINUTE)).await;
            get_remaining()
        });
        let outer = run_with_timeout(15 * MINUTE, async { (inner.await, get_remaining()) });
        assert_eq!(outer.await, Some((Some(Some(MINUTE)), Some(5 * MINUTE))));
    }

    #[tokio::test(start_paused = true)]
    async fn a_cancelled_pause_resumes_the_timeout() {
        let output = run_with_timeout(MINUTE, async {
            _ = tokio::time::timeout(MINUTE, pause_during(sleep(10 * MINUTE))).await;
            sleep(2 * MINUTE).await;
        });
        assert_eq!(output.await, None);
    }
}
