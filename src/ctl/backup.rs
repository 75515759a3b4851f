//! `backup` and `restore`.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::NamedTempFile;

use super::{
    client::{Client, Target},
    output::Output,
};
use crate::{backup, syntax::Size};

#[derive(clap::Args)]
pub(super) struct BackupArgs {
    /// The tar file to write
    file: PathBuf,
    /// Replace the file if it exists, once the new backup is whole
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(super) struct RestoreArgs {
    /// What `backup` wrote
    file: PathBuf,
}

pub(super) async fn take(args: BackupArgs, client: &Client, out: Output) -> Result<ExitCode> {
    let (file, shown) = (std::path::absolute(&args.file)?, args.file.display());
    if let Ok(found) = fs::symlink_metadata(&file) {
        ensure!(found.is_file(), "{shown} exists, and is not a regular file");
        ensure!(args.force, "{shown} exists; pass --force to replace it");
    }
    let folder = file.parent().unwrap_or(Path::new("/"));
    // Only its owner can read a temporary file.
    let mut draft = NamedTempFile::with_prefix_in(".vornik-backup-", folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    let mut response = client.post(&["backup"]).send().await?;
    let cut_off = "the backup was cut off; the daemon's log has the cause";
    while let Some(chunk) = response.chunk().await.context(cut_off)? {
        std::io::Write::write_all(&mut draft, &chunk)?;
    }
    backup::verify(draft.as_file_mut()).context("the backup did not arrive whole")?;
    draft.as_file().sync_all()?;
    let kept = match args.force {
        true => draft.persist(&file),
        false => draft.persist_noclobber(&file),
    };
    let kept = kept.with_context(|| format!("cannot write {shown}"))?;
    let size = kept.metadata()?.len();
    File::open(folder)?.sync_all()?;
    out.report(&json!({ "file": shown.to_string(), "size": size }), |_| {
        format!("Wrote {shown} ({}).", Size(size))
    })
}

pub(super) fn restore(args: RestoreArgs, target: &Target, out: Output) -> Result<ExitCode> {
    let state = target.state_folder()?;
    out.report(&backup::restore(&args.file, state)?, |manifest| {
        format!(
            "Restored the backup of {} into {}. Start vornik to carry on from there.",
            manifest.taken_at,
            state.display()
        )
    })
}
