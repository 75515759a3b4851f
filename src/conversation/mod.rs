//! Turns: takes each conversation's inbox in order, and leaves the replies in its outbox.

mod admission;
mod answer;
mod approval;
mod attachments;
mod commands;
mod controls;
mod outage;
mod presence;
mod question;
mod rate;
mod reminder;
mod task_notice;
mod voice;

use std::sync::Arc;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use self::{
    admission::{Admission, admit_item},
    answer::apology,
    rate::{Pace, Rates},
};
pub use self::{controls::Controls, voice::VoiceReplies};
use crate::{
    agent::{AgentLoop, Journal},
    artifact::{Artifacts, Folder},
    backoff::{catch_panic, persist},
    channel::{Outbox, command::Command, lanes::Lane},
    config::{Live, Project, Settings},
    guard::Guard,
    media::Attachments,
    model::Message,
    queue::Queue,
    store::{
        self, Cancellation, Content, Conversation, InboxEvent, InboxItem, Incoming, Receiver,
        Store, Thread, Track, woken,
    },
    syntax::Size,
};

#[derive(Clone)]
pub struct Turns {
    pub store: Store,
    pub live: Live,
    pub agent: AgentLoop,
    pub guard: Guard,
    /// The daemon is stopping.
    pub stop: CancellationToken,
    pub artifacts: Artifacts,
    pub attachments: Attachments,
    pub outbox: Outbox,
    pub queue: Queue,
    pub rates: Arc<Rates>,
}

impl Turns {
    async fn hear(
        &self,
        settings: &Settings,
        project: &Project,
        conversation: &Conversation,
        item: &InboxItem,
        mut message: Incoming,
    ) -> Result<()> {
        if item.cancelled_at.is_some() {
            return abandon_turn(&self.store, conversation, item.id, None).await;
        }
        let limit = project.chat.messages_per_minute;
        let sent_at = message.sent_at.unwrap_or(item.created_at);
        let pace = (self.rates).count(
            &self.store,
            conversation,
            &message.sender,
            item.id,
            sent_at,
            limit,
        );
        let pace = pace.await?;
        if !matches!(pace, Pace::Within) {
            log::warn!(project = conversation.project, sender = message.sender; "dropped inbox item {}: over chat.messages_per_minute ({limit})", item.id);
        }
        match pace {
            Pace::Within => {}
            Pace::Over => return abandon_turn(&self.store, conversation, item.id, None).await,
            Pace::JustOver(wait) => {
                let text = format!(
                    "That is more than {limit} messages in a minute. I will not answer this one, or any other for {} s.",
                    wait.as_secs() + 1
                );
                return reply(&self.store, conversation, item.id, text).await;
            }
        }
        self.complete(conversation, item.id, &mut message).await?;
        match Command::parse(conversation.channel, &message.text) {
            Some(command) => self.obey(conversation, item.id, command, &message).await,
            None => self.answer(settings, conversation, item, &message).await,
        }
    }

    fn workspace(&self, conversation: &Conversation) -> Folder {
        self.artifacts
            .folders
            .of_chat(&conversation.project, &conversation.id)
    }
}

impl Lane for Turns {
    /// The receiver is subscribed before the item is read, so that it misses no cancellation.
    type Item = (InboxItem, Receiver<Cancellation>);

    const PURPOSE: &'static str = "work through the inbox";
    const LEASE: &'static str = "turns";

    async fn with_work(&self) -> Result<Vec<Conversation>> {
        self.store.conversations_with_inbox(Track::Turns).await
    }

    async fn get_next_item(
        &self,
        conversation: &Conversation,
    ) -> Result<Option<(i64, Self::Item)>> {
        let cancellations = self.store.wakeups.cancellations.subscribe();
        let generation = self.live.now().number;
        let item = self
            .store
            .get_next_inbox_item(conversation, Track::Turns, generation);
        Ok(item.await?.map(|item| (item.id, (item, cancellations))))
    }

    async fn process_item(
        &self,
        conversation: &Conversation,
        (item, mut cancellations): Self::Item,
    ) -> Result<bool> {
        let generation = self.live.now();
        let project = match admit_item(&self.store, &generation, conversation, &item).await? {
            Admission::Allowed(project) => project,
            Admission::Skipped => return Ok(true),
            Admission::Blocked => return Ok(false),
        };
        let turn = async {
            match item.event.clone() {
                InboxEvent::Message(message) => {
                    self.hear(
                        &generation.tree.settings,
                        project,
                        conversation,
                        &item,
                        message,
                    )
                    .await
                }
                InboxEvent::Reminder { text, .. } => {
                    self.remind(conversation, item.id, &text).await
                }
                InboxEvent::Control { .. } | InboxEvent::Speech { .. } | InboxEvent::Unreadable => {
                    bail!("row {} of `inbox` does not decode as a turn", item.id)
                }
                InboxEvent::TaskEnded { task_id } => {
                    self.report_task(project, conversation, item.id, &task_id)
                        .await
                }
            }
        };
        // A gap in the wake-ups is no reason to cut a turn off.
        let cancelled = async {
            loop {
                woken(&mut cancellations, |it| {
                    it.conversation_id == conversation.id && it.before > item.id
                })
                .await;
                if persist("look for a cancellation", || {
                    self.store.is_cancelled(item.id)
                })
                .await
                {
                    return;
                }
            }
        };
        tokio::select! {
            biased;
            // The turn stays in the inbox, and resumes if the project comes back.
            () = self.live.until_removed(&conversation.project) => Ok(false),
            // The item is read again, and then found to be cancelled.
            () = cancelled => Ok(true),
            finished = turn => finished.map(|()| true),
        }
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

/// Ends a turn without an answer, and closes its open tool calls and approval requests.
async fn abandon_turn(
    store: &Store,
    conversation: &Conversation,
    turn: i64,
    reply: Option<&Content>,
) -> Result<()> {
    let mut journal = Journal::open(store, Thread::of_turn(conversation, turn), Size(0)).await?;
    if journal.questions() > 0 {
        journal.abandon("(This turn was dropped.)");
        store.withdraw_requests_in(conversation).await?;
    }
    let replies = reply.map(std::slice::from_ref).unwrap_or_default();
    store
        .finish_turn(conversation, turn, journal.unsaved(), replies)
        .await
}

/// Ends an item that had a permanent error with an apology, even if its history is the cause.
async fn fail_turn(
    store: &Store,
    conversation: &Conversation,
    turn: i64,
    error: &anyhow::Error,
) -> Result<()> {
    let text = apology(conversation.channel, error);
    let reply = Content::Apology { text };
    let is_permanent = |error: &anyhow::Error| !store::is_transient(error);
    let mut outcome = catch_panic(abandon_turn(store, conversation, turn, Some(&reply))).await;
    // The item is retired without the history, and then without the reply, if that is rejected.
    for replies in [&[reply][..], &[]] {
        if outcome.as_ref().is_err_and(is_permanent) {
            let no_messages: [Message; 0] = [];
            outcome = store
                .finish_turn(conversation, turn, &no_messages, replies)
                .await;
        }
    }
    outcome
}

/// Ends a turn that no model took part in.
async fn reply(store: &Store, conversation: &Conversation, turn: i64, text: String) -> Result<()> {
    let nothing: [Message; 0] = [];
    store
        .finish_turn(conversation, turn, &nothing, &[Content::text(text)])
        .await
}
