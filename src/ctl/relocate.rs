//! `move`.

use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{
    client::Target,
    output::{Output, note, table},
};
use crate::{artifact::BlobOptions, backup, state_dir::StateDir, store::DatabaseOptions};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    files: BlobOptions,
}

pub(super) async fn run(args: Args, target: &Target, out: Output) -> Result<ExitCode> {
    let state = StateDir::new(target.state_folder()?);
    let url = (args.database.url()?)
        .context("name the new database with --database-url or --database-url-file")?;
    let blobs = args.files.open(&state)?;
    let bucket = blobs.bucket().map(|_| &blobs);
    let moved = backup::relocate(&state, &url, bucket, |stage| note(stage)).await?;
    out.report(&moved, |moved| {
        let tables = (moved.rows.iter()).map(|(name, rows)| [name.clone(), rows.to_string()]);
        let files = match bucket {
            Some(_) => format!(
                "Copied {} stored files, and {} from workspaces and agents' folders.",
                moved.blobs, moved.files
            ),
            None => "Files stay where they are.".into(),
        };
        format!(
            "{}{files}\nThe counts agree. Start vornik with the same flags.",
            table(["TABLE", "ROWS"], tables)
        )
    })
}
