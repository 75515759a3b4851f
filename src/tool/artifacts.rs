//! Looking at the project's stored files, and delivering a task's outputs or a saved file.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, catalogue::Tool, text_page::read_page};
use crate::{
    artifact::safe_name,
    config::ToolName,
    store::{Artifact, ArtifactClass, PageRequest, Task, TaskStatus},
};

const MOST_LISTED: usize = 200;

/// List stored files, newest first. Only those of class output can be sent; transcripts are
/// diagnostics.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ListArtifacts {
    /// Defaults to the whole project.
    task_id: Option<String>,
}

impl Tool for ListArtifacts {
    const NAME: ToolName = ToolName::ListArtifacts;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let artifacts = match self.task_id.as_deref() {
            Some(id) => of_task(call, &call.store().task(id).await?).await?,
            None => {
                call.store()
                    .artifacts(None, None, PageRequest::default())
                    .await?
                    .items
            }
        };
        let rows = artifacts.iter().take(MOST_LISTED).map(|artifact| {
            let Artifact {
                name,
                class,
                size,
                task_id,
                ..
            } = artifact;
            json!({ "name": name, "class": class, "size": size, "task_id": task_id })
        });
        Ok(rows.collect::<Value>().to_string())
    }
}

/// Read a stored text file.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadArtifact {
    artifact_name: String,
    /// The task that made it.
    task_id: Option<String>,
    /// The byte to start at, for a long file.
    offset: Option<u64>,
}

impl Tool for ReadArtifact {
    const NAME: ToolName = ToolName::ReadArtifact;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let artifact = match self.task_id.as_deref() {
            None => call.store().artifact(&self.artifact_name).await?,
            Some(id) => named(
                &of_task(call, &call.store().task(id).await?).await?,
                &self.artifact_name,
            )
            .with_context(|| format!("the task has no artifact `{}`", self.artifact_name))?
            .clone(),
        };
        let content = call.toolbox.artifacts.open(&artifact).await?;
        read_page(content, artifact.size as u64, self.offset.unwrap_or(0)).await
    }
}

/// Send the person a file that a completed task produced, or one of your saved files.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SendArtifact {
    /// Leave it out to send a file from /_self/artifacts/.
    task_id: Option<String>,
    /// Defaults to the task's first output.
    artifact_name: Option<String>,
}

impl Tool for SendArtifact {
    const NAME: ToolName = ToolName::SendArtifact;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let Some(task_id) = self.task_id.as_deref() else {
            let name = (self.artifact_name)
                .context("give `task_id`, or a saved file's `artifact_name`")?;
            let (artifacts, saved) = (&call.toolbox.artifacts, call.saved());
            let sent = artifacts.deliver_saved(call.conversation()?, call.key, &saved, &name);
            return Ok(json!({ "delivered": [sent.await?] }).to_string());
        };
        let task = call.store().task(task_id).await?;
        ensure!(
            task.status == TaskStatus::Completed,
            "the task is {}; only a completed task has outputs",
            task.status
        );
        let outputs = call.toolbox.store.outputs(&task).await?;
        let output = match self.artifact_name.as_deref() {
            None => outputs.first().context("the task has no output files")?,
            Some(name) => match named(&outputs, name) {
                Some(output) => output,
                None => {
                    let names: Vec<&str> =
                        outputs.iter().map(|output| output.name.as_str()).collect();
                    bail!("`{name}` is not an output of the task; its outputs are {names:?}")
                }
            },
        };
        call.toolbox
            .artifacts
            .deliver_output(call.conversation()?, call.key, output)
            .await?;
        Ok(json!({ "delivered": [output.name] }).to_string())
    }
}

/// Its outputs, its children's among them, then the rest of its own.
async fn of_task(call: &Call<'_>, task: &Task) -> Result<Vec<Artifact>> {
    let mut artifacts = call.toolbox.store.outputs(task).await?;
    let own = call
        .store()
        .artifacts(
            Some(&task.id),
            None,
            PageRequest {
                limit: Some(u32::MAX),
                before: None,
            },
        )
        .await?;
    artifacts.extend(
        own.items
            .into_iter()
            .filter(|artifact| artifact.class != ArtifactClass::Output),
    );
    Ok(artifacts)
}

/// By its harvested name, or else by the name that the agent gave it.
fn named<'a>(artifacts: &'a [Artifact], name: &str) -> Option<&'a Artifact> {
    let original = safe_name(name.strip_prefix("artifacts/out/").unwrap_or(name));
    (artifacts.iter().find(|artifact| artifact.name == name)).or_else(|| {
        artifacts
            .iter()
            .find(|artifact| artifact.original_name == original)
    })
}
