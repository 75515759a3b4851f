//! Telling a chat that its task has ended. No model is asked, so the news always arrives.

use anyhow::Result;

use super::{Turns, abandon_turn};
use crate::{
    config::{Project, ToolName},
    model::Message,
    store::{Artifact, Content, Conversation, Origin, Task, TaskStatus},
};

/// A task with more outputs lists them instead of flooding the chat.
const MOST_ATTACHED: usize = 20;

impl Turns {
    pub(super) async fn report_task(
        &self,
        project: &Project,
        conversation: &Conversation,
        turn: i64,
        task_id: &str,
    ) -> Result<()> {
        let task = self
            .store
            .project(&conversation.project)
            .task(task_id)
            .await?;
        if task.reported_in.is_some() || !task.status.has_ended() {
            return abandon_turn(&self.store, conversation, turn, None).await;
        }
        let outputs = match task.status {
            TaskStatus::Completed => self.store.outputs(&task).await?,
            _ => Vec::new(),
        };
        let mut summary = summary(&task, &outputs);
        if task.origin == Origin::Schedule || project.permissions.allows(ToolName::SendArtifact) {
            for output in outputs.iter().take(MOST_ATTACHED) {
                let key = format!("{}/{turn}/{}", conversation.id, output.id);
                match self
                    .artifacts
                    .deliver_output(conversation, &key, output)
                    .await
                {
                    Err(error) if !crate::store::is_transient(&error) => {
                        summary += &format!("\n\nI could not send `{}`: {error:#}.", output.name);
                    }
                    queued => queued?,
                }
            }
            if outputs.len() > MOST_ATTACHED {
                summary += &format!(
                    "\n\nThe first {MOST_ATTACHED} files were sent; ask for any of the others."
                );
            }
        }
        let remembered = [
            Message::user(format!("[The task {task_id} ended.]")),
            Message::assistant(self.guard.screen(&summary).text),
        ];
        if let Some(footer) = self.store.findings_of_task(task_id).await?.footer() {
            summary += &format!("\n\n{footer}");
        }
        self.store
            .finish_turn(conversation, turn, &remembered, &[Content::text(summary)])
            .await
    }
}

fn summary(task: &Task, outputs: &[Artifact]) -> String {
    let kind = if task.origin == Origin::Schedule {
        "Scheduled task"
    } else {
        "Task"
    };
    let headline = match (task.status, &task.error) {
        (TaskStatus::Completed, _) => format!("{kind} `{}` completed.", task.id),
        (TaskStatus::Failed, Some(error)) => format!("{kind} `{}` failed: {error}", task.id),
        _ => format!("{kind} `{}` was cancelled.", task.id),
    };
    let names: Vec<String> = outputs
        .iter()
        .map(|output| format!("`{}`", output.name))
        .collect();
    let files = (!names.is_empty()).then(|| format!("Files: {}", names.join(", ")));
    let result = task.result.clone().filter(|result| !result.is_empty());
    [Some(headline), result, files]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}
