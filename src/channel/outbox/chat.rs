//! Deliveries to a chat: the disclosure first, then each text or file as messages of its own.

use std::sync::{Arc, Weak};

use anyhow::Result;

use super::Outbox;
use crate::{
    channel::{ChannelError, ChatCourier, chat_and_thread},
    store::{Content, Conversation, Delivery, Time, retry_transient},
};

impl Outbox {
    pub(super) async fn send_in_chat(
        &self,
        courier: &dyn ChatCourier,
        conversation: &Conversation,
        delivery: &Delivery,
    ) -> Result<()> {
        let address = &conversation.address;
        let is_owed =
            delivery.disclosed_at.is_none() && !matches!(delivery.content, Content::Refusal { .. });
        let disclose = async {
            match is_owed {
                true => self.disclose(courier, conversation).await,
                false => Ok(()),
            }
        };
        // Only the reply has to wait for the disk. Neither is cut off if the other fails.
        let (flushed, disclosed) = tokio::join!(self.store.flush(), disclose);
        flushed.and(disclosed)?;
        if let Some(file) = self.open(&delivery.content).await? {
            return Ok(courier.send_file(address, file).await?);
        }
        let (text, approval) = match &delivery.content {
            Content::Approval { id, text } => {
                (format!("{text}\n\nApproval id: `{id}`"), Some(id.as_str()))
            }
            other => (other.markdown().unwrap_or_default(), None),
        };
        let parts = courier.split(&text);
        for (index, part) in parts.iter().enumerate().skip(delivery.parts_sent as usize) {
            let is_last = index + 1 == parts.len();
            let replaced = match delivery.draft.as_deref().filter(|_| index == 0) {
                None => false,
                Some(draft) => match courier.edit_text(address, draft, part).await {
                    // Someone has deleted it.
                    Err(ChannelError::Rejected(_)) => false,
                    edited => edited.map(|()| true)?,
                },
            };
            if !replaced {
                courier
                    .send_text(address, part, approval.filter(|_| is_last))
                    .await?;
            }
            if !is_last || replaced {
                // Only the write is retried, or the part would be sent again.
                let mark = || self.store.mark_parts_sent(delivery.id, index as i64 + 1);
                retry_transient("record a delivery", mark).await?;
            }
        }
        // The turn's other texts must not replace this one.
        if let (Some(turn), Some(_)) = (delivery.turn, &delivery.draft) {
            retry_transient("record a delivery", || self.store.set_draft(turn, None)).await?;
        }
        Ok(())
    }

    /// Shows the beginning of a turn's reply, in the message `draft` once there is one. The reply
    /// itself will replace it. Does nothing while that would jump the queue.
    pub async fn show_draft(
        &self,
        courier: &dyn ChatCourier,
        conversation: &Conversation,
        turn: i64,
        draft: &mut Option<String>,
        markdown: &str,
    ) -> Result<()> {
        let address = &conversation.address;
        let Some(part) = courier.split(&format!("{markdown} …")).into_iter().next() else {
            return Ok(());
        };
        self.store.confirm_session().await;
        match draft {
            Some(message) => courier.edit_text(address, message, &part).await?,
            None if self.store.next_in_outbox(conversation).await?.is_some() => {}
            None => {
                self.disclose(courier, conversation).await?;
                let message = draft.insert(courier.send_text(address, &part, None).await?);
                self.store.set_draft(turn, Some(message)).await?;
            }
        }
        Ok(())
    }

    /// Sends the disclosure while the first reply is still being written. If that fails, the reply's
    /// own delivery sends it.
    pub fn disclose_ahead(&self, courier: Arc<dyn ChatCourier>, conversation: &Conversation) {
        let (outbox, conversation) = (self.clone(), conversation.clone());
        tokio::spawn(async move {
            if let Err(error) = outbox.disclose(&*courier, &conversation).await {
                log::debug!(project = conversation.project; "cannot send the disclosure yet: {error:#}");
            }
        });
    }

    /// Says that an AI system is writing, unless any thread of the chat has been told.
    async fn disclose(&self, courier: &dyn ChatCourier, conversation: &Conversation) -> Result<()> {
        let Conversation {
            project,
            channel,
            address,
            ..
        } = conversation;
        let name = format!("disclosed/{}", chat_and_thread(address).0);
        let chat = format!("{project}/{channel}/{name}");
        let lock = self.disclosure_lock(chat.clone());
        let _alone = (
            lock.lock().await,
            self.store.lease("disclosure", &chat).await?,
        );
        let marks = self.store.project(project);
        if marks.mark(*channel, &name).await?.is_none() {
            self.store.confirm_session().await;
            for part in courier.split(&self.disclosure(conversation)?) {
                courier.send_text(address, &part, None).await?;
            }
            let now = Time::now().to_string();
            retry_transient("record a disclosure", || {
                marks.set_mark(*channel, &name, &now)
            })
            .await?;
        }
        self.store.mark_disclosed(conversation).await
    }

    fn disclosure_lock(&self, chat: String) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.disclosing.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(&chat).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(chat, Arc::downgrade(&lock));
        lock
    }
}
