//! One run of one schedule: whether it may happen, and where its result goes.

use anyhow::{Context, Result};

use super::Scheduler;
use crate::{
    channel,
    queue::Submission,
    refusal::Refusal,
    store::{self, Content, Conversation, InboxEvent, Origin, Schedule, ScheduleKind},
};

impl Scheduler {
    /// A paused schedule stays due, and so runs once when the pause ends.
    pub(super) async fn why_paused(&self, schedule: &Schedule) -> Result<Option<String>> {
        let generation = self.live.now();
        let Some(project) = generation.tree.projects.get(&schedule.project) else {
            return Ok(Some("its project is not in the tree".into()));
        };
        if let Some(workflow) = &schedule.workflow
            && !generation.tree.workflows.contains_key(workflow)
            && self.store.get_grace_deadline().await?.is_some()
        {
            return Ok(Some(format!(
                "its workflow `{workflow}` is not in the tree"
            )));
        }
        let Some(conversation) = self.conversation_of(schedule).await? else {
            return Ok(None);
        };
        let is_welcome = channel::may_tell(project, &conversation, schedule.requester.as_deref());
        Ok((!is_welcome).then(|| {
            format!(
                "the person or channel it is for is not on the {} allow-list",
                conversation.channel
            )
        }))
    }

    /// A run that cannot start is passed over, with the reason kept. Returns false if a new
    /// generation has paused the schedule meanwhile, in which case it stays due.
    pub(super) async fn fire_on_time(&self, schedule: &mut Schedule) -> Result<bool> {
        let run = match schedule.cron {
            Some(_) => schedule.next_at.to_string(),
            None => "once".into(),
        };
        let error = match self.fire(schedule, &run).await {
            Err(error) if !store::is_outage(&error) => error,
            outcome => return outcome.map(|()| true),
        };
        if self.why_paused(schedule).await?.is_some() {
            return Ok(false);
        }
        let problem = format!("{error:#}");
        log::warn!(project = schedule.project, schedule = schedule.id; "a run was skipped: {problem}");
        let is_overlap = matches!(error.downcast_ref(), Some(Refusal::Conflict(_)));
        if !is_overlap
            && schedule.problem.as_ref() != Some(&problem)
            && let Some(conversation) = self.conversation_of(schedule).await?
        {
            let key = format!("{}/{}/{run}", conversation.id, schedule.id);
            let text = format!(
                "The scheduled task `{}` did not start: {problem}",
                schedule.id
            );
            self.store
                .post(&conversation, Some(&key), &Content::text(text))
                .await?;
        }
        schedule.problem = Some(problem);
        Ok(true)
    }

    /// Happens at most once for each `run`.
    pub(super) async fn fire(&self, schedule: &mut Schedule, run: &str) -> Result<()> {
        let key = format!("{}/{run}", schedule.id);
        let conversation = self.conversation_of(schedule).await?;
        if schedule.kind == ScheduleKind::Reminder {
            let conversation = conversation.context("the reminder has no chat")?;
            let event = InboxEvent::Reminder {
                requester: schedule.requester.clone(),
                text: schedule.prompt.clone(),
            };
            return self.store.remind(&conversation, &key, &event).await;
        }
        let submission = Submission {
            workflow: schedule.workflow.as_deref(),
            idempotency_key: Some(&key),
            conversation_id: conversation.as_ref().map(|chat| chat.id.as_str()),
            requester: schedule.requester.as_deref(),
            ..Submission::new(&schedule.project, Origin::Schedule, &schedule.prompt)
        };
        if let Some(task) = self.store.unfinished_run(schedule).await?
            && self.queue.already_submitted(&submission).await?.is_none()
        {
            let message = format!("the task {task} of an earlier run has not ended");
            return Err(Refusal::Conflict(message).into());
        }
        let task = self.queue.submit(submission).await?;
        (schedule.last_task_id, schedule.problem) = (Some(task.id), None);
        Ok(())
    }

    async fn conversation_of(&self, schedule: &Schedule) -> Result<Option<Conversation>> {
        if let Some(id) = &schedule.conversation_id {
            let project = self.store.project(&schedule.project);
            return project.conversation(id).await.map(Some);
        }
        let generation = self.live.now();
        let destination = (generation.tree.projects.get(&schedule.project).into_iter())
            .flat_map(|project| &project.schedules)
            .find(|declared| declared.name == schedule.id)
            .and_then(|declared| declared.destination.as_ref());
        match destination {
            Some(to) => Ok(Some(
                channel::conversation_at(&self.store, &schedule.project, to).await?,
            )),
            None => Ok(None),
        }
    }
}
