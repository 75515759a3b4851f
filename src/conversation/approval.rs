//! A turn that waits for a person to approve one of its calls.

use anyhow::Result;

use super::Turns;
use crate::{
    store::{Content, Conversation, Track, woken},
    tool::AwaitingApproval,
};

const QUEUE_SEARCHED: i64 = 16;

impl Turns {
    /// Returns once the request is answered or its time is up.
    pub(super) async fn await_decision(
        &self,
        conversation: &Conversation,
        turn: i64,
        request: &AwaitingApproval,
    ) -> Result<()> {
        // The reply belongs below the request, not in a draft that stands above it.
        self.store.set_draft(turn, None).await?;
        let mut wakeups = self.store.wakeups.inbox.subscribe();
        let AwaitingApproval { id, until } = request;
        while self.store.is_awaiting(id).await? {
            // Someone who types "yes" would otherwise be met with silence.
            let queued = self
                .store
                .inbox(conversation, Track::Turns, QUEUE_SEARCHED)
                .await?;
            if queued
                .iter()
                .skip(1)
                .any(|item| item.event.sender().is_some())
            {
                let text =
                    "I am still waiting for approval, and will read new messages after that."
                        .into();
                let reminder = Content::Approval {
                    id: id.clone(),
                    text,
                };
                self.store
                    .post(conversation, Some(&format!("{id}/reminder")), &reminder)
                    .await?;
            }
            tokio::select! {
                () = woken(&mut wakeups, |woken| woken.id == conversation.id) => {}
                () = tokio::time::sleep(until.remaining()) => break,
            }
        }
        Ok(())
    }
}
