//! A daemon that has started: what ends it, and the order in which its parts stop.

use std::{fs, io, time::Duration};

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use super::systemd;
use crate::{model::Models, sandbox::Sandbox, state_dir::StateDir, store::Store};

/// How long work in hand may go on after a stop. What is cut off resumes at the next start.
const GRACE: Duration = Duration::from_secs(5);

pub(super) enum Ending {
    Stopped,
    /// The other nodes have taken this one's work over.
    SessionLost,
}

/// SIGTERM and SIGINT.
pub(super) struct Stops(Signal, Signal);

pub(super) struct Running {
    /// Turns, tasks and schedules.
    pub work: JoinSet<()>,
    pub stop_work: CancellationToken,
    /// Stopped after the work, so that its last replies still go out.
    pub sending: JoinSet<()>,
    pub stop_sending: CancellationToken,
    /// What can be cut off at any moment.
    pub services: JoinSet<()>,
    pub store: Store,
    pub state: StateDir,
    pub sandbox: Sandbox,
    pub models: Models,
}

impl Stops {
    pub(super) fn listen() -> io::Result<Self> {
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self(terminate, signal(SignalKind::interrupt())?))
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}

impl Running {
    pub(super) async fn until(mut self, mut stops: Stops) -> Result<Ending> {
        let crashed = tokio::select! {
            () = stops.next() => false,
            Some(_) = self.work.join_next() => true,
            Some(_) = self.sending.join_next() => true,
            _ = self.services.join_next() => true,
            () = self.store.session_lost() => {
                self.abandon().await;
                let stop = stops.next().now_or_never();
                return Ok(stop.map_or(Ending::SessionLost, |()| Ending::Stopped));
            }
        };
        self.stop().await;
        ensure!(!crashed, "a part of the daemon died");
        Ok(Ending::Stopped)
    }

    async fn abandon(&mut self) {
        log::warn!(
            "the other nodes have taken this one's work over, so it drops what it has in hand"
        );
        tokio::join!(
            self.work.shutdown(),
            self.sending.shutdown(),
            self.services.shutdown()
        );
        self.sandbox.shutdown().await;
    }

    async fn stop(&mut self) {
        self.store.retire();
        log::info!("stopping");
        systemd::stopping();
        wind_down(&mut self.work, &self.stop_work).await;
        wind_down(&mut self.sending, &self.stop_sending).await;
        self.services.shutdown().await;
        let _ = fs::remove_file(self.state.socket());
        self.sandbox.shutdown().await;
        if let Err(error) = self.models.ledger.save().await {
            log::error!("cannot record the models' usage: {error:#}");
        }
        self.store.leave().await;
        self.store.close().await;
    }
}

async fn wind_down(tasks: &mut JoinSet<()>, stop: &CancellationToken) {
    stop.cancel();
    let ended = async { while tasks.join_next().await.is_some() {} };
    if tokio::time::timeout(GRACE, ended).await.is_err() {
        log::info!("work in hand is cut off, and resumes at the next start");
    }
    tasks.shutdown().await;
}
