//! `web_fetch`: a web page as text.

mod download;
mod reach;
mod readable;

use anyhow::{Context, Result, anyhow};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Call, catalogue::Tool, text_page::read_page};
use crate::{config::ToolName, syntax::Period};

/// For all redirects and the whole body.
const TIME_LIMIT: Period = Period::seconds(30);

/// Read a web page, or a text or JSON document, as plain text.
#[derive(Deserialize, JsonSchema)]
pub(super) struct WebFetch {
    /// An http or https URL.
    url: String,
    /// Where to go on from, when an earlier result said that more follows.
    offset: Option<u64>,
}

impl Tool for WebFetch {
    const NAME: ToolName = ToolName::WebFetch;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let url = Url::parse(&self.url).context("`url` must be a whole URL, with https://")?;
        let _permit = crate::open_files::TOOL_CALLS.acquire().await;
        let download = download::get(url, &call.agent.project.web_fetch);
        let page = tokio::time::timeout(TIME_LIMIT.0, download)
            .await
            .map_err(|_| anyhow!("the page did not arrive within {TIME_LIMIT}"))??;
        let url = page.url.clone();
        let text = tokio::task::spawn_blocking(move || readable::text(&page)).await??;
        let shown = read_page(text.as_bytes(), text.len() as u64, self.offset.unwrap_or(0)).await?;
        Ok(format!("URL: {url}\n\n{shown}"))
    }
}
