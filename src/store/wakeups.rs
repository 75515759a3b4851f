//! What a commit tells those who wait for it, on this node and on the others.
//!
//! Wake-ups are hints. A receiver that may have missed some is told so, and reads the tables again.

use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::{
    broadcast::{self, error::RecvError},
    mpsc::UnboundedSender,
};

use super::{Cancellation, Conversation, TaskChange};

/// The note that has every receiver of every topic read the tables again.
pub(super) const CATCH_UP: &str = "*";
/// PostgreSQL's limit is 8000 bytes, and the sender's session goes in front.
const LONGEST_NOTE: usize = 7900;

pub struct Wakeups {
    pub inbox: Topic<Conversation>,
    pub controls: Topic<Conversation>,
    pub speech: Topic<Conversation>,
    pub cancellations: Topic<Cancellation>,
    pub outbox: Topic<Conversation>,
    pub tasks: Topic<TaskChange>,
    /// The id of a task whose tool call has begun or ended.
    pub task_calls: Topic<String>,
    /// A key has been revoked or has lost a project, or a session has ended.
    pub keys: Topic<()>,
    pub schedules: Topic<()>,
    /// A document was added.
    pub documents: Topic<()>,
    /// Passages were cut from a document.
    pub chunks: Topic<()>,
    /// The project of a document that was deleted.
    pub forgotten: Topic<String>,
    pub generations: Topic<()>,
    /// A node has reported on itself.
    pub nodes: Topic<()>,
    /// The name of a lease that someone has given up.
    pub(super) leases: Topic<String>,
}

pub struct Topic<T> {
    name: &'static str,
    /// None stands for a gap.
    local: broadcast::Sender<Option<T>>,
    relay: Option<UnboundedSender<String>>,
}

pub struct Receiver<T>(broadcast::Receiver<Option<T>>);

impl Wakeups {
    /// `relay` takes a note of each wake-up to the other nodes.
    pub(super) fn new(relay: Option<&UnboundedSender<String>>) -> Self {
        Self {
            inbox: Topic::new("inbox", 256, relay),
            controls: Topic::new("controls", 256, relay),
            speech: Topic::new("speech", 16, relay),
            cancellations: Topic::new("cancellations", 256, relay),
            outbox: Topic::new("outbox", 256, relay),
            tasks: Topic::new("tasks", 256, relay),
            task_calls: Topic::new("task_calls", 256, relay),
            keys: Topic::new("keys", 1, relay),
            schedules: Topic::new("schedules", 1, relay),
            documents: Topic::new("documents", 1, relay),
            chunks: Topic::new("chunks", 1, relay),
            forgotten: Topic::new("forgotten", 1, relay),
            generations: Topic::new("generations", 1, relay),
            nodes: Topic::new("nodes", 1, relay),
            leases: Topic::new("leases", relay.map_or(1, |_| 1024), relay),
        }
    }

    /// Passes another node's note to this node's receivers.
    pub(super) fn hear(&self, note: &str) {
        let (name, json) = note.split_once(' ').unwrap_or((note, ""));
        let topics: [&dyn Hear; _] = [
            &self.inbox,
            &self.controls,
            &self.speech,
            &self.cancellations,
            &self.outbox,
            &self.tasks,
            &self.task_calls,
            &self.keys,
            &self.schedules,
            &self.documents,
            &self.chunks,
            &self.forgotten,
            &self.generations,
            &self.nodes,
            &self.leases,
        ];
        for topic in topics {
            topic.hear(name, json);
        }
    }

    /// Has every receiver on every node read the tables again.
    pub(super) fn catch_up(&self) {
        self.hear(CATCH_UP);
        if let Some(relay) = &self.nodes.relay {
            let _ = relay.send(CATCH_UP.into());
        }
    }
}

impl<T: Clone + Serialize> Topic<T> {
    fn new(name: &'static str, capacity: usize, relay: Option<&UnboundedSender<String>>) -> Self {
        Self {
            name,
            local: broadcast::Sender::new(capacity),
            relay: relay.cloned(),
        }
    }

    pub fn subscribe(&self) -> Receiver<T> {
        Receiver(self.local.subscribe())
    }

    pub(super) fn send(&self, wakeup: T) {
        if let Some(relay) = &self.relay {
            // A name alone is heard as a gap.
            let json = serde_json::to_string(&wakeup).ok();
            let json = json.filter(|json| json.len() < LONGEST_NOTE);
            let _ = relay.send(format!("{} {}", self.name, json.unwrap_or_default()));
        }
        let _ = self.local.send(Some(wakeup));
    }
}

trait Hear {
    fn hear(&self, name: &str, json: &str);
}

impl<T: DeserializeOwned> Hear for Topic<T> {
    fn hear(&self, name: &str, json: &str) {
        if name == self.name || name == CATCH_UP {
            let _ = self.local.send(serde_json::from_str(json).ok());
        }
    }
}

impl<T: Clone> Receiver<T> {
    /// None after a gap, in which anything may have happened.
    pub async fn recv(&mut self) -> Option<T> {
        match self.0.recv().await {
            Ok(wakeup) => wakeup,
            Err(RecvError::Lagged(_)) => None,
            Err(RecvError::Closed) => std::future::pending().await,
        }
    }

    /// One that hears only what comes from now on.
    pub fn resubscribe(&self) -> Self {
        Self(self.0.resubscribe())
    }
}

/// Waits for a wake-up that concerns the caller, or for a gap in which one may have been.
pub async fn woken<T: Clone>(wakeups: &mut Receiver<T>, concerns_us: impl Fn(&T) -> bool) {
    while wakeups.recv().await.is_some_and(|it| !concerns_us(&it)) {}
}
