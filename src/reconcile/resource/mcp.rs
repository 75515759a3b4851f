//! One project's connection to one MCP server.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use futures_util::future::BoxFuture;
use tokio::time::sleep;

use super::{Environment, Failure, Resource, Spec};
use crate::{
    guard::Guard,
    mcp::{Endpoint, Link, START_GRACE, Servers, Session},
    sandbox::Sandbox,
};

/// A burst of announcements leads to one listing, and a server that never stops to few.
const SETTLE: Duration = Duration::from_millis(100);

pub(super) struct Connection {
    project: String,
    name: String,
    servers: Servers,
    sandbox: Sandbox,
    guard: Guard,
    connected: Option<Connected>,
    /// Why the server ended, until that has been reported.
    lost: Option<String>,
}

struct Connected {
    endpoint: Endpoint,
    image_id: Option<String>,
    session: Arc<Session>,
}

impl Connection {
    pub(super) fn new(project: &str, name: &str, environment: &Environment) -> Self {
        Self {
            project: project.into(),
            name: name.into(),
            servers: environment.mcp.clone(),
            sandbox: environment.sandbox.clone(),
            guard: environment.guard.clone(),
            connected: None,
            lost: None,
        }
    }

    async fn converge(&mut self, endpoint: &Endpoint) -> Result<String> {
        if let Some(reason) = self.lost.take() {
            return Err(anyhow!(reason));
        }
        // A tag that has moved to another image is a change too.
        let image_id = endpoint.image_id(&self.sandbox).await?;
        let unchanged = self
            .connected
            .take_if(|old| old.endpoint == *endpoint && old.image_id == image_id);
        let prove = async {
            let session = match unchanged {
                Some(old) => old.session,
                None => {
                    Arc::new(Session::open(endpoint, image_id.as_deref(), &self.sandbox).await?)
                }
            };
            anyhow::Ok((session.list_tools(&self.guard).await?, session))
        };
        let (tools, session) = endpoint.in_time(prove).await?;
        let message = format!("{} tools", tools.len());
        self.servers.update(&self.project, &self.name, |server| {
            (server.tools, server.link) = (tools, Link::Up(session.clone()));
        });
        self.connected = Some(Connected {
            endpoint: endpoint.clone(),
            image_id,
            session,
        });
        Ok(message)
    }

    /// A server's last words may hold the secrets that it was given.
    fn failure(&self, reason: &'static str, message: &str) -> Failure {
        let message = self.guard.without_credentials(message).text;
        if self.connected.is_none() {
            self.servers.update(&self.project, &self.name, |server| {
                server.link = Link::Down(message.clone())
            });
        }
        let failure = Failure {
            may_pass: reason != Failure::SECRET,
            ..Failure::stall(reason, message)
        };
        failure.keeping(
            self.connected
                .as_ref()
                .map(|_| "the server as it was declared before"),
        )
    }
}

impl Resource for Connection {
    fn reconcile<'a>(&'a mut self, spec: &'a Spec) -> BoxFuture<'a, Result<String, Failure>> {
        let Spec::Mcp(endpoint) = spec else {
            unreachable!("an MCP server is given an MCP server's spec")
        };
        Box::pin(async move {
            let endpoint = endpoint
                .as_ref()
                .map_err(|error| self.failure(Failure::SECRET, error))?;
            let (servers, project, name) = (
                self.servers.clone(),
                self.project.clone(),
                self.name.clone(),
            );
            let release_waiters = async {
                sleep(START_GRACE).await;
                servers.update(&project, &name, |_| {});
                std::future::pending().await
            };
            let outcome = tokio::select! {
                outcome = self.converge(endpoint) => outcome,
                never = release_waiters => never,
            };
            outcome.map_err(|error| self.failure("Unreachable", &format!("{error:#}")))
        })
    }

    fn disturbed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let Some(connected) = &self.connected else {
                return std::future::pending().await;
            };
            match connected.session.disturbed().await {
                Some(reason) => (self.lost, self.connected) = (Some(reason), None),
                None => sleep(SETTLE).await,
            }
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.servers.remove(&self.project, &self.name);
    }
}
