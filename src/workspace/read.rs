//! Reading and listing a workspace. One that has not been created reads as its empty layout.

use std::{
    io::{self, ErrorKind},
    path::Path,
};

use anyhow::Result;
use cap_std::fs::{Dir, Metadata, OpenOptions};
use serde::Serialize;

use super::{
    SAVED_MOUNT_POINT, Workspace,
    access::{LIST, READ, grant},
    explain, is_temporary,
    mirror::without_waiting,
    path::InnerPath,
    walk::walk,
};

const MAX_ENTRIES: usize = 10_000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// Relative to a workspace, and in full for a saved file.
    pub path: String,
    pub kind: EntryKind,
    /// Zero for anything but a file.
    pub size: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    File,
    Folder,
    /// A link, FIFO or socket, or anything whose path is not UTF-8 and so cannot be asked for.
    Other,
}

impl Entry {
    fn new(path: &Path, found: &Metadata) -> Self {
        let (kind, size) = match path.to_str() {
            Some(_) if found.is_file() => (EntryKind::File, found.len()),
            Some(_) if found.is_dir() => (EntryKind::Folder, 0),
            _ => (EntryKind::Other, 0),
        };
        let path = path.to_string_lossy().into_owned();
        Self { path, kind, size }
    }
}

impl Workspace {
    /// Opens a regular file. A relative link is followed while it stays inside the workspace.
    pub fn open(&self, path: &str) -> Result<std::fs::File> {
        let path = self.parse(path)?;
        self.open_file(&path)
            .map_err(|error| explain("read", &path, &error))
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.open(path).is_ok()
    }

    /// One level, sorted by path.
    pub fn list(&self, path: &str) -> Result<Vec<Entry>> {
        let path = self.parse(path)?;
        self.entries(&path)
            .map(|entries| self.tidied(entries))
            .map_err(|error| explain("list", &path, &error))
    }

    /// The regular files at or below `path`, sorted. None if it is missing or is itself a link.
    pub fn files_under(&self, path: &str) -> Result<Vec<Entry>> {
        let path = self.parse(path)?;
        match self.files(&path) {
            Ok(files) => Ok(self.tidied(files)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(explain("list", &path, &error)),
        }
    }

    fn tidied(&self, mut entries: Vec<Entry>) -> Vec<Entry> {
        entries.retain(|entry| !is_temporary(&entry.path));
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        for entry in entries.iter_mut().filter(|_| self.is_saved) {
            entry.path = format!("{SAVED_MOUNT_POINT}/{}", entry.path);
        }
        entries
    }

    /// The root, with the folders on the way to `path` made passable.
    fn reach(&self, path: &InnerPath) -> io::Result<Dir> {
        let root = self.root()?;
        for parent in path.parents() {
            let found = root.metadata(parent)?;
            if found.is_dir() {
                grant(&root, parent, &found, LIST)?;
            }
        }
        Ok(root)
    }

    fn open_file(&self, path: &InnerPath) -> io::Result<std::fs::File> {
        if !self.path.exists() && layout_entries(self.layout(), path).is_some() {
            return Err(ErrorKind::IsADirectory.into());
        }
        let root = self.reach(path)?;
        let path = path.or_dot();
        grant(&root, &path, &regular(root.metadata(&path)?)?, READ)?;
        let file = root.open_with(&path, without_waiting(OpenOptions::new().read(true)))?;
        regular(file.metadata()?)?;
        Ok(file.into_std())
    }

    fn entries(&self, path: &InnerPath) -> io::Result<Vec<Entry>> {
        if !self.path.exists() {
            return layout_entries(self.layout(), path).ok_or(ErrorKind::NotFound.into());
        }
        let mut entries = Vec::new();
        for entry in open_folder(&self.reach(path)?, path)?.entries()? {
            let entry = entry?;
            let path = path.as_path().join(entry.file_name());
            match entry.metadata() {
                Ok(found) => push_bounded(&mut entries, Entry::new(&path, &found))?,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(entries)
    }

    fn files(&self, path: &InnerPath) -> io::Result<Vec<Entry>> {
        let root = self.reach(path)?;
        let mut files = Vec::new();
        let mut collect = |path: &Path, found: &Metadata| match Entry::new(path, found) {
            entry if entry.kind == EntryKind::File => push_bounded(&mut files, entry),
            _ => Ok(()),
        };
        let found = root.symlink_metadata(path.or_dot())?;
        match found.is_dir() {
            true => walk(&open_folder(&root, path)?, path.as_path(), &mut collect)?,
            false => collect(path.as_path(), &found)?,
        }
        Ok(files)
    }
}

fn regular(found: Metadata) -> io::Result<Metadata> {
    match found {
        found if found.is_file() => Ok(found),
        found if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

fn open_folder(root: &Dir, path: &InnerPath) -> io::Result<Dir> {
    let path = path.or_dot();
    let found = root.metadata(&path)?;
    if !found.is_dir() {
        return Err(io::Error::other("it is not a folder"));
    }
    grant(root, &path, &found, LIST)?;
    root.open_dir(&path)
}

/// What `path` holds in a new workspace, if it is a folder there.
fn layout_entries(layout: &[&str], path: &InnerPath) -> Option<Vec<Entry>> {
    let path = path.as_path();
    let is_folder = path == Path::new("")
        || layout
            .iter()
            .any(|known| Path::new(known).starts_with(path));
    let inside = (layout.iter()).filter(|known| Path::new(known).parent() == Some(path));
    let entries = inside.map(|known| Entry {
        path: known.to_string(),
        kind: EntryKind::Folder,
        size: 0,
    });
    is_folder.then(|| entries.collect())
}

fn push_bounded(entries: &mut Vec<Entry>, entry: Entry) -> io::Result<()> {
    if entries.len() == MAX_ENTRIES {
        let message = format!("it holds more than {MAX_ENTRIES} files");
        return Err(io::Error::other(message));
    }
    entries.push(entry);
    Ok(())
}
