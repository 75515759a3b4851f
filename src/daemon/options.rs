//! The daemon's flags: all that cannot change while it runs.

use std::{fs::File, path::PathBuf};

use anyhow::{Result, ensure};

use super::{new_install::ensure_no_stored_files, node::NodeOptions};
use crate::{
    artifact::{BlobOptions, Blobs},
    reconcile::source::{GitOptions, Repository, Source},
    state_dir::StateDir,
    store::{self, DatabaseOptions, Store},
};

/// A self-hosted AI-agent appliance, kept equal to a tree of YAML files
#[derive(Debug, Clone, clap::Parser)]
#[command(name = "vornik", version)]
pub struct Options {
    /// The tree to follow
    #[arg(long, env = "VORNIK_CONFIG", value_name = "DIR")]
    #[arg(required_unless_present = "git")]
    pub config: Option<PathBuf>,
    /// Where the database, files and control socket are kept
    #[arg(long, env = "VORNIK_STATE", value_name = "DIR")]
    pub state: PathBuf,
    /// One of error, warn, info and debug
    #[arg(long, env = "VORNIK_LOG", value_name = "LEVEL", default_value = "info")]
    pub log_level: log::LevelFilter,
    #[command(flatten)]
    pub database: DatabaseOptions,
    #[command(flatten)]
    pub blobs: BlobOptions,
    #[command(flatten)]
    pub repository: GitOptions,
    #[command(flatten)]
    pub node: NodeOptions,
}

impl Options {
    /// Checks `--state` before anything in it is created or changed, and then claims it.
    pub(super) fn claim_state(&self) -> Result<(StateDir, File)> {
        let state = StateDir::resolve(&self.state)?;
        // An unfinished restore has a remedy of its own, which `claim` reports.
        if state.ensure_whole().is_ok() && self.database.url()?.is_none() {
            store::ensure_sqlite_file_present(&state)?;
        }
        StateDir::claim(&self.state)
    }

    /// Opens and migrates the database. One that is refused is left as it is.
    pub(super) async fn open_store(&self, state: &StateDir, blobs: &Blobs) -> Result<Store> {
        let sqlite = state.root().join(store::FILE);
        let Some(url) = self.database.url()? else {
            if store::describe_empty_sqlite_file(state)?.is_some() {
                ensure_no_stored_files(state, blobs).await?;
            }
            return Store::open(state.root()).await;
        };
        let store = Box::pin(Store::connect_as_it_is(&url)).await?;
        if store.is_unused().await? {
            ensure!(
                !sqlite.exists(),
                "the PostgreSQL database is unused, and this install's data is in {}; \
                 run `vornikctl move` first, or start afresh with another --state",
                sqlite.display()
            );
            let outcome = ensure_no_stored_files(state, blobs).await;
            // A node that started at the same time may have stored files since the first check.
            if store.is_unused().await? {
                outcome?;
            }
        }
        Box::pin(store.migrate_postgres()).await
    }

    pub(super) fn source(&self, state: &StateDir) -> Result<Source> {
        match &self.config {
            Some(folder) => Source::folder(std::path::absolute(folder)?),
            None => Repository::new(self.repository.clone(), state.git()).map(Source::git),
        }
    }
}
