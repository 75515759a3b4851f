//! Deliveries by letter: a text, together with the files queued before it.

use anyhow::Result;

use super::Outbox;
use crate::{
    channel::{Letter, LetterCourier},
    store::{Content, Conversation, Delivery, Track},
};

const MOST_IN_A_LETTER: usize = 100;

impl Outbox {
    /// Returns false if there are only files, and their text is still to come.
    pub(super) async fn send_letter(
        &self,
        courier: &dyn LetterCourier,
        conversation: &Conversation,
    ) -> Result<bool> {
        // Read first: a turn that ends between the two reads has then left its text.
        let is_in_a_turn = !self
            .store
            .inbox(conversation, Track::Turns, 1)
            .await?
            .is_empty();
        let mut batch = self
            .store
            .outbox(conversation, MOST_IN_A_LETTER as i64)
            .await?;
        match batch
            .iter()
            .position(|item| !matches!(item.content, Content::File { .. }))
        {
            Some(text) => batch.truncate(text + 1),
            None if batch.is_empty() || (is_in_a_turn && batch.len() < MOST_IN_A_LETTER) => {
                return Ok(false);
            }
            None => {}
        }
        let send = self.post_letter(courier, conversation, &batch);
        self.attempt(conversation, &batch, send).await?;
        Ok(true)
    }

    async fn post_letter(
        &self,
        courier: &dyn LetterCourier,
        conversation: &Conversation,
        batch: &[Delivery],
    ) -> Result<()> {
        let mut files = Vec::new();
        for delivery in batch {
            files.extend(self.open(&delivery.content).await?);
        }
        let last = &batch[batch.len() - 1];
        let letter = Letter {
            number: last.id,
            conversation,
            state: last.channel_state.as_deref(),
            is_reply: last.in_reply_to.is_some(),
            markdown: last.content.markdown().unwrap_or_default(),
            files,
            disclosure: self.disclosure(conversation)?,
        };
        self.store.flush().await?;
        Ok(courier.send(letter).await?)
    }
}
