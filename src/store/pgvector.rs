//! Nearest vectors by pgvector, where the server has it.
//!
//! It adds one column, which PostgreSQL works out from the stored bytes. So the extension can come
//! and go, and nothing is embedded again.

use anyhow::Result;

use super::{ProjectStore, Store, db};

impl Store {
    pub async fn has_pgvector(&self) -> Result<bool> {
        let has_column = "SELECT EXISTS (SELECT 1 FROM pg_attribute
                                         WHERE attrelid = to_regclass('embeddings') AND attname = 'direction')";
        Ok(self.postgres().is_some() && db::query_scalar(has_column).fetch_one(&self.pool).await?)
    }

    pub(super) async fn use_pgvector(&self) -> Result<()> {
        if self.has_pgvector().await? {
            return Ok(());
        }
        let mut tx = self.begin().await?;
        tx.lock("pgvector").await?;
        // Kept in the row, since a scan would otherwise fetch each long vector from another table.
        tx.run_script(
            "CREATE EXTENSION IF NOT EXISTS vector;
             ALTER TABLE embeddings ADD COLUMN IF NOT EXISTS direction halfvec
                 GENERATED ALWAYS AS (components(vector)::halfvec) STORED;
             ALTER TABLE embeddings ALTER COLUMN direction SET STORAGE MAIN",
        )
        .await?;
        Ok(tx.commit().await?)
    }
}

impl ProjectStore<'_> {
    /// The closest first. Needs [`Store::has_pgvector`].
    pub async fn nearest_chunks(self, model: &str, vector: &[u8], limit: i64) -> Result<Vec<i64>> {
        Ok(db::query_scalar(
            "SELECT chunk_id FROM embeddings WHERE model = $1 AND project = $2
             ORDER BY direction <=> (SELECT components($3)::halfvec) LIMIT $4",
        )
        .bind(model)
        .bind(self.project)
        .bind(vector)
        .bind(limit)
        .fetch_all(&self.store.pool)
        .await?)
    }
}
