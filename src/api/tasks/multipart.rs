//! Reads a multipart body part by part, in bounded memory.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use axum::{
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request, multipart::MultipartError},
};
use futures_util::{Stream, StreamExt, TryStreamExt};

use crate::{
    api::{
        body::{limit_size, read_chunks},
        upload::LARGEST_UPLOAD,
    },
    refusal::Refusal,
    syntax::Size,
};

/// The parser buffers a preamble or a part's headers until it finds their end.
const MAX_UNPARSED_SIZE: Size = Size::mib(1);

pub(super) struct PartReader {
    multipart: Multipart,
    /// Bytes received since the parser last produced a part or some of its content.
    unparsed_bytes: Arc<AtomicU64>,
}

pub(super) struct Part<C> {
    pub name: Option<String>,
    pub file_name: Option<String>,
    pub chunks: C,
}

impl PartReader {
    pub async fn new(mut request: Request) -> Result<Self, Refusal> {
        DefaultBodyLimit::disable().apply(&mut request);
        let unparsed_bytes = Arc::new(AtomicU64::new(0));
        let counter = unparsed_bytes.clone();
        let check_unparsed = move |chunk: Result<Bytes, Refusal>| {
            let chunk = chunk?;
            match counter.fetch_add(chunk.len() as u64, Relaxed) <= MAX_UNPARSED_SIZE.0 {
                true => Ok(chunk),
                false => Err(Refusal::Invalid(format!(
                    "the multipart body has no boundary or end of headers in {MAX_UNPARSED_SIZE}"
                ))),
            }
        };
        let request = request.map(|body| {
            let chunks = limit_size(read_chunks(body), LARGEST_UPLOAD, "the upload");
            Body::from_stream(chunks.map(check_unparsed))
        });
        let multipart = Multipart::from_request(request, &()).await;
        Ok(Self {
            multipart: multipart.map_err(|error| Refusal::Invalid(error.body_text()))?,
            unparsed_bytes,
        })
    }

    pub async fn read_part(
        &mut self,
    ) -> Result<Option<Part<impl Stream<Item = Result<Bytes, Refusal>> + Unpin>>, Refusal> {
        let unparsed_bytes = &self.unparsed_bytes;
        unparsed_bytes.store(0, Relaxed);
        let field = self.multipart.next_field().await.map_err(to_refusal)?;
        Ok(field.map(|field| Part {
            name: field.name().map(Into::into),
            file_name: field.file_name().map(Into::into),
            chunks: (field.map_err(to_refusal)).inspect(|_| unparsed_bytes.store(0, Relaxed)),
        }))
    }
}

/// Returns the body's own error if that is the cause, and otherwise the parser's.
fn to_refusal(error: MultipartError) -> Refusal {
    let parser_error = Refusal::Invalid(error.body_text());
    let error = anyhow::Error::new(error);
    let body_error = error.chain().find_map(|cause| cause.downcast_ref());
    body_error.cloned().unwrap_or(parser_error)
}
