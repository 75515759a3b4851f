//! Reaching the daemon: through its control socket, or over HTTP with a key.

use std::{
    fs::Permissions,
    io::{ErrorKind, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Method, RequestBuilder, Response, multipart::Form};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;
use url::Url;

use crate::{
    api::ErrorBody,
    artifact::{safe_name, with_suffix},
    state_dir::StateDir,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Target {
    /// The daemon's state folder, which holds its control socket
    #[arg(long, global = true, env = "VORNIK_STATE", value_name = "DIR")]
    pub(super) state: Option<PathBuf>,
    /// The daemon's HTTP address, in place of the socket; the key is read from VORNIK_API_KEY
    #[arg(long, global = true, env = "VORNIK_API_URL", value_name = "URL")]
    pub(super) api_url: Option<Url>,
}

pub(super) struct Client {
    http: reqwest::Client,
    base: Url,
    key: Option<String>,
    /// For messages.
    location: String,
}

#[must_use]
pub(super) struct Request<'a> {
    builder: RequestBuilder,
    location: &'a str,
}

/// The daemon's own answer to a request that it would not serve.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.error.message)]
pub(super) struct Rejected(pub(super) ErrorBody);

impl Target {
    /// For a command that works on the folder itself.
    pub(super) fn state_folder(&self) -> Result<&Path> {
        (self.state.as_deref()).context("name the state folder: set VORNIK_STATE, or pass --state")
    }

    pub(super) fn connect(&self) -> Result<Client> {
        let builder = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            // A connection is never reused just as the daemon closes it.
            .pool_idle_timeout(crate::http::server::HEADER_TIMEOUT / 2);
        let (builder, base, key, location) = match (&self.api_url, &self.state) {
            (Some(url), _) => {
                anyhow::ensure!(
                    matches!(url.scheme(), "http" | "https"),
                    "the API's URL must start with http:// or https://"
                );
                (
                    builder,
                    url.clone(),
                    std::env::var("VORNIK_API_KEY").ok(),
                    url.origin().ascii_serialization(),
                )
            }
            (None, Some(state)) => {
                let state = StateDir::new(state);
                state.ensure_socket_path_fits()?;
                let socket = state.socket();
                // Loading the system's certificates would take longer than the command.
                let builder = builder
                    .unix_socket(socket.as_path())
                    .no_proxy()
                    .tls_certs_only([]);
                (
                    builder,
                    Url::parse("http://localhost")?,
                    None,
                    socket.display().to_string(),
                )
            }
            (None, None) => bail!(
                "say where the daemon is: set VORNIK_STATE (or --state), \
                 or VORNIK_API_URL with VORNIK_API_KEY"
            ),
        };
        Ok(Client {
            http: builder.build()?,
            base,
            key,
            location,
        })
    }
}

impl Client {
    pub(super) fn get(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::GET, path)
    }

    pub(super) fn post(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::POST, path)
    }

    pub(super) fn delete(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::DELETE, path)
    }

    fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .expect("an HTTP URL")
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(path);
        let mut builder = self.http.request(method, url);
        if let Some(key) = &self.key {
            builder = builder.bearer_auth(key.trim());
        }
        Request {
            builder,
            location: &self.location,
        }
    }
}

impl Request<'_> {
    pub(super) fn query(mut self, query: &impl Serialize) -> Self {
        self.builder = self.builder.query(query);
        self
    }

    pub(super) fn json(mut self, body: &impl Serialize) -> Self {
        self.builder = self.builder.json(body);
        self
    }

    pub(super) fn multipart(mut self, form: Form) -> Self {
        self.builder = self.builder.multipart(form);
        self
    }

    pub(super) fn timeout(mut self, limit: Duration) -> Self {
        self.builder = self.builder.timeout(limit);
        self
    }

    /// Fails unless the answer is a success.
    pub(super) async fn send(self) -> Result<Response> {
        let location = self.location;
        let response = self.builder.send().await.map_err(|error| {
            let hint = match error.is_connect() {
                true => "; is vornik running?",
                false => "",
            };
            let error = anyhow::Error::new(error);
            let cause = error.root_cause();
            anyhow!("cannot reach the daemon at {location}: {cause}{hint}")
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(response.json().await.map_or_else(
            |_| anyhow!("{location} answered {status}"),
            |body| Rejected(body).into(),
        ))
    }

    pub(super) async fn answer<T: DeserializeOwned>(self) -> Result<T> {
        let answer = self.send().await?.json().await;
        answer.context("cannot read the daemon's answer")
    }

    /// Downloads into `folder` without overwriting anything: a taken name gets a number.
    pub(super) async fn save(self, folder: &Path, name: &str) -> Result<PathBuf> {
        let mut draft = draft_in(folder)?;
        copy_body(self.send().await?, &mut draft).await?;
        let name = safe_name(name);
        let (mut path, mut copy) = (folder.join(&name), 1);
        while let Err(failed) = draft.persist_noclobber(&path) {
            if failed.error.kind() != ErrorKind::AlreadyExists {
                return Err(failed.error).context(format!("cannot write {}", path.display()));
            }
            draft = failed.file;
            copy += 1;
            path = folder.join(with_suffix(&name, &copy.to_string()));
        }
        Ok(path)
    }
}

/// A file that takes its real name only once it is whole.
pub(super) fn draft_in(folder: &Path) -> Result<NamedTempFile> {
    let draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder);
    draft.with_context(|| format!("cannot write in {}", folder.display()))
}

pub(super) async fn copy_body(mut response: Response, mut sink: impl Write) -> Result<()> {
    while let Some(chunk) = response.chunk().await? {
        sink.write_all(&chunk)?;
    }
    Ok(sink.flush()?)
}
