//! What makes a tar file a backup: a manifest first, and last a checksum of all before it.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, Write},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tar::{Archive, Builder, EntryType, Header};

use crate::store::{self, Time};

const FORMAT: u32 = 1;
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const LARGEST_MANIFEST: u64 = 1 << 20;
/// A header, the checksum's block, and the two empty blocks that end a tar file.
const TRAILER_SIZE: u64 = 4 * 512;

pub(super) const MANIFEST: &str = "vornik-backup.json";
pub(super) const CHECKSUM: &str = "vornik-backup.sha256";
pub(super) const BUFFER_SIZE: usize = 256 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub release: String,
    pub taken_at: Time,
    pub migrations: Vec<i64>,
}

impl Manifest {
    pub(super) fn now() -> Self {
        Self {
            format: FORMAT,
            release: RELEASE.into(),
            taken_at: Time::now(),
            migrations: store::migrations(),
        }
    }

    /// Refuses a backup that this release may not understand.
    pub(super) fn of_restorable(file: &mut File) -> Result<Self> {
        let fields = manifest_of(file)?;
        let release = fields["release"].as_str().unwrap_or_default();
        let newer = format!(
            "it is from a newer release of vornik ({release}; this is {RELEASE}); restore it with that one"
        );
        let is_newer =
            fields["format"].as_u64() > Some(FORMAT.into()) || numbers(release) > numbers(RELEASE);
        ensure!(!is_newer, newer);
        let manifest: Self = serde_json::from_value(fields).context("its manifest is damaged")?;
        let known = store::migrations();
        let is_known = |migration| known.contains(migration);
        ensure!(manifest.migrations.iter().all(is_known), newer);
        Ok(manifest)
    }
}

fn numbers(release: &str) -> Vec<u64> {
    let parts = release.split(['.', '-', '+']).take(3);
    parts.map_while(|part| part.parse().ok()).collect()
}

fn manifest_of(file: &mut File) -> Result<serde_json::Value> {
    file.rewind()?;
    let mut archive = Archive::new(file.take(LARGEST_MANIFEST));
    match archive.entries()?.next() {
        Some(Ok(entry)) if *entry.path_bytes() == *MANIFEST.as_bytes() => {
            serde_json::from_reader(entry).context("its manifest is damaged")
        }
        _ => bail!("it is not a vornik backup; if it is compressed, decompress it first"),
    }
}

/// Fails unless every byte is as it was written.
pub fn verify(file: &mut File) -> Result<()> {
    let covered = file.metadata()?.len().saturating_sub(TRAILER_SIZE);
    file.rewind()?;
    let mut file = BufReader::with_capacity(BUFFER_SIZE, file);
    let mut summed = Summed::new(io::sink());
    io::copy(&mut file.by_ref().take(covered), &mut summed)?;
    let mut found = Vec::new();
    file.take(TRAILER_SIZE).read_to_end(&mut found)?;
    ensure!(
        found == summed.trailer()?,
        "it is truncated or corrupt: its checksum does not match"
    );
    Ok(())
}

/// Keeps a checksum of all that passes.
pub(super) struct Summed<W> {
    inner: W,
    sum: Sha256,
}

impl<W: Write> Summed<W> {
    pub(super) fn new(inner: W) -> Self {
        let sum = Sha256::new();
        Self { inner, sum }
    }

    /// Ends the file.
    pub(super) fn seal(mut self) -> io::Result<()> {
        let trailer = self.trailer()?;
        self.inner.write_all(&trailer)?;
        self.inner.flush()
    }

    fn trailer(&self) -> io::Result<Vec<u8>> {
        let line = hex::encode(self.sum.clone().finalize()) + "\n";
        let mut trailer = Builder::new(Vec::new());
        let mut header = header(EntryType::Regular, 0o600, 0, line.len() as u64);
        trailer.append_data(&mut header, CHECKSUM, line.as_bytes())?;
        trailer.into_inner()
    }
}

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.sum.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Names no owner, since the restoring machine has its own.
pub(super) fn header(kind: EntryType, mode: u32, modified: i64, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode & 0o777);
    header.set_mtime(modified.try_into().unwrap_or(0));
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}
