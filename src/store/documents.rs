//! The text that was extracted from a project's files, by page.

use std::time::Instant;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Artifact, Page, PageRequest, ProjectStore, Scope, Time,
    db::{self, Json, Tx},
    new_id,
    paging::Listing,
};
use crate::refusal::Refusal;

/// About 256 KiB of text.
const PAGES_PER_INSERT: usize = 64;
const CHUNKS_PER_DELETE: i64 = 200;
/// On SQLite, a document with more text is stored in several transactions. A note never has more.
const MAX_TEXT_BYTES_PER_TRANSACTION: usize = 2 << 20;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    sqlx::Type,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DocumentKind {
    /// From a PDF, a book, a table or any other file that is mostly words.
    Text,
    Image,
    Audio,
    Video,
    /// Written straight into memory. It has no file.
    Note,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Document {
    pub id: String,
    pub project: String,
    pub name: String,
    /// The SHA-256 of the file, in hexadecimal.
    pub content_hash: String,
    /// The first file that had this content. It may have been deleted since.
    pub artifact_id: Option<String>,
    pub kind: DocumentKind,
    /// Zero for an image without words. A page may be blank.
    pub page_count: i64,
    /// What of the file could not be read, and why.
    pub omission: Option<String>,
    /// The artifacts that hold a video's frames, or a smaller copy of an image.
    #[sqlx(try_from = "Json<Vec<String>>")]
    pub picture_ids: Vec<String>,
    pub created_at: Time,
}

#[derive(Clone, Copy)]
pub struct NewDocument<'a> {
    pub name: &'a str,
    pub content_hash: &'a str,
    pub artifact_id: Option<&'a str>,
    pub kind: DocumentKind,
    pub pages: &'a [String],
    pub omission: Option<&'a str>,
    pub picture_ids: &'a [String],
}

/// A file's document, or why it has none.
pub type Extraction = Result<Document, String>;

impl ProjectStore<'_> {
    /// If the project has a document with this hash already, returns that one and adds nothing.
    pub async fn add_document(self, new: NewDocument<'_>) -> Result<Document> {
        let text_bytes: usize = new.pages.iter().map(String::len).sum();
        let mut draft_id = None;
        if text_bytes > MAX_TEXT_BYTES_PER_TRANSACTION && self.store.postgres().is_none() {
            draft_id = Some(self.add_draft(new).await?);
        }
        let id = new_id("doc");
        let mut tx = self.store.begin().await?;
        // Memory takes documents in order, and would pass over one that committed late.
        tx.lock("documents").await?;
        let seq = self.insert_document_row(&mut tx, &id, new).await?;
        match (seq, &draft_id) {
            (Some(seq), Some(draft_id)) => publish_draft(&mut tx, draft_id, seq, new).await?,
            (Some(_), None) => {
                for (first_page, pages) in split_into_batches(new.pages) {
                    insert_pages(&mut tx, &id, first_page, pages).await?;
                }
            }
            (None, _) => {}
        }
        let document: Document = db::query_as(BY_HASH)
            .bind(self.project)
            .bind(new.content_hash)
            .fetch_one(&mut *tx)
            .await?;
        tx.commit().await?;
        match (seq, draft_id) {
            (Some(_), _) => self.store.wakeups.documents.send(()),
            (None, Some(draft_id)) => self.delete_document(&draft_id).await?,
            (None, None) => {}
        }
        Ok(document)
    }

    /// Stores the pages in short transactions, under a document whose `page_count` is 0, so that
    /// it is not indexed. Replaces the draft of an interrupted attempt. Returns the draft's id.
    async fn add_draft(self, new: NewDocument<'_>) -> Result<String> {
        let draft = NewDocument {
            content_hash: &format!("draft-{}", new.content_hash),
            pages: &[],
            omission: Some("its text is still being stored, or storing it was interrupted"),
            picture_ids: &[],
            ..new
        };
        if let Some(interrupted) = self.document_by_hash(draft.content_hash).await? {
            self.delete_document(&interrupted.id).await?;
        }
        let id = new_id("doc");
        let mut tx = self.store.begin().await?;
        self.insert_document_row(&mut tx, &id, draft).await?;
        tx.commit().await?;
        for (first_page, pages) in split_into_batches(new.pages) {
            let started_at = Instant::now();
            let mut tx = self.store.begin().await?;
            insert_pages(&mut tx, &id, first_page, pages).await?;
            tx.commit().await?;
            self.store.pause_after_batch(started_at).await;
        }
        Ok(id)
    }

    /// Returns the row's `seq`, or None if the project has a document with this hash already.
    async fn insert_document_row(
        self,
        tx: &mut Tx,
        id: &str,
        new: NewDocument<'_>,
    ) -> Result<Option<i64>> {
        Ok(db::query_scalar(
            "INSERT INTO documents (id, project, name, content_hash, artifact_id, kind, page_count,
                                    omission, picture_ids, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
             ON CONFLICT (project, content_hash) DO NOTHING RETURNING seq",
        )
        .bind(id)
        .bind(self.project)
        .bind(new.name)
        .bind(new.content_hash)
        .bind(new.artifact_id)
        .bind(new.kind)
        .bind(new.pages.len() as i64)
        .bind(new.omission)
        .bind(Json(new.picture_ids))
        .bind(Time::now())
        .fetch_optional(&mut **tx)
        .await?)
    }

    pub async fn document(self, id: &str) -> Result<Document> {
        db::query_as("SELECT * FROM documents WHERE project = $1 AND id = $2")
            .bind(self.project)
            .bind(id)
            .fetch_optional(&self.store.pool)
            .await?
            .ok_or_else(|| Refusal::NotFound(format!("there is no document `{id}`")).into())
    }

    pub async fn documents(self, page: PageRequest) -> Result<Page<Document>> {
        Listing::new(
            "SELECT * FROM documents",
            &Scope::Projects(vec![self.project.into()]),
        )
        .page(self.store, page)
        .await
    }

    pub async fn document_by_hash(self, content_hash: &str) -> Result<Option<Document>> {
        Ok(db::query_as(BY_HASH)
            .bind(self.project)
            .bind(content_hash)
            .fetch_optional(&self.store.pool)
            .await?)
    }

    /// At most `count` pages from `first` on, each with its number. Numbers start at 1.
    pub async fn document_pages(
        self,
        id: &str,
        first: i64,
        count: i64,
    ) -> Result<Vec<(i64, String)>> {
        Ok(db::query_as(
            "SELECT page, text FROM document_pages JOIN documents ON documents.id = document_id
             WHERE project = $1 AND document_id = $2 AND page >= $3 ORDER BY page LIMIT $4",
        )
        .bind(self.project)
        .bind(id)
        .bind(first)
        .bind(count)
        .fetch_all(&self.store.pool)
        .await?)
    }

    /// Its file is extracted again if it is attached again.
    pub async fn delete_document(self, id: &str) -> Result<()> {
        // Unpublished first, so that an interrupted deletion leaves nothing that passes as complete.
        let mut tx = self.store.begin().await?;
        let unpublish = db::query(
            "UPDATE documents SET content_hash = 'deleted-' || id, page_count = 0,
                 omission = 'its deletion was interrupted; forget it again'
             WHERE project = $1 AND id = $2",
        );
        let unpublished = unpublish
            .bind(self.project)
            .bind(id)
            .execute(&mut *tx)
            .await?;
        if unpublished.rows_affected() == 0 {
            return Ok(());
        }
        let delete = db::query("DELETE FROM extractions WHERE document_id = $1");
        delete.bind(id).execute(&mut *tx).await?;
        tx.commit().await?;
        self.delete_chunks(id).await?;
        db::query("DELETE FROM documents WHERE project = $1 AND id = $2")
            .bind(self.project)
            .bind(id)
            .execute(&self.store.pool)
            .await?;
        self.store.wakeups.forgotten.send(self.project.into());
        Ok(())
    }

    /// Deletes a document's chunks in batches. A cascade would delete them all in one statement.
    async fn delete_chunks(self, document_id: &str) -> Result<()> {
        loop {
            let started_at = Instant::now();
            let deleted = db::query(
                "DELETE FROM chunks WHERE project = $1
                 AND id IN (SELECT id FROM chunks WHERE document_id = $2 LIMIT $3)",
            )
            .bind(self.project)
            .bind(document_id)
            .bind(CHUNKS_PER_DELETE)
            .execute(&self.store.pool)
            .await?;
            if (deleted.rows_affected() as i64) < CHUNKS_PER_DELETE {
                return Ok(());
            }
            self.store.pause_after_batch(started_at).await;
        }
    }

    /// What came of the last attempt, and whether another would end the same way.
    pub async fn extraction(self, artifact: &Artifact) -> Result<Option<(Extraction, bool)>> {
        let row: Option<(Option<String>, Option<String>, i64)> = db::query_as(
            "SELECT document_id, failure, is_final FROM extractions WHERE artifact_id = $1",
        )
        .bind(&artifact.id)
        .fetch_optional(&self.store.pool)
        .await?;
        Ok(match row {
            Some((Some(id), ..)) => Some((Ok(self.document(&id).await?), true)),
            Some((None, failure, is_final)) => failure.map(|cause| (Err(cause), is_final != 0)),
            None => None,
        })
    }

    /// Does nothing for a file that was deleted in the meantime.
    pub async fn record_extraction(
        self,
        artifact: &Artifact,
        outcome: &Extraction,
        is_final: bool,
    ) -> Result<()> {
        db::query(
            "INSERT INTO extractions (artifact_id, document_id, failure, is_final)
             SELECT id, $2, $3, $4 FROM artifacts WHERE id = $1 /*postgres FOR KEY SHARE*/
             ON CONFLICT (artifact_id) DO UPDATE SET document_id = $2, failure = $3, is_final = $4",
        )
        .bind(&artifact.id)
        .bind(outcome.as_ref().ok().map(|document| &document.id))
        .bind(outcome.as_ref().err())
        .bind(i64::from(is_final))
        .execute(&self.store.pool)
        .await?;
        Ok(())
    }
}

/// Returns each batch with the number of its first page.
fn split_into_batches(pages: &[String]) -> impl Iterator<Item = (i64, &[String])> {
    (1..)
        .step_by(PAGES_PER_INSERT)
        .zip(pages.chunks(PAGES_PER_INSERT))
}

async fn insert_pages(tx: &mut Tx, id: &str, first_page: i64, pages: &[String]) -> Result<()> {
    db::QueryBuilder::new("INSERT INTO document_pages (document_id, page, text) ")
        .push_values((first_page..).zip(pages), |mut row, (page, text)| {
            row.push_bind(id).push_bind(page).push_bind(text);
        })
        .build()
        .execute(&mut **tx)
        .await?;
    Ok(())
}

/// Makes the draft replace the empty row `seq`, since indexing may have passed the draft's own.
async fn publish_draft(tx: &mut Tx, draft_id: &str, seq: i64, new: NewDocument<'_>) -> Result<()> {
    db::query("DELETE FROM documents WHERE seq = $1")
        .bind(seq)
        .execute(&mut **tx)
        .await?;
    db::query(
        "UPDATE documents SET seq = $2, content_hash = $3, page_count = $4, omission = $5,
                              picture_ids = $6
         WHERE id = $1",
    )
    .bind(draft_id)
    .bind(seq)
    .bind(new.content_hash)
    .bind(new.pages.len() as i64)
    .bind(new.omission)
    .bind(Json(new.picture_ids))
    .execute(&mut **tx)
    .await?;
    Ok(())
}

const BY_HASH: &str = "SELECT * FROM documents WHERE project = $1 AND content_hash = $2";
