//! Making a message whole before its turn: the rest of its album, and its files as input artifacts.
//!
//! This runs in the conversation's own lane, after the message is on disk, so a slow download
//! neither loses it nor holds up another chat.

use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::timeout;

use super::Turns;
use crate::{
    artifact::safe_name,
    backoff,
    channel::{ChannelError, Courier},
    store::{self, Artifact, AttachmentSource, Conversation, InboxEvent, Incoming, Track, woken},
};

/// Nothing marks an album's end, so it is over when this long passes with no more of it.
const ALBUM_GAP: Duration = Duration::from_millis(800);
/// An album has at most 10 items, but others' messages may come between them.
const ALBUM_REACH: i64 = 50;
const DOWNLOAD_ATTEMPTS: u32 = 4;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_mins(10);

impl Turns {
    pub(super) async fn complete(
        &self,
        conversation: &Conversation,
        turn: i64,
        message: &mut Incoming,
    ) -> Result<()> {
        if let Some(album) = message.album.take() {
            self.gather(conversation, turn, message, &album).await?;
        }
        for index in 0..message.attachments.len() {
            let attachment = &mut message.attachments[index];
            let AttachmentSource::Remote { reference } = &attachment.source else {
                continue;
            };
            attachment.source = match self
                .download(conversation, &attachment.name, reference)
                .await
            {
                Ok(artifact) => AttachmentSource::Stored {
                    artifact_id: artifact.id,
                },
                Err(error) if store::is_transient(&error) => return Err(error),
                Err(error) => {
                    log::warn!(project = conversation.project; "cannot fetch an attachment: {error:#}");
                    AttachmentSource::Unavailable {
                        reason: error.to_string(),
                    }
                }
            };
            self.save_message(turn, message).await?;
        }
        Ok(())
    }

    /// Waits for storage, so that the work that `message` records is not repeated.
    pub(super) async fn save_message(&self, turn: i64, message: &Incoming) -> Result<()> {
        let revise = || self.store.revise_message(turn, message, &[]);
        store::retry_transient("save an attachment", revise).await
    }

    async fn gather(
        &self,
        conversation: &Conversation,
        turn: i64,
        message: &mut Incoming,
        album: &str,
    ) -> Result<()> {
        let mut arrivals = self.store.wakeups.inbox.subscribe();
        let mut absorbed = Vec::new();
        loop {
            let known = absorbed.len();
            for item in self
                .store
                .inbox(conversation, Track::Turns, ALBUM_REACH)
                .await?
            {
                if let InboxEvent::Message(more) = item.event
                    && more.album.as_deref() == Some(album)
                    && item.id != turn
                    && !absorbed.contains(&item.id)
                {
                    absorbed.push(item.id);
                    message.text = format!("{}\n{}", message.text, more.text).trim().into();
                    message.attachments.extend(more.attachments);
                }
            }
            let more = woken(&mut arrivals, |woken| woken.id == conversation.id);
            if absorbed.len() == known && timeout(ALBUM_GAP, more).await.is_err() {
                return self.store.revise_message(turn, message, &absorbed).await;
            }
        }
    }

    async fn download(
        &self,
        conversation: &Conversation,
        name: &str,
        reference: &str,
    ) -> Result<Artifact> {
        let Conversation {
            project, channel, ..
        } = conversation;
        let mut failures = 0;
        loop {
            let Courier::Chat(courier) = self.outbox.connected(project, *channel).await else {
                return Err(anyhow!("{channel} keeps no files"));
            };
            let attempt = async {
                self.artifacts
                    .add_input(project, name, courier.fetch(reference).await?)
                    .await
            };
            let error = match timeout(DOWNLOAD_TIMEOUT, attempt).await {
                Ok(Ok(artifact)) => return Ok(artifact),
                Ok(Err(error)) => error,
                Err(_) => return Err(anyhow!("the download took too long")),
            };
            failures += 1;
            let pause = match error.downcast_ref() {
                _ if failures == DOWNLOAD_ATTEMPTS => return Err(error),
                Some(ChannelError::Rejected(_)) => return Err(error),
                Some(ChannelError::SlowDown(pause)) => *pause,
                _ => backoff::delay(failures, DOWNLOAD_TIMEOUT),
            };
            tokio::time::sleep(pause).await;
        }
    }
}

/// What the person is told of each file that could not be fetched.
pub(super) fn losses(message: &Incoming) -> impl Iterator<Item = String> {
    message
        .attachments
        .iter()
        .filter_map(|attachment| match &attachment.source {
            AttachmentSource::Unavailable { reason } => Some(format!(
                "I could not receive `{}`: {reason}.",
                safe_name(&attachment.name)
            )),
            _ => None,
        })
}
