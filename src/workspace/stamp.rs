//! What is noted of a path, to tell later whether it has changed.

use cap_std::fs::{Metadata, MetadataExt};

use super::{
    access::CHANGE,
    walk::{SMALLEST_ENTRY, weight},
};
use crate::store::{FolderEntry, PathKind};

#[derive(Debug, Clone, Copy, Default)]
pub struct Stamp {
    pub kind: PathKind,
    pub mode: u32,
    pub size: u64,
    pub modified_ns: i64,
    /// What it counts as against a limit.
    pub weight: u64,
    /// Zero for a folder, and for what is known only from a manifest.
    pub inode: u64,
    pub has_other_names: bool,
    /// The version of the manifest's entry that it matches.
    pub version: i64,
    /// Unlike the other time, no command can set it.
    changed_ns: i64,
}

impl Stamp {
    pub(super) fn of(found: &Metadata) -> Self {
        if found.is_dir() {
            return Self {
                kind: PathKind::Folder,
                mode: found.mode() & 0o777 | CHANGE,
                weight: SMALLEST_ENTRY,
                ..Self::default()
            };
        }
        let nanoseconds =
            |seconds: i64, rest| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
        Self {
            kind: match found {
                _ if found.is_file() => PathKind::File,
                _ if found.is_symlink() => PathKind::Link,
                _ => PathKind::Nothing,
            },
            mode: found.mode() & 0o777,
            size: found.len(),
            modified_ns: nanoseconds(found.mtime(), found.mtime_nsec()),
            weight: weight(found),
            inode: found.ino(),
            has_other_names: found.nlink() > 1,
            version: 0,
            changed_ns: nanoseconds(found.ctime(), found.ctime_nsec()),
        }
    }

    /// For a folder too deep to look into, which may hold any amount.
    pub(super) fn unmeasurable() -> Self {
        Self {
            weight: u64::MAX,
            ..Self::default()
        }
    }

    pub fn recorded(entry: &FolderEntry) -> Self {
        Self {
            kind: entry.kind,
            mode: entry.mode as u32,
            size: entry.size as u64,
            modified_ns: entry.modified_ns,
            weight: SMALLEST_ENTRY.max(entry.size as u64),
            version: entry.version,
            ..Self::default()
        }
    }

    pub fn entry(&self, path: &str) -> FolderEntry {
        FolderEntry {
            path: path.into(),
            kind: self.kind,
            mode: self.mode.into(),
            size: self.size as i64,
            modified_ns: self.modified_ns,
            ..FolderEntry::default()
        }
    }

    pub(super) fn still_holds(&self, now: &Self) -> bool {
        let shown = |it: &Self| (it.kind, it.mode, it.size, it.modified_ns);
        shown(self) == shown(now)
            && (self.inode == 0 || (self.inode, self.changed_ns) == (now.inode, now.changed_ns))
    }
}
