//! Starting tasks and asking after them.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::{Call, Place, catalogue::Tool};
use crate::{
    config::ToolName,
    queue::Submission,
    store::{Origin, PageRequest, Scope, Task, TaskFilter, TaskStatus},
};

const SHOWN_OF_A_PROMPT: usize = 120;

/// Start a task: a workflow that runs in the background in a workspace of its own, and can produce
/// files. The person is told when it ends.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateTask {
    /// All that the task needs to know. It cannot see this chat.
    prompt: String,
    /// Defaults to the project's default workflow.
    workflow_id: Option<String>,
    /// Wait for the task to end, and return its final status.
    await_completion: Option<bool>,
    /// Ids of stored files to give the task. Defaults to those attached to the latest message.
    attachments: Option<Vec<String>>,
}

impl Tool for CreateTask {
    const NAME: ToolName = ToolName::CreateTask;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let input_ids = inputs(call, self.attachments).await?;
        let requester = call.requester().await?;
        let submission = Submission {
            requester: requester.as_deref(),
            input_ids: &input_ids,
            workflow: self.workflow_id.as_deref(),
            idempotency_key: Some(call.key),
            conversation_id: Some(&call.conversation()?.id),
            ..Submission::new(&call.caller.project, Origin::Chat, &self.prompt)
        };
        let task = call.toolbox.queue.submit(submission).await?;
        if self.await_completion == Some(true) {
            return status(call, wait_for(call, task).await?).await;
        }
        Ok(json!({ "task_id": task.id, "status": task.status }).to_string())
    }
}

async fn inputs(call: &Call<'_>, named: Option<Vec<String>>) -> Result<Vec<String>> {
    let named = named.unwrap_or_default();
    if let (true, Place::Chat { turn, .. }) = (named.is_empty(), &call.caller.place) {
        return call.toolbox.store.attached_to(*turn).await;
    }
    let mut ids = Vec::new();
    for id_or_name in named {
        ids.push(call.store().artifact(&id_or_name).await?.id);
    }
    Ok(ids)
}

/// Gives up in time for the turn to answer. The task then reports its own end.
async fn wait_for(call: &Call<'_>, mut task: Task) -> Result<Task> {
    call.conversation()?;
    let give_up = Instant::now() + crate::deadline::get_remaining().unwrap_or_default() * 2 / 3;
    call.toolbox
        .sandbox
        .release_shells(&call.caller.workspace.files);
    let mut watcher = call.toolbox.queue.watch(&task);
    while let Ok(progress) = timeout_at(give_up, watcher.next()).await {
        let report = progress?.report;
        task = report.task;
        if task.status.has_ended() || !report.awaiting_approval.is_empty() {
            break;
        }
    }
    Ok(task)
}

async fn status(call: &Call<'_>, task: Task) -> Result<String> {
    // A schedule's files come with its notice, which asking after it must not take the place of.
    let owes_files = task.origin == Origin::Schedule && task.status == TaskStatus::Completed;
    if let Place::Chat {
        conversation, turn, ..
    } = &call.caller.place
        && task.status.has_ended()
        && !owes_files
    {
        call.toolbox
            .store
            .mark_reported(&task, conversation, *turn)
            .await?;
    }
    let report = call.toolbox.queue.report(task).await?;
    let outputs = report
        .outputs
        .iter()
        .map(|file| json!({ "name": file.name, "size": file.size }));
    let current = report
        .steps
        .last()
        .filter(|_| !report.task.status.has_ended());
    let mut status = json!({
        "task_id": report.task.id,
        "status": report.task.status,
        "step": current.map(|run| &run.step),
        "awaiting_approval": Some(&report.awaiting_approval).filter(|tasks| !tasks.is_empty()),
        "result": report.task.result,
        "error": report.task.error,
        "outputs": outputs.collect::<Value>(),
    });
    if let Some(fields) = status.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    Ok(status.to_string())
}

/// How a task stands. Once it has ended: its result and the names of its output files.
#[derive(Deserialize, JsonSchema)]
pub(super) struct GetTaskStatus {
    task_id: String,
}

impl Tool for GetTaskStatus {
    const NAME: ToolName = ToolName::GetTaskStatus;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        status(call, call.store().task(&self.task_id).await?).await
    }
}

/// The project's latest tasks.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ListTasks {}

impl Tool for ListTasks {
    const NAME: ToolName = ToolName::ListTasks;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let scope = Scope::Projects(vec![call.caller.project.clone()]);
        let page = PageRequest {
            limit: Some(20),
            before: None,
        };
        let tasks = call
            .toolbox
            .store
            .tasks(&scope, TaskFilter::default(), page)
            .await?
            .items;
        let rows = tasks.iter().map(|task| {
            json!({
                "task_id": task.id,
                "status": task.status,
                "created_at": task.created_at,
                "prompt": &task.prompt[..task.prompt.floor_char_boundary(SHOWN_OF_A_PROMPT)],
            })
        });
        Ok(rows.collect::<Value>().to_string())
    }
}

/// Cancel a task and the tasks it started.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CancelTask {
    task_id: String,
}

impl Tool for CancelTask {
    const NAME: ToolName = ToolName::CancelTask;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        call.toolbox
            .queue
            .cancel(&call.store().task(&self.task_id).await?)
            .await?;
        status(call, call.store().task(&self.task_id).await?).await
    }
}

/// Hand part of the work to a child task. This returns at once; finish your step, and the workflow
/// waits for the child. Its output files are delivered with this task's.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Delegate {
    /// All that the child needs to know. It gets the attached files, but not your workspace.
    prompt: String,
    /// One of the workflows listed in your instructions.
    workflow_id: Option<String>,
}

impl Tool for Delegate {
    const NAME: ToolName = ToolName::Delegate;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let Place::Step { task, .. } = &call.caller.place else {
            bail!("this tool works only in a workflow step")
        };
        let child = call
            .toolbox
            .queue
            .delegate(task, call.key, &self.prompt, self.workflow_id.as_deref())
            .await?;
        Ok(json!({ "task_id": child.id, "workflow_id": child.workflow }).to_string())
    }
}
