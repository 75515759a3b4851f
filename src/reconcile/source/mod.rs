//! Where the tree comes from. A source only reads; it never judges what it finds.

mod directory;
mod git;
mod secrets;
mod watcher;
mod writers;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;

use self::directory::Directory;
pub use self::git::{GitOptions, Repository};
pub(super) use self::secrets::SecretFiles;
use crate::{
    config::{Files, Trust},
    syntax::Diagnostic,
};

/// An error means that the source is out of reach, and says nothing about the tree.
pub(super) type Reading = Result<Snapshot>;

pub(super) struct Snapshot {
    pub(super) files: Result<Files, Vec<Diagnostic>>,
    pub(super) commit: Option<String>,
    pub(super) ancestors: Vec<String>,
}

pub struct Source(Kind);

enum Kind {
    Folder(Directory),
    Git(Box<Repository>),
}

impl Source {
    pub fn folder(root: PathBuf) -> Result<Self> {
        Ok(Self(Kind::Folder(Directory::new(root)?)))
    }

    pub fn git(repository: Repository) -> Self {
        Self(Kind::Git(Box::new(repository)))
    }

    pub(super) fn location(&self) -> String {
        match &self.0 {
            Kind::Folder(directory) => directory.root().display().to_string(),
            Kind::Git(repository) => repository.location(),
        }
    }

    pub(super) fn trust(&self) -> Trust {
        match &self.0 {
            Kind::Folder(..) => Trust::Local,
            Kind::Git(repository) => repository.trust.clone(),
        }
    }

    /// Whether reading is quick enough for start-up and SIGHUP to wait for it.
    pub(super) fn is_local(&self) -> bool {
        matches!(self.0, Kind::Folder(..))
    }

    pub(super) async fn read(&mut self) -> Reading {
        match &mut self.0 {
            Kind::Folder(directory) => Ok(Snapshot {
                files: directory.read_files().await?,
                commit: None,
                ancestors: Vec::new(),
            }),
            Kind::Git(repository) => repository.read().await,
        }
    }

    /// Resolves when the tree may have changed.
    pub(super) async fn changed(&mut self) {
        match &mut self.0 {
            Kind::Folder(directory) => directory.wait_for_change().await,
            Kind::Git(_) => std::future::pending().await,
        }
    }

    /// How long after one reading the next is due, with no sign of a change.
    pub(super) fn interval(&self, resync: Duration) -> Duration {
        match &self.0 {
            Kind::Folder(..) => resync,
            Kind::Git(repository) => repository.interval(),
        }
    }
}
