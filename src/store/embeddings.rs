//! The vectors of memory's chunks, kept apart by the model that made them.

use anyhow::Result;

use super::{ProjectStore, Store, Time, db};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct EmbeddingSpace {
    pub model: String,
    pub dimensions: i64,
    /// Chunks are embedded in order; this is the last.
    pub embedded_through: i64,
    /// It has caught up once, and so is the one that searches use.
    pub is_established: bool,
    /// When another model took over.
    pub replaced_at: Option<Time>,
}

impl Store {
    pub async fn embedding_spaces(&self) -> Result<Vec<EmbeddingSpace>> {
        Ok(db::query_as(
            "SELECT model, dimensions, embedded_through, is_established <> 0 AS is_established, replaced_at
             FROM embedding_spaces",
        )
        .fetch_all(&self.pool)
        .await?)
    }

    /// Stores vectors, each with its chunk's id, along with how far their space has come.
    /// Does nothing unless it still stands at `after`: another node may have moved it.
    pub async fn add_embeddings(
        &self,
        space: &EmbeddingSpace,
        after: i64,
        vectors: &[(i64, Vec<u8>)],
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let advanced = db::query(match after {
            0 => {
                "INSERT INTO embedding_spaces (model, dimensions, embedded_through, is_established)
                 VALUES ($1, $2, $3, 0)
                 ON CONFLICT (model) DO UPDATE SET embedded_through = $3
                 WHERE embedding_spaces.dimensions = $2 AND embedding_spaces.embedded_through = $4"
            }
            _ => {
                "UPDATE embedding_spaces SET embedded_through = $3
                 WHERE model = $1 AND dimensions = $2 AND embedded_through = $4"
            }
        })
        .bind(&space.model)
        .bind(space.dimensions)
        .bind(space.embedded_through)
        .bind(after)
        .execute(&mut *tx)
        .await?;
        if advanced.rows_affected() == 0 {
            return Ok(());
        }
        for (chunk, vector) in vectors {
            db::query(
                "INSERT INTO embeddings (chunk_id, model, project, vector)
                 SELECT id, $2, project, $3 FROM chunks WHERE id = $1 /*postgres FOR KEY SHARE*/",
            )
            .bind(chunk)
            .bind(&space.model)
            .bind(vector)
            .execute(&mut *tx)
            .await?;
        }
        Ok(tx.commit().await?)
    }

    /// Makes this model's vectors the ones in use, and marks the others as replaced.
    pub async fn establish_space(&self, model: &str) -> Result<()> {
        db::query(
            "UPDATE embedding_spaces SET is_established = CASE WHEN model = $1 THEN 1 ELSE 0 END,
                 replaced_at = CASE WHEN model = $1 THEN NULL ELSE COALESCE(replaced_at, $2) END",
        )
        .bind(model)
        .bind(Time::now())
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// A little at a time, so that chat never waits long for the database. The space is first set
    /// back to its start, which keeps one that is half deleted from passing as whole.
    pub async fn delete_space(&self, model: &str) -> Result<()> {
        let run = |statement: &'static str| db::query(statement).bind(model).execute(&self.pool);
        run(
            "UPDATE embedding_spaces SET is_established = 0, embedded_through = 0, dimensions = 0
             WHERE model = $1",
        )
        .await?;
        let some = "DELETE FROM embeddings WHERE model = $1
                    AND chunk_id IN (SELECT chunk_id FROM embeddings WHERE model = $1 LIMIT 1000)";
        while run(some).await?.rows_affected() > 0 {}
        run("DELETE FROM embedding_spaces WHERE model = $1").await?;
        Ok(())
    }

    pub async fn count_chunks_after(&self, id: i64) -> Result<i64> {
        Ok(
            db::query_scalar("SELECT COUNT(*) FROM chunks WHERE id > $1")
                .bind(id)
                .fetch_one(&self.pool)
                .await?,
        )
    }
}

impl ProjectStore<'_> {
    pub async fn embeddings_after(
        self,
        model: &str,
        chunk: i64,
        limit: i64,
    ) -> Result<Vec<(i64, Vec<u8>)>> {
        Ok(db::query_as(
            "SELECT chunk_id, vector FROM embeddings WHERE model = $1 AND project = $2 AND chunk_id > $3
             ORDER BY chunk_id LIMIT $4",
        )
        .bind(model)
        .bind(self.project)
        .bind(chunk)
        .bind(limit)
        .fetch_all(&self.store.pool)
        .await?)
    }

    pub async fn count_chunks_after(self, id: i64) -> Result<i64> {
        Ok(
            db::query_scalar("SELECT COUNT(*) FROM chunks WHERE project = $1 AND id > $2")
                .bind(self.project)
                .bind(id)
                .fetch_one(&self.store.pool)
                .await?,
        )
    }
}
