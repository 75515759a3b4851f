//! Works through each conversation in order, and through different ones side by side.
//! Among several nodes, a lease keeps each lane of a conversation to one at a time.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use tokio::{
    task::{Id, JoinError, JoinSet},
    time::{Instant, MissedTickBehavior, interval_at},
};
use tokio_util::sync::CancellationToken;

use crate::{
    backoff::{catch_panic, persist, wait_before_retry},
    store::{self, Conversation, Receiver, Store},
};

/// Bounds how late an item is noticed that became due by time alone, such as one on hold.
const RESCAN_INTERVAL: Duration = Duration::from_secs(60);

pub trait Lane: Clone + Send + Sync + 'static {
    type Item: Send;

    /// Completes "cannot …" in the log.
    const PURPOSE: &'static str;
    const LEASE: &'static str;
    /// Whether a stop waits for all that is queued, and not only for the items in hand.
    const DRAINS_AT_STOP: bool = false;

    fn with_work(&self) -> impl Future<Output = Result<Vec<Conversation>>> + Send;

    /// False saves asking for the lease, until [`Self::unblocked`].
    fn can_serve(&self, _conversation: &Conversation) -> bool {
        true
    }

    /// The conversation's next item and its id. A damaged row must decode to an item too.
    fn get_next_item(
        &self,
        conversation: &Conversation,
    ) -> impl Future<Output = Result<Option<(i64, Self::Item)>>> + Send;

    /// Returns false if the conversation cannot proceed for now. After a transient error the item
    /// is read and processed again.
    fn process_item(
        &self,
        conversation: &Conversation,
        item: Self::Item,
    ) -> impl Future<Output = Result<bool>> + Send;

    /// Retires an item whose processing had a permanent error or panicked.
    fn fail_item(
        &self,
        conversation: &Conversation,
        item_id: i64,
        error: &anyhow::Error,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Resolves when work that was passed over may have become possible.
    fn unblocked(&mut self) -> impl Future<Output = ()> + Send;
}

struct Lanes<L> {
    lane: L,
    store: Store,
    stop: CancellationToken,
    workers: JoinSet<()>,
    conversations: HashMap<Id, Conversation>,
    /// For each conversation with a worker, whether it was woken again since that worker started.
    woken_again: HashMap<String, bool>,
}

/// Runs until `stop`, then lets each item in hand finish.
pub async fn run<L: Lane>(
    lane: L,
    store: Store,
    mut wakeups: Receiver<Conversation>,
    stop: CancellationToken,
) {
    let mut lanes = Lanes {
        lane,
        store,
        stop: match L::DRAINS_AT_STOP {
            true => CancellationToken::new(),
            false => stop.clone(),
        },
        workers: JoinSet::new(),
        conversations: HashMap::new(),
        woken_again: HashMap::new(),
    };
    lanes.wake_all().await;
    let mut rescan = interval_at(Instant::now() + RESCAN_INTERVAL, RESCAN_INTERVAL);
    rescan.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            woken = wakeups.recv() => match woken {
                Some(conversation) => lanes.wake(conversation),
                None => lanes.wake_all().await,
            },
            Some(ended) = lanes.workers.join_next_with_id() => lanes.retire(ended),
            () = lanes.lane.unblocked() => lanes.wake_all().await,
            _ = rescan.tick() => lanes.wake_all().await,
            () = stop.cancelled() => break,
        }
    }
    if L::DRAINS_AT_STOP {
        lanes.wake_all().await;
    }
    while let Some(ended) = lanes.workers.join_next_with_id().await {
        lanes.retire(ended);
    }
}

/// Processes the conversation's next item, or fails it. Returns false if there is none to process.
async fn advance<L: Lane>(lane: &L, conversation: &Conversation) -> bool {
    let mut failure_count = 0;
    loop {
        let next = persist(L::PURPOSE, || lane.get_next_item(conversation)).await;
        let Some((item_id, item)) = next else {
            return false;
        };
        match catch_panic(lane.process_item(conversation, item)).await {
            Ok(can_proceed) => return can_proceed,
            Err(error) if store::is_transient(&error) => {
                wait_before_retry(L::PURPOSE, &error, &mut failure_count).await;
            }
            Err(error) => {
                let Conversation { project, id, .. } = conversation;
                log::error!(project, conversation = id; "cannot {}: item {item_id} failed: {error:#}", L::PURPOSE);
                persist(L::PURPOSE, || lane.fail_item(conversation, item_id, &error)).await;
                return true;
            }
        }
    }
}

impl<L: Lane> Lanes<L> {
    async fn wake_all(&mut self) {
        let lane = &self.lane;
        for conversation in persist(L::PURPOSE, || lane.with_work()).await {
            self.wake(conversation);
        }
    }

    fn wake(&mut self, conversation: Conversation) {
        if !self.lane.can_serve(&conversation) {
            return;
        }
        if let Some(again) = self.woken_again.get_mut(&conversation.id) {
            *again = true;
            return;
        }
        self.woken_again.insert(conversation.id.clone(), false);
        let (lane, stop, own) = (self.lane.clone(), self.stop.clone(), conversation.clone());
        let store = self.store.clone();
        let worker = self.workers.spawn(async move {
            let lease = persist(L::PURPOSE, || store.lease(L::LEASE, &own.id));
            let _lease = stop.run_until_cancelled(lease).await;
            while !stop.is_cancelled() && advance(&lane, &own).await {}
        });
        self.conversations.insert(worker.id(), conversation);
    }

    fn retire(&mut self, ended: Result<(Id, ()), JoinError>) {
        let worker = ended.map_or_else(|panic| panic.id(), |(id, ())| id);
        if let Some(conversation) = self.conversations.remove(&worker)
            && self.woken_again.remove(&conversation.id) == Some(true)
        {
            self.wake(conversation);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::VecDeque, sync::Arc};

    use anyhow::bail;
    use parking_lot::Mutex;

    use super::*;
    use crate::store::{Channel, Outage};

    /// Each item names its own behaviour.
    #[derive(Clone, Default)]
    struct ScriptedLane {
        items: Arc<Mutex<VecDeque<&'static str>>>,
        events: Arc<Mutex<Vec<String>>>,
    }

    impl Lane for ScriptedLane {
        type Item = &'static str;
        const PURPOSE: &'static str = "test";
        const LEASE: &'static str = "test";

        async fn with_work(&self) -> Result<Vec<Conversation>> {
            Ok(Vec::new())
        }

        async fn get_next_item(&self, _: &Conversation) -> Result<Option<(i64, Self::Item)>> {
            Ok(self.items.lock().front().map(|item| (0, *item)))
        }

        async fn process_item(&self, _: &Conversation, item: Self::Item) -> Result<bool> {
            self.events.lock().push(item.into());
            match item {
                "panic" => panic!("scripted"),
                "permanent" => bail!(sqlx::Error::RowNotFound),
                "transient" if self.events.lock().len() < 3 => bail!(Outage("scripted".into())),
                _ => Ok(self.items.lock().pop_front().is_some()),
            }
        }

        async fn fail_item(&self, _: &Conversation, _: i64, _: &anyhow::Error) -> Result<()> {
            let item = self.items.lock().pop_front().unwrap();
            self.events.lock().push(format!("failed {item}"));
            Ok(())
        }

        async fn unblocked(&mut self) {}
    }

    async fn process_all(items: &[&'static str]) -> Vec<String> {
        let lane = ScriptedLane::default();
        lane.items.lock().extend(items);
        let conversation = Conversation {
            id: "chat_1".into(),
            project: "p".into(),
            channel: Channel::Api,
            address: "a".into(),
        };
        while advance(&lane, &conversation).await {}
        lane.events.lock().clone()
    }

    #[tokio::test(start_paused = true)]
    async fn a_transient_error_is_retried() {
        let events = process_all(&["transient", "ok"]).await;
        assert_eq!(events, ["transient", "transient", "transient", "ok"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_permanent_error_fails_only_its_item() {
        let events = process_all(&["permanent", "ok"]).await;
        assert_eq!(events, ["permanent", "failed permanent", "ok"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_panic_fails_only_its_item() {
        let events = process_all(&["panic", "ok"]).await;
        assert_eq!(events, ["panic", "failed panic", "ok"]);
    }
}
