//! Detects a SQLite file that was deleted or truncated, before SQLite initializes it again.

use std::{fs, io::ErrorKind, path::Path};

use anyhow::{Context, Result, bail};

use super::{FILE, WAL_FILE};
use crate::state_dir::StateDir;

/// The first page holds only the schema, so a file of this size has no table.
const PAGE_BYTES: u64 = 4096;

/// Fails if the database has no content while `state` holds data that depends on it. Writes nothing.
pub fn ensure_sqlite_file_present(state: &StateDir) -> Result<()> {
    let (database, wal) = (state.root().join(FILE), state.root().join(WAL_FILE));
    let Some(problem) = describe_empty_sqlite_file(state)? else {
        return Ok(());
    };
    let has_wal = has_wal(state)?;
    let Some(file) = has_wal.then_some(wal).or_else(|| state.find_data_file()) else {
        return Ok(());
    };
    bail!(
        "{} {problem}, but {} belongs to an existing install; put the database back, or move the \
         state directory aside and run `vornikctl restore`; if the install uses PostgreSQL, pass \
         --database-url; for a new install, use another --state",
        database.display(),
        file.display()
    )
}

/// Returns None if the database has content.
pub fn describe_empty_sqlite_file(state: &StateDir) -> Result<Option<&'static str>> {
    Ok(match get_size(&state.root().join(FILE))? {
        None => Some("is missing"),
        Some(0) => Some("is empty"),
        Some(..=PAGE_BYTES) if !has_wal(state)? => Some("has no tables"),
        Some(_) => None,
    })
}

fn has_wal(state: &StateDir) -> Result<bool> {
    Ok(get_size(&state.root().join(WAL_FILE))?.is_some_and(|bytes| bytes > 0))
}

/// Returns None if `path` does not exist.
fn get_size(path: &Path) -> Result<Option<u64>> {
    match fs::metadata(path) {
        Ok(metadata) => Ok(Some(metadata.len())),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(error) => Err(error).with_context(|| format!("cannot open {}", path.display())),
    }
}
