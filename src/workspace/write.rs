//! Writing a file into a workspace: whole or not at all, and within the cap.

use std::{
    io::{self, ErrorKind, Read},
    path::Path,
};

use anyhow::Result;
use cap_std::fs::{Dir, File, Metadata, MetadataExt, OpenOptions, Permissions, PermissionsExt};

use super::{
    Workspace,
    access::{CHANGE, Owner, grant},
    explain,
    path::InnerPath,
    temporary_name,
    walk::{SMALLEST_ENTRY, total_weight, weight},
};
use crate::syntax::Size;

/// The most that a folder may hold.
#[derive(Debug, Clone, Copy)]
pub struct Cap {
    pub limit: Size,
    /// What it holds now. Unset, it is measured.
    pub used: Option<u64>,
}

impl From<Size> for Cap {
    fn from(limit: Size) -> Self {
        Self { limit, used: None }
    }
}

impl Workspace {
    /// Returns the bytes written. A link in the file's place is replaced, not followed.
    pub fn write(&self, path: &str, content: impl Read, cap: impl Into<Cap>) -> Result<u64> {
        let path = self.parse(path)?;
        self.replace(&path, content, cap.into())
            .map_err(|error| explain("write", &path, &error))
    }

    fn replace(&self, path: &InnerPath, content: impl Read, cap: Cap) -> io::Result<u64> {
        let name = path.as_path().file_name().ok_or(ErrorKind::IsADirectory)?;
        let root = self.create()?;
        let (used, cap) = (cap.used.map_or_else(|| total_weight(&root), Ok)?, cap.limit);
        let mut folder = root.try_clone()?;
        for parent in path.parents() {
            make_folder(&root, parent)?;
            folder = root.open_dir(parent)?;
        }
        let old = folder.symlink_metadata(name).ok().filter(Metadata::is_file);
        let room = (cap.0).saturating_sub(used.saturating_sub(old.as_ref().map_or(0, weight)));

        let temporary = temporary_name();
        let mut file =
            folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
        let content = content.take(room.saturating_add(1));
        let written = fill(&mut file, content, old).and_then(|written| {
            if written.max(SMALLEST_ENTRY) > room {
                return Err(io::Error::other(match self.is_saved {
                    true => format!("the saved files would pass their quota of {cap}"),
                    false => format!("the workspace would pass its limit of {cap}"),
                }));
            }
            if self.is_saved {
                file.sync_data()?;
            }
            folder.rename(&temporary, &folder, name)?;
            Ok(written)
        });
        if written.is_err() {
            // The first error is the one worth reporting.
            let _ = folder.remove_file(&temporary);
        }
        written
    }
}

fn fill(file: &mut File, mut content: impl Read, old: Option<Metadata>) -> io::Result<u64> {
    Owner::current().take(&*file)?;
    if let Some(old) = old {
        file.set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
    }
    io::copy(&mut content, file)
}

/// Makes `path` a folder that can be written in. A link that leads to none gives way.
pub fn make_folder(root: &Dir, path: &Path) -> io::Result<()> {
    match root.metadata(path) {
        Ok(found) if found.is_dir() => return grant(root, path, &found, CHANGE),
        _ if root.read_link_contents(path).is_ok() => root.remove_file(path)?,
        Ok(_) => return Err(ErrorKind::NotADirectory.into()),
        Err(_) => {}
    }
    match root.create_dir(path) {
        // The handle from `open_dir` is only a path, which cannot change owner.
        Ok(()) => Owner::current().take(root.open_dir(path)?.open(".")?),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(error) => Err(error),
    }
}
