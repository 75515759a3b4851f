//! Approving, rejecting and cancelling. These have a lane of their own, since the turn that they
//! act on may be waiting for them.

use anyhow::{Result, bail, ensure};

use super::{Admission, admit_item, commands::explain, fail_turn, reply};
use crate::{
    channel::{self, lanes::Lane},
    config::Live,
    queue::{Queue, task_of_approval},
    refusal::Refusal,
    store::{
        CALL_APPROVAL, Channel, Control, Conversation, Decision, InboxEvent, InboxItem,
        PageRequest, Scope, Store, TaskFilter, Track, retry_transient,
    },
};

#[derive(Clone)]
pub struct Controls {
    pub store: Store,
    pub live: Live,
    pub queue: Queue,
}

impl Controls {
    async fn obey(
        &self,
        conversation: &Conversation,
        item: i64,
        sender: &str,
        control: Control,
    ) -> Result<String> {
        let project = conversation.project.as_str();
        match control {
            Control::Decide {
                approval,
                approved,
                comment,
            } => {
                self.check_asked_in(conversation, &approval).await?;
                let by = format!("{}:{sender}", conversation.channel);
                self.decide(project, &approval, approved, &by, comment.as_deref())
                    .await?;
                Ok(if approved { "Approved." } else { "Rejected." }.into())
            }
            Control::Cancel { task_id: Some(id) } => {
                self.queue
                    .cancel(&self.store.project(project).task(&id).await?)
                    .await?;
                Ok("Stopped.".into())
            }
            Control::Cancel { task_id: None } => self.stop_everything(conversation, item).await,
        }
    }

    /// Only those who were shown a request may answer it, and the holder of an API key.
    async fn check_asked_in(&self, conversation: &Conversation, id: &str) -> Result<()> {
        let store = self.store.project(&conversation.project);
        let asked_in = store
            .conversation_of_approval(id, task_of_approval(id))
            .await?;
        ensure!(
            conversation.channel == Channel::Api
                || asked_in.is_some_and(|asked| channel::is_same_chat(&asked, conversation)),
            Refusal::NotFound(format!(
                "nothing is waiting for the approval `{id}` in this chat"
            ))
        );
        Ok(())
    }

    /// Hands an answer to whatever asked for it. The id says what that was.
    async fn decide(
        &self,
        project: &str,
        id: &str,
        approved: bool,
        by: &str,
        comment: Option<&str>,
    ) -> Result<()> {
        if id.starts_with(CALL_APPROVAL) {
            let decision = Decision {
                approved,
                by,
                comment,
            };
            return self
                .store
                .project(project)
                .decide_call(id, &decision)
                .await
                .map(drop);
        }
        self.queue
            .decide_step(project, id, approved, by, comment)
            .await
    }

    async fn stop_everything(&self, conversation: &Conversation, item: i64) -> Result<String> {
        let mut stopped = self.store.cancel_messages(conversation, item).await? > 0;
        let filter = TaskFilter {
            conversation_id: Some(&conversation.id),
            ..TaskFilter::default()
        };
        let page = PageRequest {
            limit: Some(u32::MAX),
            before: None,
        };
        let scope = Scope::Projects(vec![conversation.project.clone()]);
        for task in self.store.tasks(&scope, filter, page).await?.items {
            if task.parent_id.is_none() && !task.status.has_ended() {
                // It may have ended by itself meanwhile.
                explain(self.queue.cancel(&task).await.map(|()| String::new()))?;
                stopped = true;
            }
        }
        Ok(if stopped {
            "Stopped."
        } else {
            "Nothing is under way."
        }
        .into())
    }
}

impl Lane for Controls {
    type Item = InboxItem;

    const PURPOSE: &'static str = "carry out a command";
    const LEASE: &'static str = "controls";

    async fn with_work(&self) -> Result<Vec<Conversation>> {
        self.store.conversations_with_inbox(Track::Controls).await
    }

    async fn get_next_item(&self, conversation: &Conversation) -> Result<Option<(i64, InboxItem)>> {
        let generation = self.live.now().number;
        let item = self
            .store
            .get_next_inbox_item(conversation, Track::Controls, generation);
        Ok(item.await?.map(|item| (item.id, item)))
    }

    async fn process_item(&self, conversation: &Conversation, item: InboxItem) -> Result<bool> {
        match admit_item(&self.store, &self.live.now(), conversation, &item).await? {
            Admission::Allowed(_) => {}
            Admission::Skipped => return Ok(true),
            Admission::Blocked => return Ok(false),
        }
        let InboxEvent::Control { sender, control } = item.event else {
            bail!("row {} of `inbox` does not decode as a command", item.id)
        };
        let answer = explain(self.obey(conversation, item.id, &sender, control).await)?;
        // Only the reply is retried: a second approval or cancellation would report a failure.
        let send_reply = || reply(&self.store, conversation, item.id, answer.clone());
        retry_transient(Self::PURPOSE, send_reply).await?;
        Ok(true)
    }

    async fn fail_item(
        &self,
        conversation: &Conversation,
        item_id: i64,
        error: &anyhow::Error,
    ) -> Result<()> {
        fail_turn(&self.store, conversation, item_id, error).await
    }

    async fn unblocked(&mut self) {
        self.live.changed().await;
    }
}
