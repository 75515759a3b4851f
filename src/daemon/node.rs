//! A daemon's place among several: its name and its roles.

use anyhow::{Result, ensure};
use axum::{Router, extract::Request, http::StatusCode, middleware::map_request};

use crate::{
    api::ApiError,
    store::{Identity, NodeRole, Store},
};

const LONGEST_NAME: usize = 253;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Several nodes")]
pub struct NodeOptions {
    /// This node's name, which no other running node may have [default: the host's name]
    #[arg(long, env = "VORNIK_NODE_NAME", value_name = "NAME", value_parser = name)]
    pub node_name: Option<String>,
    /// What this node does
    #[arg(long, env = "VORNIK_ROLES", value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "workers,channels")]
    pub roles: Vec<NodeRole>,
}

impl NodeOptions {
    pub(super) fn identity(&self, has_postgres: bool, blobs: Option<String>) -> Result<Identity> {
        let mut roles = vec![NodeRole::Workers, NodeRole::Channels];
        roles.retain(|role| self.roles.contains(role));
        ensure!(
            has_postgres || roles.len() == 2,
            "--roles needs --database-url: on SQLite there is no other node to do the rest"
        );
        let host = || rustix::system::uname().nodename().to_string_lossy().into();
        Ok(Identity {
            name: self.node_name.clone().unwrap_or_else(host),
            roles,
            blobs,
        })
    }
}

/// The listener of a node that only works serves nothing but its health and its metrics.
pub(super) fn limit_routes(router: Router, store: &Store) -> Router {
    if store.has_role(NodeRole::Channels) {
        return router;
    }
    router.layer(map_request(async |request: Request| {
        match request.uri().path() {
            "/healthz" | "/readyz" | "/metrics" => Ok(request),
            _ => Err(ApiError::new(
                StatusCode::NOT_FOUND,
                "this node only works; ask one that has the role `channels`",
            )),
        }
    }))
}

fn name(text: &str) -> Result<String, String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    match (1..=LONGEST_NAME).contains(&text.len()) && text.bytes().all(is_plain) {
        true => Ok(text.into()),
        false => Err(format!(
            "a name is 1 to {LONGEST_NAME} letters, digits, dots, dashes and underscores"
        )),
    }
}
