//! Unpacks a backup into an empty state folder, whole or not at all.
//!
//! No path in the file is resolved: each entry is made by name in a folder that an earlier entry
//! made, so a link leads nowhere.

use std::{
    ffi::OsStr,
    fs::{self, DirBuilder, File, Permissions},
    io::{self, BufReader, ErrorKind, Read, Seek},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown},
    path::{Component, Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions},
};
use rustix::{
    fs::{AtFlags, chownat},
    process::{Gid, Uid, geteuid},
};
use tar::{Archive, Entry, EntryType};

use super::{
    Manifest,
    format::{BUFFER_SIZE, CHECKSUM, MANIFEST},
    verify,
};
use crate::{
    state_dir::{
        AGENTS, BLOBS, CHAT_WORKSPACES, LOCK, StateDir, TASK_WORKSPACES, UNFINISHED_RESTORE,
        WORKSPACES,
    },
    store::FILE as DATABASE_FILE,
    workspace::{Owner, Workspace},
};

const FOLDERS: [&str; 3] = [WORKSPACES, AGENTS, BLOBS];
/// Where agents' own folders are, and how many parts their paths have.
const SANDBOXED: [(&str, usize); 3] = [(TASK_WORKSPACES, 3), (CHAT_WORKSPACES, 4), (AGENTS, 4)];

pub fn restore(backup: &Path, state: &Path) -> Result<Manifest> {
    let cannot = || format!("cannot restore {}", backup.display());
    StateDir::resolve(state)?;
    ensure_empty(state)?;
    let mut file = File::open(backup).with_context(cannot)?;
    ensure!(
        file.metadata()?.is_file(),
        "{}: it is not a regular file",
        cannot()
    );
    let manifest = Manifest::of_restorable(&mut file).with_context(cannot)?;
    verify(&mut file).with_context(cannot)?;

    let cannot_use = || format!("cannot use {} as the state folder", state.display());
    let created = DirBuilder::new().recursive(true).mode(0o700).create(state);
    created.with_context(cannot_use)?;
    let owners = Owners::of(state).with_context(cannot_use)?;
    let lock = StateDir::new(state).lock()?;
    owners.give(&lock, Path::new(LOCK))?;
    ensure_empty_but_for_lock(state)?;
    let root = Dir::open_ambient_dir(state, ambient_authority())?;
    // The daemon does not start while this is there, and the next restore starts over.
    root.create(UNFINISHED_RESTORE)?;
    root.open(".")?.sync_all()?;
    clear(state)?;
    let outcome = unpack(file, &root, &owners);
    if outcome.is_err() {
        clear(state).with_context(|| format!("cannot clear up after: {outcome:?}"))?;
    }
    rustix::fs::syncfs(&lock)?;
    root.remove_file(UNFINISHED_RESTORE)?;
    root.open(".")?.sync_all()?;
    outcome.with_context(cannot).map(|()| manifest)
}

/// Makes nothing, not even the lock's file.
fn ensure_empty(state: &Path) -> Result<()> {
    if state.join(LOCK).exists() {
        StateDir::new(state).lock()?;
    }
    ensure_empty_but_for_lock(state)
}

fn ensure_empty_but_for_lock(state: &Path) -> Result<()> {
    let entries = match fs::read_dir(state) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        listed => listed.with_context(|| {
            format!(
                "cannot list {}; run this as root or as its owner",
                state.display()
            )
        })?,
    };
    let mut allowed = vec![LOCK, "lost+found"];
    if state.join(UNFINISHED_RESTORE).exists() {
        allowed.extend([UNFINISHED_RESTORE, DATABASE_FILE].iter().chain(&FOLDERS));
    }
    for entry in entries {
        let name = entry?.file_name();
        ensure!(
            allowed.iter().any(|allowed| name == *allowed),
            "{} is not empty (it has {name:?}); move it aside first",
            state.display()
        );
    }
    Ok(())
}

fn clear(state: &Path) -> Result<()> {
    for folder in FOLDERS {
        Workspace::at(state.join(folder)).remove()?;
    }
    match fs::remove_file(state.join(DATABASE_FILE)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

fn unpack(mut file: File, root: &Dir, owners: &Owners) -> Result<()> {
    file.rewind()?;
    let mut archive = Archive::new(BufReader::with_capacity(BUFFER_SIZE, file));
    let mut folders = vec![(PathBuf::new(), root.try_clone()?)];
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        if path == Path::new(MANIFEST) || path == Path::new(CHECKSUM) {
            continue;
        }
        let misplaced = || format!("it has an entry that no backup has: {path:?}");
        let parent = (folders.iter()).rposition(|(folder, _)| path.parent() == Some(folder));
        let (Some(parent), Some(Component::Normal(name))) = (parent, path.components().next_back())
        else {
            bail!(misplaced());
        };
        ensure!(is_in_place(&path, entry.header().entry_type()), misplaced());
        folders.truncate(parent + 1);
        let made = make(&mut entry, &folders[parent].1, name, &path, owners);
        let made = made.with_context(|| format!("cannot write {path:?}"))?;
        folders.extend(made.map(|folder| (path, folder)));
    }
    ensure!(root.is_file(DATABASE_FILE), "it has no database");
    Ok(())
}

/// The daemon follows links on the way to an agent's folder, so there may be some only inside one.
fn is_in_place(path: &Path, kind: EntryType) -> bool {
    let is_in_folder = FOLDERS.iter().any(|folder| path.starts_with(folder));
    match kind {
        EntryType::Directory => is_in_folder,
        EntryType::Regular if path.iter().count() == 1 => path == Path::new(DATABASE_FILE),
        EntryType::Regular => true,
        EntryType::Symlink => path.parent().is_some_and(is_an_agents),
        _ => false,
    }
}

fn is_an_agents(path: &Path) -> bool {
    (SANDBOXED.iter()).any(|(area, depth)| path.starts_with(area) && path.iter().count() >= *depth)
}

/// Returns the folder, if that is what it made.
fn make(
    entry: &mut Entry<impl Read>,
    parent: &Dir,
    name: &OsStr,
    path: &Path,
    owners: &Owners,
) -> Result<Option<Dir>> {
    let header = entry.header().clone();
    let mode = match is_an_agents(path) {
        true => header.mode()? & 0o777,
        false => 0o600,
    };
    match header.entry_type() {
        EntryType::Directory => {
            parent.create_dir(name)?;
            let folder = parent.open(name)?.into_std();
            folder.set_permissions(Permissions::from_mode(mode | 0o700))?;
            owners.give(&folder, path)?;
            return Ok(Some(Dir::from_std_file(folder)));
        }
        EntryType::Symlink => {
            parent.symlink_contents(entry.link_name()?.context("it has no target")?, name)?;
            if let Some((uid, gid)) = owners.at(path) {
                let (uid, gid) = (Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid)));
                chownat(parent, name, uid, gid, AtFlags::SYMLINK_NOFOLLOW)?;
            }
        }
        _ => {
            let file = parent.open_with(name, OpenOptions::new().write(true).create_new(true))?;
            let mut file = file.into_std();
            file.set_permissions(Permissions::from_mode(mode))?;
            owners.give(&file, path)?;
            let buffer = entry.size().min(BUFFER_SIZE as u64) as usize;
            io::copy(&mut BufReader::with_capacity(buffer, entry), &mut file)?;
            let modified = Duration::from_secs(header.mtime()?.min(u32::MAX.into()));
            file.set_modified(SystemTime::UNIX_EPOCH + modified)?;
        }
    }
    Ok(None)
}

/// The daemon is taken to run as the owner of the state folder.
struct Owners {
    /// None for the user who restores.
    daemon: Option<(u32, u32)>,
    agents: Option<(u32, u32)>,
}

impl Owners {
    fn of(state: &Path) -> Result<Self> {
        let (folder, user) = (fs::metadata(state)?, geteuid());
        let is_ours = folder.uid() == user.as_raw();
        ensure!(
            is_ours || user.is_root(),
            "it belongs to another user; run this as root or as its owner"
        );
        let daemon = (!is_ours).then(|| (folder.uid(), folder.gid()));
        let sandbox = Owner::current();
        let agents = daemon.or((!sandbox.is_daemon).then_some((sandbox.uid, sandbox.gid)));
        Ok(Self { daemon, agents })
    }

    fn at(&self, path: &Path) -> Option<(u32, u32)> {
        match is_an_agents(path) {
            true => self.agents,
            false => self.daemon,
        }
    }

    fn give(&self, file: &File, path: &Path) -> io::Result<()> {
        (self.at(path)).map_or(Ok(()), |(uid, gid)| fchown(file, Some(uid), Some(gid)))
    }
}
