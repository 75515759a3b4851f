//! Which paths of a large folder have been touched, as the kernel tells it. It is read on demand.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::OsStr,
    mem::MaybeUninit,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use cap_std::fs::{Dir, MetadataExt};
use rustix::{
    fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
    io::Errno,
};

/// The user's other programs draw on the same allowance.
const MOST_FOLDERS: usize = 4096;

pub(super) struct Watch {
    inotify: OwnedFd,
    folders: HashMap<i32, PathBuf>,
    root_inode: u64,
    pub touched: BTreeSet<PathBuf>,
    /// Something may have changed that `touched` does not name.
    has_lost_track: bool,
}

impl Watch {
    pub fn start(root: &Dir) -> Option<Self> {
        Some(Self {
            inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
            folders: HashMap::new(),
            root_inode: root.dir_metadata().ok()?.ino(),
            touched: BTreeSet::new(),
            has_lost_track: false,
        })
    }

    /// To be called before the folder is listed.
    pub fn add(&mut self, dir: &Dir, path: &Path) {
        let events = WatchFlags::CREATE
            | WatchFlags::DELETE
            | WatchFlags::MODIFY
            | WatchFlags::CLOSE_WRITE
            | WatchFlags::ATTRIB
            | WatchFlags::MOVE
            | WatchFlags::MOVE_SELF;
        // Its own path could lead through a link by now.
        let opened = format!("/proc/self/fd/{}", dir.as_raw_fd());
        let added = (self.folders.len() < MOST_FOLDERS)
            .then(|| inotify::add_watch(&self.inotify, opened, events).ok());
        match added.flatten() {
            Some(id) => _ = self.folders.insert(id, path.into()),
            None => self.has_lost_track = true,
        }
    }

    /// Takes in the events so far. Returns the files written to, unless it has lost track.
    ///
    /// A write is reported under one of a file's names alone, so when that name is gone, nothing
    /// says whether the file has another.
    pub fn catch_up(&mut self, root: &Dir) -> Option<HashSet<PathBuf>> {
        self.has_lost_track |= root.dir_metadata().ok()?.ino() != self.root_inode;
        let mut buffer = vec![MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.inotify, &mut buffer);
        let (mut written, mut moving) = (HashSet::new(), None);
        while !self.has_lost_track {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Some(written),
                event => event.ok()?,
            };
            let is = |flags| event.events().intersects(flags);
            if is(ReadFlags::QUEUE_OVERFLOW | ReadFlags::MOVE_SELF) {
                return None;
            }
            if is(ReadFlags::IGNORED) && self.folders.remove(&event.wd())? == Path::new("") {
                return None;
            }
            let Some(name) = event.file_name() else {
                continue;
            };
            let path = (self.folders.get(&event.wd())?).join(OsStr::from_bytes(name.to_bytes()));
            if is(ReadFlags::DELETE | ReadFlags::MOVED_TO) && written.contains(&path) {
                return None;
            }
            if is(ReadFlags::MOVED_FROM) && written.remove(&path) {
                moving = Some(event.cookie());
            }
            if is(ReadFlags::MODIFY | ReadFlags::CLOSE_WRITE)
                || moving == Some(event.cookie()) && is(ReadFlags::MOVED_TO)
            {
                written.insert(path.clone());
            }
            self.touched.insert(path);
        }
        None
    }
}
