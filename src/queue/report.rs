//! How a task stands.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Queue;
use crate::{
    artifact,
    store::{self, AuditEntry, StepRun, Task, TaskStatus},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "TaskReport")]
pub struct Report {
    #[serde(flatten)]
    pub task: Task,
    pub context: Context,
    pub steps: Vec<StepRun>,
    /// The tool calls that wait for approval.
    pub awaiting_calls: Vec<AuditEntry>,
    pub children: Vec<String>,
    /// The tasks that wait for a person: this one, or those below it.
    pub awaiting_approval: Vec<String>,
    /// Under their harvested names, those of delegated tasks included.
    pub outputs: Vec<OutputFile>,
}

/// The attached files that are still stored.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Context {
    #[serde(rename = "inputFiles")]
    pub paths: Vec<String>,
    #[serde(rename = "inputArtifactIDs")]
    pub ids: Vec<String>,
    /// For each file that could not be extracted in full, its name and the cause.
    #[serde(rename = "inputProblems")]
    pub problems: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OutputFile {
    pub id: String,
    pub name: String,
    pub original_name: String,
    pub size: i64,
}

impl Queue {
    pub async fn report(&self, task: Task) -> Result<Report> {
        let below = self.store.descendants(&task).await?;
        self.report_with(task, &below).await
    }

    pub(super) async fn report_with(&self, task: Task, below: &[Task]) -> Result<Report> {
        let outputs = self
            .store
            .outputs(&task)
            .await?
            .into_iter()
            .map(|artifact| OutputFile {
                id: artifact.id,
                name: artifact.name,
                original_name: artifact.original_name,
                size: artifact.size,
            });
        let children = below.iter().filter(|child| child.depth == task.depth + 1);
        let waiting = (std::iter::once(&task).chain(below))
            .filter(|task| task.status == TaskStatus::AwaitingApproval);
        Ok(Report {
            context: self.context(&task).await?,
            steps: self.store.step_runs(&task).await?,
            awaiting_calls: self.store.awaiting_calls(&task).await?,
            children: children.map(|child| child.id.clone()).collect(),
            awaiting_approval: waiting.map(|task| task.id.clone()).collect(),
            outputs: outputs.collect(),
            task,
        })
    }

    async fn context(&self, task: &Task) -> Result<Context> {
        let mut inputs = Vec::new();
        for id in &task.input_ids {
            match self.store.project(&task.project).artifact(id).await {
                Err(error) if store::is_outage(&error) => return Err(error),
                found => inputs.extend(found.ok()),
            }
        }
        let mut problems = Vec::new();
        for input in &inputs {
            let extraction = self.store.project(&task.project).extraction(input).await?;
            let problem = extraction.and_then(|(outcome, _)| match outcome {
                Ok(document) => document.omission,
                Err(cause) => Some(cause),
            });
            problems.extend(problem.map(|cause| format!("{}: {cause}", input.name)));
        }
        Ok(Context {
            problems,
            paths: artifact::staged_paths(&inputs),
            ids: inputs.into_iter().map(|input| input.id).collect(),
        })
    }
}
