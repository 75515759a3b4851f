//! A turn that waits for an unavailable model.

use std::time::Duration;

use anyhow::Result;

use super::Turns;
use crate::{
    model::{ModelError, OutagePolicy},
    store::{Channel, Content, Conversation},
};

/// Bounds how late a person is answered after the model has returned.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(20);

impl Turns {
    /// The delay before the turn is resumed, or None if it must fail with `error`.
    pub(super) fn get_outage_delay(
        &self,
        error: &anyhow::Error,
        waited: Duration,
    ) -> Option<Duration> {
        let retry_after = match error.downcast_ref()? {
            // The generation that removed the model may still be reverted.
            ModelError::NotConfigured => {
                self.live.find_in_recent(|tree| {
                    let settings = &tree.settings;
                    settings.model(settings.chat.model.as_deref()?).map(drop)
                })?;
                None
            }
            error => error.as_outage()?.retry_after,
        };
        let policy = OutagePolicy {
            timeout: self.live.now().tree.settings.chat.outage_timeout,
            max_retry_delay: MAX_RETRY_DELAY,
        };
        policy.get_retry_delay(waited, retry_after)
    }

    /// Tells the person once for each turn, across restarts too.
    pub(super) async fn announce_delay(
        &self,
        conversation: &Conversation,
        turn: i64,
        error: &anyhow::Error,
    ) -> Result<()> {
        log::warn!(project = conversation.project, conversation = conversation.id; "a turn waits for its model: {error:#}");
        let timeout = self.live.now().tree.settings.chat.outage_timeout;
        let mut text = format!(
            "My language model is not answering just now. I have your message, and will answer it when the model is back. I keep trying for {timeout}."
        );
        // As with an apology, only the holder of an API key is given the cause.
        if conversation.channel == Channel::Api {
            text += &format!("\n\nThe cause: {error:#}.");
        }
        // The reply must follow the notice, so it may not replace an earlier draft.
        self.store.set_draft(turn, None).await?;
        let key = format!("{}/{turn}/outage", conversation.id);
        self.store
            .post(conversation, Some(&key), &Content::text(text))
            .await?;
        Ok(())
    }
}
