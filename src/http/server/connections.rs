//! The cap on a server's connections, and which one is evicted when another arrives at the cap.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;

/// The time that a new connection has to send its request before it can be evicted.
const MIN_AGE_FOR_EVICTION: Duration = Duration::from_millis(500);
/// The same, for a request of a key that holds more than three quarters of the connections.
pub(super) const MIN_AGE_FOR_KEY_EVICTION: Duration = Duration::from_secs(30);
const EVICTION_RETRY_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct ConnectionTable {
    capacity: usize,
    permits: Arc<Semaphore>,
    connections: Mutex<Vec<Connection>>,
}

/// A connection's entry in the table. Dropping it removes the entry.
pub(super) struct Slot {
    pub connection: Connection,
    table: Arc<ConnectionTable>,
    _permit: OwnedSemaphorePermit,
}

/// A handle to the state of one connection.
#[derive(Clone)]
pub struct Connection {
    state: Arc<Mutex<State>>,
    eviction: CancellationToken,
}

struct State {
    /// When the connection was accepted, or an authenticated request last began or ended.
    /// Unauthenticated requests do not update it.
    active_at: Instant,
    phase: Phase,
    /// Whether the request in flight is authenticated.
    is_authenticated: bool,
    key_id: Option<Arc<str>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    ReadingHeaders,
    ReadingBody,
    /// The handler is running, and is not waiting for the client.
    Handling,
    Responding,
    /// The end of the response is in the write buffer.
    Flushing,
}

impl ConnectionTable {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            permits: Arc::new(Semaphore::new(capacity)),
            connections: Mutex::default(),
        }
    }

    /// At the cap, evicts a connection, or waits until one closes or can be evicted.
    pub async fn acquire_slot(self: &Arc<Self>) -> Slot {
        let permit = loop {
            if self.permits.available_permits() == 0
                && let Some(victim) = self.select_victim()
            {
                victim.eviction.cancel();
            }
            let acquire = self.permits.clone().acquire_owned();
            if let Ok(Ok(permit)) = timeout(EVICTION_RETRY_INTERVAL, acquire).await {
                break permit;
            }
        };
        let connection = Connection {
            state: Arc::new(Mutex::new(State {
                active_at: Instant::now(),
                phase: Phase::ReadingHeaders,
                is_authenticated: false,
                key_id: None,
            })),
            eviction: CancellationToken::new(),
        };
        self.connections.lock().push(connection.clone());
        Slot {
            connection,
            table: self.clone(),
            _permit: permit,
        }
    }

    /// Returns the oldest connection that waits for its client without an authenticated request.
    /// If there is none, returns the newest long request of a key that is over its share.
    fn select_victim(&self) -> Option<Connection> {
        let connections = self.connections.lock();
        let mut unauthenticated = Vec::new();
        let mut by_key = HashMap::<_, Vec<_>>::new();
        let now = Instant::now();
        for connection in connections.iter() {
            let state = connection.state.lock();
            let candidate = (now.duration_since(state.active_at), connection);
            if let Some(key_id) = &state.key_id {
                by_key.entry(key_id.clone()).or_default().push(candidate);
            } else if !state.is_authenticated && state.phase != Phase::Handling {
                unauthenticated.push(candidate);
            }
        }
        let over_share = (by_key.into_values())
            .filter(|requests| requests.len() > self.capacity * 3 / 4)
            .flatten()
            .filter(|(age, _)| *age >= MIN_AGE_FOR_KEY_EVICTION);
        let victim = match unauthenticated.into_iter().max_by_key(|(age, _)| *age) {
            Some(oldest) => Some(oldest).filter(|(age, _)| *age >= MIN_AGE_FOR_EVICTION),
            None => over_share.min_by_key(|(age, _)| *age),
        };
        victim.map(|(_, connection)| connection.clone())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut connections = self.table.connections.lock();
        connections.retain(|other| !Arc::ptr_eq(&other.state, &self.connection.state));
    }
}

impl Connection {
    /// Protects the request in flight from eviction until its response is sent. It counts towards
    /// the share of `key_id`, if there is one.
    pub fn mark_authenticated(&self, key_id: Option<&str>) {
        let mut state = self.state.lock();
        state.active_at = Instant::now();
        state.is_authenticated = true;
        state.key_id = key_id.map(Into::into);
    }

    pub(super) async fn run_until_evicted(&self, future: impl Future) {
        self.eviction.run_until_cancelled(future).await;
    }

    pub(super) fn begin_request(&self) {
        // A pipelined request does not inherit the previous one's authentication.
        self.end_flush();
        self.set_phase(Phase::Handling);
    }

    pub(super) fn set_phase(&self, phase: Phase) {
        self.state.lock().phase = phase;
    }

    /// Records that the write buffer is empty, which completes a response that has ended.
    pub(super) fn end_flush(&self) {
        let mut state = self.state.lock();
        if state.phase == Phase::Flushing {
            state.phase = Phase::ReadingHeaders;
            state.key_id = None;
            if std::mem::take(&mut state.is_authenticated) {
                state.active_at = Instant::now();
            }
        }
    }
}
