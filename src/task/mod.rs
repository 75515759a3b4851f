//! Running tasks. Every step's outcome is recorded, and an interrupted task is replayed from those.

mod actions;
mod briefing;
mod dispatch;
mod ending;
mod grace;
mod results;
mod step;
mod walk;

use std::sync::Arc;

use crate::{
    agent::AgentLoop,
    artifact::{Artifacts, Folder},
    config::Live,
    media::{Attached, Attachments},
    sandbox::Sandbox,
    store::{StepRun, Store, Task, TaskStatus, Time},
    tool::Gate,
    workflow::Workflow,
};

#[derive(Clone)]
pub struct Engine {
    pub store: Store,
    pub live: Live,
    pub agent: AgentLoop,
    pub gate: Gate,
    pub artifacts: Artifacts,
    pub attachments: Attachments,
    pub sandbox: Sandbox,
}

/// One stretch of a task's work: from its start or a wake-up, to its end or its next wait.
struct Run<'a> {
    engine: &'a Engine,
    task: Arc<Task>,
    workflow: &'a Workflow,
    workspace: Folder,
    /// The attached files, each with the path that it has in the workspace if it is staged.
    inputs: Vec<(Attached, String)>,
    /// What earlier stretches recorded.
    recorded: Vec<StepRun>,
}

/// Why a run stops short of an outcome.
enum Pause {
    Wait {
        status: TaskStatus,
        until: Option<Time>,
    },
    Fault(anyhow::Error),
}

impl Pause {
    /// A person decided, or cancelled the task, just now. Their record stands, and is replayed.
    const OVERTAKEN: Self = Self::Wait {
        status: TaskStatus::Queued,
        until: None,
    };
}

impl<E: Into<anyhow::Error>> From<E> for Pause {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

/// A step's or task's answer, or the reason it failed.
type Outcome = Result<String, String>;

impl Engine {
    fn workspace(&self, task: &Task) -> Folder {
        self.artifacts
            .folders
            .of_task(&task.project, &task.execution)
    }
}
