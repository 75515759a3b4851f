//! All that a connection depends on, secrets included. A server is restarted only when it changes.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use secrecy::ExposeSecret;
use url::Url;

use crate::{
    config::{ContainerLimits, McpServer, Project, Settings},
    sandbox::Sandbox,
    syntax::Period,
};

/// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub(super) place: Place,
    /// The environment of a program, or the headers of requests.
    pub(super) values: BTreeMap<String, String>,
    pub(super) tool_prefix: String,
    start_timeout: Period,
}

#[derive(Clone, PartialEq)]
pub(super) enum Place {
    Http(Url),
    Container {
        image: String,
        command: Option<String>,
        args: Vec<String>,
        limits: ContainerLimits,
    },
    Host {
        command: String,
        args: Vec<String>,
    },
}

impl Endpoint {
    /// Fails if a secret cannot be read.
    pub fn new(server: &McpServer, project: &Project, settings: &Settings) -> Result<Self> {
        let plain = server.env.iter().chain(&server.headers);
        let mut values: BTreeMap<String, String> = plain
            .map(|(name, value)| (name.clone(), value.0.clone()))
            .collect();
        for (name, secret) in server.named_secrets() {
            values.insert(name.into(), secret.read()?.expose_secret().into());
        }
        if let Some(token) = server.bearer_token() {
            values.insert(
                "Authorization".into(),
                format!("Bearer {}", token.read()?.expose_secret()),
            );
        }
        let (command, args) = (server.command.clone(), server.args.clone());
        let place = match (server.url.clone(), server.image.clone()) {
            (Some(mut url), _) => {
                for (name, secret) in server.list_query_secrets() {
                    url.query_pairs_mut()
                        .append_pair(name, secret.read()?.expose_secret());
                }
                Place::Http(url)
            }
            (None, Some(image)) => Place::Container {
                image,
                command,
                args,
                limits: server.limits(project, settings),
            },
            // The loader has seen to it that this server says `host: true`.
            (None, None) => Place::Host {
                command: command.unwrap_or_default(),
                args,
            },
        };
        Ok(Self {
            place,
            values,
            tool_prefix: server.tool_prefix(),
            start_timeout: server.start_timeout,
        })
    }

    /// What its image, if it has one, stands for now.
    pub async fn image_id(&self, sandbox: &Sandbox) -> Result<Option<String>> {
        match &self.place {
            Place::Container { image, .. } => Ok(Some(sandbox.resolve(image).await?.id)),
            Place::Http(_) | Place::Host { .. } => Ok(None),
        }
    }

    /// Holds starting and listing to the server's `start_timeout`.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.start_timeout;
        (tokio::time::timeout(limit.0, work).await)
            .map_err(|_| anyhow!("it gave no answer in {limit}"))?
    }
}
