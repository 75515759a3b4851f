//! What becomes of an attached file: its document, whether it is staged, and what a model is told.

use std::sync::Arc;

use anyhow::Result;
use tokio::io::AsyncReadExt;

use super::{
    documents::InProgress,
    job::Workshop,
    kind::{self, FileKind, SIGNATURE_BYTES},
};
use crate::{
    artifact::Artifacts,
    config::{Live, Tree},
    guard::Guard,
    model::Image,
    sandbox::{Sandbox, wire::Failure},
    store::{self, Artifact, Document, DocumentKind, Store},
    syntax::Size,
};

/// Above this, a document is not staged even for a workflow that asks for its inputs.
const LARGEST_RAW_DOCUMENT: Size = Size::mib(8);
/// Bytes of text that are quoted: from one file at most, and from all of a message's together.
const OPENING: usize = 2000;
const ALL_OPENINGS: usize = 16_000;
/// A book's first pages may be blank.
const OPENING_PAGES: i64 = 5;

#[derive(Clone)]
pub struct Attachments {
    pub(super) store: Store,
    pub(super) live: Live,
    pub(super) artifacts: Artifacts,
    pub(super) sandbox: Sandbox,
    guard: Guard,
    pub(super) in_progress: Arc<InProgress>,
}

pub(super) struct Identified {
    pub artifact: Artifact,
    /// Set for an image that a model can be sent as it is.
    pub viewable_as: Option<&'static str>,
}

pub struct Attached {
    file: Identified,
    /// None for a kind of file that is not extracted.
    extraction: Option<Result<Document, Failure>>,
}

impl Attached {
    pub fn artifact(&self) -> &Artifact {
        &self.file.artifact
    }

    /// A document's text stands in for its file. Nothing stands in for any other file.
    pub fn is_staged(&self, raw_is_required: bool) -> bool {
        let fits = self.artifact().size as u64 <= LARGEST_RAW_DOCUMENT.0;
        (self.document()).is_none_or(|it| it.kind != DocumentKind::Text || raw_is_required && fits)
    }

    /// Why it has no document, though its kind of file gets one.
    pub fn failure(&self) -> Option<&str> {
        Some(&self.extraction.as_ref()?.as_ref().err()?.message)
    }

    /// What its document lacks, and why.
    pub fn omission(&self) -> Option<&str> {
        self.document()?.omission.as_deref()
    }

    fn document(&self) -> Option<&Document> {
        self.extraction.as_ref()?.as_ref().ok()
    }
}

impl Attachments {
    pub fn new(
        store: Store,
        live: Live,
        artifacts: Artifacts,
        sandbox: Sandbox,
        guard: Guard,
    ) -> Self {
        Self {
            store,
            live,
            artifacts,
            sandbox,
            guard,
            in_progress: Arc::default(),
        }
    }

    /// Extracts the file, unless that has been done.
    pub async fn read(&self, artifact: Artifact) -> Result<Attached> {
        let mut start = Vec::new();
        let content = self.artifacts.open(&artifact).await?;
        (content.take(SIGNATURE_BYTES as u64).read_to_end(&mut start)).await?;
        let kind = FileKind::of(&artifact.name, &start);
        let file = Identified {
            // A text may start as an image does: "Convert WEBP".
            viewable_as: kind::viewable_as(&start, artifact.size as u64)
                .filter(|_| kind == Some(FileKind::Image)),
            artifact,
        };
        let extraction = match kind {
            Some(kind) => Some(self.document_of(&file, kind).await?),
            None => None,
        };
        Ok(Attached { file, extraction })
    }

    /// Lines for the model, each after a line break, about one of `files` files sent together.
    pub async fn describe(&self, attached: &Attached, files: usize) -> Result<String> {
        let screen = |text: &str| self.guard.screen(text).text;
        let Some(document) = attached.document() else {
            let told = |cause| format!("\nIt could not be extracted: {}.", screen(cause));
            return Ok(attached.failure().map(told).unwrap_or_default());
        };
        let mut lines = match document.page_count {
            0 => "\nNo words were found in it.".into(),
            pages => format!(
                "\nIts text is the document {} (pages: {pages}), for read_document and memory_search.",
                document.id
            ),
        };
        if let Some(omission) = &document.omission {
            lines += &format!("\nNote: {}.", screen(omission));
        }
        let pages = (self.store.project(&document.project))
            .document_pages(&document.id, 1, OPENING_PAGES)
            .await?;
        let text = Vec::from_iter(pages.iter().map(|(_, text)| text.trim())).join("\n\n");
        // Screened before it is cut to length, so that the cut hides nothing from the guard.
        let text = screen(up_to(text.trim(), 4 * OPENING));
        let opening = up_to(&text, OPENING.min(ALL_OPENINGS / files.max(1)));
        if !opening.is_empty() {
            let is_whole = opening.len() == text.len() && document.page_count <= OPENING_PAGES;
            lines += if is_whole { " In full:" } else { " It begins:" };
            lines.extend(opening.lines().map(|line| format!("\n> {line}")));
        }
        Ok(lines)
    }

    /// What a model with vision is shown. One damaged image would fail each call of its thread.
    pub async fn pictures(&self, attached: &Attached) -> Result<Vec<Image>> {
        let image = |media_type: &str, artifact: &Artifact| {
            artifact.blob.clone().map(|blob| Image {
                media_type: media_type.into(),
                blob,
            })
        };
        let is_damaged = matches!(&attached.extraction, Some(Err(failure)) if failure.is_lasting);
        let itself = attached.file.viewable_as.filter(|_| !is_damaged);
        let mut pictures = Vec::from_iter(itself.and_then(|it| image(it, attached.artifact())));
        let scoped = self.store.project(&attached.artifact().project);
        for id in attached.document().map_or(&[][..], |it| &it.picture_ids) {
            match scoped.artifact(id).await {
                Ok(picture) => pictures.extend(image("image/jpeg", &picture)),
                Err(error) if store::is_outage(&error) => return Err(error),
                // Someone has deleted it.
                Err(_) => {}
            }
        }
        Ok(pictures)
    }

    pub fn workshop<'a>(&'a self, tree: &'a Tree, project: &'a str) -> Result<Workshop<'a>> {
        Ok(Workshop {
            sandbox: &self.sandbox,
            project,
            slot: tree.agent(project, None)?.project_image(),
            settings: &tree.settings,
        })
    }
}

fn up_to(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
