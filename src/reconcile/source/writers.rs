//! Detects files of the tree that were modified and are not yet closed.
//!
//! It has its own inotify descriptor, which is drained synchronously before and after each read.
//! The watcher's events arrive on another thread, and so cannot be ordered against a read.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsStr,
    fs::{self, Metadata},
    mem::MaybeUninit,
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStrExt, fs::MetadataExt},
    },
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::{
    config::{Files, TreePaths},
    syntax::Diagnostic,
};

/// `truncate(2)` and `utimensat(2)` report a modification that no close follows. A file with
/// content counts as complete after this long without a write, unless `/proc` shows a writer.
const ABANDONED_WRITE_TIMEOUT: Duration = Duration::from_mins(5);
/// The kernel reports a truncation only once it has finished, and the file is empty before that.
const TRUNCATION_EVENT_DELAY: Duration = Duration::from_millis(50);

pub(super) enum ReadOutcome {
    Complete(Result<Files, Vec<Diagnostic>>),
    /// The file with this path, relative to the root, is being written.
    Incomplete(String),
}

#[derive(Clone, Copy, PartialEq)]
enum WriteState {
    /// By `open(2)`, or by `link(2)`, which no close follows.
    Created,
    Modified,
}

pub(super) struct WriteTracker {
    inotify: OwnedFd,
    /// Canonical paths, by watch descriptor.
    directories: HashMap<i32, PathBuf>,
    /// By canonical path.
    unclosed: HashMap<PathBuf, WriteState>,
}

impl WriteTracker {
    pub(super) fn new() -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK);
        Ok(Self {
            inotify: inotify.context("cannot create an inotify instance")?,
            directories: HashMap::new(),
            unclosed: HashMap::new(),
        })
    }

    /// Reads the tree at `root`, unless one of its files is being written. Blocks.
    pub(super) fn read_tree(&mut self, root: &Path) -> ReadOutcome {
        self.drain_events();
        // Resolved once, so that the tree that is checked is the tree that is read.
        let Ok(root) = root.canonicalize() else {
            return ReadOutcome::Complete(Files::read(root, false));
        };
        let paths = TreePaths::list(&root);
        self.update_watches(&paths);
        self.drain_events();
        if let Some((name, _)) = (paths.files.iter()).find(|(_, path)| self.is_being_written(path))
        {
            return ReadOutcome::Incomplete(name.clone());
        }
        let files = Files::read(&root, false);
        if (files.iter().flat_map(Files::iter)).any(|(_, text)| text.is_empty()) {
            std::thread::sleep(TRUNCATION_EVENT_DELAY);
        }
        let written = self.drain_events();
        if !written.is_empty()
            && let Some((name, _)) =
                (TreePaths::list(&root).files.into_iter()).find(|(_, path)| written.contains(path))
        {
            return ReadOutcome::Incomplete(name);
        }
        ReadOutcome::Complete(files)
    }

    fn is_being_written(&self, path: &Path) -> bool {
        let Some(state) = self.unclosed.get(path) else {
            return false;
        };
        let Ok(metadata) = path.metadata() else {
            return false;
        };
        match (state, metadata.len()) {
            (WriteState::Created, size) => size == 0 && metadata.is_file() && metadata.nlink() == 1,
            (WriteState::Modified, 0) => true,
            (WriteState::Modified, _) => {
                is_recently_modified(&metadata) || list_files_open_for_writing().contains(path)
            }
        }
    }

    /// Watches the directories of `paths`. A write that began before its directory was watched has
    /// left no event, so such a writer is looked up in `/proc`.
    fn update_watches(&mut self, paths: &TreePaths) {
        let flags = WatchFlags::CREATE
            | WatchFlags::MODIFY
            | WatchFlags::CLOSE_WRITE
            | WatchFlags::DELETE
            | WatchFlags::MOVE
            | WatchFlags::EXCL_UNLINK;
        let previous = std::mem::take(&mut self.directories);
        let mut added = HashSet::new();
        for directory in &paths.directories {
            match inotify::add_watch(&self.inotify, directory, flags) {
                Ok(descriptor) => {
                    if previous.get(&descriptor) != Some(directory) {
                        added.insert(directory.as_path());
                    }
                    self.directories.insert(descriptor, directory.clone());
                }
                Err(error) => log::debug!("cannot watch {}: {error}", directory.display()),
            }
        }
        for descriptor in (previous.keys()).filter(|it| !self.directories.contains_key(it)) {
            let _ = inotify::remove_watch(&self.inotify, *descriptor);
        }
        let is_in_added = |path: &Path| path.parent().is_some_and(|it| added.contains(it));
        self.unclosed.retain(|path, _| {
            !is_in_added(path) && (path.parent()).is_some_and(|it| paths.directories.contains(it))
        });
        let mut candidates: Vec<&PathBuf> = (paths.files.iter().map(|(_, path)| path))
            .filter(|path| is_in_added(path))
            .filter(|path| (path.metadata()).is_ok_and(|it| is_recently_modified(&it)))
            .collect();
        if !candidates.is_empty() {
            let open_files = list_files_open_for_writing();
            candidates.retain(|path| open_files.contains(*path));
        }
        (self.unclosed)
            .extend((candidates.into_iter()).map(|it| (it.clone(), WriteState::Modified)));
    }

    /// Applies the queued events. Returns the paths that were created or modified.
    fn drain_events(&mut self) -> HashSet<PathBuf> {
        let mut buffer = vec![MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let mut written = HashSet::new();
        while let Ok(event) = events.next() {
            let flags = event.events();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                // `update_watches` then treats every directory as newly watched.
                self.directories.values_mut().for_each(PathBuf::clear);
            }
            let (Some(directory), Some(name)) =
                (self.directories.get(&event.wd()), event.file_name())
            else {
                continue;
            };
            let path = directory.join(OsStr::from_bytes(name.to_bytes()));
            let state = if flags.contains(ReadFlags::MODIFY) {
                WriteState::Modified
            } else if flags.contains(ReadFlags::CREATE) {
                WriteState::Created
            } else {
                self.unclosed.remove(&path);
                continue;
            };
            self.unclosed.insert(path.clone(), state);
            written.insert(path);
        }
        written
    }
}

fn is_recently_modified(metadata: &Metadata) -> bool {
    metadata.modified().is_ok_and(|time| {
        time.elapsed().unwrap_or_else(|future| future.duration()) < ABANDONED_WRITE_TIMEOUT
    })
}

/// Covers only the processes that the daemon's user may inspect.
fn list_files_open_for_writing() -> HashSet<PathBuf> {
    let list = |directory: PathBuf| fs::read_dir(directory).into_iter().flatten().flatten();
    list("/proc".into())
        .filter(|entry| entry.file_name().as_bytes().iter().all(u8::is_ascii_digit))
        .flat_map(|process| list(process.path().join("fd")))
        // The mode of a descriptor's symlink is the descriptor's access mode.
        .filter(|link| link.metadata().is_ok_and(|it| it.mode() & 0o200 != 0))
        .filter_map(|link| fs::read_link(link.path()).ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::{fs::File, io::Write, os::unix::fs::symlink, time::SystemTime};

    use tempfile::TempDir;

    use super::*;

    const PROJECT: &str = "projects/p.yaml";

    struct TreeFixture {
        root: TempDir,
        tracker: WriteTracker,
    }

    impl TreeFixture {
        /// A tree with one project, which the tracker has read once.
        fn new() -> Self {
            let root = TempDir::new().unwrap();
            fs::create_dir(root.path().join("projects")).unwrap();
            fs::write(root.path().join(PROJECT), "{}").unwrap();
            let tracker = WriteTracker::new().unwrap();
            let mut fixture = Self { root, tracker };
            assert_eq!(fixture.find_incomplete_file(), None);
            fixture
        }

        fn get_path(&self, name: &str) -> PathBuf {
            self.root.path().join(name)
        }

        fn open_truncated(&self, name: &str) -> File {
            File::create(self.get_path(name)).unwrap()
        }

        fn find_incomplete_file(&mut self) -> Option<String> {
            match self.tracker.read_tree(self.root.path()) {
                ReadOutcome::Complete(_) => None,
                ReadOutcome::Incomplete(name) => Some(name),
            }
        }
    }

    #[test]
    fn an_existing_or_new_file_is_incomplete_until_it_is_closed() {
        for name in [PROJECT, "projects/new.yaml"] {
            let mut tree = TreeFixture::new();
            let mut file = tree.open_truncated(name);
            assert_eq!(tree.find_incomplete_file().unwrap(), name);
            file.write_all(b"{}").unwrap();
            assert_eq!(tree.find_incomplete_file().unwrap(), name);
            drop(file);
            assert_eq!(tree.find_incomplete_file(), None);
        }
    }

    #[test]
    fn a_writer_in_a_directory_that_was_not_yet_watched_is_found() {
        let mut tree = TreeFixture::new();
        fs::create_dir(tree.get_path("swarms")).unwrap();
        let file = tree.open_truncated("swarms/crew.md");
        assert_eq!(tree.find_incomplete_file().unwrap(), "swarms/crew.md");
        drop(file);
        assert_eq!(tree.find_incomplete_file(), None);
    }

    #[test]
    fn a_write_to_the_target_of_a_symlink_is_found() {
        let mut tree = TreeFixture::new();
        let outside = TempDir::new().unwrap();
        let target = outside.path().join("target");
        fs::write(&target, "{}").unwrap();
        symlink(&target, tree.get_path("projects/linked.yaml")).unwrap();
        assert_eq!(tree.find_incomplete_file(), None);
        let _file = File::create(target).unwrap();
        assert_eq!(tree.find_incomplete_file().unwrap(), "projects/linked.yaml");
    }

    #[test]
    fn an_open_file_that_is_not_part_of_the_tree_is_ignored() {
        let mut tree = TreeFixture::new();
        let _files = ["projects/.p.yaml.swp", "build.log"].map(|name| tree.open_truncated(name));
        assert_eq!(tree.find_incomplete_file(), None);
    }

    #[test]
    fn a_hard_link_is_complete_without_a_close() {
        let mut tree = TreeFixture::new();
        fs::write(tree.get_path("empty"), "").unwrap();
        fs::hard_link(tree.get_path("empty"), tree.get_path("vornik.yaml")).unwrap();
        assert_eq!(tree.find_incomplete_file(), None);
    }

    #[test]
    fn a_rename_over_an_open_file_detaches_its_writer() {
        let mut tree = TreeFixture::new();
        let mut file = tree.open_truncated(PROJECT);
        fs::write(tree.get_path("draft"), "{}").unwrap();
        fs::rename(tree.get_path("draft"), tree.get_path(PROJECT)).unwrap();
        file.write_all(b"late").unwrap();
        assert_eq!(tree.find_incomplete_file(), None);
    }

    #[test]
    fn a_modification_without_a_writer_times_out() {
        let mut tree = TreeFixture::new();
        let reader = File::open(tree.get_path(PROJECT)).unwrap();
        (reader.set_modified(SystemTime::now() - ABANDONED_WRITE_TIMEOUT)).unwrap();
        assert_eq!(tree.find_incomplete_file(), None);
    }

    #[test]
    fn a_visible_writer_does_not_time_out() {
        let mut tree = TreeFixture::new();
        let mut file = tree.open_truncated(PROJECT);
        file.write_all(b"{}").unwrap();
        (file.set_modified(SystemTime::now() - ABANDONED_WRITE_TIMEOUT)).unwrap();
        assert_eq!(tree.find_incomplete_file().unwrap(), PROJECT);
    }
}
