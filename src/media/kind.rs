//! Which extractor a file goes to. A wrong guess is harmless: the extractor refuses the file.

use crate::{config::Feature, sandbox::wire::Markup, store::DocumentKind};

/// How much of a file's start is compared with [`SIGNATURES`].
pub(super) const SIGNATURE_BYTES: usize = 12;

/// Each with its offset and its media type.
const SIGNATURES: [(usize, &[u8], &str); 6] = [
    (0, b"%PDF-", "application/pdf"),
    (0, b"\x89PNG\r\n\x1a\n", "image/png"),
    (0, b"\xFF\xD8\xFF", "image/jpeg"),
    (0, b"GIF8", "image/gif"),
    (8, b"WEBP", "image/webp"),
    (0, b"OggS\0", "audio/ogg"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum FileKind {
    PlainText,
    Markup(Markup),
    Pdf,
    Image,
    Audio,
    Video,
}

impl FileKind {
    /// By the name's ending, or else by how the file starts. None for a kind that is not read.
    pub fn of(name: &str, start: &[u8]) -> Option<Self> {
        let extension = name.rsplit_once('.').unwrap_or_default().1;
        Some(match extension.to_ascii_lowercase().as_str() {
            "txt" | "text" | "md" | "markdown" | "csv" | "tsv" => Self::PlainText,
            "docx" => Self::Markup(Markup::Docx),
            "epub" => Self::Markup(Markup::Epub),
            "odt" => Self::Markup(Markup::Odt),
            "html" | "htm" | "xhtml" => Self::Markup(Markup::Html),
            "pdf" => Self::Pdf,
            "png" | "jpg" | "jpeg" | "gif" | "webp" | "tif" | "tiff" | "bmp" => Self::Image,
            "mp3" | "m4a" | "m4b" | "ogg" | "oga" | "opus" | "wav" | "flac" | "aac" | "wma"
            | "aif" | "aiff" | "amr" | "caf" | "mka" | "weba" => Self::Audio,
            "mp4" | "m4v" | "mov" | "3gp" | "mkv" | "webm" | "ogv" | "avi" | "wmv" | "asf"
            | "mts" | "m2ts" | "mpg" | "mpeg" | "vob" | "flv" => Self::Video,
            // Otherwise it is TypeScript. A transport stream starts with its sync byte and binary.
            "ts" if start.starts_with(b"G") && start.contains(&0) => Self::Video,
            // ffmpeg refuses these, and the person learns why.
            "m3u" | "m3u8" | "mpd" | "ffconcat" | "sdp" | "wv" | "ape" | "mxf" | "rm" | "ra"
            | "ac3" | "dts" => Self::Video,
            _ => match media_type(start)? {
                "application/pdf" => Self::Pdf,
                "audio/ogg" => Self::Audio,
                _ => Self::Image,
            },
        })
    }

    /// The feature whose bound on input holds, and what it needs besides its own tools.
    pub fn needs(self) -> (Feature, &'static [&'static str]) {
        match self {
            Self::PlainText => (Feature::Document, &[]),
            Self::Markup(_) => (Feature::Document, &["pandoc"]),
            Self::Pdf => (Feature::Pdf, &[]),
            Self::Image => (Feature::ImageOcr, &[]),
            Self::Audio => (Feature::Audio, &[]),
            Self::Video => (Feature::Video, &[]),
        }
    }

    pub fn of_document(self) -> DocumentKind {
        match self {
            Self::PlainText | Self::Markup(_) | Self::Pdf => DocumentKind::Text,
            Self::Image => DocumentKind::Image,
            Self::Audio => DocumentKind::Audio,
            Self::Video => DocumentKind::Video,
        }
    }
}

fn media_type(start: &[u8]) -> Option<&'static str> {
    let is_at = |offset, bytes| {
        start
            .get(offset..)
            .is_some_and(|it: &[u8]| it.starts_with(bytes))
    };
    let mut matching = SIGNATURES.iter().filter(|it| is_at(it.0, it.1));
    matching.next().map(|it| it.2)
}

/// The media type of an image that a model can be sent as it is.
pub(super) fn viewable_as(start: &[u8], size: u64) -> Option<&'static str> {
    media_type(start).filter(|it| it.starts_with("image/") && size <= crate::model::LARGEST_IMAGE)
}
