//! Sends answers as voice notes. Each is an inbox item on a track of its own, so synthesis delays
//! no turn and survives a crash.

use anyhow::{Result, bail};

use super::reply;
use crate::{
    artifact::Blobs,
    channel::lanes::Lane,
    config::Live,
    media::Attachments,
    model::Message,
    store::{Content, Conversation, InboxEvent, InboxItem, Store, Track, retry_transient},
};

#[derive(Clone)]
pub struct VoiceReplies {
    pub store: Store,
    pub live: Live,
    pub attachments: Attachments,
    pub blobs: Blobs,
}

impl Lane for VoiceReplies {
    type Item = InboxItem;

    const PURPOSE: &'static str = "speak a reply";
    const LEASE: &'static str = "speech";

    async fn with_work(&self) -> Result<Vec<Conversation>> {
        self.store.conversations_with_inbox(Track::Speech).await
    }

    async fn get_next_item(&self, conversation: &Conversation) -> Result<Option<(i64, InboxItem)>> {
        let item = self
            .store
            .inbox(conversation, Track::Speech, 1)
            .await?
            .pop();
        Ok(item.map(|item| (item.id, item)))
    }

    async fn process_item(&self, conversation: &Conversation, item: InboxItem) -> Result<bool> {
        let (generation, project) = (self.live.now(), &conversation.project);
        if !generation.tree.projects.contains_key(project) {
            return Ok(false);
        }
        let InboxEvent::Speech { text } = &item.event else {
            bail!("row {} of `inbox` does not decode as speech", item.id)
        };
        let workshop = self.attachments.workshop(&generation.tree, project)?;
        let content = match workshop.speak(text).await {
            Ok(None) => None,
            Ok(Some(speech)) => {
                let put = || self.blobs.put(project, speech.as_slice());
                let blob = retry_transient(Self::PURPOSE, put).await?;
                Some(Content::File {
                    name: "reply.ogg".into(),
                    blob: blob.key,
                    size: blob.size,
                    is_voice_note: true,
                })
            }
            Err(failure) => {
                log::warn!(project; "cannot speak a reply: {}", failure.message);
                Some(Content::text(format!(
                    "I could not say that aloud: {}.",
                    failure.message
                )))
            }
        };
        let no_messages: [Message; 0] = [];
        let finish =
            || (self.store).finish_turn(conversation, item.id, &no_messages, content.as_slice());
        retry_transient(Self::PURPOSE, finish).await?;
        Ok(true)
    }

    async fn fail_item(
        &self,
        conversation: &Conversation,
        item_id: i64,
        _: &anyhow::Error,
    ) -> Result<()> {
        let text = "I could not say that aloud. My admin can find the cause in the log.";
        reply(&self.store, conversation, item_id, text.into()).await
    }

    async fn unblocked(&mut self) {
        self.live.changed().await;
    }
}
