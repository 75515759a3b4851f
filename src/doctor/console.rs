//! The listener serves the console's page, and every file that a browser would load for it.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use regex::Regex;
use url::Url;

use super::{Check, Finding, Patient};
use crate::store::NodeRole;

/// A file that the page links to, or that a script imports.
const REFERENCE: &str = r#"(?:href=|src=|from )"([a-z./-]+\.(?:css|js|svg))""#;

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    vec![Check::new("console", console(patient))]
}

async fn console(patient: &Patient) -> Finding {
    let (Some(status), Ok(store)) = (&patient.status, &patient.store) else {
        return Finding::skipped("it is served only while the daemon runs");
    };
    if !store.has_role(NodeRole::Channels) {
        return Finding::skipped("only a node with the role `channels` serves it");
    }
    let Some(mut page) = status.listener_url() else {
        return Finding::skipped("the listener is not ready");
    };
    page.set_path("/ui/");
    match load(&page).await {
        Ok(files) => Finding::ok(format!("{page} serves the page and its {files} files")),
        Err(error) => Finding::failed(
            error,
            "let this machine reach server.address; if a file is missing, install vornik again",
        ),
    }
}

/// Returns how many files the page needs.
async fn load(page: &Url) -> Result<usize> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let (client, reference) = (client.build()?, Regex::new(REFERENCE)?);
    let mut wanted = IndexSet::from([page.clone()]);
    let mut loaded = 0;
    while let Some(url) = wanted.get_index(loaded).cloned() {
        let text = fetch(&client, &url).await;
        let text = text.with_context(|| format!("cannot load {url}"))?;
        for found in reference.captures_iter(&text) {
            wanted.insert(url.join(&found[1])?);
        }
        loaded += 1;
    }
    ensure!(loaded > 1, "{page} is not the console's page");
    Ok(loaded - 1)
}

async fn fetch(client: &reqwest::Client, url: &Url) -> reqwest::Result<String> {
    let response = client.get(url.clone()).send().await?;
    response.error_for_status()?.text().await
}
