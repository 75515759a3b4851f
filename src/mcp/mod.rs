//! The MCP client: connections to projects' servers, and the tools that they offer.
//! The reconciler decides which servers run, and the gate who may call them.

mod endpoint;
mod host;
mod result;
mod search;
mod session;
mod tool;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use tokio::{sync::watch, time::timeout};

pub use self::{
    endpoint::Endpoint,
    result::Outcome,
    search::{search, words},
    session::Session,
    tool::McpTool,
};
use crate::config::McpServer;

/// How long a model request waits for a server that has only just been declared, as at start-up.
pub const START_GRACE: Duration = Duration::from_secs(3);

/// The servers as they stand, by project and name.
#[derive(Clone, Default)]
pub struct Servers(watch::Sender<BTreeMap<(String, String), Server>>);

#[derive(Clone, Default)]
pub struct Server {
    /// As last listed. They stay while the server is down, so that prompts stay the same.
    pub tools: Arc<[Arc<McpTool>]>,
    pub link: Link,
}

#[derive(Clone, Default)]
pub enum Link {
    /// The first attempt has outlasted [`START_GRACE`].
    #[default]
    Starting,
    Up(Arc<Session>),
    Down(String),
}

impl Servers {
    pub fn update(&self, project: &str, name: &str, change: impl FnOnce(&mut Server)) {
        self.0.send_modify(|servers| {
            change(servers.entry((project.into(), name.into())).or_default())
        });
    }

    pub fn remove(&self, project: &str, name: &str) {
        self.0
            .send_modify(|servers| _ = servers.remove(&(project.into(), name.into())));
    }

    /// The tools of the declared servers, in the order of declaration.
    pub async fn tools(&self, project: &str, declared: &[McpServer]) -> Vec<Arc<McpTool>> {
        let mut tools = Vec::new();
        for server in declared {
            let known = self
                .when(project, &server.name, START_GRACE, |_| true)
                .await;
            tools.extend(known.tools.iter().cloned());
        }
        tools
    }

    /// The server once its first start has succeeded or failed.
    pub async fn started(&self, project: &str, server: &McpServer) -> Server {
        let has_started = |server: &Server| !matches!(server.link, Link::Starting);
        self.when(project, &server.name, server.start_timeout.0, has_started)
            .await
    }

    async fn when(
        &self,
        project: &str,
        name: &str,
        limit: Duration,
        holds: impl Fn(&Server) -> bool,
    ) -> Server {
        let key = (project.to_owned(), name.to_owned());
        let mut servers = self.0.subscribe();
        let _ = timeout(
            limit,
            servers.wait_for(|servers| servers.get(&key).is_some_and(&holds)),
        )
        .await;
        self.0.borrow().get(&key).cloned().unwrap_or_default()
    }
}

impl Server {
    /// By the name that models are shown, or by the one that the server gave it.
    pub fn tool(&self, name: &str) -> Option<&Arc<McpTool>> {
        self.tools
            .iter()
            .find(|tool| tool.definition.name == name || tool.full_name == name)
    }

    pub fn session(&self, name: &str) -> Result<&Arc<Session>> {
        match &self.link {
            Link::Up(session) => Ok(session),
            Link::Starting => Err(anyhow!("the MCP server `{name}` is still starting")),
            Link::Down(reason) => Err(anyhow!(
                "the MCP server `{name}` is not available: {reason}"
            )),
        }
    }
}
