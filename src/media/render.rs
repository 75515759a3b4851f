//! Markdown to HTML, PDF and DOCX.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    config::{Feature, ImageSlot},
    sandbox::{
        Job, JobRequest, Sandbox, SandboxError, excerpt,
        wire::{RenderedFormat, Reply, Request},
    },
};

/// Rendering up to this much Markdown is a short job.
const MAX_SHORT_RENDER_BYTES: usize = 256 << 10;

/// Displays as its file extension.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Md,
    Html,
    Pdf,
    Docx,
}

/// A file, or why it could not be made.
pub type Rendered = Result<Vec<u8>, String>;

impl Format {
    pub const DEFAULT: [Self; 3] = [Self::Md, Self::Html, Self::Pdf];

    fn conversion(self) -> Option<RenderedFormat> {
        match self {
            Self::Md => None,
            Self::Html => Some(RenderedFormat::Html),
            Self::Pdf => Some(RenderedFormat::Pdf),
            Self::Docx => Some(RenderedFormat::Docx),
        }
    }
}

/// One result for each distinct format, in the order asked. Fails as a whole only when the
/// document is too large; `md` is the source itself, and so never fails.
pub async fn render(
    sandbox: &Sandbox,
    project: &str,
    slot: &ImageSlot,
    title: &str,
    markdown: &str,
    formats: &[Format],
) -> Result<Vec<(Format, Rendered)>, SandboxError> {
    sandbox.check_input(Feature::Render, markdown.len() as u64)?;
    let mut files = Files::default();
    for &format in formats {
        let source = || Ok(markdown.as_bytes().to_vec());
        files.insert(format, (format == Format::Md).then(source));
    }
    let mut outcome = Ok(());
    if files.values().any(Option::is_none) {
        let request = JobRequest {
            project,
            feature: Feature::Render,
            slot,
            is_short: markdown.len() <= MAX_SHORT_RENDER_BYTES,
        };
        let run = |job| {
            let mut files = files.clone();
            async move { (convert(job, title, markdown, &mut files).await, files) }
        };
        let ran = sandbox.run_job(request, run).await;
        (outcome, files) = ran.unwrap_or_else(|error| (Err(error), files));
    }
    let failure = match outcome {
        Ok(()) => String::new(),
        Err(SandboxError::Unavailable(reason)) => format!("rendering is not available: {reason}"),
        Err(error) => error.to_string(),
    };
    let finish = |(format, file): (_, Option<_>)| (format, file.unwrap_or(Err(failure.clone())));
    Ok(files.into_iter().map(finish).collect())
}

/// `None` until the format's result has arrived.
type Files = indexmap::IndexMap<Format, Option<Rendered>>;

/// Fills in `files` as they arrive, so that those made before a failure are kept.
async fn convert(
    mut job: Job,
    title: &str,
    markdown: &str,
    files: &mut Files,
) -> Result<(), SandboxError> {
    let formats: Vec<_> = files.keys().filter_map(|f| f.conversion()).collect();
    let request = Request::Render {
        title: title.into(),
        formats,
        bytes: markdown.len() as u64,
    };
    job.send(&request, markdown.as_bytes()).await?;
    while files.values().any(Option::is_none) {
        let (made, result) = match job.receive().await? {
            (Reply::File { format, .. }, file) => (format, Ok(file)),
            (Reply::Failed { format, message }, _) => (format, Err(excerpt(&message))),
            _ => return Err(SandboxError::unexpected_reply()),
        };
        let (_, place) = (files.iter_mut())
            .find(|(format, file)| format.conversion() == Some(made) && file.is_none())
            .ok_or_else(SandboxError::unexpected_reply)?;
        *place = Some(result);
    }
    Ok(())
}
