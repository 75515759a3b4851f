//! Takes a backup while the daemon runs.
//!
//! Tasks' workspaces must agree with the snapshot of the database, so steps' tool calls wait until
//! both are copied to scratch. Blobs never change, and none is removed until the backup has ended.
//! Chat waits for neither.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, ErrorKind, Seek, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use cap_std::{ambient_authority, fs::Dir};
use futures_util::{Stream, stream};
use jiff::Timestamp;
use tempfile::TempDir;
use tokio::{runtime::Handle, sync::mpsc, task::spawn_blocking};

use super::{
    Manifest,
    format::{BUFFER_SIZE, MANIFEST, Summed},
    pack::Packer,
};
use crate::{
    artifact::{Artifacts, Held},
    refusal::Refusal,
    state_dir::{AGENTS, BLOBS, CHAT_WORKSPACES, StateDir, TASK_WORKSPACES, WORKSPACES},
    store::{FILE as DATABASE_FILE, Store},
};

/// A client that reads nothing for this long is given up, so that it holds no files for ever.
const LONGEST_STALL: Duration = Duration::from_mins(5);

const NOT_LOCAL: &str = "this install keeps its data in PostgreSQL or a bucket, which have their own \
    tools: run pg_dump first, then copy the bucket (or the state folder); see docs/backup.md";

/// The part of a backup that had to be copied at one moment.
struct Snapshot {
    manifest: Manifest,
    state: StateDir,
    /// Holds the copy of the database.
    scratch: TempDir,
    task_workspaces: File,
    _blobs: Held,
}

/// The tar file, in pieces. It has its checksum only if nothing failed.
pub async fn take(
    store: &Store,
    artifacts: &Artifacts,
    state: &StateDir,
) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
    if store.postgres().is_some() || artifacts.blobs.bucket().is_some() {
        bail!(Refusal::Conflict(NOT_LOCAL.into()));
    }
    if artifacts.blobs.removals.is_taken() {
        bail!(Refusal::Conflict("another backup is under way".into()));
    }
    let snapshot = Snapshot::take(store, artifacts, state.clone()).await?;
    let (sender, mut receiver) = mpsc::channel(2);
    spawn_blocking(move || {
        let mut client = Client(Some(sender));
        match snapshot.write(BufWriter::with_capacity(BUFFER_SIZE, &mut client)) {
            Ok(()) => log::info!("a backup was taken"),
            Err(error) => {
                log::error!("a backup failed: {error:#}");
                let _ = client.send(Err(error));
            }
        }
    });
    Ok(stream::poll_fn(move |context| receiver.poll_recv(context)))
}

impl Snapshot {
    async fn take(store: &Store, artifacts: &Artifacts, state: StateDir) -> Result<Self> {
        let scratch = TempDir::new_in(state.scratch())?;
        let blobs = artifacts.blobs.removals.take().await;
        let tasks = artifacts.task_workspaces.take().await;
        let manifest = Manifest::now();
        store.copy_to(&scratch.path().join(DATABASE_FILE)).await?;
        let spool = move || {
            let file = tempfile::tempfile_in(scratch.path())?;
            let mut spool = Packer(BufWriter::with_capacity(BUFFER_SIZE, file));
            pack_folder(&mut spool, &state, TASK_WORKSPACES)?;
            drop(tasks);
            anyhow::Ok(Self {
                manifest,
                state,
                scratch,
                task_workspaces: spool.0.into_inner()?,
                _blobs: blobs,
            })
        };
        let snapshot = spawn_blocking(spool).await??;
        store.flush().await?;
        Ok(snapshot)
    }

    fn write(mut self, to: impl Write) -> Result<()> {
        let mut tar = Packer(Summed::new(to));
        let taken_at = Timestamp::from(self.manifest.taken_at).as_second();
        tar.bytes(MANIFEST, &serde_json::to_vec(&self.manifest)?, taken_at)?;
        let scratch = Dir::open_ambient_dir(self.scratch.path(), ambient_authority())?;
        tar.tree(&scratch, DATABASE_FILE.as_ref(), DATABASE_FILE.as_ref())?;
        tar.empty_folder(WORKSPACES.as_ref(), 0o700, taken_at)?;
        self.task_workspaces.rewind()?;
        let mut spool = BufReader::with_capacity(BUFFER_SIZE, &self.task_workspaces);
        io::copy(&mut spool, &mut tar.0)?;
        for folder in [CHAT_WORKSPACES, AGENTS, BLOBS] {
            pack_folder(&mut tar, &self.state, folder)?;
        }
        let summed = tar.0;
        // Whoever has the whole file may start the next backup at once.
        drop((self._blobs, self.scratch));
        Ok(summed.seal()?)
    }
}

/// The folder itself may be an admin's link to another disk. No agent can make it one.
fn pack_folder(tar: &mut Packer<impl Write>, state: &StateDir, name: &str) -> Result<()> {
    let folder = match Dir::open_ambient_dir(state.root().join(name), ambient_authority()) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened.with_context(|| format!("cannot back up {name}"))?,
    };
    tar.empty_folder(Path::new(name), 0o700, Timestamp::now().as_second())?;
    tar.contents(&folder, Path::new(name))
}

/// None once it has gone.
struct Client(Option<mpsc::Sender<Result<Vec<u8>>>>);

impl Client {
    fn send(&mut self, piece: Result<Vec<u8>>) -> io::Result<()> {
        let gone = || io::Error::other("the client stopped reading");
        let sender = self.0.take().ok_or_else(gone)?;
        let sent = Handle::current().block_on(sender.send_timeout(piece, LONGEST_STALL));
        sent.map_err(|_| gone())?;
        self.0 = Some(sender);
        Ok(())
    }
}

impl Write for Client {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(Ok(bytes.to_vec())).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
