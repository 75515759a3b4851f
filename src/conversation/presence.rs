//! Signs of life during a slow turn: the typing status, and the reply as far as it is written.
//! A quick turn ends before either begins, and so costs no call.

use std::time::Duration;

use tokio::{sync::watch, time::sleep};
use tokio_util::sync::CancellationToken;

use super::Turns;
use crate::{
    channel::{ChatCourier, Courier},
    store::{Channel, Conversation, InboxItem},
};

const QUICK: Duration = Duration::from_millis(400);
/// Telegram shows the status for five seconds.
const TYPING_LASTS: Duration = Duration::from_secs(4);
/// Edits come ever less often, down to the 20 a minute that a Telegram group allows.
const FIRST_EDIT_GAP: Duration = Duration::from_secs(1);
const LONGEST_EDIT_GAP: Duration = Duration::from_millis(3500);
/// The API has no limit of a service to keep to, but each draft is a write.
const FIRST_DRAFT_GAP: Duration = Duration::from_millis(100);
const LONGEST_DRAFT_GAP: Duration = Duration::from_millis(500);

impl Turns {
    /// Runs `work`, and shows the person what it has `written` meanwhile.
    pub(super) async fn visibly<T>(
        &self,
        conversation: &Conversation,
        item: &InboxItem,
        draft: &mut Option<String>,
        written: watch::Receiver<String>,
        work: impl Future<Output = T>,
    ) -> T {
        let done = CancellationToken::new();
        let work = async {
            let _ends_the_others = done.drop_guard_ref();
            work.await
        };
        if conversation.channel == Channel::Api {
            return tokio::join!(
                work,
                self.publish_drafts(conversation, item.id, written, &done)
            )
            .0;
        }
        let Some(Courier::Chat(courier)) = self
            .outbox
            .courier(&conversation.project, conversation.channel)
        else {
            drop(written);
            return work.await;
        };
        if item.disclosed_at.is_none() {
            self.outbox.disclose_ahead(courier.clone(), conversation);
        }
        let typing = done.run_until_cancelled(keep_typing(&*courier, &conversation.address));
        tokio::join!(
            work,
            typing,
            self.grow_reply(&*courier, conversation, item.id, draft, written, &done)
        )
        .0
    }

    async fn publish_drafts(
        &self,
        conversation: &Conversation,
        turn: i64,
        mut written: watch::Receiver<String>,
        done: &CancellationToken,
    ) {
        let mut gap = FIRST_DRAFT_GAP;
        while let Some(text) = more(&mut written, gap, done).await {
            if let Err(error) = self.store.publish_draft(conversation, turn, &text).await {
                return log::debug!(project = conversation.project; "cannot store a reply as it grows: {error:#}");
            }
            gap = gap.mul_f32(1.05).min(LONGEST_DRAFT_GAP);
        }
    }

    /// Never leaves a call in flight, which could land after the finished reply and undo it.
    async fn grow_reply(
        &self,
        courier: &dyn ChatCourier,
        conversation: &Conversation,
        turn: i64,
        draft: &mut Option<String>,
        mut written: watch::Receiver<String>,
        done: &CancellationToken,
    ) {
        let mut gap = FIRST_EDIT_GAP;
        loop {
            let Some(text) = more(&mut written, gap, done).await else {
                return;
            };
            if text.is_empty() {
                continue;
            }
            if let Err(error) = self
                .outbox
                .show_draft(courier, conversation, turn, draft, &text)
                .await
            {
                return log::debug!(project = conversation.project; "cannot show a reply as it grows: {error:#}");
            }
            gap = gap.mul_f32(1.25).min(LONGEST_EDIT_GAP);
        }
    }
}

/// What is written once `gap` has passed since it changed. None when the work is done first.
async fn more(
    written: &mut watch::Receiver<String>,
    gap: Duration,
    done: &CancellationToken,
) -> Option<String> {
    let grown = async {
        written.changed().await.ok()?;
        sleep(gap).await;
        Some(written.borrow_and_update().clone())
    };
    done.run_until_cancelled(grown).await.flatten()
}

async fn keep_typing(courier: &dyn ChatCourier, address: &str) {
    sleep(QUICK).await;
    while courier.show_typing(address).await.is_ok() {
        sleep(TYPING_LASTS).await;
    }
}
