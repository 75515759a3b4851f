//! Nearest vectors by a plain scan. Each dimension is a byte, so 100,000 passages take tens of
//! megabytes, and only while the project is being searched. With pgvector, PostgreSQL scans.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::store::{EmbeddingSpace, Store};

const KEPT_FOR: Duration = Duration::from_mins(10);
const LOADED_AT_ONCE: i64 = 2000;

/// Scaled so that the largest component fills a signed byte. The direction is all that matters.
pub(super) fn quantise(vector: &[f32]) -> Vec<u8> {
    let largest = vector
        .iter()
        .fold(f32::MIN_POSITIVE, |largest, x| largest.max(x.abs()));
    vector
        .iter()
        .map(|x| ((x / largest * 127.0).round() as i8).cast_unsigned())
        .collect()
}

#[derive(Default)]
pub(super) struct Cache(Arc<Mutex<HashMap<String, Kept>>>);

#[derive(Default)]
struct Kept {
    matrix: Arc<tokio::sync::Mutex<Matrix>>,
    expiry: Option<AbortOnDropHandle<()>>,
}

#[derive(Default)]
struct Matrix {
    space: (String, usize),
    chunks: Vec<i64>,
    lengths: Vec<f32>,
    components: Vec<u8>,
}

impl Cache {
    /// The project's chunks that are closest to `query`, closest first.
    pub(super) async fn nearest(
        &self,
        store: &Store,
        project: &str,
        space: &EmbeddingSpace,
        query: Vec<u8>,
        limit: usize,
    ) -> Result<Vec<i64>> {
        anyhow::ensure!(
            space.dimensions == query.len() as i64,
            "the model's vectors have changed size"
        );
        if store.has_pgvector().await? {
            let own = store.project(project);
            return own.nearest_chunks(&space.model, &query, limit as i64).await;
        }
        let mut matrix = self.keep(project).lock_owned().await;
        let wanted = (space.model.clone(), query.len());
        if matrix.space != wanted {
            *matrix = Matrix {
                space: wanted,
                ..Matrix::default()
            };
        }
        loop {
            let last = matrix.chunks.last().copied().unwrap_or(0);
            let rows = store
                .project(project)
                .embeddings_after(&space.model, last, LOADED_AT_ONCE)
                .await?;
            for (chunk, vector) in &rows {
                anyhow::ensure!(
                    vector.len() == query.len(),
                    "the model's vectors have changed size"
                );
                matrix.chunks.push(*chunk);
                matrix
                    .lengths
                    .push((dot(vector, vector) as f32).sqrt().max(1.0));
                matrix.components.extend(vector);
            }
            if rows.len() < LOADED_AT_ONCE as usize {
                return Ok(
                    tokio::task::spawn_blocking(move || matrix.nearest(&query, limit)).await?,
                );
            }
        }
    }

    pub(super) fn evict(&self, project: &str) {
        self.0.lock().remove(project);
    }

    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }

    fn keep(&self, project: &str) -> Arc<tokio::sync::Mutex<Matrix>> {
        let (all, name) = (self.0.clone(), project.to_owned());
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(KEPT_FOR).await;
            all.lock().remove(&name);
        });
        let mut all = self.0.lock();
        let kept = all.entry(project.into()).or_default();
        kept.expiry = Some(AbortOnDropHandle::new(expiry));
        kept.matrix.clone()
    }
}

impl Matrix {
    fn nearest(&self, query: &[u8], limit: usize) -> Vec<i64> {
        let rows = self
            .components
            .chunks_exact(query.len())
            .zip(&self.lengths)
            .zip(&self.chunks);
        let mut scored: Vec<(f32, i64)> = rows
            .map(|((row, length), chunk)| (dot(row, query) as f32 / length, *chunk))
            .collect();
        let closer = |a: &(f32, i64), b: &(f32, i64)| b.0.total_cmp(&a.0);
        if scored.len() > limit {
            scored.select_nth_unstable_by(limit, closer);
            scored.truncate(limit);
        }
        scored.sort_by(closer);
        scored.into_iter().map(|(_, chunk)| chunk).collect()
    }
}

fn dot(a: &[u8], b: &[u8]) -> i32 {
    a.iter()
        .zip(b)
        .map(|(a, b)| i32::from(a.cast_signed()) * i32::from(b.cast_signed()))
        .sum()
}
