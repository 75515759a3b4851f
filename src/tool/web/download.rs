//! One bounded GET, which connects only to addresses that have passed the rules.

use std::net::SocketAddr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{
    ClientBuilder, Response,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{ACCEPT, CONTENT_ENCODING, CONTENT_TYPE, HeaderName, LOCATION},
    redirect::Policy,
};
use url::Url;

use super::reach;
use crate::{
    config::WebFetch,
    http::{self, LazyClient},
    syntax::Size,
};

const LARGEST_PAGE: Size = Size::mib(5);
const MOST_REDIRECTS: usize = 10;

// Two clients, so that a connection made under one rule is never reused under the other.
static ANYWHERE: LazyClient = LazyClient::new(direct);
static PUBLIC_ONLY: LazyClient =
    LazyClient::new(|client| direct(client).dns_resolver(PublicAddresses));

/// A proxy would resolve names itself, out of the rules' sight.
fn direct(client: ClientBuilder) -> ClientBuilder {
    client
        .no_proxy()
        // The number of hosts is unbounded, so a limit for each host would bound nothing.
        .pool_max_idle_per_host(0)
        .redirect(Policy::none())
        .user_agent(concat!("vornik/", env!("CARGO_PKG_VERSION")))
}

/// The client connects to what this returns, so a name cannot change between check and use.
struct PublicAddresses;

impl Resolve for PublicAddresses {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let public: Vec<SocketAddr> = (tokio::net::lookup_host((name.as_str(), 0)).await?)
                .filter(|address| reach::is_public(address.ip()))
                .collect();
            if public.is_empty() {
                return Err(reach::not_public(name.as_str()).into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}

pub(super) struct Download {
    /// After redirects.
    pub(super) url: Url,
    pub(super) content_type: String,
    pub(super) body: Vec<u8>,
}

pub(super) async fn get(mut url: Url, rules: &WebFetch) -> Result<Download> {
    let client = match rules.allow_private_addresses {
        true => ANYWHERE.get(),
        false => PUBLIC_ONLY.get(),
    }?;
    for _ in 0..=MOST_REDIRECTS {
        reach::check(&url, rules)?;
        let request = client.get(url.clone());
        let request = request.header(ACCEPT, "text/html, text/*;q=0.9, */*;q=0.5");
        let response = request.send().await.map_err(cause)?;
        match header(&response, LOCATION) {
            Some(next) if response.status().is_redirection() => {
                url = url.join(&next).context("it redirects to an invalid URL")?;
            }
            _ => return read(response).await,
        }
    }
    bail!("it redirects more than {MOST_REDIRECTS} times")
}

async fn read(mut response: Response) -> Result<Download> {
    let status = response.status();
    ensure!(status.is_success(), "the server answered {status}");
    if let Some(coding) = header(&response, CONTENT_ENCODING) {
        let is_compressed = ["gzip", "deflate", "br", "zstd"].contains(&coding.as_str());
        ensure!(!is_compressed, "the server sent {coding} unasked");
    }
    let fits = |size: u64| {
        ensure!(size <= LARGEST_PAGE.0, "the page is over {LARGEST_PAGE}");
        Ok(())
    };
    fits(response.content_length().unwrap_or(0))?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        fits((body.len() + chunk.len()) as u64)?;
        body.extend(chunk);
    }
    Ok(Download {
        url: response.url().clone(),
        content_type: header(&response, CONTENT_TYPE).unwrap_or_default(),
        body,
    })
}

fn header(response: &Response, name: HeaderName) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

fn cause(error: reqwest::Error) -> anyhow::Error {
    anyhow!(http::cause(error))
}
