//! The things that run because the tree says so. Dropping one stops it.

mod channel;
mod image;
mod listener;
mod mcp;
mod sandbox;

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;

use super::desired::{ResourceId, Spec};
use crate::{channel::Outbox, config::Live, guard::Guard, mcp::Servers, sandbox::Sandbox};

/// What resources plug into.
pub struct Environment {
    pub(super) live: Live,
    pub(super) images: Arc<image::Images>,
    pub(super) guard: Guard,
    mcp: Servers,
    sandbox: Sandbox,
    outbox: Outbox,
    router: axum::Router,
}

impl Environment {
    /// `router` is what the HTTP listener serves.
    pub fn new(
        live: Live,
        outbox: Outbox,
        sandbox: Sandbox,
        guard: Guard,
        mcp: Servers,
        router: axum::Router,
    ) -> Self {
        Self {
            live,
            images: Arc::new(image::Images::new(sandbox.clone())),
            guard,
            mcp,
            sandbox,
            outbox,
            router,
        }
    }
}

pub(super) trait Resource: Send {
    /// Makes it match the spec, whatever state it is in, and says how it stands. What works is
    /// replaced only by what has proved to work.
    fn reconcile<'a>(&'a mut self, spec: &'a Spec) -> BoxFuture<'a, Result<String, Failure>>;

    /// Resolves when it has drifted.
    fn disturbed(&mut self) -> BoxFuture<'_, ()>;
}

pub(super) struct Failure {
    pub(super) reason: &'static str,
    pub(super) message: String,
    pub(super) may_pass: bool,
    /// The least time before the next attempt.
    pub(super) pause: Duration,
}

impl Failure {
    pub(super) const SECRET: &str = "SecretUnavailable";

    fn stall(reason: &'static str, message: impl ToString) -> Self {
        Self {
            reason,
            message: message.to_string(),
            may_pass: false,
            pause: Duration::ZERO,
        }
    }

    /// Adds what stays in service meanwhile.
    fn keeping(mut self, what: Option<impl std::fmt::Display>) -> Self {
        if let Some(what) = what {
            self.message = format!("{}; still using {what}", self.message);
        }
        self
    }
}

/// None for what is only read at each use.
pub(super) fn create(id: &ResourceId, environment: &Environment) -> Option<Box<dyn Resource>> {
    Some(match id {
        ResourceId::Listener => Box::new(listener::Listener::new(environment.router.clone())),
        ResourceId::Sandbox => Box::new(sandbox::Pool::new(environment.images.clone())),
        ResourceId::Image(pin) => {
            Box::new(image::Pin::new(pin.clone(), environment.images.clone()))
        }
        ResourceId::Channel(channel, project) => {
            Box::new(channel::Link::new(*channel, project, environment))
        }
        ResourceId::Mcp { project, server } => {
            Box::new(mcp::Connection::new(project, server, environment))
        }
        ResourceId::Model
        | ResourceId::Embeddings
        | ResourceId::Project(_)
        | ResourceId::Schedule(..) => return None,
    })
}

/// Waits for a worker to end; with none, for ever.
async fn ended<T>(
    worker: Option<&mut tokio_util::task::AbortOnDropHandle<T>>,
) -> Result<T, tokio::task::JoinError> {
    match worker {
        Some(worker) => worker.await,
        None => std::future::pending().await,
    }
}
