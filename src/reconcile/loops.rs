//! The reconciler's loops. Only one of them waits for the source, so the source can hang.

use std::time::Duration;

use anyhow::Result;
use tokio::{
    sync::{
        mpsc::{UnboundedReceiver, UnboundedSender},
        oneshot, watch,
    },
    time::{Instant, sleep_until},
};

use super::{
    Environment, Generations, Status,
    source::{Reading, SecretFiles, Source},
    supervisor::Supervisor,
};
use crate::{backoff::persist, config::Live, store::Store};

/// Before a tree that could not be stored is read again.
const OUTAGE_PAUSE: Duration = Duration::from_secs(5);

/// Told when a request has been carried out.
pub(super) type Done = oneshot::Sender<()>;

pub(super) enum Command {
    /// With the generation that was live when the reading began.
    Observe(Reading, i64, Vec<Done>),
    /// Another node may have published a generation.
    Adopt(oneshot::Sender<Result<()>>),
    /// A secret file may have changed.
    Apply,
    /// Look for drift, on the slow timer.
    Resync,
    /// As `Resync`, for an admin who may have mended what had stalled.
    Recheck(Done),
    Rollback(i64, oneshot::Sender<Result<()>>),
}

/// Everything that the reconciler needs in order to run.
pub struct Loops {
    pub(super) source: Source,
    pub(super) secrets: SecretFiles,
    pub(super) generations: Generations,
    pub(super) reader: UnboundedSender<Done>,
    pub(super) reads: UnboundedReceiver<Done>,
    pub(super) commander: UnboundedSender<Command>,
    pub(super) commands: UnboundedReceiver<Command>,
    pub(super) status: watch::Sender<Status>,
}

impl Loops {
    /// Dropping this future stops every resource.
    pub async fn run(self, environment: Environment) {
        let live = environment.live.clone();
        let supervisor = Supervisor::new(environment, self.status.clone());
        tokio::join!(
            super::database::publish_corruption(self.status),
            follow_other_nodes(self.generations.store.clone(), &self.commander),
            converge(supervisor, self.generations, self.commands, self.reader),
            follow(self.source, live.clone(), self.reads, &self.commander),
            keep_watch(self.secrets, live, &self.commander)
        );
    }
}

async fn converge(
    mut supervisor: Supervisor,
    mut generations: Generations,
    mut commands: UnboundedReceiver<Command>,
    reader: UnboundedSender<Done>,
) {
    let read_again = |requests: Vec<Done>| {
        for done in requests.into_iter().chain([oneshot::channel().0]) {
            let _ = reader.send(done);
        }
    };
    supervisor.apply(generations.summary());
    let mut retry_at = None;
    loop {
        let command = tokio::select! {
            command = commands.recv() => command,
            () = sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => {
                retry_at = None;
                read_again(Vec::new());
                continue;
            }
        };
        let Some(command) = command else { return };
        match command {
            Command::Observe(Ok(snapshot), began, requests)
                if generations.is_overtaken(&snapshot, began).await =>
            {
                read_again(requests)
            }
            Command::Observe(reading, _, requests) => {
                let is_outage = generations.observe(reading).await;
                retry_at = is_outage.then(|| Instant::now() + OUTAGE_PAUSE);
                supervisor.apply(generations.summary());
                for done in requests {
                    let _ = done.send(());
                }
            }
            Command::Adopt(done) => {
                let outcome = generations.adopt_newest().await;
                let summary = generations.summary();
                // The last reading may have failed only because the database was away.
                if outcome.is_ok() && summary.source.error.is_some() {
                    read_again(Vec::new());
                }
                supervisor.apply(summary);
                let _ = done.send(outcome);
            }
            Command::Apply => supervisor.apply(generations.summary()),
            Command::Resync => {
                supervisor.apply(generations.summary());
                supervisor.resync();
            }
            Command::Recheck(done) => {
                supervisor.apply(generations.summary());
                supervisor.retry_stalled();
                supervisor.resync();
                let _ = done.send(());
            }
            Command::Rollback(number, done) => {
                let outcome = generations.rollback(number).await;
                supervisor.apply(generations.summary());
                let _ = done.send(outcome);
            }
        }
    }
}

async fn follow_other_nodes(store: Store, commander: &UnboundedSender<Command>) {
    let mut published = store.wakeups.generations.subscribe();
    while store.is_shared() {
        let adopt = || async {
            let (done, outcome) = oneshot::channel();
            let _ = commander.send(Command::Adopt(done));
            outcome.await?
        };
        persist("read the newest generation", adopt).await;
        published.recv().await;
    }
}

/// Reads the source whenever it may have changed, or is asked to.
async fn follow(
    mut source: Source,
    mut live: Live,
    mut reads: UnboundedReceiver<Done>,
    commander: &UnboundedSender<Command>,
) {
    let mut requests = Vec::new();
    loop {
        let began = live.now().number;
        let reading = source.read().await;
        let _ = commander.send(Command::Observe(
            reading,
            began,
            std::mem::take(&mut requests),
        ));
        let last = Instant::now();
        loop {
            let due = last + source.interval(resync_interval(&live));
            tokio::select! {
                () = source.changed() => break,
                () = sleep_until(due) => break,
                1.. = reads.recv_many(&mut requests, usize::MAX) => break,
                () = live.changed() => {}
            }
        }
    }
}

/// Calls for a pass when a secret file is rotated, and on the slow timer.
async fn keep_watch(
    mut secrets: SecretFiles,
    mut live: Live,
    commander: &UnboundedSender<Command>,
) {
    let mut last = Instant::now();
    let mut command = Command::Apply;
    loop {
        // Before the pass, so that no change can fall between the pass and the next wake-up.
        secrets.watch(&live.now().tree).await;
        let _ = commander.send(command);
        command = loop {
            tokio::select! {
                () = sleep_until(last + resync_interval(&live)) => {
                    last = Instant::now();
                    break Command::Resync;
                }
                () = secrets.changed() => break Command::Apply,
                () = live.changed() => if !secrets.covers(&live.now().tree) {
                    break Command::Apply;
                },
            }
        };
    }
}

fn resync_interval(live: &Live) -> Duration {
    live.now().tree.settings.reconcile.resync_interval.0
}
