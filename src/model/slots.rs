//! Limits the concurrent calls to each provider, over all nodes. A new limit applies to waiting calls.
//!
//! Projects are served round-robin, so that one project's backlog cannot starve another. Within a project the
//! work that started first goes first, so that a turn with several calls queues only once.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use anyhow::Result;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::Instant};

use super::Payer;
use crate::{
    config::Live,
    store::{Lease, Money, Store},
};

pub(super) struct Slots {
    store: Store,
    queues: Mutex<HashMap<String, Arc<Mutex<CallQueue>>>>,
}

/// When the work started, and a sequence number that breaks ties.
type Priority = (Instant, u64);

#[derive(Default)]
struct CallQueue {
    limit: u32,
    running_count: u32,
    last_sequence: u64,
    /// By project, in the order in which projects are served. No entry is empty.
    waiting: IndexMap<String, BTreeMap<Priority, oneshot::Sender<()>>>,
}

/// A call's entry in the queue, and then its permit. Dropping it releases either.
pub(super) struct Slot {
    queue: Arc<Mutex<CallQueue>>,
    project: String,
    priority: Priority,
    lease: Option<Lease>,
}

impl Slots {
    pub(super) fn new(store: Store) -> Self {
        Self {
            store,
            queues: Mutex::default(),
        }
    }

    pub(super) async fn acquire(
        &self,
        provider: &str,
        payer: Payer<'_>,
        live: &Live,
    ) -> Result<Slot> {
        let queue = self
            .queues
            .lock()
            .entry(provider.into())
            .or_default()
            .clone();
        let started_at = payer.turn_started_at.unwrap_or_else(Instant::now);
        let (mut slot, mut granted) = Slot::enqueue(&queue, payer.project, started_at);
        let mut live = live.clone();
        loop {
            queue.lock().set_limit(get_limit(provider, &live));
            tokio::select! {
                biased;
                _ = &mut granted => break,
                () = live.changed() => {}
            }
        }
        if self.store.is_shared() && get_limit(provider, &live) < u32::MAX {
            let lease = self.store.line_up("provider", provider, 0, Money(0));
            let lease = slot.lease.insert(lease.await?);
            while lease.ahead().await?.count >= get_limit(provider, &live).into() {
                tokio::select! {
                    () = lease.moved() => {}
                    () = live.changed() => {}
                }
            }
        }
        Ok(slot)
    }
}

impl CallQueue {
    fn set_limit(&mut self, limit: u32) {
        self.limit = limit;
        self.grant_permits();
    }

    fn grant_permits(&mut self) {
        while self.running_count < self.limit
            && let Some((project, mut calls)) = self.waiting.shift_remove_index(0)
        {
            if let Some((_, grant)) = calls.pop_first() {
                self.running_count += 1;
                // If the call was cancelled just now, its `Slot` releases the permit.
                let _ = grant.send(());
            }
            if !calls.is_empty() {
                self.waiting.insert(project, calls);
            }
        }
    }
}

impl Slot {
    fn enqueue(
        queue: &Arc<Mutex<CallQueue>>,
        project: &str,
        started_at: Instant,
    ) -> (Self, oneshot::Receiver<()>) {
        let (grant, granted) = oneshot::channel();
        let mut state = queue.lock();
        state.last_sequence += 1;
        let priority = (started_at, state.last_sequence);
        let calls = state.waiting.entry(project.into()).or_default();
        calls.insert(priority, grant);
        let slot = Self {
            queue: queue.clone(),
            project: project.into(),
            priority,
            lease: None,
        };
        (slot, granted)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut queue = self.queue.lock();
        let calls = queue.waiting.get_mut(&self.project);
        match calls.and_then(|calls| calls.remove(&self.priority).map(|_| calls.len())) {
            Some(0) => _ = queue.waiting.shift_remove(&self.project),
            Some(_) => {}
            None => {
                queue.running_count -= 1;
                queue.grant_permits();
            }
        }
    }
}

fn get_limit(name: &str, live: &Live) -> u32 {
    let generation = live.now();
    let provider = (generation.tree.settings.providers()).find(|provider| provider.name == name);
    (provider.and_then(|provider| provider.max_concurrent)).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Queues each `(project, start offset)`, cancels the call at `cancelled_index`, and returns the
    /// indexes of the others in the order in which they get the one permit.
    fn get_grant_order(calls: &[(&str, u64)], cancelled_index: Option<usize>) -> Vec<usize> {
        let (queue, origin) = (Arc::default(), Instant::now());
        let mut waiting = Vec::from_iter(calls.iter().enumerate().map(|(index, call)| {
            let started_at = origin + Duration::from_secs(call.1);
            (index, Slot::enqueue(&queue, call.0, started_at))
        }));
        waiting.retain(|(index, _)| Some(*index) != cancelled_index);
        queue.lock().set_limit(1);
        let mut order = Vec::new();
        while let Some(position) = (waiting.iter()).position(|(_, (_, grant))| !grant.is_empty()) {
            assert_eq!(queue.lock().running_count, 1);
            order.push(waiting.remove(position).0);
        }
        assert_eq!(queue.lock().running_count, 0);
        order
    }

    #[test]
    fn the_oldest_work_of_a_project_goes_first() {
        let calls = [("a", 3), ("a", 1), ("a", 2), ("a", 1)];
        assert_eq!(get_grant_order(&calls, None), [1, 3, 2, 0]);
    }

    #[test]
    fn projects_are_served_round_robin() {
        let calls = [("a", 0), ("a", 1), ("a", 2), ("b", 8), ("b", 9)];
        assert_eq!(get_grant_order(&calls, None), [0, 3, 1, 4, 2]);
    }

    #[test]
    fn a_cancelled_call_takes_no_permit() {
        let calls = [("a", 0), ("b", 1), ("a", 2)];
        assert_eq!(get_grant_order(&calls, Some(1)), [0, 2]);
    }
}
