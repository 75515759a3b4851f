//! Going through a workspace's tree without following links, while a command may be changing it.

use std::{
    io::{self, ErrorKind},
    path::Path,
};

use cap_std::fs::{Dir, Metadata, MetadataExt};

use super::{
    MAX_DEPTH,
    access::{CHANGE, LIST, grant},
};

/// What even an empty file counts as, so that the cap also bounds their number.
pub const SMALLEST_ENTRY: u64 = 4096;

/// Calls `visit` for everything below `dir`, whose own path is `path`.
pub fn walk(
    dir: &Dir,
    path: &Path,
    visit: &mut impl FnMut(&Path, &Metadata) -> io::Result<()>,
) -> io::Result<()> {
    for entry in dir.entries()? {
        let entry = entry?;
        let name = entry.file_name();
        let path = path.join(&name);
        let visited = entry.metadata().and_then(|found| {
            if path.iter().count() > MAX_DEPTH {
                let message = format!("it has folders more than {MAX_DEPTH} levels deep");
                return Err(io::Error::other(message));
            }
            visit(&path, &found)?;
            if found.is_dir() {
                grant(dir, name.as_ref(), &found, LIST)?;
                walk(&entry.open_dir()?, &path, visit)?;
            }
            Ok(())
        });
        unless_gone(visited)?;
    }
    Ok(())
}

pub fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(()),
        _ => Err(error),
    })
}

/// Sparse files and hard links count in full, as they would once copied out.
pub fn weight(found: &Metadata) -> u64 {
    found.len().max(found.blocks() * 512).max(SMALLEST_ENTRY)
}

pub fn total_weight(root: &Dir) -> io::Result<u64> {
    let mut total = 0_u64;
    walk(root, Path::new(""), &mut |_, found| {
        total = total.saturating_add(weight(found));
        Ok(())
    })?;
    Ok(total)
}

/// Deletes all that is in `root`, at any depth.
pub fn empty(root: &Dir) -> io::Result<()> {
    while root.entries()?.next().is_some() {
        empty_to_depth(root, root, MAX_DEPTH)?;
    }
    Ok(())
}

/// Deeper folders move up to the root for a later round, which bounds the stack and open files.
fn empty_to_depth(root: &Dir, dir: &Dir, depth: usize) -> io::Result<()> {
    for entry in dir.entries()? {
        let entry = entry?;
        let name = entry.file_name();
        unless_gone(entry.metadata().and_then(|found| {
            if !found.is_dir() {
                return entry.remove_file();
            }
            grant(dir, name.as_ref(), &found, CHANGE)?;
            if depth == 0 {
                return dir.rename(&name, root, super::temporary_name());
            }
            empty_to_depth(root, &entry.open_dir()?, depth - 1)?;
            entry.remove_dir()
        }))?;
    }
    Ok(())
}
