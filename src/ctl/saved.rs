//! `artifact`, with `--agent`.

use std::process::ExitCode;

use anyhow::Result;

use super::{client::Client, output::Output};
use crate::{
    artifact::SavedFile,
    store::{Page, PageRequest, SavedFilter, SavedSort, SortOrder},
    syntax::Size,
};

#[derive(clap::Args)]
pub(super) struct Listing {
    /// List the files that this agent has saved, by its role's name
    #[arg(long, value_name = "ROLE", conflicts_with_all = ["task", "class"])]
    pub agent: Option<String>,
    /// Only saved files whose names contain this
    #[arg(short, long, value_name = "TEXT", requires = "agent")]
    query: Option<String>,
    /// What saved files are sorted by [default: modified]
    #[arg(long, ignore_case = true, requires = "agent")]
    sort: Option<SavedSort>,
    /// Their order [default: asc by name, otherwise desc]
    #[arg(long, ignore_case = true, requires = "agent")]
    order: Option<SortOrder>,
}

pub(super) async fn list(
    [project, agent]: [&str; 2],
    listing: &Listing,
    page: PageRequest,
    client: &Client,
    out: Output,
) -> Result<ExitCode> {
    let filter = SavedFilter {
        q: listing.query.clone(),
        sort: listing.sort,
        order: listing.order,
    };
    let request = client.get(&["projects", project, "agents", agent, "artifacts"]);
    let page: Page<SavedFile> = request.query(&filter).query(&page).answer().await?;
    out.page(&page, ["NAME", "TYPE", "SIZE", "MODIFIED"], |file| {
        [
            file.name.clone(),
            file.mime_type.clone(),
            Size(file.size).to_string(),
            file.modified_at.to_string(),
        ]
    })
}

pub(super) fn content_path<'a>(project: &'a str, agent: &'a str) -> [&'a str; 6] {
    ["projects", project, "agents", agent, "artifacts", "content"]
}
