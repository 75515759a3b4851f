//! The jobs that turn each kind of file into pages of text. It knows no store.

use std::collections::HashSet;

use super::{
    job::{Product, Workshop, lasting},
    kind::FileKind,
    pages::paginate,
};
use crate::{
    config::Feature,
    cpu::offload_work,
    sandbox::{
        Input, excerpt,
        wire::{Failure, PAGE_BREAK, Work},
    },
};

/// Few enough to end well within `image_ocr`'s time, and to let others' jobs in between.
const SCANS_PER_JOB: usize = 8;
const MOST_SCANS: usize = 200;
const UNREAD_SCANS: &str = "scans from page";
const TOO_MANY_SCANS: &str = "OCR takes at most";

#[derive(Default)]
pub(super) struct Extracted {
    pub pages: Vec<String>,
    /// JPEGs.
    pub pictures: Vec<Vec<u8>>,
    pub omission: Option<String>,
}

impl From<Product> for Extracted {
    fn from(product: Product) -> Self {
        Self {
            pages: offload_work(product.bytes.len(), || paginate(&product.text())),
            pictures: product.frames,
            omission: product.remarks.doubt.as_deref().map(excerpt),
        }
    }
}

impl Workshop<'_> {
    pub(super) async fn extract(
        &self,
        kind: FileKind,
        input: &Input,
        needs_preview: bool,
    ) -> Result<Extracted, Failure> {
        let document = async |work| self.run(Feature::Document, input, work).await;
        let extracted: Extracted = match kind {
            FileKind::PlainText => document(Work::PlainText).await?.into(),
            FileKind::Markup(format) => document(Work::Markup { format }).await?.into(),
            FileKind::Pdf => self.pdf(input).await?,
            FileKind::Image => return self.image(input, needs_preview).await,
            FileKind::Audio => return Ok(self.transcript(input).await?.into()),
            FileKind::Video => return self.video(input).await,
        };
        match extracted.pages.iter().all(|page| page.trim().is_empty()) {
            true => Err(lasting(
                (extracted.omission.as_deref()).unwrap_or("it is empty: it holds no text"),
            )),
            false => Ok(extracted),
        }
    }

    async fn pdf(&self, input: &Input) -> Result<Extracted, Failure> {
        let product = self.run(Feature::Pdf, input, Work::PdfText).await?;
        let mut extracted = Extracted {
            pages: own_pages(&product),
            ..Extracted::default()
        };
        let scans = &product.remarks.scanned_pages;
        let (read, unread) = scans.split_at(scans.len().min(MOST_SCANS));
        let omission = |page, cause| format!("{UNREAD_SCANS} {page} on were not read: {cause}");
        let too_many = format!("{TOO_MANY_SCANS} {MOST_SCANS} pages of a file");
        extracted.omission = unread.first().map(|&page| omission(page, too_many));
        for numbers in read.chunks(SCANS_PER_JOB) {
            let texts = match self.scans(input, numbers).await {
                Ok(texts) => texts,
                Err(failure) if failure.is_lasting => {
                    extracted.omission = Some(omission(numbers[0], failure.message));
                    break;
                }
                Err(failure) => return Err(failure),
            };
            for (number, text) in numbers.iter().zip(texts) {
                let index = (*number as usize).wrapping_sub(1);
                if let Some(page) = extracted.pages.get_mut(index) {
                    *page = with_recognised(page, text);
                }
            }
        }
        Ok(extracted)
    }

    async fn scans(&self, input: &Input, pages: &[u32]) -> Result<Vec<String>, Failure> {
        (self.sandbox)
            .check_available(Feature::ImageOcr, &self.slot, &["pdftoppm"])
            .await?;
        let work = Work::PdfOcr {
            pages: pages.into(),
            languages: self.settings.extractors.ocr.languages.clone(),
        };
        Ok(own_pages(&self.run(Feature::ImageOcr, input, work).await?))
    }

    async fn image(&self, input: &Input, needs_preview: bool) -> Result<Extracted, Failure> {
        let languages = self.settings.extractors.ocr.languages.clone();
        let words = self.run(Feature::ImageOcr, input, Work::ImageOcr { languages });
        let mut extracted = Extracted::from(words.await?);
        if needs_preview {
            match self.run(Feature::Video, input, Work::Preview).await {
                Ok(preview) => extracted.pictures.push(preview.bytes),
                Err(Failure { message, .. }) => {
                    extracted.omission = Some(format!("it cannot be shown: {message}"));
                }
            }
        }
        Ok(extracted)
    }

    async fn transcript(&self, input: &Input) -> Result<Product, Failure> {
        let work = self.transcription(Feature::Audio);
        self.run(Feature::Audio, input, work).await
    }

    async fn video(&self, input: &Input) -> Result<Extracted, Failure> {
        let video = self.run(Feature::Video, input, Work::Video).await?;
        let (mut text, mut omission) = (video.text(), None);
        if video.remarks.has_sound {
            match self.transcript(input).await {
                Ok(transcript) => text += &format!("\n\nTranscript:\n{}", transcript.text()),
                Err(Failure { message, .. }) => {
                    omission = Some(format!("it has no transcript: {message}"));
                }
            }
        }
        Ok(Extracted {
            pages: paginate(&text),
            pictures: video.frames,
            omission,
        })
    }
}

/// Whether a PDF's OCR failed part of the way, and might finish under other limits.
pub(super) fn ocr_broke_off(omission: &str) -> bool {
    omission.starts_with(UNREAD_SCANS) && !ocr_was_capped(omission)
}

/// Whether as many scans were read as ever are.
pub(super) fn ocr_was_capped(omission: &str) -> bool {
    omission.contains(TOO_MANY_SCANS)
}

fn own_pages(product: &Product) -> Vec<String> {
    let text = product.text();
    let pages = text.split_terminator(PAGE_BREAK);
    offload_work(text.len(), || {
        pages.map(|page| page.trim().to_owned()).collect()
    })
}

/// A page's own text is exact, and so is never replaced by what OCR makes of it.
fn with_recognised(own: &str, recognised: String) -> String {
    if own.trim().is_empty() {
        return recognised;
    }
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let known = HashSet::<String>::from_iter(own.lines().map(words));
    let is_new = |line: &&str| line.trim().is_empty() || !known.contains(&words(line));
    let added = Vec::from_iter(recognised.lines().filter(is_new)).join("\n");
    match added.trim() {
        "" => own.into(),
        added => format!("{}\n\n[Read by OCR:]\n{added}", own.trim_end()),
    }
}
