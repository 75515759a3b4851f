//! `vornik-guest render`: turns one markdown document into the formats asked for.

mod document;
mod docx;
mod escape;
mod html;
mod markdown;
mod measure;
mod pdf;
#[cfg(test)]
mod tests;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::daemon;
use crate::wire::{RenderedFormat, Reply, Request, VERSION};
use document::Document;
use pdf::{Fonts, Typesetter};

/// Rendered before the job arrives, to load the fonts and tables that nearly every document needs.
const WARM_UP: &str = "# a\n\nb **c** *d* `e`[^f]\n\n- g\n\n|h|\n|-|\n|i|\n\n[^f]: j\n";

pub fn serve() -> io::Result<()> {
    let jobs = daemon::jobs();
    let typesetter = Typesetter::new(Fonts::installed());
    // A failure would recur in the job, which reports it.
    let _ = typesetter.pdf(&markdown::parse(WARM_UP.as_bytes(), ""));
    daemon::send(&Reply::Ready { version: VERSION }, &[])?;

    let Ok((Request::Render { title, formats, .. }, source)) = jobs.recv() else {
        return Err(io::Error::other("this container only renders"));
    };
    let document = markdown::parse(&source, &title);
    for format in formats {
        match write(&document, format, &typesetter) {
            Ok(file) => daemon::send(
                &Reply::File {
                    format,
                    bytes: file.len() as u64,
                },
                &file,
            )?,
            Err(message) => daemon::send(&Reply::Failed { format, message }, &[])?,
        }
    }
    Ok(())
}

/// A panic in one writer's libraries must not cost the reader the other formats.
fn write(
    document: &Document,
    format: RenderedFormat,
    typesetter: &Typesetter,
) -> Result<Vec<u8>, String> {
    catch_unwind(AssertUnwindSafe(|| match format {
        RenderedFormat::Html => Ok(html::page(document).into_bytes()),
        RenderedFormat::Pdf => typesetter.pdf(document),
        RenderedFormat::Docx => docx::package(document).map_err(|error| error.to_string()),
    }))
    .unwrap_or_else(|_| Err("the renderer crashed on this document".to_owned()))
}
