//! Holding commands to a folder's limit, by taking back what they added beyond it.

use std::{cmp::Reverse, collections::HashMap, io, path::PathBuf};

use super::copy::LocalCopy;
use crate::{
    store::PathKind,
    syntax::Size,
    workspace::{Change, Stamp},
};

/// By how much the changes pass the limit. A folder that was already over it may not grow.
pub(super) fn excess(copy: &LocalCopy, changes: &[Change], limit: Size) -> i128 {
    let room = limit.0.saturating_sub(copy.used());
    changes.iter().map(Change::growth).sum::<i128>() - i128::from(room)
}

/// The changes that are left once the excess is cut, and the paths that were cut.
pub(super) fn changes_within(
    copy: &mut LocalCopy,
    limit: Option<Size>,
) -> io::Result<(Vec<Change>, Vec<PathBuf>)> {
    let changes = copy.tracker.changes()?;
    let limit = limit.filter(|_| copy.is_policed && !changes.is_empty());
    copy.is_policed &= copy.loans() > 0;
    let mut excess = limit.map_or(0, |limit| excess(copy, &changes, limit));
    if excess <= 0 {
        return Ok((changes, Vec::new()));
    }
    let mut cut = Vec::new();
    for change in most_grown_first(changes) {
        let (Some(new), true) = (change.new, excess > 0) else {
            break;
        };
        let files = &copy.tracker.files;
        let outcome = match change.old {
            // Shortening a new name for another file would shorten that one.
            Some(old)
                if new.kind == PathKind::File
                    && (old.inode == new.inode || !new.has_other_names) =>
            {
                files.shorten(&change.path, old.size)
            }
            _ => files.delete(&change.path),
        };
        match outcome {
            Ok(()) => {
                excess -= change.growth();
                cut.push(change.path);
            }
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::DirectoryNotEmpty | io::ErrorKind::NotFound
                ) => {}
            Err(error) => return Err(error),
        }
    }
    Ok((copy.tracker.changes()?, cut))
}

/// A file that was only renamed has not grown. Among equals, a folder's content comes before it.
fn most_grown_first(mut changes: Vec<Change>) -> Vec<Change> {
    let inode = |stamp: Option<Stamp>| stamp.map_or(0, |stamp| stamp.inode);
    let mut moved: HashMap<u64, Stamp> = (changes.iter())
        .filter(|change| inode(change.old) != inode(change.new))
        .filter_map(|change| change.old.filter(|old| old.inode != 0))
        .map(|old| (old.inode, old))
        .collect();
    for change in &mut changes {
        change.old = moved.remove(&inode(change.new)).or(change.old);
    }
    changes.retain(|change| change.growth() > 0);
    changes.reverse();
    changes.sort_by_key(|change| Reverse(change.growth()));
    changes
}
