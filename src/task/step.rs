//! One visit to one step: its attempts, their time limits and their records.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;

use super::{Outcome, Pause, Run, results::Results};
use crate::{
    artifact, deadline,
    model::{ModelError, OutagePolicy},
    store::{
        self, Answered, StepKey, StepRun, StepStatus, Task, TaskStatus, Time, retry_transient,
    },
    syntax::Period,
    tool::AwaitingApproval,
    workflow::{Action, Backoff, Retry, Step},
};

const DEFAULT_TIMEOUT: Period = Period::seconds(30 * 60);
const MAX_OUTAGE_RETRY_DELAY: Duration = Duration::from_mins(5);
const LONGEST_RETRY_DELAY: Duration = Duration::from_hours(1);

/// What a step is given to work from.
#[derive(Clone, Copy)]
pub(super) struct Visit<'a> {
    pub(super) number: i64,
    pub(super) id: &'a str,
    pub(super) step: &'a Step,
    pub(super) results: &'a Results,
    pub(super) children: &'a [Task],
}

impl Run<'_> {
    pub(super) async fn visit(
        &self,
        number: i64,
        id: &str,
        results: &Results,
        children: &[Task],
    ) -> Result<Outcome, Pause> {
        self.attempts(
            Visit {
                number,
                id,
                step: &self.workflow.steps[id],
                results,
                children,
            },
            None,
        )
        .await
    }

    /// `within` is the attempt at the parallel step that this one is a branch of.
    pub(super) fn attempts<'a>(
        &'a self,
        visit: Visit<'a>,
        within: Option<&'a StepRun>,
    ) -> BoxFuture<'a, Result<Outcome, Pause>> {
        Box::pin(async move {
            let retry = visit.step.retry;
            let round = within.map_or(0, |parallel| parallel.attempt - 1);
            let mut failure: Option<String> = None;
            let mut failed_at = None;
            for number in 1..=retry.max_attempts {
                let attempt = round * i64::from(retry.max_attempts) + i64::from(number);
                let key = StepKey {
                    visit: visit.number,
                    step: visit.id,
                    attempt,
                };
                let recorded = self.get_recorded_runs(visit.number).iter().find(|run| {
                    (run.visit, run.step.as_str(), run.attempt) == (key.visit, key.step, attempt)
                });
                let outcome = match recorded {
                    Some(run) if run.status == StepStatus::Succeeded => Ok(run.text.clone()),
                    Some(run) if run.status == StepStatus::Failed => Err(run.text.clone()),
                    Some(run) => self.attempt(visit, run, failure.as_deref()).await?,
                    None => {
                        if let Some(failed_at) = failed_at {
                            wait_until(failed_at + delay_before(retry, number), within).await?;
                        }
                        let (status, text) = match &visit.step.action {
                            Action::Approval { prompt } => {
                                (StepStatus::AwaitingApproval, prompt.as_str())
                            }
                            _ => (StepStatus::Running, ""),
                        };
                        let run = self
                            .engine
                            .store
                            .start_step(&self.task, key, status, text)
                            .await?
                            .ok_or(Pause::OVERTAKEN)?;
                        self.attempt(visit, &run, failure.as_deref()).await?
                    }
                };
                match outcome {
                    Ok(answer) => return Ok(Ok(answer)),
                    Err(reason) => failure = Some(reason),
                }
                failed_at = recorded
                    .and_then(|run| run.finished_at)
                    .or(Some(Time::now()));
            }
            Ok(Err(failure.unwrap_or_default()))
        })
    }

    async fn attempt(
        &self,
        visit: Visit<'_>,
        run: &StepRun,
        last_failure: Option<&str>,
    ) -> Result<Outcome, Pause> {
        let (mut answered, resumed_at) = (None, Instant::now());
        let work = async {
            if visit.step.stage_child_artifacts {
                self.stage_child_outputs(visit.children).await?;
            }
            let answer = match &visit.step.action {
                Action::Agent { prompt } => {
                    let (answer, journal) =
                        self.ask_agent(visit, run, prompt, last_failure).await?;
                    answered = Some(Answered {
                        thread: self.thread(run),
                        messages: (journal.unsaved().iter().map(serde_json::to_value))
                            .collect::<Result<_, _>>()?,
                        transcript: artifact::transcript(&self.task, run, &answer),
                        answer: answer.clone(),
                    });
                    if run.attempt < visit.step.retry.max_attempts.into() {
                        self.check_route(visit, &answer).await?;
                    }
                    answer
                }
                Action::Tool { tool, arguments } => {
                    self.call_tool(visit, run, tool, arguments).await?
                }
                Action::Parallel { branches } => self.run_branches(visit, run, branches).await?,
                Action::Approval { prompt } => {
                    return Err(self.await_approval(visit, run, prompt).await);
                }
                Action::Gate => String::new(),
            };
            retry_transient("check a step", || self.check_promised_files(visit.step)).await?;
            Ok(answer)
        };
        let limit = match visit.step.action {
            Action::Agent { .. } | Action::Tool { .. } => {
                visit.step.timeout.or(Some(DEFAULT_TIMEOUT))
            }
            Action::Parallel { .. } => visit.step.timeout,
            Action::Approval { .. } | Action::Gate => None,
        };
        let worked = match limit {
            None => work.await,
            Some(limit) => (deadline::run_with_timeout(limit.0, work).await)
                .unwrap_or_else(|| Err(anyhow!("it timed out after {limit}").into())),
        };
        let outcome = match worked {
            Ok(answer) => Ok(answer),
            Err(Pause::Fault(ref error))
                if let Some(waiting) = error.downcast_ref::<AwaitingApproval>() =>
            {
                return Err(Pause::Wait {
                    status: TaskStatus::AwaitingApproval,
                    until: Some(waiting.until),
                });
            }
            Err(Pause::Fault(error)) if !store::is_transient(&error) => {
                self.suspend_during_model_outage(run, resumed_at, &error)
                    .await?;
                Err(format!("{error:#}"))
            }
            Err(pause) => return Err(pause),
        };
        if outcome.is_err() && !visit.step.branches().is_empty() {
            self.engine.store.close_branches(&self.task, run).await?;
        }
        // Only the write is retried, because a replay would ask the model for the answer again.
        let end_step = || {
            let outcome = outcome.as_deref().map_err(String::as_str);
            (self.engine.store).end_step(&self.task, run, outcome, answered.as_ref())
        };
        if !retry_transient("record a step", end_step).await? {
            return Err(Pause::OVERTAKEN);
        }
        Ok(outcome)
    }

    /// Fails with a wait if `error` is a model outage and `tasks.outage_timeout` has not passed.
    /// The attempt stays open, and resumes from its journal.
    async fn suspend_during_model_outage(
        &self,
        run: &StepRun,
        resumed_at: Instant,
        error: &anyhow::Error,
    ) -> Result<(), Pause> {
        let Some(outage) = error.downcast_ref().and_then(ModelError::as_outage) else {
            return Ok(());
        };
        let policy = OutagePolicy {
            timeout: self.engine.live.now().tree.settings.tasks.outage_timeout,
            max_retry_delay: MAX_OUTAGE_RETRY_DELAY,
        };
        let mut waited = self.engine.store.get_outage_wait(run).await?;
        // A retry counts too: against a hung server it takes longer than the delay before it.
        if !waited.is_zero() {
            waited += resumed_at.elapsed();
        }
        let Some(delay) = policy.get_retry_delay(waited, outage.retry_after) else {
            return Ok(());
        };
        // The stored total is in milliseconds, and must reach the timeout.
        let total = waited + delay.max(Duration::from_millis(1));
        self.engine.store.set_outage_wait(run, total).await?;
        log::warn!(project = self.task.project, task = self.task.id; "{error}; the task waits {delay:.1?}");
        Err(Pause::Wait {
            status: TaskStatus::WaitingToRetry,
            until: Some(Time::now() + delay),
        })
    }
}

/// Gives up the task's slot meanwhile, unless sibling branches may be using it.
async fn wait_until(time: Time, within: Option<&StepRun>) -> Result<(), Pause> {
    if within.is_some() {
        tokio::time::sleep(time.remaining()).await;
    } else if !time.remaining().is_zero() {
        return Err(Pause::Wait {
            status: TaskStatus::WaitingToRetry,
            until: Some(time),
        });
    }
    Ok(())
}

fn delay_before(retry: Retry, attempt: u32) -> Duration {
    let factor = match retry.backoff {
        Backoff::Fixed => 1,
        Backoff::Exponential => 1 << (attempt - 2).min(20),
    };
    (retry.initial_delay.0 * factor).min(LONGEST_RETRY_DELAY.max(retry.initial_delay.0))
}
