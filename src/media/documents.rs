//! From a stored file to its document, extracting each content once for a project.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use anyhow::Result;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{
    attached::{Attachments, Identified},
    extract::{Extracted, ocr_broke_off, ocr_was_capped},
    job::Workshop,
    kind::FileKind,
};
use crate::{
    config::Feature,
    cpu::offload_work,
    sandbox::wire::Failure,
    store::{Artifact, Document, DocumentKind, NewDocument},
};

type ContentLock = tokio::sync::Mutex<()>;

/// Lets the second of two equal files wait for the first one's document.
#[derive(Default)]
pub(super) struct InProgress(Mutex<HashMap<String, Weak<ContentLock>>>);

impl InProgress {
    fn lock_for(&self, key: String) -> Arc<ContentLock> {
        let mut locks = self.0.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let place = locks.entry(key).or_default();
        let lock = place.upgrade().unwrap_or_default();
        *place = Arc::downgrade(&lock);
        lock
    }
}

impl Attachments {
    /// A failure that is the file's own is remembered. Any other is tried again at the next use.
    pub(super) async fn document_of(
        &self,
        file: &Identified,
        kind: FileKind,
    ) -> Result<Result<Document, Failure>> {
        let artifact = &file.artifact;
        let scoped = self.store.project(&artifact.project);
        if let Some((known, true)) = scoped.extraction(artifact).await? {
            return Ok(known.map_err(|message| super::job::lasting(&message)));
        }
        let generation = self.live.now();
        let workshop = self.workshop(&generation.tree, &artifact.project)?;
        let outcome = self.find_or_extract(&workshop, file, kind).await?;
        if let Err(Failure { message, .. }) = &outcome {
            let Artifact { project, id, .. } = artifact;
            log::warn!(project, artifact = id; "cannot extract a file: {message}");
        }
        // The limit on the input's size is a setting, and may be raised again.
        let is_within_limit = (self
            .sandbox
            .check_input(kind.needs().0, artifact.size as u64))
        .is_ok();
        let is_final = outcome
            .as_ref()
            .err()
            .is_none_or(|failure| failure.is_lasting && is_within_limit);
        let record = outcome.clone().map_err(|failure| failure.message);
        scoped
            .record_extraction(artifact, &record, is_final)
            .await?;
        Ok(outcome)
    }

    async fn find_or_extract(
        &self,
        workshop: &Workshop<'_>,
        file: &Identified,
        kind: FileKind,
    ) -> Result<Result<Document, Failure>> {
        let (artifact, (feature, more_tools)) = (&file.artifact, kind.needs());
        let (scoped, size) = (self.store.project(&artifact.project), artifact.size as u64);
        let readiness = workshop.check(feature, more_tools, size).await;
        if let Err(failure) = &readiness
            && failure.is_lasting
        {
            return Ok(Err(failure.clone()));
        }
        let hash = self.hash(artifact).await?;
        let lock = (self.in_progress).lock_for(format!("{}/{hash}", artifact.project));
        let _only_one = lock.lock().await;
        let earlier = scoped.document_by_hash(&hash).await?;
        if let Some(earlier) = &earlier
            && !can_be_completed(workshop, earlier, artifact).await
        {
            return Ok(Ok(earlier.clone()));
        }
        let content = self.artifacts.open(artifact).await?;
        let extracted = async {
            readiness?;
            let input = self.sandbox.input(content).await?;
            (workshop.extract(kind, &input, file.viewable_as.is_none())).await
        };
        Ok(match (extracted.await, earlier) {
            (Ok(extracted), None) => Ok(self.keep(artifact, kind, &hash, extracted).await?),
            (Ok(extracted), Some(earlier))
                if extracted.omission.as_deref().is_none_or(ocr_was_capped) =>
            {
                self.artifacts.delete_document(&earlier).await?;
                Ok(self.keep(artifact, kind, &hash, extracted).await?)
            }
            (_, Some(earlier)) => Ok(earlier),
            (Err(failure), None) => Err(failure),
        })
    }

    async fn keep(
        &self,
        artifact: &Artifact,
        kind: FileKind,
        content_hash: &str,
        extracted: Extracted,
    ) -> Result<Document> {
        let mut picture_ids = Vec::new();
        for (number, jpeg) in (1..).zip(&extracted.pictures) {
            let name = format!("{}-{number}.jpg", artifact.name);
            let picture = (self.artifacts).add_derived(&artifact.project, &name, jpeg);
            picture_ids.push(picture.await?.id);
        }
        let document = NewDocument {
            name: &artifact.name,
            content_hash,
            artifact_id: Some(&artifact.id),
            kind: kind.of_document(),
            pages: &extracted.pages,
            omission: extracted.omission.as_deref(),
            picture_ids: &picture_ids,
        };
        (self.store.project(&artifact.project))
            .add_document(document)
            .await
    }

    async fn hash(&self, artifact: &Artifact) -> Result<String> {
        let mut content = BufReader::with_capacity(256 << 10, self.artifacts.open(artifact).await?);
        let mut hasher = Sha256::new();
        while let chunk @ [_, ..] = content.fill_buf().await? {
            let length = chunk.len();
            offload_work(length, || hasher.update(chunk));
            content.consume(length);
        }
        Ok(hex::encode(hasher.finalize()))
    }
}

/// A video that got no transcript, or a PDF whose OCR broke off, and that is now sent again.
async fn can_be_completed(workshop: &Workshop<'_>, earlier: &Document, again: &Artifact) -> bool {
    let speech = (workshop.sandbox).check_available(Feature::Audio, &workshop.slot, &[]);
    let is_sent_again = earlier.artifact_id.as_ref() != Some(&again.id);
    match earlier.omission.as_deref().filter(|_| is_sent_again) {
        Some(_) if earlier.kind == DocumentKind::Video => speech.await.is_ok(),
        Some(omission) => ocr_broke_off(omission),
        None => false,
    }
}
