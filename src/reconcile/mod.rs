//! Keeps the live system equal to the tree. An event only wakes it; it then reads everything,
//! and acts on the difference.

mod announce;
mod database;
mod desired;
mod generations;
mod loops;
mod nodes;
mod publishing;
mod resource;
pub mod source;
mod status;
mod supervisor;

use anyhow::{Context, Result, ensure};
use tokio::sync::{mpsc, oneshot, watch};

pub use self::{
    generations::Generations, loops::Loops, nodes::*, resource::Environment, status::*,
};
use self::{
    loops::{Command, Done},
    source::{SecretFiles, Source},
};
use crate::{
    refusal::Refusal,
    store::{Identity, Store},
};

const STOPPING: &str = "the daemon is stopping";

/// The handle through which the API and signals reach the reconciler.
#[derive(Clone)]
pub struct Reconciler {
    reads: mpsc::UnboundedSender<Done>,
    commands: mpsc::UnboundedSender<Command>,
    status: watch::Receiver<Status>,
    is_local: bool,
    store: Store,
    node: Identity,
}

impl Reconciler {
    pub fn new(source: Source, generations: Generations, node: Identity) -> Result<(Self, Loops)> {
        let (reader, reads) = mpsc::unbounded_channel();
        let (commander, commands) = mpsc::unbounded_channel();
        let status = watch::Sender::new(Status::new(generations.summary()));
        let handle = Self {
            reads: reader.clone(),
            commands: commander.clone(),
            status: status.subscribe(),
            is_local: source.is_local(),
            store: generations.store.clone(),
            node,
        };
        let loops = Loops {
            source,
            secrets: SecretFiles::new()?,
            generations,
            reader,
            reads,
            commander,
            commands,
            status,
        };
        Ok((handle, loops))
    }

    pub fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    pub fn watch_status(&self) -> watch::Receiver<Status> {
        self.status.clone()
    }

    /// Has the source read soon, and does not wait.
    pub fn nudge(&self) {
        let _ = self.reads.send(oneshot::channel().0);
    }

    /// Reads the source now, and returns once what it holds is live or refused.
    pub async fn refresh(&self) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        let _ = self.reads.send(done);
        outcome.await.context(STOPPING)
    }

    /// Like `refresh`, and also checks every resource.
    pub async fn reload(&self) -> Result<()> {
        self.refresh().await?;
        self.recheck().await
    }

    /// Like `reload`, but does not wait for a remote.
    pub async fn reload_promptly(&self) -> Result<()> {
        if self.is_local {
            return self.reload().await;
        }
        self.nudge();
        self.recheck().await
    }

    /// Makes an earlier generation's tree live again, until the source next changes.
    pub async fn rollback(&self, number: i64) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        let _ = self.commands.send(Command::Rollback(number, done));
        outcome.await.context(STOPPING)?
    }

    /// Waits until the source, at `commit` if one is given, is live on every node, refused or
    /// stalled.
    pub async fn settled(&self, commit: Option<&str>) -> Result<Verdict> {
        ensure!(
            commit.is_none() || !self.is_local,
            Refusal::Invalid("the daemon follows a folder, which has no commits".into())
        );
        self.refresh().await?;
        let mut status = self.status.clone();
        loop {
            let verdict = status.borrow_and_update().verdict(commit);
            match verdict {
                Some(Verdict::Converged) if self.store.is_shared() => {
                    let generation = status.borrow().config.generation;
                    return self.nodes_settled(generation).await;
                }
                Some(verdict) => return Ok(verdict),
                None => status.changed().await.context(STOPPING)?,
            }
        }
    }

    async fn recheck(&self) -> Result<()> {
        let (done, outcome) = oneshot::channel();
        let _ = self.commands.send(Command::Recheck(done));
        outcome.await.context(STOPPING)
    }
}
