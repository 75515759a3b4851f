//! The commands that take their turn like any message. No model is asked.

use anyhow::Result;

use super::{Turns, attachments::losses};
use crate::{
    channel::command::Command,
    model::Message,
    queue::Submission,
    refusal::Refusal,
    store::{Channel, Content, Conversation, Incoming, Origin, PageRequest, Scope, TaskFilter},
};

const TASKS_LISTED: u32 = 10;
const SHOWN_OF_A_PROMPT: usize = 60;

const HELP: &str = "Write to me, or send a file. I also know these commands:

- `/new` forgets this conversation
- `/upload PROMPT` starts a task on the files sent with it, or on the last ones sent; `workflow=NAME` may come first
- `/tasks` lists this conversation's tasks
- `/cancel` stops the answer and tasks under way; `/cancel ID` stops one task
- `/approve ID` and `/reject ID` answer a request for approval
- `/help` shows this list";

impl Turns {
    pub(super) async fn obey(
        &self,
        conversation: &Conversation,
        turn: i64,
        command: Command<'_>,
        message: &Incoming,
    ) -> Result<()> {
        let mut remembered = Vec::new();
        let answer = match command {
            Command::New => {
                self.store.forget_conversation(conversation).await?;
                "I have forgotten this conversation. Tasks, reminders, files, saved notes, undelivered replies and the audit trail of tool calls are kept.".into()
            }
            Command::Tasks => self.list_tasks(conversation).await?,
            Command::Upload { workflow, prompt } => {
                let answer = explain(
                    self.upload(conversation, turn, workflow, prompt, message)
                        .await,
                )?;
                let question = self.question(conversation, turn, message).await?;
                remembered = vec![question.message(), Message::assistant(&answer)];
                question.with_footnotes(answer, None)
            }
            Command::Help | Command::Control(_) => match conversation.channel {
                Channel::Slack => HELP.replace("`/", "`!"),
                _ => HELP.into(),
            },
        };
        self.store
            .finish_turn(conversation, turn, &remembered, &[Content::text(answer)])
            .await
    }

    async fn upload(
        &self,
        conversation: &Conversation,
        turn: i64,
        workflow: Option<&str>,
        prompt: &str,
        message: &Incoming,
    ) -> Result<String> {
        if losses(message).next().is_some() {
            return Ok("No task was started.".into());
        }
        let mut input_ids = message.artifact_ids();
        if input_ids.is_empty() {
            input_ids = self.store.attached_before(conversation, turn).await?;
        }
        if input_ids.is_empty() || prompt.is_empty() {
            return Ok("Send a file, and say what to do with it: `/upload Summarise this`.".into());
        }
        let key = format!("{}/{turn}", conversation.id);
        let submission = Submission {
            workflow,
            idempotency_key: Some(&key),
            conversation_id: Some(&conversation.id),
            input_ids: &input_ids,
            requester: Some(&message.sender),
            ..Submission::new(&conversation.project, Origin::Chat, prompt)
        };
        let task = self.queue.submit(submission).await?;
        Ok(format!(
            "Started the task `{}`. I will write when it ends.",
            task.id
        ))
    }

    async fn list_tasks(&self, conversation: &Conversation) -> Result<String> {
        let filter = TaskFilter {
            conversation_id: Some(&conversation.id),
            ..TaskFilter::default()
        };
        let page = PageRequest {
            limit: Some(TASKS_LISTED),
            before: None,
        };
        let scope = Scope::Projects(vec![conversation.project.clone()]);
        let tasks = self.store.tasks(&scope, filter, page).await?.items;
        if tasks.is_empty() {
            return Ok("This conversation has no tasks.".into());
        }
        let lines = tasks.iter().map(|task| {
            let first_line = task.prompt.trim().lines().next().unwrap_or_default();
            let prompt: String = first_line.chars().take(SHOWN_OF_A_PROMPT).collect();
            let status = task.status.to_string().to_lowercase().replace('_', " ");
            format!("- `{}` {status}: {prompt}", task.id)
        });
        Ok(lines.collect::<Vec<_>>().join("\n"))
    }
}

/// Turns what is the person's to fix into an answer.
pub(super) fn explain(outcome: Result<String>) -> Result<String> {
    outcome.or_else(|error| {
        Ok(format!(
            "I cannot do that: {}.",
            error
                .downcast::<Refusal>()?
                .to_string()
                .trim_end_matches(['.', '?'])
        ))
    })
}
