//! Decides when a feature job runs.
//!
//! Jobs on small inputs have slots of their own, so they never wait behind long jobs. A small
//! input can still be slow: such a job is stopped, and runs again as a long one.

use std::time::Duration;

use tokio::time::timeout;

use super::{
    Job, Sandbox, SandboxError,
    queue::{Capacity, Permit, Queue},
};
use crate::config::{Feature, ImageSlot, Live, Settings, Tree};

/// The longest that a job may occupy a slot for short jobs.
const SHORT_JOB_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct JobRequest<'a> {
    pub project: &'a str,
    pub feature: Feature,
    pub slot: &'a ImageSlot,
    /// Whether the job is expected to take a few seconds at most.
    pub is_short: bool,
}

#[derive(Default)]
pub(super) struct Scheduler {
    short: Queue,
    /// Long jobs and voice jobs: the pool of `sandbox_tools.max_concurrent`.
    pool: Queue,
    /// Long jobs acquire this before `pool`, which leaves voice its slot.
    long: Queue,
}

/// The pool's size without the slot that is kept for voice, unless that is the only one.
pub(super) fn count_non_voice_slots(settings: &Settings) -> usize {
    (settings.sandbox_tools.max_concurrent.saturating_sub(1)).max(1) as usize
}

fn get_non_voice_capacity(tree: &Tree) -> Capacity {
    Capacity::unreserved(count_non_voice_slots(&tree.settings))
}

fn get_pool_capacity(tree: &Tree) -> Capacity {
    Capacity::unreserved(tree.settings.sandbox_tools.max_concurrent as usize)
}

impl Scheduler {
    pub fn running_count(&self) -> usize {
        self.short.running_count() + self.pool.running_count()
    }

    /// Waits for a slot, and then calls `start` and passes its result to `work`. Only the time of
    /// `work` counts towards [`SHORT_JOB_TIMEOUT`].
    async fn run<J, T, E, Start, Work>(
        &self,
        request: JobRequest<'_>,
        live: &Live,
        start: impl Fn() -> Start,
        work: impl Fn(J) -> Work,
    ) -> Result<T, E>
    where
        Start: Future<Output = Result<J, E>>,
        Work: Future<Output = T>,
    {
        let project = request.project;
        if request.is_short {
            let _permit = (self.short.acquire(project, live, get_non_voice_capacity)).await;
            let job = start().await?;
            if let Ok(output) = timeout(SHORT_JOB_TIMEOUT, work(job)).await {
                return Ok(output);
            }
        }
        let _long_permit: Option<Permit> = match request.feature {
            Feature::VoiceStt | Feature::VoiceTts => None,
            _ => Some((self.long.acquire(project, live, get_non_voice_capacity)).await),
        };
        let _pool_permit = self.pool.acquire(project, live, get_pool_capacity).await;
        let job = start().await?;
        Ok(work(job).await)
    }
}

impl Sandbox {
    /// Waits for a slot and a container, and runs `work`. If a short job exceeds
    /// [`SHORT_JOB_TIMEOUT`], `work` is cancelled and called again with a new container.
    pub(crate) async fn run_job<T, Work: Future<Output = T>>(
        &self,
        request: JobRequest<'_>,
        work: impl Fn(Job) -> Work,
    ) -> Result<T, SandboxError> {
        let JobRequest { feature, slot, .. } = request;
        // A job that cannot run does not queue; one that queued uses the image of that moment.
        self.check_available(feature, slot, &[]).await?;
        let start = || self.start_job(feature, slot);
        self.scheduler.run(request, &self.live, start, work).await
    }
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, future::ready};

    use tokio::time::{Instant, sleep};

    use super::*;
    use crate::config::Generation;

    /// Each job is a feature, whether it is expected to be short, and its duration in seconds.
    /// Returns the second at which each one completes, with the default settings.
    async fn run_jobs(jobs: &[(Feature, bool, u64)]) -> Vec<u64> {
        let tree = Tree {
            settings: Settings::default(),
            projects: Default::default(),
            swarms: Default::default(),
            workflows: Default::default(),
        };
        let (_publisher, live) = Live::new(Generation { number: 1, tree });
        let (scheduler, began) = (Scheduler::default(), Instant::now());
        let run_job = async |&(feature, is_short, seconds): &(Feature, bool, u64)| {
            let request = JobRequest {
                project: "a",
                feature,
                slot: &ImageSlot::Default,
                is_short,
            };
            let start = || ready(Ok::<_, Infallible>(()));
            let work = |()| sleep(Duration::from_secs(seconds));
            let Ok(()) = scheduler.run(request, &live, start, work).await;
            began.elapsed().as_secs()
        };
        futures_util::future::join_all(jobs.iter().map(run_job)).await
    }

    #[tokio::test(start_paused = true)]
    async fn long_jobs_run_one_at_a_time_beside_short_jobs_and_voice() {
        let jobs = [
            (Feature::ImageOcr, false, 100),
            (Feature::Audio, false, 100),
            (Feature::VoiceStt, false, 50),
            (Feature::Render, true, 1),
        ];
        assert_eq!(run_jobs(&jobs).await, [100, 200, 50, 1]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slow_short_job_frees_its_slot_and_runs_again_as_a_long_job() {
        let jobs = [(Feature::Document, true, 100), (Feature::Render, true, 1)];
        assert_eq!(run_jobs(&jobs).await, [110, 11]);
    }
}
