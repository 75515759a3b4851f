//! Changes to single paths, by which a folder is made to match its manifest or its limit.

use std::{
    collections::BTreeSet,
    fs::File,
    io::{self, ErrorKind, Read},
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt, Permissions, PermissionsExt};
use rustix::fs::OFlags;

use super::{
    MAX_DEPTH, Stamp, Workspace,
    access::{CHANGE, Owner, grant},
    is_temporary, temporary_name,
    walk::{empty, unless_gone},
    write::make_folder,
};
use crate::store::{FolderEntry, PathKind};

/// With this, it fits in a database's index.
const LONGEST_KEPT_PATH: usize = 1024;
/// Past this many, syncing the whole file system is quicker.
const MOST_SYNCED_SINGLY: usize = 64;

/// The path as a manifest names it, unless it cannot be in one.
pub fn kept_path(path: &Path) -> Option<&str> {
    let fits = |text: &&str| text.len() <= LONGEST_KEPT_PATH && !is_temporary(text);
    path.to_str().filter(fits)
}

impl Workspace {
    pub fn stamp(&self, path: &Path) -> Option<Stamp> {
        let found = self.root().ok()?.symlink_metadata(path).ok()?;
        Some(Stamp::of(&found))
    }

    /// Opens the file at exactly this path, and not one that a link there points to.
    pub fn open_exactly(&self, path: &Path) -> io::Result<File> {
        open_regular(&self.root()?, path, OpenOptions::new().read(true))
    }

    pub fn link_target(&self, path: &Path) -> Option<String> {
        let target = self.root().ok()?.read_link_contents(path).ok()?;
        target.into_os_string().into_string().ok()
    }

    /// Puts a manifest's entry in the place of whatever is there. `content` is a file's.
    pub fn place(&self, entry: &FolderEntry, mut content: impl Read) -> io::Result<()> {
        let path = Path::new(&entry.path);
        let root = self.create_root()?;
        let parents = Vec::from_iter(path.ancestors().skip(1));
        for parent in parents.into_iter().rev().skip(1) {
            make_folder(&root, parent)?;
        }
        let was_folder = root.symlink_metadata(path).is_ok_and(|it| it.is_dir());
        if was_folder != (entry.kind == PathKind::Folder) {
            self.delete(path)?;
        }
        let mode = Permissions::from_mode(entry.mode as u32 & 0o777);
        let draft = path.with_file_name(temporary_name());
        let mut fill = || match entry.kind {
            PathKind::Link => root.symlink_contents(entry.target.as_deref().unwrap_or("."), &draft),
            _ => {
                let mut file =
                    root.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
                Owner::current().take(&file)?;
                io::copy(&mut content, &mut file)?;
                file.set_permissions(mode.clone())?;
                let since_1970 = Duration::from_nanos(entry.modified_ns.max(0) as u64);
                file.into_std().set_modified(UNIX_EPOCH + since_1970)
            }
        };
        if entry.kind == PathKind::Folder {
            make_folder(&root, path)?;
            return root.set_permissions(path, mode.clone());
        }
        let placed = fill().and_then(|()| root.rename(&draft, &root, path));
        if placed.is_err() {
            // The first error is the one worth reporting.
            let _ = root.remove_file(&draft);
        }
        placed
    }

    /// A folder must be empty, unless it is too deep to be tracked. What is gone already is fine.
    pub fn delete(&self, path: &Path) -> io::Result<()> {
        unless_gone(self.root().and_then(|root| {
            let found = root.symlink_metadata(path)?;
            let parent = Path::new(".").join(path.parent().unwrap_or(path));
            grant(&root, &parent, &root.metadata(&parent)?, CHANGE)?;
            if !found.is_dir() {
                return root.remove_file(path);
            }
            if path.iter().count() > MAX_DEPTH {
                grant(&root, path, &found, CHANGE)?;
                empty(&root.open_dir(path)?)?;
            }
            root.remove_dir(path)
        }))
    }

    pub fn shorten(&self, path: &Path, size: u64) -> io::Result<()> {
        let root = self.root()?;
        grant(&root, path, &root.metadata(path)?, 0o600)?;
        let file = open_regular(&root, path, OpenOptions::new().write(true))?;
        file.set_len(size.min(file.metadata()?.len()))
    }

    /// Returns once the paths' content, or their absence, would survive a power cut.
    pub fn sync<'a>(&self, paths: impl ExactSizeIterator<Item = &'a Path>) -> io::Result<()> {
        unless_gone(self.root().and_then(|root| {
            if paths.len() > MOST_SYNCED_SINGLY {
                return Ok(rustix::fs::syncfs(root.open(".")?)?);
            }
            let with_parents = paths.flat_map(|path| path.ancestors().take(2));
            for path in BTreeSet::from_iter(with_parents) {
                let path = Path::new(".").join(path);
                unless_gone(root.symlink_metadata(&path).and_then(|found| {
                    match found.is_file() || found.is_dir() {
                        true => root
                            .open_with(&path, without_waiting(OpenOptions::new().read(true)))?
                            .sync_all(),
                        false => Ok(()),
                    }
                }))?;
            }
            Ok(())
        }))
    }
}

fn open_regular(root: &Dir, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    if root.symlink_metadata(path)?.is_file() {
        let file = root.open_with(path, without_waiting(options))?;
        if file.metadata()?.is_file() {
            return Ok(file.into_std());
        }
    }
    Err(ErrorKind::NotFound.into())
}

/// A running command can swap in a FIFO, on which a plain open would wait for ever.
pub(super) fn without_waiting(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(OFlags::NONBLOCK.bits().cast_signed())
}
