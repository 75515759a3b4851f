//! Where a connection puts what it receives.

use std::sync::Arc;

use anyhow::Result;

use super::command::Command;
use crate::{
    artifact::Artifacts,
    backoff::persist,
    config::{Live, Project},
    store::{Arrival, Channel, Content, InboxEvent, Store, retry_transient},
};

#[derive(Clone)]
pub struct Intake {
    pub project: String,
    pub store: Store,
    pub live: Live,
    /// For a channel that gets its attachments with the message.
    pub artifacts: Artifacts,
}

impl Intake {
    pub fn admits(&self, channel: Channel, sender: &str) -> bool {
        let generation = self.live.now();
        let project = generation.tree.projects.get(&self.project);
        project.is_some_and(|project| super::admits(project, channel, sender))
    }

    /// The project as the live tree declares it or, failing that, as a recently superseded one did,
    /// if it satisfies `predicate`. A message that only the latter allows is stored and put on hold.
    pub(super) fn find_recent_project(
        &self,
        predicate: impl Fn(&Project) -> bool,
    ) -> Option<Arc<Project>> {
        self.live.find_in_recent(|tree| {
            let project = tree.projects.get(&self.project)?;
            predicate(project).then(|| project.clone())
        })
    }

    pub(super) fn was_recently_allowed(&self, channel: Channel, sender: &str) -> bool {
        let project = self.find_recent_project(|project| super::admits(project, channel, sender));
        project.is_some()
    }

    /// Returns once the arrivals are on disk, and may be acknowledged. One that the database
    /// rejects permanently gets an apology instead.
    pub async fn receive(&self, channel: Channel, mut arrivals: Vec<Arrival>) {
        if arrivals.is_empty() {
            return;
        }
        find_controls(channel, &mut arrivals);
        if self.store_with_retry(channel, &arrivals).await.is_err() {
            for arrival in arrivals.chunks(1) {
                if let Err(error) = self.store_with_retry(channel, arrival).await {
                    self.report_unstored(channel, &arrival[0].address, &error)
                        .await;
                }
            }
        }
        persist("store incoming messages", || self.store.flush()).await;
    }

    async fn store_with_retry(&self, channel: Channel, arrivals: &[Arrival]) -> Result<()> {
        let store = self.store.project(&self.project);
        retry_transient("store incoming messages", || {
            store.receive(channel, arrivals)
        })
        .await
    }

    pub(super) async fn report_unstored(
        &self,
        channel: Channel,
        address: &str,
        error: &anyhow::Error,
    ) {
        let project = self.project.as_str();
        log::error!(project, channel:%; "cannot store an incoming message: {error:#}");
        let text = "Sorry, I could not store your message. My admin can find the cause in the log.";
        let apologize = async {
            let conversation = self
                .store
                .project(project)
                .conversation_at(channel, address)
                .await?;
            let apology = Content::Apology { text: text.into() };
            self.store.post(&conversation, None, &apology).await
        };
        if let Err(error) = apologize.await {
            log::error!(project, channel:%; "cannot queue an apology: {error:#}");
        }
    }

    /// One try, and no flush: the caller must flush the store before it acknowledges.
    pub async fn record(&self, channel: Channel, arrival: Arrival) -> Result<()> {
        let mut arrivals = [arrival];
        find_controls(channel, &mut arrivals);
        self.store
            .project(&self.project)
            .receive(channel, &arrivals)
            .await
    }

    /// Tells a stranger in a private chat their id, once, so that they can ask to be allowed.
    pub(super) async fn turn_away(
        &self,
        channel: Channel,
        address: &str,
        sender: &str,
    ) -> Result<()> {
        let project = self.project.as_str();
        let text = format!(
            "This assistant answers only people on its list. To be added, give its admin your id: `{sender}`"
        );
        let conversation = self
            .store
            .project(project)
            .conversation_at(channel, address)
            .await?;
        let key = format!("stranger/{}", conversation.id);
        if self
            .store
            .post(&conversation, Some(&key), &Content::Refusal { text })
            .await?
        {
            log::info!(project, channel:%, sender; "turned away a sender who is not in sender_allowlist");
        }
        Ok(())
    }
}

fn find_controls(channel: Channel, arrivals: &mut [Arrival]) {
    for arrival in arrivals {
        if let InboxEvent::Message(message) = &arrival.event
            && let Some(Command::Control(control)) = Command::parse(channel, &message.text)
        {
            let sender = message.sender.clone();
            arrival.event = InboxEvent::Control { sender, control };
        }
    }
}
