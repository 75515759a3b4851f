//! Manifests: what each folder holds, and at which of its versions that last changed.

use anyhow::Result;

use super::{
    ProjectStore, Store, Tx,
    db::{self, QueryBuilder},
};

/// A reader at most this many versions behind can catch up from the entries that changed.
pub const FOLDER_HISTORY: i64 = 1000;
const ROWS_AT_ONCE: usize = 500;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
pub enum PathKind {
    File,
    Folder,
    Link,
    /// Deleted, or of a kind that is not kept, such as a FIFO.
    #[default]
    Nothing,
}

#[derive(Debug, Clone, Default, sqlx::FromRow)]
pub struct FolderEntry {
    pub path: String,
    pub kind: PathKind,
    pub mode: i64,
    pub size: i64,
    pub modified_ns: i64,
    /// Left unset in a change, the file keeps the one it has.
    pub mime_type: Option<String>,
    pub blob: Option<String>,
    pub target: Option<String>,
    pub version: i64,
}

impl FolderEntry {
    pub fn deleted(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            ..Self::default()
        }
    }
}

pub struct RecordedChange {
    pub version: i64,
    /// No entry names these any more.
    pub replaced_blobs: Vec<String>,
}

impl ProjectStore<'_> {
    /// Zero if nothing was ever recorded.
    pub async fn folder_version(self, folder: &str) -> Result<i64> {
        let version =
            db::query_scalar("SELECT version FROM folders WHERE name = $1 AND project = $2")
                .bind(folder)
                .bind(self.project)
                .fetch_optional(&self.store.pool)
                .await?;
        Ok(version.unwrap_or(0))
    }

    /// Those that changed after the version `since`, deleted ones among them.
    pub async fn folder_entries(self, folder: &str, since: i64) -> Result<Vec<FolderEntry>> {
        Ok(
            db::query_as("SELECT * FROM folder_entries WHERE folder = $1 AND version > $2")
                .bind(folder)
                .bind(since)
                .fetch_all(&self.store.pool)
                .await?,
        )
    }

    /// Records all of the entries or, if the folder is no longer at the `expected` version, none.
    pub async fn record_change(
        self,
        folder: &str,
        expected: Option<i64>,
        entries: &[FolderEntry],
    ) -> Result<Option<RecordedChange>> {
        let first = jiff::Timestamp::now().as_microsecond();
        let mut tx = self.store.begin().await?;
        // Locks the row, so versions are committed in their order.
        let version: i64 = db::query_scalar(
            "INSERT INTO folders (name, project, version) VALUES ($1, $2, $3)
             ON CONFLICT (name) DO UPDATE SET version = folders.version + 1 RETURNING version",
        )
        .bind(folder)
        .bind(self.project)
        .bind(first)
        .fetch_one(&mut *tx)
        .await?;
        let previous = if version == first { 0 } else { version - 1 };
        if expected.is_some_and(|expected| expected != previous) {
            return Ok(None);
        }
        let mut replaced_blobs = Vec::new();
        for some in entries.chunks(ROWS_AT_ONCE) {
            replaced_blobs.extend(replace(&mut tx, folder, version, some).await?);
        }
        db::query(
            "DELETE FROM folder_entries WHERE folder = $1 AND version = $2 AND kind = 'nothing'",
        )
        .bind(folder)
        .bind(version - 2 * FOLDER_HISTORY)
        .execute(&mut *tx)
        .await?;
        tx.commit().await?;
        Ok(Some(RecordedChange {
            version,
            replaced_blobs,
        }))
    }
}

impl Store {
    /// The names of the folders directly in `parent`, without it.
    pub async fn folders_in(&self, parent: &str) -> Result<Vec<String>> {
        // `0` follows `/`.
        let names: Vec<String> =
            db::query_scalar("SELECT name FROM folders WHERE name > $1 AND name < $2")
                .bind(format!("{parent}/"))
                .bind(format!("{parent}0"))
                .fetch_all(&self.pool)
                .await?;
        Ok(Vec::from_iter(
            names.iter().map(|name| name[parent.len() + 1..].to_owned()),
        ))
    }

    /// Returns the blobs that it named.
    pub async fn remove_folder(&self, folder: &str) -> Result<Vec<String>> {
        let mut tx = self.begin().await?;
        let blobs = db::query_scalar(
            "DELETE FROM folder_entries WHERE folder = $1 AND blob IS NOT NULL RETURNING blob",
        )
        .bind(folder)
        .fetch_all(&mut *tx)
        .await?;
        db::query("DELETE FROM folders WHERE name = $1")
            .bind(folder)
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(blobs)
    }

    /// Those of agents' files and workspaces. There are some only with a bucket.
    pub async fn blobs_of_folders(&self) -> Result<Vec<String>> {
        let blobs = db::query_scalar("SELECT blob FROM folder_entries WHERE blob IS NOT NULL");
        Ok(blobs.fetch_all(&self.pool).await?)
    }

    /// Each with its project.
    pub async fn executions_with_workspaces(&self) -> Result<Vec<(String, String)>> {
        Ok(
            db::query_as("SELECT project, execution FROM tasks WHERE finished_at IS NULL")
                .fetch_all(&self.pool)
                .await?,
        )
    }
}

/// Returns the blobs of the entries that give way.
async fn replace(
    tx: &mut Tx,
    folder: &str,
    version: i64,
    entries: &[FolderEntry],
) -> Result<Vec<String>> {
    let old = QueryBuilder::new("SELECT blob FROM folder_entries WHERE folder = ")
        .push_bind(folder)
        .push(" AND path IN ")
        .push_list(entries.iter().map(|entry| entry.path.clone()))
        .build_query_scalar::<Option<String>>();
    let is_usual = entries.len() == 1 || entries.len() == ROWS_AT_ONCE;
    let old = old.persistent(is_usual).fetch_all(&mut **tx).await?;
    let upsert = QueryBuilder::new(
        "INSERT INTO folder_entries
         (folder, path, folded, kind, mode, size, modified_ns, mime_type, blob, target, version) ",
    )
    .push_values(entries, |mut row, entry| {
        row.push_bind(folder)
            .push_bind(&entry.path)
            .push_bind(entry.path.to_lowercase())
            .push_bind(entry.kind)
            .push_bind(entry.mode)
            .push_bind(entry.size)
            .push_bind(entry.modified_ns)
            .push_bind(&entry.mime_type)
            .push_bind(&entry.blob)
            .push_bind(&entry.target)
            .push_bind(version);
    })
    .push(
        " ON CONFLICT (folder, path) DO UPDATE SET
             kind = excluded.kind, mode = excluded.mode, size = excluded.size,
             modified_ns = excluded.modified_ns, blob = excluded.blob, target = excluded.target,
             version = excluded.version,
             mime_type = CASE WHEN excluded.kind = 'file'
                         THEN COALESCE(excluded.mime_type, folder_entries.mime_type) END",
    )
    .build();
    upsert.persistent(is_usual).execute(&mut **tx).await?;
    Ok(old.into_iter().flatten().collect())
}
