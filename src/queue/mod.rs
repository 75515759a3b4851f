//! Asking for tasks and steering them from outside. Runs none: that is `task`.

mod progress;
mod report;
mod step_approval;

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::Mutex;

pub use self::{
    progress::{Activity, Progress, Watcher},
    report::{Context, OutputFile, Report},
    step_approval::{approval_id, task_of_approval},
};
use crate::{
    config::{Live, Project, Tree},
    refusal::Refusal,
    store::{
        ArtifactClass, Decision, Ending, NewTask, Origin, StepStatus, Store, Task, TaskStatus,
    },
    syntax::Size,
    workflow::Workflow,
};

const LONGEST_PROMPT: Size = Size::mib(1);
const LONGEST_KEY: usize = 255;
const ROUTER: &str = "adaptive";

#[derive(Clone)]
pub struct Queue {
    store: Store,
    live: Live,
    /// Held from counting a task's children to adding one, since parallel branches delegate at once.
    delegating: Arc<Mutex<()>>,
}

pub struct Submission<'a> {
    pub project: &'a str,
    pub origin: Origin,
    pub prompt: &'a str,
    pub workflow: Option<&'a str>,
    pub priority: Option<u8>,
    /// A second submission of the same origin and key returns the first one's task.
    pub idempotency_key: Option<&'a str>,
    /// Where the task's end is reported.
    pub conversation_id: Option<&'a str>,
    /// Who asked in that conversation. They are told only while the allow-list has them.
    pub requester: Option<&'a str>,
    pub input_ids: &'a [String],
    pub parent: Option<&'a Task>,
}

impl<'a> Submission<'a> {
    pub fn new(project: &'a str, origin: Origin, prompt: &'a str) -> Self {
        Self {
            project,
            origin,
            prompt,
            workflow: None,
            priority: None,
            idempotency_key: None,
            conversation_id: None,
            requester: None,
            input_ids: &[],
            parent: None,
        }
    }
}

impl Queue {
    pub fn new(store: Store, live: Live) -> Self {
        Self {
            store,
            live,
            delegating: Arc::default(),
        }
    }

    pub async fn submit(&self, submission: Submission<'_>) -> Result<Task> {
        let generation = self.live.now();
        let project = generation.tree.project(submission.project)?;
        if let Some(task) = self.already_submitted(&submission).await? {
            return Ok(task);
        }
        let workflow = checked_workflow(&generation.tree, &submission)?;
        let scoped = self.store.project(submission.project);
        for id in submission.input_ids {
            if scoped.artifact(id).await?.class == ArtifactClass::Transcript {
                return Err(Refusal::Invalid(format!(
                    "`{id}` is a transcript, and cannot be attached"
                ))
                .into());
            }
        }
        let added = scoped.add_task(NewTask {
            origin: submission.origin,
            priority: submission
                .priority
                .unwrap_or(project.default_priority)
                .into(),
            workflow: &workflow.name,
            workflow_source: &workflow.source,
            prompt: submission.prompt,
            idempotency_key: submission.idempotency_key,
            conversation_id: submission.conversation_id,
            requester: submission.requester,
            parent: submission.parent,
            input_ids: submission.input_ids,
        });
        match added.await? {
            Some(task) => Ok(task),
            None => (self.already_submitted(&submission).await?)
                .ok_or_else(|| Refusal::Conflict("the parent task has ended".into()).into()),
        }
    }

    /// Whether a submission would be taken as the tree stands.
    pub fn check(&self, submission: &Submission<'_>) -> Result<(), Refusal> {
        checked_workflow(&self.live.now().tree, submission).map(drop)
    }

    /// Starts a child, which shares its parent's priority, attachments and chat.
    pub async fn delegate(
        &self,
        parent: &Task,
        key: &str,
        prompt: &str,
        workflow: Option<&str>,
    ) -> Result<Task> {
        let _delegating = self.delegating.lock().await;
        if let Some(child) = self
            .store
            .project(&parent.project)
            .task_by_key(Origin::Delegation, key)
            .await?
        {
            return Ok(child);
        }
        let generation = self.live.now();
        let limits = &generation.tree.settings.tasks;
        let project = generation.tree.project(&parent.project)?;
        anyhow::ensure!(
            parent.depth < limits.max_delegation_depth.into(),
            "delegation is limited to {} levels (tasks.max_delegation_depth); do the work yourself",
            limits.max_delegation_depth
        );
        anyhow::ensure!(
            self.store.children(parent).await?.len() < limits.max_children as usize,
            "a task may start at most {} children (tasks.max_children)",
            limits.max_children
        );
        let candidates: Vec<&str> = candidates(&generation.tree, project)
            .map(|flow| flow.name.as_str())
            .collect();
        let workflow = workflow.unwrap_or(&project.default_workflow_id);
        anyhow::ensure!(
            candidates.contains(&workflow),
            "workflow_id must be one of: {}",
            candidates.join(", ")
        );
        self.submit(Submission {
            workflow: Some(workflow),
            priority: parent.priority.try_into().ok(),
            idempotency_key: Some(key),
            conversation_id: parent.conversation_id.as_deref(),
            requester: parent.requester.as_deref(),
            input_ids: &parent.input_ids,
            parent: Some(parent),
            ..Submission::new(&parent.project, Origin::Delegation, prompt)
        })
        .await
    }

    /// Cancels a task and its descendants.
    pub async fn cancel(&self, task: &Task) -> Result<()> {
        let ending = Ending {
            status: TaskStatus::Cancelled,
            result: None,
            error: None,
            artifacts: Vec::new(),
        };
        if self.store.end_task(task, &ending).await? {
            return Ok(());
        }
        Err(Refusal::Conflict(format!("the task {} has already ended", task.id)).into())
    }

    /// Runs a failed or cancelled task again from the start, with its workflow as it is now.
    pub async fn retry(&self, task: &Task) -> Result<()> {
        let generation = self.live.now();
        generation.tree.project(&task.project)?;
        // Its parent has acted, or will act, on how it ended.
        if let Some(parent) = &task.parent_id {
            let message = format!(
                "the task {} was delegated by {parent}; retry that instead",
                task.id
            );
            return Err(Refusal::Conflict(message).into());
        }
        let current = generation.tree.workflows.get(&task.workflow);
        let source = current.map_or(&task.workflow_source, |workflow| &workflow.source);
        if self.store.restart_task(task, source).await? {
            return Ok(());
        }
        let message = format!(
            "the task {} is {}; only a failed or cancelled one can be retried",
            task.id, task.status
        );
        Err(Refusal::Conflict(message).into())
    }

    /// Answers the approval step that a task is waiting at, or else its oldest waiting call.
    pub async fn decide(&self, task: &Task, decision: &Decision<'_>) -> Result<()> {
        let runs = self.store.step_runs(task).await?;
        if let Some(run) = runs
            .iter()
            .find(|run| run.status == StepStatus::AwaitingApproval)
        {
            let text = decision.to_string();
            if self
                .store
                .end_step(
                    task,
                    run,
                    if decision.approved {
                        Ok(&text)
                    } else {
                        Err(&text)
                    },
                    None,
                )
                .await?
            {
                return Ok(());
            }
        }
        let waiting = self.store.awaiting_calls(task).await?;
        if let Some(id) = waiting.first().and_then(|call| call.approval_id.as_deref()) {
            return self
                .store
                .project(&task.project)
                .decide_call(id, decision)
                .await
                .map(drop);
        }
        Err(Refusal::Conflict(format!("the task {} is not waiting for approval", task.id)).into())
    }

    pub async fn already_submitted(&self, submission: &Submission<'_>) -> Result<Option<Task>> {
        match submission.idempotency_key {
            Some(key) => {
                self.store
                    .project(submission.project)
                    .task_by_key(submission.origin, key)
                    .await
            }
            None => Ok(None),
        }
    }
}

/// The workflows that a project's tasks may delegate to.
pub fn candidates<'a>(tree: &'a Tree, project: &'a Project) -> impl Iterator<Item = &'a Workflow> {
    let named = &project.adaptive_candidate_workflows;
    (tree.workflows.values().map(|workflow| &**workflow)).filter(move |workflow| {
        if named.is_empty() {
            workflow.name != ROUTER
        } else {
            named.contains(&workflow.name)
        }
    })
}

fn checked_workflow<'a>(
    tree: &'a Tree,
    submission: &Submission<'_>,
) -> Result<&'a Workflow, Refusal> {
    let project = tree.project(submission.project)?;
    let name = submission.workflow.unwrap_or(&project.default_workflow_id);
    match tree.workflows.get(name) {
        Some(workflow) => check(submission).map(|()| &**workflow),
        None => Err(Refusal::unknown(
            "workflow",
            name,
            tree.workflows.keys().map(String::as_str),
        )),
    }
}

fn check(submission: &Submission<'_>) -> Result<(), Refusal> {
    let invalid = |message: String| Err(Refusal::Invalid(message));
    if submission.prompt.trim().is_empty() {
        invalid("the prompt is empty".into())
    } else if submission.prompt.len() as u64 > LONGEST_PROMPT.0 {
        Err(Refusal::TooLarge(format!(
            "the prompt is over {LONGEST_PROMPT}; attach the text as a file"
        )))
    } else if submission.priority.is_some_and(|priority| priority > 100) {
        invalid("the priority must be from 0 to 100".into())
    } else if submission
        .idempotency_key
        .is_some_and(|key| key.is_empty() || key.len() > LONGEST_KEY)
    {
        invalid(format!(
            "the idempotency key must be 1 to {LONGEST_KEY} bytes long"
        ))
    } else {
        Ok(())
    }
}
