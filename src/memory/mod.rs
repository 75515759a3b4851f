//! A project's memory: its documents and notes, cut into passages and searched. Knows no agent.

mod cutting;
mod embedder;
mod health;
mod indexing;
mod search;
mod terms;
mod vectors;

use std::sync::Arc;

use anyhow::{Result, bail};
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

pub use self::{
    health::Health,
    indexing::index_some_terms,
    search::{Found, Tier},
};
use crate::{
    artifact::Artifacts,
    config::Live,
    refusal::Refusal,
    store::{Document, DocumentKind, NewDocument, Store},
    syntax::Size,
};

const LONGEST_NOTE: Size = Size::mib(1);
const NOTE_PAGE_BYTES: usize = 16 << 10;
const NOTE_NAME_CHARACTERS: usize = 60;

#[derive(Clone)]
pub struct Memory {
    store: Store,
    live: Live,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    vectors: vectors::Cache,
    /// Held while a batch of pages is cut or of terms indexed.
    indexing: Mutex<()>,
}

impl Memory {
    pub fn new(store: Store, live: Live) -> Self {
        Self {
            store,
            live,
            shared: Arc::default(),
        }
    }

    /// Saving the same text again gives the same note.
    pub async fn save(&self, project: &str, content: &str) -> Result<Document> {
        let content = content.trim();
        if content.is_empty() {
            bail!(Refusal::Invalid("the note is empty".into()));
        }
        if content.len() as u64 > LONGEST_NOTE.0 {
            bail!(Refusal::TooLarge(format!(
                "the note is over {LONGEST_NOTE}; attach it as a file"
            )));
        }
        let opening: String = content
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(NOTE_NAME_CHARACTERS)
            .collect();
        let pages: Vec<String> = cutting::cut(content, NOTE_PAGE_BYTES, 0)
            .map(str::to_owned)
            .collect();
        let note = NewDocument {
            name: &format!("Note: {opening}"),
            content_hash: &format!("note-{}", hex::encode(Sha256::digest(content))),
            artifact_id: None,
            kind: DocumentKind::Note,
            pages: &pages,
            omission: None,
            picture_ids: &[],
        };
        self.store.project(project).add_document(note).await
    }

    /// Deletes a document's text, pictures, passages and vectors. The file it came from stays an artifact.
    pub async fn forget(
        &self,
        artifacts: &Artifacts,
        project: &str,
        document_id: &str,
    ) -> Result<Document> {
        let document = self.store.project(project).document(document_id).await?;
        artifacts.delete_document(&document).await?;
        self.shared.vectors.evict(project);
        Ok(document)
    }
}
