//! Writes files as tar entries, while agents may be changing them. A link is stored, never followed.

use std::{
    ffi::OsStr,
    io::{self, BufReader, ErrorKind, Read, Write},
    path::Path,
};

use anyhow::{Context, Result};
use cap_std::fs::{Dir, MetadataExt, OpenOptions, OpenOptionsExt};
use rustix::{fs::OFlags, io::Errno};
use tar::{Builder, EntryType};

use super::format::{BUFFER_SIZE, header};
use crate::workspace::{LIST, READ, grant};

/// More than a workspace may have.
const DEEPEST: usize = 128;
/// From this size on, a file that is nearly all holes is left out: a command can make terabytes so.
const LARGEST_HOLLOW_FILE: u64 = 4 << 30;

/// Entries with no end after them, so that more can follow.
pub(super) struct Packer<W>(pub W);

impl<W: Write> Packer<W> {
    pub(super) fn bytes(&mut self, name: &str, content: &[u8], modified: i64) -> io::Result<()> {
        let mut header = header(EntryType::Regular, 0o600, modified, content.len() as u64);
        self.append(|tar| tar.append_data(&mut header, name, content))
    }

    pub(super) fn empty_folder(&mut self, path: &Path, mode: u32, modified: i64) -> io::Result<()> {
        let mut header = header(EntryType::Directory, mode, modified, 0);
        self.append(|tar| tar.append_data(&mut header, path, io::empty()))
    }

    /// Stores `name` and all below it as `path`, parents first. What is missing is passed over.
    pub(super) fn tree(&mut self, parent: &Dir, name: &OsStr, path: &Path) -> Result<()> {
        let cannot = || format!("cannot back up {path:?}");
        let Some(found) = unless_gone(parent.symlink_metadata(name)).with_context(cannot)? else {
            return Ok(());
        };
        if found.is_symlink() {
            let target = unless_gone(parent.read_link_contents(name)).with_context(cannot)?;
            let mut header = header(EntryType::Symlink, 0o777, found.mtime(), 0);
            return target.map_or(Ok(()), |target| {
                (self.append(|tar| tar.append_link(&mut header, path, target))).with_context(cannot)
            });
        }
        // Sockets and pipes hold nothing.
        if !found.is_file() && !found.is_dir() {
            return Ok(());
        }
        // A command can still swap in a link, or a pipe on which a plain open would wait for ever.
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let mut options = OpenOptions::new();
        options.read(true).custom_flags(flags.bits().cast_signed());
        let needed = if found.is_dir() { LIST } else { READ };
        let opened = grant(parent, name.as_ref(), &found, needed)
            .and_then(|()| parent.open_with(name, &options));
        let Some(file) = unless_gone(opened).with_context(cannot)? else {
            return Ok(());
        };
        let found = file.metadata().with_context(cannot)?;
        let size = found.len();
        if found.is_dir() && path.iter().count() < DEEPEST {
            self.empty_folder(path, found.mode(), found.mtime())?;
            return self.contents(&Dir::from_std_file(file.into_std()), path);
        }
        if !found.is_file() || (size > LARGEST_HOLLOW_FILE && found.blocks() * 512 < size / 100) {
            log::warn!(
                "the backup leaves out {path:?}: it is too deep, or all but empty for its size"
            );
            return Ok(());
        }
        // The header states the size, so a file that shrinks meanwhile is filled up.
        let content = file.chain(io::repeat(0)).take(size);
        let content = BufReader::with_capacity(size.min(BUFFER_SIZE as u64) as usize, content);
        let mut header = header(EntryType::Regular, found.mode(), found.mtime(), size);
        (self.append(|tar| tar.append_data(&mut header, path, content))).with_context(cannot)
    }

    pub(super) fn contents(&mut self, folder: &Dir, path: &Path) -> Result<()> {
        let cannot = || format!("cannot list {path:?}");
        let entries = unless_gone(folder.entries()).with_context(cannot)?;
        for entry in entries.into_iter().flatten() {
            let Some(entry) = unless_gone(entry).with_context(cannot)? else {
                break;
            };
            let name = entry.file_name();
            self.tree(folder, &name, &path.join(&name))?;
        }
        Ok(())
    }

    fn append(
        &mut self,
        entry: impl FnOnce(&mut Builder<Box<dyn Write + '_>>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut tar = Builder::new(Box::new(&mut self.0) as Box<dyn Write>);
        let outcome = entry(&mut tar);
        // A builder ends its archive when it is dropped.
        *tar.get_mut() = Box::new(io::sink());
        outcome
    }
}

/// None for what was deleted, or became something else, since it was listed.
fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| {
        let has_changed = matches!(
            Errno::from_io_error(&error),
            Some(Errno::LOOP | Errno::INVAL | Errno::NXIO)
        );
        match has_changed || error.kind() == ErrorKind::NotFound {
            true => Ok(None),
            false => Err(error),
        }
    })
}
