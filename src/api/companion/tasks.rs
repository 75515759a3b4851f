//! The companion's tools for starting, watching and listing tasks.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Caller, Tool, json_answer};
use crate::{
    api::tasks::{
        reach,
        submit::{self, InlineFile, Source, TaskContext, TaskRequest},
    },
    cpu::offload_work,
    queue::Report,
    refusal::Refusal,
    store::{Access, PageRequest, Task, TaskFilter, TaskStatus},
    syntax::Size,
};

const LARGEST_INPUT: Size = Size(512 << 10);
/// Clients commonly give up on a call after a minute.
const LONGEST_WAIT_SECONDS: u32 = 50;
const SHOWN_PROMPT_BYTES: usize = 200;

/// Start a task. It runs on by itself: follow it with `status`, and then ask for its `result`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Delegate {
    /// What to do. The agents see only this and the attached files.
    prompt: String,
    /// One from `catalog`. Defaults to the project's own default.
    #[serde(alias = "workflowId")]
    workflow_id: Option<String>,
    /// Files to attach, of at most 512 KiB each.
    #[serde(default, rename = "inputArtifacts")]
    input_artifacts: Vec<Attached>,
    /// Higher runs sooner.
    #[schemars(range(max = 100))]
    priority: Option<u8>,
    /// A second call with the same key gives the first one's task.
    #[serde(alias = "idempotencyKey")]
    idempotency_key: Option<String>,
    /// Needed only if the key reaches several.
    project: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Attached {
    name: String,
    /// The file in base64.
    content: Option<String>,
    /// The file as it is, in place of `content`.
    text: Option<String>,
}

impl Attached {
    fn checked(self) -> Result<InlineFile, Refusal> {
        let name = self.name;
        let content = match (self.content, self.text) {
            (Some(content), None) => content,
            (None, Some(text)) => offload_work(text.len(), || BASE64_STANDARD.encode(text)),
            _ => {
                let message = format!("`{name}` needs exactly one of `content` and `text`");
                return Err(Refusal::Invalid(message));
            }
        };
        let mut file = InlineFile { name, content };
        if file.decode()?.len() as u64 > LARGEST_INPUT.0 {
            return Err(Refusal::TooLarge(format!(
                "`{}` is over {LARGEST_INPUT}; attach it with `vornikctl task submit --attach`",
                file.name
            )));
        }
        Ok(file)
    }
}

impl Tool for Delegate {
    const NAME: &'static str = "delegate";
    const ACCESS: Access = Access::Write;

    async fn run(self, caller: &Caller) -> Answer {
        let project = caller.project(self.project, Self::ACCESS)?;
        let files = self.input_artifacts.into_iter().map(Attached::checked);
        let request = TaskRequest {
            workflow_id: self.workflow_id,
            priority: self.priority,
            idempotency_key: self.idempotency_key,
            context: TaskContext {
                prompt: self.prompt,
            },
            input_artifacts: files.collect::<Result<_, _>>()?,
        };
        let task = submit::submit(&caller.api, &project, Source::Parsed(request)).await?;
        json_answer(summary(&task))
    }
}

/// How a task stands, and the steps that it has taken.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Status {
    task_id: String,
    /// Wait this long, at most 50, for it to end or to need a person's approval.
    #[serde(default)]
    wait_seconds: u32,
}

impl Tool for Status {
    const NAME: &'static str = "status";

    async fn run(self, Caller { api, principal }: &Caller) -> Answer {
        let task = reach(api, principal, &self.task_id, Self::ACCESS).await?;
        let mut watcher = api.queue.watch(&task);
        let patience = Duration::from_secs(self.wait_seconds.min(LONGEST_WAIT_SECONDS).into());
        let deadline = tokio::time::Instant::now() + patience;
        let mut report = watcher.next().await?.report;
        while !report.task.status.has_ended() && !needs_person(&report) {
            match tokio::time::timeout_at(deadline, watcher.next()).await {
                Ok(progress) => report = progress?.report,
                Err(_) => break,
            }
        }
        let steps = (report.steps.iter())
            .map(|run| json!({"step": run.step, "attempt": run.attempt, "status": run.status}));
        let mut answer = summary(&report.task);
        answer["steps"] = steps.collect();
        answer["needs_approval"] = needs_person(&report).into();
        answer["input_problems"] = report.context.problems.into();
        json_answer(answer)
    }
}

fn needs_person(report: &Report) -> bool {
    !report.awaiting_approval.is_empty() || !report.awaiting_calls.is_empty()
}

/// Cancel a task, and those that it started.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Cancel {
    task_id: String,
}

impl Tool for Cancel {
    const NAME: &'static str = "cancel";
    const ACCESS: Access = Access::Write;
    const DESTROYS: bool = true;

    async fn run(self, Caller { api, principal }: &Caller) -> Answer {
        let task = reach(api, principal, &self.task_id, Self::ACCESS).await?;
        api.queue.cancel(&task).await?;
        api.store.flush().await?;
        let task = api.store.project(&task.project).task(&task.id).await?;
        json_answer(summary(&task))
    }
}

/// List tasks, the newest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct List {
    status: Option<TaskStatus>,
    /// Defaults to 50.
    limit: Option<u32>,
    /// Continue from the `next` of an earlier call.
    before: Option<i64>,
    /// Defaults to all that the key reaches.
    project: Option<String>,
}

impl Tool for List {
    const NAME: &'static str = "list";

    async fn run(self, caller: &Caller) -> Answer {
        let named = (self.project).map(|named| caller.project(Some(named), Self::ACCESS));
        let scope = caller.principal.scope(named.transpose()?)?;
        let filter = TaskFilter {
            status: self.status,
            ..TaskFilter::default()
        };
        let page = PageRequest {
            limit: self.limit,
            before: self.before,
        };
        let page = caller.api.store.tasks(&scope, filter, page).await?;
        let tasks: Value = page.items.iter().map(summary).collect();
        json_answer(json!({"tasks": tasks, "next": page.next}))
    }
}

/// The projects that this key reaches, and the workflows that `delegate` can run.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Catalog {}

impl Tool for Catalog {
    const NAME: &'static str = "catalog";

    async fn run(self, caller: &Caller) -> Answer {
        let tree = &caller.api.live.now().tree;
        let projects = caller.projects()?.into_iter().filter_map(|id| {
            let default = &tree.projects.get(&id)?.default_workflow_id;
            Some(json!({"project": id, "default_workflow_id": default}))
        });
        let workflows = tree.workflows.values().map(|workflow| {
            json!({
                "workflow_id": workflow.name,
                "description": workflow.description,
                "needs_files": workflow.require_input_artifacts,
            })
        });
        json_answer(json!({
            "projects": projects.collect::<Value>(),
            "workflows": workflows.collect::<Value>(),
        }))
    }
}

pub(super) fn summary(task: &Task) -> Value {
    json!({
        "task_id": task.id,
        "project": task.project,
        "workflow_id": task.workflow,
        "status": task.status,
        "prompt": task.prompt[..task.prompt.floor_char_boundary(SHOWN_PROMPT_BYTES)],
        "error": task.error,
        "created_at": task.created_at,
        "finished_at": task.finished_at,
    })
}
