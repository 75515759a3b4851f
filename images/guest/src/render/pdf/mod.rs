//! The PDF writer: converts a document to Typst source and compiles it in memory.

mod fonts;
mod inlines;
mod pages;
mod source;
#[cfg(test)]
mod tests;
mod world;

use typst::diag::SourceDiagnostic;
use typst::ecow::EcoVec;
use typst::model::DocumentInfo;
use typst::utils::LazyHash;
use typst::{Library, LibraryExt};
use typst_layout::{Page, PagedDocument};
use typst_pdf::PdfOptions;

use super::document::Document;
pub use fonts::Fonts;
use world::SealedWorld;

const TEMPLATE: &str = include_str!("template.typ");

pub struct Typesetter {
    library: LazyHash<Library>,
    fonts: Fonts,
}

impl Typesetter {
    pub fn new(fonts: Fonts) -> Self {
        Self {
            library: LazyHash::new(Library::default()),
            fonts,
        }
    }

    pub fn pdf(&self, document: &Document) -> Result<Vec<u8>, String> {
        if self.fonts.is_empty() {
            return Err(format!(
                "no fonts found; set {} in the image",
                fonts::DIRS_VARIABLE
            ));
        }
        let info = DocumentInfo {
            title: Some(document.title.as_str().into()),
            ..Default::default()
        };
        let options = PdfOptions {
            tagged: false,
            ..PdfOptions::default()
        };
        typst_pdf::pdf(
            &PagedDocument::new(self.pages(document)?.into(), info),
            &options,
        )
        .map_err(describe)
    }

    /// Typst's caches take several times the memory of the pages, so a long document is laid out
    /// in parts, and the caches are emptied between them.
    fn pages(&self, document: &Document) -> Result<Vec<Page>, String> {
        let parts = source::parts(document);
        let mut pages = Vec::new();
        for part in &parts {
            let first_new = pages.len();
            pages.extend(self.compile(part)?);
            if parts.len() > 1 {
                typst::comemo::evict(0);
            }
            pages::keep_only_anchor_tags(&mut pages[first_new..]);
        }
        pages::resolve_links(&mut pages);
        let numbers = self.compile(&format!("#page-numbers({})", pages.len()))?;
        pages::overlay(&mut pages, numbers);
        Ok(pages)
    }

    fn compile(&self, body: &str) -> Result<Vec<Page>, String> {
        let world = SealedWorld::new(&self.library, &self.fonts, format!("{TEMPLATE}\n{body}"));
        let compiled = typst::compile::<PagedDocument>(&world)
            .output
            .map_err(describe)?;
        Ok(compiled.pages().to_vec())
    }
}

fn describe(errors: EcoVec<SourceDiagnostic>) -> String {
    let cause = errors
        .first()
        .map_or("unknown error", |error| &error.message);
    format!("typesetting failed: {cause}")
}
