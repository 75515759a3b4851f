//! Sends what the outbox holds, through whichever connection each project has at the time.
//!
//! A send whose outcome is unknown is made again: a person may see a message twice, but misses none.

mod chat;
mod letter;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{ChannelError, Courier, Intake, OutgoingFile, lanes::Lane};
use crate::{
    artifact::Artifacts,
    backoff,
    config::Live,
    metrics,
    store::{Channel, Content, Conversation, Delivery, Store, Time},
};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// With the pauses above, about a day of trying.
const MOST_ATTEMPTS: i64 = 1440;
/// A service that wants a longer one says so again.
const LONGEST_WAIT: Duration = Duration::from_hours(1);

type Couriers = HashMap<(String, Channel), Courier>;

#[derive(Clone)]
pub struct Outbox {
    store: Store,
    artifacts: Artifacts,
    live: Live,
    registry: watch::Sender<Couriers>,
    couriers: watch::Receiver<Couriers>,
    /// The chats that are being given the disclosure, which their other threads wait for.
    disclosing: Arc<Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>>,
}

impl Outbox {
    pub fn new(store: Store, artifacts: Artifacts, live: Live) -> Self {
        let (registry, couriers) = watch::channel(Couriers::new());
        Self {
            store,
            artifacts,
            live,
            registry,
            couriers,
            disclosing: Arc::default(),
        }
    }

    /// Where a project's connections put what they receive.
    pub fn intake(&self, project: &str) -> Intake {
        Intake {
            project: project.into(),
            store: self.store.clone(),
            live: self.live.clone(),
            artifacts: self.artifacts.clone(),
        }
    }

    /// With no courier, a project's deliveries wait.
    pub fn set_courier(&self, project: &str, channel: Channel, courier: Option<Courier>) {
        let key = (project.to_owned(), channel);
        self.registry.send_modify(|couriers| match courier {
            Some(courier) => _ = couriers.insert(key, courier),
            None => _ = couriers.remove(&key),
        });
    }

    pub fn courier(&self, project: &str, channel: Channel) -> Option<Courier> {
        self.couriers
            .borrow()
            .get(&(project.to_owned(), channel))
            .cloned()
    }

    /// Waits for the channel to be connected.
    pub async fn connected(&self, project: &str, channel: Channel) -> Courier {
        let mut changes = self.clone();
        loop {
            match self.courier(project, channel) {
                Some(courier) => return courier,
                None => changes.unblocked().await,
            }
        }
    }

    /// Retires deliveries, by id, that need no more sending.
    pub async fn settle(&self, deliveries: &[(i64, &Content)]) -> Result<()> {
        let ids: Vec<i64> = deliveries.iter().map(|(id, _)| *id).collect();
        self.store.mark_sent(&ids).await?;
        for (_, content) in deliveries {
            if let Content::File { blob, .. } = content {
                self.store.flush().await?;
                self.artifacts.blobs.remove(blob).await;
            }
        }
        Ok(())
    }

    /// The error is transient: the delivery waits for its project to return to the tree.
    fn disclosure(&self, conversation: &Conversation) -> Result<String, ChannelError> {
        let generation = self.live.now();
        let project = generation.tree.project(&conversation.project);
        let project = project.map_err(|error| ChannelError::Unreachable(error.to_string()))?;
        Ok(project.chat.disclosure.clone())
    }

    /// None for a text.
    async fn open(&self, content: &Content) -> Result<Option<OutgoingFile>> {
        let Content::File {
            name,
            blob,
            size,
            is_voice_note,
        } = content
        else {
            return Ok(None);
        };
        let content = match self.artifacts.blobs.open(blob).await {
            Err(error) if !crate::store::is_transient(&error) => {
                return Err(ChannelError::Rejected(error.to_string()).into());
            }
            opened => opened?,
        };
        Ok(Some(OutgoingFile {
            name: name.clone(),
            size: *size,
            is_voice_note: *is_voice_note,
            content,
        }))
    }

    /// Makes one attempt at some deliveries, and records how it went. Files come first among them.
    async fn attempt(
        &self,
        conversation: &Conversation,
        tried: &[Delivery],
        attempt: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let began = Instant::now();
        let outcome = attempt.await;
        let (project, channel) = (conversation.project.as_str(), conversation.channel);
        metrics::DELIVERIES.record(
            began,
            &[
                ("channel", &channel.to_string()),
                metrics::outcome(&outcome),
            ],
        );
        let first = &tried[0];
        let error = match outcome.map_err(anyhow::Error::downcast::<ChannelError>) {
            Err(Err(ours)) => return Err(ours),
            Err(Ok(ChannelError::Rejected(_)))
                if matches!(first.content, Content::Refusal { .. }) =>
            {
                None
            }
            Err(Ok(error)) => Some(error),
            Ok(()) => None,
        };
        let Some(error) = error else {
            let sent: Vec<_> = tried.iter().map(|sent| (sent.id, &sent.content)).collect();
            // Tried until it holds, since starting over would send the message twice.
            backoff::persist("record a delivery", || self.settle(&sent)).await;
            return Ok(());
        };
        let pause = match error {
            ChannelError::SlowDown(pause) => Some(pause),
            ChannelError::Rejected(_) => None,
            _ if first.attempts >= MOST_ATTEMPTS => None,
            _ => Some(backoff::delay(first.attempts as u32 + 1, LONGEST_PAUSE)),
        };
        let reason = error.to_string();
        if let Some(pause) = pause {
            log::warn!(project, channel:%; "cannot send yet: {reason}; trying again in {pause:?}");
            return self
                .store
                .postpone_delivery(first.id, Time::now() + pause, &reason)
                .await;
        }
        log::error!(project, channel:%; "gave up the delivery {}: {reason}", first.id);
        let names = tried.iter().map_while(|delivery| match &delivery.content {
            Content::File { name, .. } => Some(format!("`{name}`")),
            _ => None,
        });
        let names: Vec<String> = names.collect();
        // A text that was refused along with files gets another try without them.
        let failed = Vec::from_iter(tried[..names.len().max(1)].iter().map(|it| it.id));
        let notice = (!names.is_empty())
            .then(|| Content::text(format!("I could not send {}: {reason}.", names.join(", "))));
        self.store
            .fail_deliveries(conversation, &failed, &reason, notice.as_ref())
            .await
    }
}

impl Lane for Outbox {
    type Item = (Courier, Delivery);

    const PURPOSE: &'static str = "work through the outbox";
    const LEASE: &'static str = "outbox";
    const DRAINS_AT_STOP: bool = true;

    async fn with_work(&self) -> Result<Vec<Conversation>> {
        self.store.conversations_with_outbox().await
    }

    fn can_serve(&self, conversation: &Conversation) -> bool {
        (self.courier(&conversation.project, conversation.channel)).is_some()
    }

    async fn get_next_item(
        &self,
        conversation: &Conversation,
    ) -> Result<Option<(i64, Self::Item)>> {
        let Some(courier) = self.courier(&conversation.project, conversation.channel) else {
            return Ok(None);
        };
        let delivery = self.store.next_in_outbox(conversation).await?;
        Ok(delivery.map(|delivery| (delivery.id, (courier, delivery))))
    }

    async fn process_item(
        &self,
        conversation: &Conversation,
        (courier, delivery): Self::Item,
    ) -> Result<bool> {
        let wait = delivery.not_before.remaining();
        if !wait.is_zero() {
            tokio::time::sleep(wait.min(LONGEST_WAIT)).await;
            // The wait is over even if the clock, having been set back, says otherwise.
            self.store.resume_delivery(delivery.id).await?;
            return Ok(true);
        }
        match courier {
            Courier::Letter(courier) => self.send_letter(&*courier, conversation).await,
            Courier::Chat(courier) => {
                let send = self.send_in_chat(&*courier, conversation, &delivery);
                self.attempt(conversation, std::slice::from_ref(&delivery), send)
                    .await?;
                Ok(true)
            }
        }
    }

    async fn fail_item(
        &self,
        conversation: &Conversation,
        item_id: i64,
        error: &anyhow::Error,
    ) -> Result<()> {
        let reason = format!("{error:#}");
        (self
            .store
            .fail_deliveries(conversation, &[item_id], &reason, None))
        .await
    }

    async fn unblocked(&mut self) {
        // `registry` keeps the channel open.
        let _ = self.couriers.changed().await;
    }
}
