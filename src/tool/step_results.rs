//! Reading the results of earlier steps that a step's prompt omits.

use anyhow::{Context, Result, bail};
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Place, catalogue::Tool, text_page::read_page};
use crate::config::ToolName;

/// Read the result of an earlier step of this task.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadStepResult {
    /// The step's id. Leave it out to list the ids of the finished steps.
    step: Option<String>,
    /// The byte to start at, for a long result.
    offset: Option<u64>,
}

impl Tool for ReadStepResult {
    const NAME: ToolName = ToolName::ReadStepResult;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let Place::Step { task, .. } = &call.caller.place else {
            bail!("this tool works only in a workflow step")
        };
        let store = &call.toolbox.store;
        let text = match &self.step {
            Some(step) => (store.get_step_result(task, step).await?).with_context(|| {
                format!("no step `{step}` has finished; leave out `step` to list those that have")
            })?,
            None => {
                let steps = IndexSet::<String>::from_iter(store.list_finished_steps(task).await?);
                Vec::from_iter(steps).join("\n")
            }
        };
        read_page(text.as_bytes(), text.len() as u64, self.offset.unwrap_or(0)).await
    }
}
