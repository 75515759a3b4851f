//! `retention`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;

use super::{
    client::Client,
    config::must_load,
    output::{Output, table},
};
use crate::{
    api::upkeep::RetentionRequest,
    config::{Files, RetentionPolicy},
    retention::Deleted,
    syntax::Size,
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Count what would be deleted, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Count by the settings of this tree, before it goes live
    #[arg(long, value_name = "DIR", requires = "dry_run")]
    tree: Option<PathBuf>,
}

pub(super) async fn run(args: Args, client: &Client, out: Output) -> Result<ExitCode> {
    let tree = args.tree.map(|dir| must_load(Files::read(&dir, false)));
    let request = RetentionRequest {
        dry_run: args.dry_run,
        policy: tree.transpose()?.as_ref().map(RetentionPolicy::of),
    };
    let deleted: Deleted = client.post(&["retention"]).json(&request).answer().await?;
    out.report(&deleted, |deleted| {
        let (heading, nothing) = match args.dry_run {
            true => ("WOULD DELETE", "Nothing would be deleted."),
            false => ("DELETED", "Nothing was deleted."),
        };
        let mut rows: Vec<_> = (deleted.counts())
            .map(|(what, count)| [what.into(), count.to_string()])
            .collect();
        if deleted.bytes > 0 {
            rows.push(["size of files".into(), Size(deleted.bytes).to_string()]);
        }
        let mut text: String = match rows.is_empty() {
            true => nothing.into(),
            false => table([heading, "COUNT"], rows),
        };
        for limit in &deleted.pending {
            text = format!("{}\nPending for periodic runs: {limit}.", text.trim_end());
        }
        text
    })
}
