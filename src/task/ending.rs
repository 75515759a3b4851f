//! Takes a claimed task to its next wait or its end, and harvests what it made.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::{Engine, Outcome, Pause, Run};
use crate::{
    artifact,
    backoff::{catch_panic, persist},
    store::{self, Ending, Task, TaskStatus, Time, retry_transient},
    workflow::{self, Workflow},
};

impl Engine {
    pub(super) async fn work(self, task: Task, cancel: CancellationToken) {
        let task = Arc::new(task);
        let has_ended = tokio::select! {
            biased;
            // The dispatcher clears up.
            () = cancel.cancelled() => false,
            // It resumes if the project comes back.
            () = self.live.until_removed(&task.project) => {
                let requeue = || self.store.suspend_task(&task, TaskStatus::Queued, None);
                persist("pause a task", requeue).await;
                false
            }
            has_ended = self.advance_or_fail(&task) => has_ended,
        };
        if has_ended {
            self.clear_workspace(&task.execution).await;
        }
    }

    pub(super) async fn clear_workspace(&self, execution: &str) {
        self.artifacts.task_workspaces.released().await;
        let folders = &self.artifacts.folders;
        self.sandbox.release_shells(&folders.task_files(execution));
        if let Err(error) = folders.remove_task(execution).await {
            log::warn!("cannot delete the workspace of {execution}: {error:#}");
        }
    }

    /// Deletes what this node has of an ended execution, and asks nothing of the database.
    pub(super) async fn clear_copy(self, execution: String) {
        self.artifacts.task_workspaces.released().await;
        let folders = &self.artifacts.folders;
        self.sandbox.release_shells(&folders.task_files(&execution));
        if let Err(error) = folders.remove_task_copy(&execution).await {
            log::warn!("cannot delete the copy of the workspace of {execution}: {error:#}");
        }
    }

    /// Returns whether the task has ended. A permanent error or a panic fails it.
    async fn advance_or_fail(&self, task: &Arc<Task>) -> bool {
        let error = match retry_transient("run a task", || catch_panic(self.advance(task))).await {
            Ok(has_ended) => return has_ended,
            Err(error) => error,
        };
        log::error!(project = task.project, task = task.id; "cannot end a task normally: {error:#}");
        let ending = Ending {
            status: TaskStatus::Failed,
            error: Some(format!("its result could not be stored: {error:#}")),
            result: None,
            artifacts: Vec::new(),
        };
        persist("fail a task", || self.store.end_task(task, &ending)).await;
        true
    }

    /// Returns whether the task has ended.
    async fn advance(&self, task: &Arc<Task>) -> Result<bool> {
        let workflow = match self.workflow_of(task) {
            Ok(workflow) => workflow,
            Err(error) => return self.end(task, &[], Err(format!("{error:#}"))).await,
        };
        let deadline = workflow
            .max_wall_clock
            .map(|limit| (task.started_at.unwrap_or_else(Time::now) + limit.0, limit));
        let walk = async { self.prepare(task, &workflow).await?.walk().await };
        let walked = tokio::select! {
            biased;
            limit = async {
                let Some((time, limit)) = deadline else { return std::future::pending().await };
                if !time.remaining().is_zero() {
                    tokio::time::sleep(time.remaining()).await;
                }
                limit
            } => Ok(Err(format!("the task took longer than {limit} (maxWallClock)"))),
            // Left to the dispatcher, a panic would keep the task RUNNING with no worker.
            walked = catch_panic(walk) => walked,
        };
        self.sandbox.release_shells(&self.workspace(task).files);
        match walked {
            Ok(outcome) => self.end(task, &workflow.cleanup_artifacts, outcome).await,
            Err(Pause::Wait { status, until }) => {
                let until = until
                    .into_iter()
                    .chain(deadline.map(|(time, _)| time))
                    .min();
                // Only this is repeated: if just its answer was lost, the task may be running elsewhere.
                persist("pause a task", || {
                    self.store.suspend_task(task, status, until)
                })
                .await;
                Ok(false)
            }
            Err(Pause::Fault(error)) if store::is_transient(&error) => Err(error),
            Err(Pause::Fault(error)) => self.end(task, &[], Err(format!("{error:#}"))).await,
        }
    }

    /// The workflow as it was when the task was submitted.
    fn workflow_of(&self, task: &Task) -> Result<Arc<Workflow>> {
        let generation = self.live.now();
        if let Some(current) = generation.tree.workflows.get(&task.workflow)
            && current.source == task.workflow_source
        {
            return Ok(current.clone());
        }
        let (parsed, findings) = workflow::parse(&task.workflow, &task.workflow_source);
        let findings: Vec<String> = findings.iter().map(ToString::to_string).collect();
        parsed
            .map(Arc::new)
            .ok_or_else(|| anyhow!("its workflow does not load: {}", findings.join("\n")))
    }

    async fn prepare<'a>(
        &'a self,
        task: &Arc<Task>,
        workflow: &'a Workflow,
    ) -> Result<Run<'a>, Pause> {
        let mut attached = Vec::new();
        for id in &task.input_ids {
            attached.push(
                self.store
                    .project(&task.project)
                    .artifact(id)
                    .await
                    .context("an attached file is gone")?,
            );
        }
        let paths = artifact::staged_paths(&attached);
        let mut inputs = Vec::new();
        for (artifact, path) in attached.into_iter().zip(paths) {
            inputs.push((self.attachments.read(artifact).await?, path));
        }
        let run = Run {
            engine: self,
            task: task.clone(),
            workflow,
            workspace: self.workspace(task),
            inputs,
            recorded: self.store.step_runs(task).await?,
        };
        if run.recorded.is_empty() {
            for (input, path) in &run.inputs {
                if input.is_staged(workflow.require_input_artifacts) {
                    let staged = self.artifacts.stage(input.artifact(), &run.workspace, path);
                    if let Err(error) = staged.await {
                        return Err(run.classify_staging_error(error).await);
                    }
                }
            }
        }
        Ok(run)
    }

    async fn end(&self, task: &Task, scratch: &[String], outcome: Outcome) -> Result<bool> {
        let cap = self.live.now().tree.settings.runtime.workspace_size;
        let workspace = self.workspace(task);
        let is_output = |path: &str| outcome.is_ok() && !workflow::is_scratch(scratch, path);
        let harvested = self
            .artifacts
            .harvest(task, &workspace, cap, is_output)
            .await;
        let (artifacts, outcome) = match harvested {
            Ok(artifacts) => (artifacts, outcome),
            // The workspace is kept, and the harvest is retried.
            Err(error) if store::is_transient(&error) => return Err(error),
            Err(error) => {
                // The workspace goes with the task, so what can be kept of the work is.
                let kept = self
                    .artifacts
                    .harvest(task, &workspace, cap, |_| false)
                    .await;
                (
                    kept.unwrap_or_default(),
                    outcome.and(Err(format!("its files could not be published: {error:#}"))),
                )
            }
        };
        let status = if outcome.is_ok() {
            TaskStatus::Completed
        } else {
            TaskStatus::Failed
        };
        let ending = Ending {
            status,
            error: outcome.clone().err(),
            result: outcome.ok(),
            artifacts,
        };
        let ended = self.store.end_task(task, &ending).await;
        match &ended {
            Ok(true) => log::info!(project = task.project, task = task.id, status:%; "task ended"),
            Err(error) if store::may_have_committed(error) => {}
            _ => self.artifacts.discard(&ending.artifacts).await,
        }
        ended.map(|_| true)
    }
}
