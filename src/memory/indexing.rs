//! Pages become chunks, and chunks get terms and vectors. Each stage goes on from where the store
//! says it stands, so a restart loses nothing.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::MutexGuard;

use super::{
    Memory, cutting,
    embedder::{Answered, Target},
    terms,
};
use crate::{
    backoff::persist,
    cpu::offload_work,
    store::{Chunk, EmbeddingSpace, Lease, NewChunk, Store, Time, woken},
};

/// About 250 tokens, which every embedding model reads whole.
const CHUNK_BYTES: usize = 1000;
const OVERLAP_BYTES: usize = 120;
/// Small batches, so that chat never waits long for the database.
const PAGES_AT_ONCE: i64 = 8;
const TERMS_AT_ONCE: i64 = 100;
const VECTORS_AT_ONCE: i64 = 32;
const BATCH_TIMEOUT: Duration = Duration::from_mins(2);
/// How long a replaced model's vectors are kept, so that a return to it embeds nothing again.
const REPLACED_SPACE_TTL: Duration = Duration::from_hours(24);

/// When the embedding loop continues.
enum NextBatch {
    Immediately,
    /// At the next new chunk, or at this time if there is one.
    Later(Option<Time>),
}

impl Memory {
    /// Keeps the indexes up with the documents, until it is dropped.
    pub async fn run(self) {
        let mut documents = self.store.wakeups.documents.subscribe();
        let words = async {
            loop {
                persist("index memory", || self.index_words()).await;
                woken(&mut documents, |_| true).await;
            }
        };
        let mut forgotten = self.store.wakeups.forgotten.subscribe();
        let cache = async {
            loop {
                match forgotten.recv().await {
                    Some(project) => self.shared.vectors.evict(&project),
                    None => self.shared.vectors.clear(),
                }
            }
        };
        tokio::join!(words, cache, self.follow_embedding_model());
    }

    /// Nobody else, on any node, cuts pages or indexes terms until this is dropped.
    async fn take_turn(&self) -> Result<(MutexGuard<'_, ()>, Lease)> {
        let here = self.shared.indexing.lock().await;
        Ok((here, self.store.lease("memory", "words").await?))
    }

    /// Builds the full-text index again from the passages.
    pub async fn reindex(&self) -> Result<()> {
        let turn = self.take_turn().await?;
        self.store.empty_full_text_index().await?;
        drop(turn);
        self.index_words().await
    }

    /// Returns at once unless this project has something that is not indexed yet.
    pub(super) async fn catch_up(&self, project: &str) -> Result<()> {
        let own = self.store.project(project);
        if own.has_uncut_pages().await?
            || own
                .count_chunks_after(self.store.last_chunk_with_terms().await?)
                .await?
                > 0
        {
            self.index_words().await?;
        }
        Ok(())
    }

    /// Chunks come first: they can be searched by substring even if the full-text index is damaged.
    async fn index_words(&self) -> Result<()> {
        while self.cut_some_pages().await? {}
        while self.index_some_terms().await? {}
        Ok(())
    }

    async fn cut_some_pages(&self) -> Result<bool> {
        let _turn = self.take_turn().await?;
        let started_at = Instant::now();
        let pages = self.store.uncut_pages(PAGES_AT_ONCE).await?;
        if pages.is_empty() {
            return Ok(false);
        }
        let mut chunks = Vec::new();
        for page in &pages {
            let pieces = cutting::cut(&page.text, CHUNK_BYTES, OVERLAP_BYTES);
            let new_chunks = pieces.map(|text| NewChunk {
                page,
                text,
                folded: terms::fold(text),
            });
            offload_work(page.text.len(), || chunks.extend(new_chunks));
        }
        self.store.add_chunks(&chunks, &pages).await?;
        if pages.len() as i64 == PAGES_AT_ONCE {
            self.store.pause_after_batch(started_at).await;
        }
        Ok(true)
    }

    async fn index_some_terms(&self) -> Result<bool> {
        let _turn = self.take_turn().await?;
        let started_at = Instant::now();
        let chunk_count = index_term_batch(&self.store).await?;
        if chunk_count as i64 == TERMS_AT_ONCE {
            self.store.pause_after_batch(started_at).await;
        }
        Ok(chunk_count > 0)
    }

    pub(super) fn target(&self) -> Option<Target> {
        Target::of(&self.live.now().tree.settings.memory)
    }

    async fn follow_embedding_model(&self) {
        let mut live = self.live.clone();
        loop {
            let target = self.target();
            let embed = async {
                let Some(target) = &target else {
                    return std::future::pending().await;
                };
                let (mut chunks, mut live) =
                    (self.store.wakeups.chunks.subscribe(), self.live.clone());
                loop {
                    let next = persist("embed memory", || self.embed_some(target)).await;
                    let NextBatch::Later(deadline) = next else {
                        continue;
                    };
                    let timer =
                        tokio::time::sleep(deadline.map_or(Duration::ZERO, Time::remaining));
                    tokio::select! {
                        () = timer, if deadline.is_some() => {}
                        _ = chunks.recv() => {}
                        () = live.changed(), if self.store.is_shared() => {}
                    }
                }
            };
            let replaced = async {
                while self.target() == target {
                    live.changed().await;
                }
            };
            tokio::select! {
                () = embed => {}
                () = replaced => {}
            }
        }
    }

    async fn embed_some(&self, target: &Target) -> Result<NextBatch> {
        let _lease = self.store.lease("memory", "vectors").await?;
        // A node with an older tree would delete the vectors of the newest one's model.
        if self.store.is_behind(self.live.now().number).await? {
            return Ok(NextBatch::Later(None));
        }
        let spaces = self.store.embedding_spaces().await?;
        let own = spaces.iter().find(|space| space.model == target.model);
        let after = own.map_or(0, |space| space.embedded_through);
        let chunks = self.store.chunks_after(after, VECTORS_AT_ONCE).await?;
        let Some(last) = chunks.last() else {
            return self.replace_other_spaces(target, &spaces).await;
        };
        let (dimensions, vectors) = self.vectors_of(target, &chunks).await?;
        if own.is_some_and(|space| space.dimensions != dimensions) {
            // The cause may be an endpoint that is about to be reverted.
            if let Some(deadline) = self.store.get_grace_deadline().await? {
                log::warn!(
                    "{} now gives vectors of another size; unless that changes, memory is embedded again at {deadline}",
                    target.model
                );
                return Ok(NextBatch::Later(Some(deadline)));
            }
            log::warn!(
                "{} now gives vectors of another size, so memory is embedded again",
                target.model
            );
            self.store.delete_space(&target.model).await?;
            return Ok(NextBatch::Immediately);
        }
        let space = EmbeddingSpace {
            model: target.model.clone(),
            dimensions,
            embedded_through: last.id,
            is_established: false,
            replaced_at: None,
        };
        self.store.add_embeddings(&space, after, &vectors).await?;
        Ok(NextBatch::Immediately)
    }

    /// Once `target` has caught up, makes its vectors the ones in use, and deletes expired spaces.
    async fn replace_other_spaces(
        &self,
        target: &Target,
        spaces: &[EmbeddingSpace],
    ) -> Result<NextBatch> {
        let is_outdated = |space: &EmbeddingSpace| match space.model == target.model {
            true => !space.is_established,
            false => space.replaced_at.is_none(),
        };
        if spaces.iter().any(is_outdated) {
            self.store.establish_space(&target.model).await?;
            return Ok(NextBatch::Immediately);
        }
        let first_expiry = (spaces.iter().filter(|space| space.model != target.model))
            .filter_map(|space| Some((space.replaced_at? + REPLACED_SPACE_TTL, &space.model)))
            .min();
        match first_expiry {
            Some((expires_at, model)) if expires_at <= Time::now() => {
                self.store.delete_space(model).await?;
                Ok(NextBatch::Immediately)
            }
            _ => Ok(NextBatch::Later(first_expiry.map(|(time, _)| time))),
        }
    }

    /// A chunk that the server refuses by itself is left to full-text search, and holds up no other.
    async fn vectors_of(
        &self,
        target: &Target,
        chunks: &[Chunk],
    ) -> Result<(i64, Vec<(i64, Vec<u8>)>)> {
        let blames_input = |error: &anyhow::Error| {
            error
                .downcast_ref()
                .is_some_and(Answered::may_blame_the_input)
        };
        let texts: Vec<&str> = chunks.iter().map(|chunk| chunk.text.as_str()).collect();
        match target.embed(&texts, BATCH_TIMEOUT).await {
            Ok(vectors) => {
                return Ok((
                    vectors[0].len() as i64,
                    chunks.iter().map(|chunk| chunk.id).zip(vectors).collect(),
                ));
            }
            Err(error) if !blames_input(&error) => return Err(error),
            Err(_) => {}
        }
        let mut vectors = Vec::new();
        for chunk in chunks {
            let mut outcome = target.embed_one(&chunk.text, BATCH_TIMEOUT).await;
            if outcome.as_ref().is_err_and(blames_input) {
                // The chunk is at fault only if it fails again just after plain text has worked.
                self.probe(target).await?;
                outcome = target.embed_one(&chunk.text, BATCH_TIMEOUT).await;
            }
            match outcome {
                Ok(vector) => vectors.push((chunk.id, vector)),
                Err(error) if blames_input(&error) => {
                    log::warn!(project = chunk.project; "a passage was not embedded: {error}");
                }
                Err(error) => return Err(error),
            }
        }
        Ok((self.probe(target).await?, vectors))
    }

    /// The size of the model's vectors.
    pub(super) async fn probe(&self, target: &Target) -> Result<i64> {
        Ok(target
            .embed_one("A short sentence.", BATCH_TIMEOUT)
            .await?
            .len() as i64)
    }
}

/// Adds the next few passages to the full-text index. Returns whether there may be more.
pub async fn index_some_terms(store: &Store) -> Result<bool> {
    Ok(index_term_batch(store).await? > 0)
}

/// Returns the number of chunks that it indexed.
async fn index_term_batch(store: &Store) -> Result<usize> {
    let after = store.last_chunk_with_terms().await?;
    let chunks = store.chunks_after(after, TERMS_AT_ONCE).await?;
    if chunks.is_empty() {
        return Ok(0);
    }
    let terms_of = |chunk: &Chunk| {
        let prefix = terms::prefix(&chunk.project);
        (
            chunk.id,
            terms::split(&chunk.folded)
                .into_iter()
                .flat_map(|term| [&prefix, term, " "])
                .collect(),
        )
    };
    let text_bytes = chunks.iter().map(|chunk| chunk.folded.len()).sum();
    let terms = offload_work(text_bytes, || Vec::from_iter(chunks.iter().map(terms_of)));
    store.add_terms(after, &terms).await?;
    Ok(chunks.len())
}
