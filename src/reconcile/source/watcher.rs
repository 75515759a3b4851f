//! Hints that files have changed. It watches folders, since a watch on a file dies with a
//! rename-save, and among them the folder of every symlink on the way to each file.

use std::{
    collections::{HashMap, HashSet},
    ffi::{OsStr, OsString},
    fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::{Mutex, RwLock};
use tokio::{sync::watch, time::timeout};

use crate::config::FileKind;

/// A save is several events, and between them a file may be empty or missing.
const QUIET: Duration = Duration::from_millis(25);
const LONGEST_BURST: Duration = Duration::from_secs(2);
const MOST_LINKS: usize = 40;

/// What matters in each watched folder.
type Interests = HashMap<PathBuf, Interest>;

#[derive(Default)]
struct Interest {
    /// The kinds of the tree's files that are read from it.
    kinds: Vec<FileKind>,
    names: HashSet<OsString>,
}

impl Interest {
    fn covers(&self, name: &OsStr) -> bool {
        let text = name.to_string_lossy();
        let is_root = self.kinds.contains(&FileKind::Settings);
        self.names.contains(name)
            || self.kinds.iter().any(|kind| kind.id_of(&text).is_some())
            || (is_root && FileKind::of_folder(&text).is_some())
    }
}

pub(super) struct PathWatcher {
    inotify: Arc<Mutex<RecommendedWatcher>>,
    interests: Arc<RwLock<Interests>>,
    events: watch::Receiver<()>,
    /// An event has come that no reading has followed yet.
    pending: bool,
}

impl PathWatcher {
    pub(super) fn new() -> Result<Self> {
        let interests = Arc::new(RwLock::new(Interests::new()));
        let (sender, events) = watch::channel(());
        let shared = interests.clone();
        let on_event = move |event: notify::Result<Event>| {
            let interests = shared.read();
            let is_news = |event: Event| {
                event.need_rescan() || event.paths.iter().any(|path| matters(&interests, path))
            };
            if event.ok().is_none_or(is_news) {
                sender.send_replace(());
            }
        };
        // The default mask has open events, with which each reading would cause the next.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = notify::Config::default().with_event_kinds(kinds);
        let inotify = RecommendedWatcher::new(on_event, config).context("cannot watch files")?;
        Ok(Self {
            inotify: Arc::new(Mutex::new(inotify)),
            interests,
            events,
            pending: false,
        })
    }

    /// Forgets earlier events, and returns blocking work that moves the watches to where the
    /// tree and the files now are.
    pub(super) fn watch(
        &mut self,
        tree: Option<PathBuf>,
        files: Vec<PathBuf>,
    ) -> impl FnOnce() + use<> {
        self.events.mark_unchanged();
        self.pending = false;
        let (inotify, current) = (self.inotify.clone(), self.interests.clone());
        move || {
            let wanted = interests(tree.as_deref(), &files);
            let folders: HashSet<PathBuf> = wanted.keys().cloned().collect();
            let earlier = std::mem::replace(&mut *current.write(), wanted);
            let mut inotify = inotify.lock();
            for folder in earlier.keys().filter(|folder| !folders.contains(*folder)) {
                let _ = inotify.unwatch(folder);
            }
            // Again for those already watched: the folder at that path may be a new one.
            for folder in &folders {
                if let Err(error) = inotify.watch(folder, RecursiveMode::NonRecursive) {
                    log::debug!(
                        "cannot watch {}, so only the resync will see it change: {error}",
                        folder.display()
                    );
                }
            }
        }
    }

    pub(super) async fn changed(&mut self) {
        if !self.pending {
            let _ = self.events.changed().await;
            self.pending = true;
        }
        let quiet = async { while timeout(QUIET, self.events.changed()).await.is_ok() {} };
        let _ = timeout(LONGEST_BURST, quiet).await;
    }
}

fn matters(interests: &Interests, path: &Path) -> bool {
    let Some((folder, name)) = path.parent().zip(path.file_name()) else {
        return true;
    };
    interests.contains_key(path) || interests.get(folder).is_some_and(|it| it.covers(name))
}

fn interests(tree: Option<&Path>, files: &[PathBuf]) -> Interests {
    let mut interests = Interests::new();
    let mut folders = Vec::from_iter(tree.map(|root| (root.to_owned(), FileKind::Settings)));
    while let Some((folder, kind)) = folders.pop() {
        let Some(real) = trace(&folder, &mut interests) else {
            continue;
        };
        for entry in fs::read_dir(&real).into_iter().flatten().flatten() {
            if kind == FileKind::Settings
                && let Some(inner) = FileKind::of_folder(&entry.file_name().to_string_lossy())
            {
                folders.push((entry.path(), inner));
            } else if entry.file_type().is_ok_and(|it| it.is_symlink()) {
                trace(&entry.path(), &mut interests);
            }
        }
        interests.entry(real).or_default().kinds.push(kind);
    }
    for file in files {
        trace(file, &mut interests);
    }
    interests
}

/// Resolves a path as the kernel would, noting each link, and the last name reached.
fn trace(path: &Path, interests: &mut Interests) -> Option<PathBuf> {
    let mut remaining = std::path::absolute(path).ok()?;
    let mut real = PathBuf::new();
    let mut links = 0;
    loop {
        let mut components = remaining.components();
        let Some(component) = components.next() else {
            return Some(real);
        };
        let mut rest = components.as_path().to_owned();
        match component {
            Component::Normal(name) => {
                let next = real.join(name);
                let (target, exists) = (fs::read_link(&next).ok(), next.symlink_metadata().is_ok());
                if target.is_some() || !exists || rest.as_os_str().is_empty() {
                    interests
                        .entry(real.clone())
                        .or_default()
                        .names
                        .insert(name.to_owned());
                }
                match target {
                    _ if !exists || links == MOST_LINKS => return None,
                    Some(target) => (rest, links) = (target.join(rest), links + 1),
                    None => real = next,
                }
            }
            Component::ParentDir => _ = real.pop(),
            Component::RootDir => real = "/".into(),
            Component::CurDir | Component::Prefix(_) => {}
        }
        remaining = rest;
    }
}
