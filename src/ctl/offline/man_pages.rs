//! `man-pages`, for packagers: a page for each program and each of its commands.

use std::{fs, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::{ctl::Cli, daemon::Options};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The folder to write them in
    dir: PathBuf,
}

pub fn run(Args { dir }: Args) -> Result<ExitCode> {
    fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(Options::command(), &dir))
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
        .with_context(|| format!("cannot write to {}", dir.display()))?;
    Ok(ExitCode::SUCCESS)
}
