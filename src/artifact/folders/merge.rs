//! Joins one call's changes with what other nodes recorded meanwhile.
//!
//! Each path is taken whole, and the later write wins. A deletion takes only what it had seen.

use std::{
    collections::BTreeMap,
    ops::Bound,
    path::{Path, PathBuf},
};

use crate::store::{FolderEntry, PathKind};

pub(super) type Entries = BTreeMap<PathBuf, FolderEntry>;

/// The entries to record on top of `theirs`, so that the manifest is still a tree. In `ours`,
/// parents come first.
pub(super) fn merge(ours: &[FolderEntry], theirs: &Entries) -> Entries {
    let is_there = |entry: &FolderEntry| entry.kind != PathKind::Nothing;
    let mut merged = Entries::new();
    for entry in ours {
        let path = Path::new(&entry.path);
        let mut written = at_or_below(theirs, path).filter(|(_, their)| is_there(their));
        let is_displaced = (path.ancestors().filter_map(|parent| merged.get(parent)))
            .any(|parent| matches!(parent.kind, PathKind::File | PathKind::Link));
        if !is_there(entry) && !is_displaced && written.next().is_some() {
            continue;
        }
        if entry.kind != PathKind::Folder {
            let displaced = |(path, their): (&PathBuf, &FolderEntry)| {
                (path.clone(), FolderEntry::deleted(&their.path))
            };
            merged.extend(written.map(displaced));
        }
        merged.insert(path.into(), entry.clone());
    }
    for entry in ours.iter().filter(|entry| is_there(entry)) {
        for parent in Path::new(&entry.path).ancestors().skip(1) {
            if theirs
                .get(parent)
                .is_some_and(|it| it.kind != PathKind::Folder)
            {
                merged.entry(parent.into()).or_insert_with(|| FolderEntry {
                    path: parent.to_string_lossy().into(),
                    kind: PathKind::Folder,
                    mode: 0o755,
                    ..FolderEntry::default()
                });
            }
        }
    }
    merged
}

pub(super) fn at_or_below<'a>(
    entries: &'a Entries,
    top: &'a Path,
) -> impl Iterator<Item = (&'a PathBuf, &'a FolderEntry)> {
    let from_top = entries.range::<Path, _>((Bound::Included(top), Bound::Unbounded));
    from_top.take_while(move |(path, _)| path.starts_with(top))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    type Tree = BTreeMap<PathBuf, (PathKind, i64)>;

    /// `writer` marks the files that this makes.
    fn edited(mut tree: Tree, edits: Vec<(String, PathKind)>, writer: i64) -> Tree {
        for (path, kind) in edits {
            tree.retain(|old, _| !old.starts_with(&path));
            if kind != PathKind::Nothing {
                for parent in Path::new(&path).ancestors().skip(1) {
                    if parent != Path::new("") {
                        tree.insert(parent.into(), (PathKind::Folder, 0));
                    }
                }
                tree.insert(
                    path.into(),
                    (kind, writer * i64::from(kind == PathKind::File)),
                );
            }
        }
        tree
    }

    fn changes(from: &Tree, to: &Tree) -> Entries {
        let changed =
            (from.keys().chain(to.keys())).filter(|path| from.get(*path) != to.get(*path));
        let entry = |path: &PathBuf| {
            let (kind, size) = to.get(path).copied().unwrap_or_default();
            let blank = FolderEntry::deleted(path.to_str().unwrap());
            (
                path.clone(),
                FolderEntry {
                    kind,
                    size,
                    ..blank
                },
            )
        };
        changed.map(entry).collect()
    }

    fn edits() -> impl Strategy<Value = Vec<(String, PathKind)>> {
        let kinds = vec![PathKind::File, PathKind::Folder, PathKind::Nothing];
        prop::collection::vec(("[ab](/[ab]){0,2}", prop::sample::select(kinds)), 0..5)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn two_writers_leave_a_tree_in_which_a_write_is_lost_only_to_a_later_one(
            base in edits(), first in edits(), second in edits()
        ) {
            let base = edited(Tree::new(), base, 1);
            let mut tree = edited(base.clone(), first, 2);
            let theirs = changes(&base, &tree);
            let ours = Vec::from_iter(changes(&base, &edited(base.clone(), second, 3)).into_values());
            for (path, entry) in merge(&ours, &theirs) {
                match entry.kind {
                    PathKind::Nothing => tree.remove(&path),
                    kind => tree.insert(path, (kind, entry.size)),
                };
            }
            for parent in tree.keys().filter_map(|path| path.parent()).filter(|it| *it != Path::new("")) {
                prop_assert_eq!(tree.get(parent).map(|it| it.0), Some(PathKind::Folder));
            }
            let written = Vec::from_iter(ours.iter().filter(|it| it.kind != PathKind::Nothing));
            for entry in &written {
                prop_assert_eq!(tree.get(Path::new(&entry.path)), Some(&(entry.kind, entry.size)));
            }
            for (path, _) in theirs.iter().filter(|(_, it)| it.kind == PathKind::File) {
                let clashes = |it: &&FolderEntry| path.starts_with(&it.path) || Path::new(&it.path).starts_with(path);
                prop_assert!(tree.get(path) == Some(&(PathKind::File, 2)) || written.iter().any(clashes));
            }
        }
    }
}
