//! What the daemon's HTTP clients have in common, and its HTTP server. Any layer may import it.

pub mod server;

use std::{sync::OnceLock, time::Duration};

use futures_util::{Stream, StreamExt};
use reqwest::{Client, ClientBuilder, redirect::Policy};
use url::Url;

use crate::syntax::Size;

/// For every client. Without it, a burst of requests leaves one idle connection for each.
pub const MAX_IDLE_CONNECTIONS_PER_HOST: usize = 16;

/// For chat and embedding models. A redirect could carry a key to another host.
pub static MODEL_SERVERS: LazyClient = LazyClient::new(|client| {
    client
        .redirect(Policy::none())
        .connect_timeout(Duration::from_secs(10))
});

/// Built at its first use, since loading the system's certificates would slow start-up.
pub struct LazyClient {
    configure: fn(ClientBuilder) -> ClientBuilder,
    built: OnceLock<Client>,
}

impl LazyClient {
    pub const fn new(configure: fn(ClientBuilder) -> ClientBuilder) -> Self {
        Self {
            configure,
            built: OnceLock::new(),
        }
    }

    /// Fails while the system has no certificates.
    pub fn get(&self) -> reqwest::Result<&Client> {
        if let Some(client) = self.built.get() {
            return Ok(client);
        }
        let builder = Client::builder().pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_HOST);
        let client = (self.configure)(builder).build()?;
        Ok(self.built.get_or_init(|| client))
    }
}

/// `path` below `base`, with or without a closing slash, and keeping its query.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// The innermost cause. The outer errors only repeat the URL, which may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    anyhow::Error::new(error.without_url())
        .root_cause()
        .to_string()
}

#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    #[error("{0}")]
    Broken(String),
    #[error("its reply is over {0}")]
    TooLong(Size),
}

/// A body's chunks, which fail once they have passed the limit.
pub fn bounded(
    chunks: impl Stream<Item = reqwest::Result<impl Into<Vec<u8>>>>,
    limit: Size,
) -> impl Stream<Item = Result<Vec<u8>, BodyError>> {
    let mut received = 0;
    chunks.map(move |chunk| {
        let chunk: Vec<u8> = chunk.map_err(cause).map_err(BodyError::Broken)?.into();
        received += chunk.len() as u64;
        match received <= limit.0 {
            true => Ok(chunk),
            false => Err(BodyError::TooLong(limit)),
        }
    })
}
