//! The passages of memory, and finding them by a substring.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    ProjectStore, Store,
    db::{self, QueryBuilder},
};

/// Keeps one statement well within the limit on parameters.
const ROWS_PER_INSERT: usize = 1000;

#[derive(sqlx::FromRow)]
pub struct UncutPage {
    pub document_seq: i64,
    pub document_id: String,
    pub project: String,
    pub page: i64,
    pub text: String,
}

pub struct NewChunk<'a> {
    pub page: &'a UncutPage,
    pub text: &'a str,
    pub folded: String,
}

#[derive(sqlx::FromRow)]
pub struct Chunk {
    pub id: i64,
    pub project: String,
    pub text: String,
    pub folded: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Passage {
    #[serde(skip)]
    pub id: i64,
    /// The name of the file or note.
    pub source: String,
    pub document_id: String,
    pub page: i64,
    pub text: String,
}

impl Store {
    pub async fn uncut_pages(&self, limit: i64) -> Result<Vec<UncutPage>> {
        Ok(db::query_as(
            "SELECT seq AS document_seq, document_id, project, document_pages.page, text
             FROM chunking CROSS JOIN documents CROSS JOIN document_pages
             WHERE seq >= chunking.document_seq AND document_id = documents.id AND page_count > 0
               AND document_pages.page > CASE WHEN seq = chunking.document_seq THEN chunking.page ELSE 0 END
             ORDER BY seq, document_pages.page LIMIT $1",
        )
        .bind(limit)
        .fetch_all(&self.pool)
        .await?)
    }

    /// Does nothing if another node has cut any of `pages`. Chunks of a document that was forgotten
    /// in the meantime are dropped.
    pub async fn add_chunks(&self, chunks: &[NewChunk<'_>], pages: &[UncutPage]) -> Result<()> {
        let (Some(first), Some(last)) = (pages.first(), pages.last()) else {
            return Ok(());
        };
        let mut tx = self.begin().await?;
        // First, so that this row's lock has chunks commit in the order of their ids.
        let advanced = db::query(
            "UPDATE chunking SET document_seq = $3, page = $4 WHERE (document_seq, page) < ($1, $2)",
        )
        .bind(first.document_seq)
        .bind(first.page)
        .bind(last.document_seq)
        .bind(last.page)
        .execute(&mut *tx)
        .await?;
        if advanced.rows_affected() == 0 {
            return Ok(());
        }
        for batch in chunks.chunks(ROWS_PER_INSERT) {
            let into_chunks = ") INSERT INTO chunks (project, document_id, page, folded, text)
                SELECT * FROM cut WHERE EXISTS (
                    SELECT 1 FROM documents WHERE id = cut.document_id /*postgres FOR KEY SHARE*/
                )";
            QueryBuilder::new("WITH cut (project, document_id, page, folded, text) AS (")
                .push_values(batch, |mut row, NewChunk { page, text, folded }| {
                    row.push_bind(&page.project)
                        .push_bind(&page.document_id)
                        .push_bind(page.page)
                        .push_bind(folded)
                        .push_bind(*text);
                })
                .push(into_chunks)
                .build()
                .persistent(false)
                .execute(&mut *tx)
                .await?;
        }
        tx.commit().await?;
        self.wakeups.chunks.send(());
        Ok(())
    }

    pub async fn chunks_after(&self, id: i64, limit: i64) -> Result<Vec<Chunk>> {
        Ok(db::query_as(
            "SELECT id, project, text, folded FROM chunks WHERE id > $1 ORDER BY id LIMIT $2",
        )
        .bind(id)
        .bind(limit)
        .fetch_all(&self.pool)
        .await?)
    }
}

impl ProjectStore<'_> {
    pub async fn has_uncut_pages(self) -> Result<bool> {
        Ok(db::query_scalar(
            "SELECT EXISTS (SELECT 1 FROM chunking CROSS JOIN documents
                            WHERE project = $1 AND seq >= document_seq
                              AND page_count > CASE WHEN seq = document_seq THEN page ELSE 0 END)",
        )
        .bind(self.project)
        .fetch_one(&self.store.pool)
        .await?)
    }

    /// Newest first.
    pub async fn chunks_containing(self, folded: &str, limit: i64) -> Result<Vec<i64>> {
        Ok(db::query_scalar(
            "SELECT id FROM chunks WHERE project = $1 AND folded LIKE $2 ESCAPE '!'
             ORDER BY id DESC LIMIT $3",
        )
        .bind(self.project)
        .bind(db::containing(folded))
        .bind(limit)
        .fetch_all(&self.store.pool)
        .await?)
    }

    /// In the order of `ids`, without those that are gone.
    pub async fn passages(self, ids: &[i64]) -> Result<Vec<Passage>> {
        let mut passages = Vec::new();
        for id in ids {
            let passage = db::query_as(
                "SELECT chunks.id, name AS source, document_id, page, text
                 FROM chunks JOIN documents ON documents.id = document_id WHERE chunks.id = $1 AND chunks.project = $2",
            );
            passages.extend(
                passage
                    .bind(id)
                    .bind(self.project)
                    .fetch_optional(&self.store.pool)
                    .await?,
            );
        }
        Ok(passages)
    }
}
