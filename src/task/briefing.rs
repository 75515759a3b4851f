//! What a step is handed: the task, the attached files, earlier results and children's outputs.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Run,
    results::{Results, StepResult},
    step::Visit,
};
use crate::{
    config::ToolName,
    model::{Image, Message},
    store::{Artifact, Task, TaskStatus},
    syntax::Size,
    tool::Caller,
};

const SHOWN_OF_A_PROMPT: usize = 300;

impl Run<'_> {
    /// The first message of an agent step.
    pub(super) async fn briefing(
        &self,
        visit: Visit<'_>,
        caller: &Caller,
        prompt: &str,
        last_failure: Option<&str>,
    ) -> Result<Message> {
        let mut sections = vec![format!("## TASK\n{}", self.task.prompt)];
        let mut images = Vec::new();
        if !self.inputs.is_empty() {
            sections.push(self.attached_files(&mut images).await?);
        }
        let generation = self.engine.live.now();
        let agent = (generation.tree).agent(&caller.project, caller.role.as_deref())?;
        let can_read_results = agent.may_call(ToolName::ReadStepResult)
            && !(agent.project.permissions).needs_approval(ToolName::ReadStepResult.into());
        sections.extend(format_results(visit.results, can_read_results));
        if visit.step.stage_child_artifacts {
            let summary = self.hand_off_summary(visit.children).await?;
            let summary = self.engine.gate.screen(&format!("{summary:#}"));
            sections.push(format!("## inputArtifactsSummary\n{summary}"));
        } else {
            sections.extend(visit.children.iter().map(|child| {
                let said = child
                    .result
                    .as_deref()
                    .or(child.error.as_deref())
                    .unwrap_or_default();
                let said = self.engine.gate.screen(said);
                format!("## CHILD TASK {} ({})\n{said}", child.id, child.status)
            }));
        }
        sections.extend(
            last_failure.map(|reason| format!("## THE LAST ATTEMPT AT THIS STEP FAILED\n{reason}")),
        );
        if last_failure.is_some() {
            sections.extend(self.already_delegated(visit).await?);
        }
        sections.push(format!("## YOUR STEP: {}\n{prompt}", visit.id));
        if !visit.step.produces.is_empty() {
            sections.push(format!(
                "You must leave these files: {}.",
                visit.step.produces.join(", ")
            ));
        }
        if let Some(schema) = &agent.role.output_schema {
            sections.push(format!(
                "Your final answer must be JSON that meets this schema: {}",
                serde_json::to_string(schema)?
            ));
        }
        let text = sections.join("\n\n");
        Ok(Message::User { text, images })
    }

    async fn attached_files(&self, images: &mut Vec<Image>) -> Result<String> {
        let attachments = &self.engine.attachments;
        let mut block = String::from("## ATTACHED FILES");
        for (input, path) in &self.inputs {
            let Artifact { name, size, .. } = input.artifact();
            let size = Size(*size as u64);
            block += &match input.is_staged(self.workflow.require_input_artifacts) {
                true => format!("\n- {path} ({size})"),
                false => format!("\n- {name} ({size}), as text only: it is not in the workspace"),
            };
            block += &attachments.describe(input, self.inputs.len()).await?;
            images.extend(attachments.pictures(input).await?);
        }
        Ok(block)
    }

    /// Children outlive a failed attempt, and the next would otherwise start them again.
    async fn already_delegated(&self, visit: Visit<'_>) -> Result<Option<String>> {
        let children = self.engine.store.children(&self.task).await?;
        let lines: String = (children.iter())
            .filter(|child| visit.children.iter().all(|seen| seen.id != child.id))
            .map(|Task { id, prompt, .. }| {
                format!(
                    "\n- {id}: {:?}",
                    &prompt[..prompt.floor_char_boundary(SHOWN_OF_A_PROMPT)]
                )
            })
            .collect();
        Ok(
            (!lines.is_empty())
                .then(|| format!("## ALREADY DELEGATED: DO NOT REPEAT THESE{lines}")),
        )
    }

    /// `inputArtifactsSummary`: how each child ended, and where its outputs are staged.
    pub(super) async fn hand_off_summary(&self, children: &[Task]) -> Result<Value> {
        let staged = self.staged_outputs(children).await?;
        let summary = children.iter().zip(staged).map(|(child, files)| {
            json!({
                "task_id": child.id,
                "workflow": child.workflow,
                "status": child.status,
                "result": child.result,
                "error": child.error,
                "files": Value::from_iter(files.into_iter().map(|(_, path)| path)),
            })
        });
        Ok(summary.collect())
    }

    pub(super) async fn stage_child_outputs(&self, children: &[Task]) -> Result<()> {
        for (output, path) in self.staged_outputs(children).await?.into_iter().flatten() {
            self.engine
                .artifacts
                .stage(&output, &self.workspace, &path)
                .await?;
        }
        Ok(())
    }

    /// Each child's outputs with their paths. A stamp is short, so two children can share a name.
    async fn staged_outputs(&self, children: &[Task]) -> Result<Vec<Vec<(Artifact, String)>>> {
        let mut outputs = Vec::new();
        for child in children {
            outputs.push(match child.status {
                TaskStatus::Completed => self.engine.store.outputs(child).await?,
                _ => Vec::new(),
            });
        }
        let mut paths = crate::artifact::staged_paths(&outputs.concat()).into_iter();
        let with_paths =
            |of_child: Vec<Artifact>| of_child.into_iter().zip(paths.by_ref()).collect();
        Ok(outputs.into_iter().map(with_paths).collect())
    }
}

/// One section for each earlier result. Old ones are omitted only if the agent can read them.
fn format_results(results: &Results, can_read_results: bool) -> Vec<String> {
    let (selected, newest_omitted) = match can_read_results {
        true => results.select_for_prompt(),
        false => (results.iter().collect(), None),
    };
    let notice = (results.iter().next().zip(newest_omitted)).map(|(oldest, newest)| {
        format!(
            "## OMITTED RESULTS\nThe results of the steps from `{}` to `{}` are left out for length. \
             Call {} to list the steps, or to read one's result.",
            oldest.step,
            newest.step,
            ToolName::ReadStepResult
        )
    });
    let sections = (selected.into_iter()).map(|StepResult { step, outcome, .. }| match outcome {
        Ok(answer) => format!("## RESULT OF THE EARLIER STEP {step}\n{answer}"),
        Err(reason) => format!("## THE EARLIER STEP {step} FAILED\n{reason}"),
    });
    notice.into_iter().chain(sections).collect()
}
