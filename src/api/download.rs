//! Serving a stored file, whole or in part. An agent may have made it, so it can run no script.

use std::ops::Range;

use axum::{
    body::Body,
    extract::FromRequestParts,
    http::{HeaderMap, Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use headers::{ETag, HeaderMapExt, IfNoneMatch, IfRange};
use mime_guess::{Mime, mime};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::ReaderStream;

use super::{
    ApiError,
    extract::Query,
    openapi::{Input, Operation, Output},
};
use crate::artifact::safe_name;

const SANDBOX: &str = "sandbox; default-src 'none'; img-src data:; media-src 'self'; \
                       style-src 'unsafe-inline'; frame-ancestors 'self'";
/// Browsers show no PDF in a sandbox. Their viewers run apart from our origin in any case.
const FOR_PDF_VIEWER: &str = "script-src 'none'; frame-ancestors 'self'";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

pub(super) struct StoredFile<'a> {
    pub name: &'a str,
    /// Guessed from the name if there is none.
    pub media_type: Option<&'a str>,
    pub size: u64,
    /// Any text that changes whenever the content does.
    pub version: &'a str,
}

/// What the client asked of a file.
pub(super) struct FileRequest {
    headers: HeaderMap,
    is_head: bool,
    inline: bool,
}

pub(super) struct Download(Response);

#[derive(Deserialize, JsonSchema)]
struct Presentation {
    /// Let a browser show an image, PDF, audio, video or text in place
    #[serde(default)]
    inline: bool,
}

impl FileRequest {
    /// `open` gives a reader that starts at the range's first byte. It may run on past the last.
    pub(super) async fn serve<R, F>(
        self,
        file: StoredFile<'_>,
        open: impl FnOnce(Range<u64>) -> F,
    ) -> Result<Download, ApiError>
    where
        F: Future<Output = anyhow::Result<R>>,
        R: AsyncRead + Send + 'static,
    {
        let digest = Sha256::digest(file.version);
        let tag: ETag = format!("\"{}\"", hex::encode(&digest[..16])).parse()?;
        let mut headers = self.presentation(&file)?;
        headers.typed_insert(tag.clone());
        let cached = self.headers.typed_get::<IfNoneMatch>();
        if cached.is_some_and(|cached| !cached.precondition_passes(&tag)) {
            let answer = (StatusCode::NOT_MODIFIED, headers);
            return Ok(Download(answer.into_response()));
        }
        let size = file.size;
        let (status, range) = match self.range(&tag, size) {
            None => (StatusCode::OK, 0..size),
            Some(range) if range.is_empty() => {
                let refusal = ApiError::new(
                    StatusCode::RANGE_NOT_SATISFIABLE,
                    format!("the range is outside the file, which has {size} bytes"),
                );
                let whole = [(header::CONTENT_RANGE, format!("bytes */{size}"))];
                return Ok(Download((whole, refusal).into_response()));
            }
            Some(range) => {
                let part = format!("bytes {}-{}/{size}", range.start, range.end - 1);
                headers.insert(header::CONTENT_RANGE, part.parse()?);
                (StatusCode::PARTIAL_CONTENT, range)
            }
        };
        let length = range.end - range.start;
        headers.insert(header::CONTENT_LENGTH, length.into());
        let body = if self.is_head || length == 0 {
            Body::empty()
        } else {
            let content = open(range).await?.take(length);
            Body::from_stream(ReaderStream::with_capacity(content, 256 << 10))
        };
        Ok(Download((status, headers, body).into_response()))
    }

    /// None means the whole file.
    fn range(&self, tag: &ETag, size: u64) -> Option<Range<u64>> {
        let is_stale = self.headers.contains_key(header::IF_RANGE)
            && (self.headers.typed_get::<IfRange>())
                .is_none_or(|known| known.is_modified(Some(tag), None));
        if is_stale || self.is_head {
            return None;
        }
        parse_range(self.headers.get(header::RANGE)?.to_str().ok()?, size)
    }

    fn presentation(&self, file: &StoredFile) -> anyhow::Result<HeaderMap> {
        let declared = file.media_type.and_then(|text| text.parse::<Mime>().ok());
        let kind =
            declared.unwrap_or_else(|| mime_guess::from_path(file.name).first_or_octet_stream());
        let (essence, family) = (kind.essence_str(), kind.type_());
        let is_pdf = essence == "application/pdf";
        let is_media = is_pdf || [mime::IMAGE, mime::AUDIO, mime::VIDEO].contains(&family);
        let is_text = family == mime::TEXT || essence == "application/json";
        let inline = self.inline && (is_media || is_text);
        // Under its own type, a page of ours could load such a file as code from its own origin.
        let is_code = essence.contains("script") || essence == "text/css";
        let content_type = match is_code || (inline && is_text) {
            true => "text/plain; charset=utf-8",
            false => essence,
        };
        let policy = match inline && is_pdf {
            true => FOR_PDF_VIEWER,
            false => SANDBOX,
        };
        let disposition = disposition(file.name, inline);
        [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_DISPOSITION, &disposition),
            (header::CONTENT_SECURITY_POLICY, policy),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::ACCEPT_RANGES, "bytes"),
            (header::CACHE_CONTROL, "private, no-cache"),
        ]
        .into_iter()
        .map(|(name, value)| Ok((name, value.parse()?)))
        .collect()
    }
}

/// Empty if no byte of it exists. None for several ranges or a malformed one, which RFC 9110 lets
/// a server ignore.
fn parse_range(header: &str, size: u64) -> Option<Range<u64>> {
    let (unit, range) = header.split_once('=')?;
    if !unit.eq_ignore_ascii_case("bytes") {
        return None;
    }
    let number = |text: &str| text.parse::<u64>().ok();
    match range.trim().split_once('-')? {
        ("", suffix) => Some(size.saturating_sub(number(suffix)?)..size),
        (first, "") => Some(number(first)?..size),
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then(|| first..last.saturating_add(1).min(size))
        }
    }
}

/// RFC 6266: the name in UTF-8, after a plain one for clients that know no other form.
fn disposition(name: &str, inline: bool) -> String {
    let name = safe_name(name.rsplit('/').next().unwrap_or(name));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " .-_".contains(c);
    format!(
        "{}; filename=\"{}\"; filename*=UTF-8''{}",
        if inline { "inline" } else { "attachment" },
        name.replace(|c| !is_plain(c), "_"),
        utf8_percent_encode(&name, ESCAPED)
    )
}

impl<S: Send + Sync> FromRequestParts<S> for FileRequest {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let Query(Presentation { inline }) = Query::from_request_parts(parts, state).await?;
        Ok(Self {
            headers: parts.headers.clone(),
            is_head: parts.method == Method::HEAD,
            inline,
        })
    }
}

impl Input for FileRequest {
    fn describe(operation: &mut Operation) {
        operation.query::<Presentation>();
        operation.header("Range", "One range, such as `bytes=0-1023`");
        operation.header("If-Range", "Heed `Range` only while this is the `ETag`");
        operation.header("If-None-Match", "Send nothing while this is the `ETag`");
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Output for Download {
    fn describe(operation: &mut Operation) {
        operation.answers_bytes(StatusCode::OK, "*/*");
        operation.answers_bytes(StatusCode::PARTIAL_CONTENT, "*/*");
        operation.answers_empty(StatusCode::NOT_MODIFIED);
    }
}
