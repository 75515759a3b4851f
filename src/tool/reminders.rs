//! Reminders and recurring tasks. A chat sees and cancels only its own.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Call, catalogue::Tool};
use crate::{
    config::ToolName,
    queue::Submission,
    schedule::{When, local_time},
    store::{Origin, Schedule, ScheduleKind, Time},
    syntax::Size,
};

const MOST_IN_A_CHAT: usize = 25;
const MOST_IN_A_PROJECT: usize = 1000;
const LONGEST_TEXT: Size = Size(8 << 10);

/// Send this chat a reminder later, or run a task later and send its result here.
/// Give exactly one of `in`, `at` and `cron`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SetReminder {
    /// The reminder as the person will read it, or the task's whole prompt.
    text: String,
    /// A delay, such as 20m or 1h 30m.
    #[serde(rename = "in")]
    after: Option<String>,
    /// A local time, such as 2030-05-17T09:30.
    at: Option<String>,
    /// To repeat: five cron fields, such as `0 9 * * MON`.
    cron: Option<String>,
    /// An IANA time zone. Defaults to the project's.
    timezone: Option<String>,
    /// Run `text` as a task.
    as_task: Option<bool>,
    /// The task's workflow.
    workflow_id: Option<String>,
}

impl Tool for SetReminder {
    const NAME: ToolName = ToolName::SetReminder;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        // The same call, made again after a crash, finds what it set.
        let id = format!("reminder_{}", hex::encode(&Sha256::digest(call.key)[..8]));
        let existing = call.store().schedules().await?;
        if let Some(set) = existing.iter().find(|schedule| schedule.id == id) {
            return Ok(describe(set).to_string());
        }
        check_room(&existing, &call.conversation()?.id)?;
        ensure!(!self.text.trim().is_empty(), "`text` is empty");
        ensure!(
            self.text.len() as u64 <= LONGEST_TEXT.0,
            "`text` is over {LONGEST_TEXT}"
        );
        let when = match (
            self.after.as_deref(),
            self.at.as_deref(),
            self.cron.as_deref(),
        ) {
            (Some(delay), None, None) => When::After(delay),
            (None, Some(time), None) => When::At(time),
            (None, None, Some(cron)) => When::Repeating(cron),
            _ => bail!("give exactly one of `in`, `at` and `cron`"),
        };
        let timezone = self
            .timezone
            .as_deref()
            .unwrap_or(&call.agent.project.timezone);
        let now = Time::now();
        let schedule = Schedule {
            project: call.caller.project.clone(),
            id,
            kind: self.kind(call)?,
            cron: self.cron.clone(),
            timezone: timezone.into(),
            prompt: self.text.clone(),
            workflow: self.workflow_id.clone(),
            conversation_id: Some(call.conversation()?.id.clone()),
            requester: call.requester().await?,
            next_at: when.first_run(timezone, now)?,
            planned_at: now,
            last_task_id: None,
            problem: None,
        };
        call.toolbox.store.put_schedule(&schedule).await?;
        Ok(describe(&schedule).to_string())
    }
}

impl SetReminder {
    fn kind(&self, call: &Call<'_>) -> Result<ScheduleKind> {
        let workflow = self.workflow_id.as_deref();
        if !self.as_task.unwrap_or(workflow.is_some()) {
            return Ok(ScheduleKind::Reminder);
        }
        ensure!(
            call.agent.may_call(ToolName::CreateTask),
            "`create_task` is not allowed here, so no task can be scheduled"
        );
        call.toolbox.queue.check(&Submission {
            workflow,
            ..Submission::new(&call.caller.project, Origin::Schedule, &self.text)
        })?;
        Ok(ScheduleKind::Task)
    }
}

fn check_room(existing: &[Schedule], chat: &str) -> Result<()> {
    let chats = (existing.iter()).filter_map(|schedule| schedule.conversation_id.as_deref());
    ensure!(
        chats.clone().filter(|id| *id == chat).count() < MOST_IN_A_CHAT,
        "a chat may have {MOST_IN_A_CHAT} reminders; cancel one first"
    );
    ensure!(
        chats.count() < MOST_IN_A_PROJECT,
        "a project may have {MOST_IN_A_PROJECT} reminders; cancel one first"
    );
    Ok(())
}

async fn of_this_chat(call: &Call<'_>) -> Result<Vec<Schedule>> {
    let chat = &call.conversation()?.id;
    let mut schedules = call.store().schedules().await?;
    schedules.retain(|schedule| schedule.conversation_id.as_ref() == Some(chat));
    Ok(schedules)
}

fn describe(schedule: &Schedule) -> Value {
    json!({
        "reminder_id": schedule.id,
        "kind": schedule.kind,
        "text": schedule.prompt,
        "next_run": local_time(schedule.next_at, &schedule.timezone),
        "cron": schedule.cron,
        "timezone": schedule.timezone,
    })
}

/// This chat's reminders and scheduled tasks.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ListReminders {}

impl Tool for ListReminders {
    const NAME: ToolName = ToolName::ListReminders;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let schedules = of_this_chat(call).await?;
        Ok(Value::from_iter(schedules.iter().map(describe)).to_string())
    }
}

/// Cancel one of this chat's reminders or scheduled tasks.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CancelReminder {
    reminder_id: String,
}

impl Tool for CancelReminder {
    const NAME: ToolName = ToolName::CancelReminder;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let id = self.reminder_id;
        let schedule = (of_this_chat(call).await?.into_iter())
            .find(|schedule| schedule.id == id)
            .with_context(|| format!("this chat has no reminder `{id}`"))?;
        call.toolbox.store.delete_schedule(&schedule).await?;
        Ok(json!({ "cancelled": id }).to_string())
    }
}
