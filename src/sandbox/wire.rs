//! What the daemon and `vornik-guest` say to each other over a container's stdin and stdout.
//!
//! Each message is one line of JSON. A message with a `bytes` field is followed by that many raw
//! bytes. The guest compiles this same file, so it must import nothing from the daemon.

use serde::{Deserialize, Serialize};

/// Raised on any change that an older daemon or guest would misread.
pub const VERSION: u32 = 1;

/// Where a media container finds the file to work on.
pub const INPUT: &str = "/job/input";
pub const SPEECH_MODEL: &str = "/models/speech.bin";
/// Piper looks for its settings beside it, under this name with `.json` added.
pub const VOICE_MODEL: &str = "/models/voice.onnx";
/// Separates the pages of extracted text.
pub const PAGE_BREAK: char = '\u{c}';

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Request {
    /// For `vornik-guest render`, which serves one. The markdown follows.
    Render {
        /// Used for the document's metadata when it has no heading.
        title: String,
        formats: Vec<RenderedFormat>,
        bytes: u64,
    },
    /// For `vornik-guest shell`, which serves them one at a time until its stdin closes.
    Shell {
        command: String,
        timeout_ms: u64,
        /// For each of stdout and stderr; the middle of longer output is dropped.
        max_output_bytes: u64,
    },
    /// For `vornik-guest media`, which serves one. The answer is [`Reply::Output`]s and then
    /// [`Reply::Finished`], or else [`Reply::Refused`].
    Media { work: Work },
}

/// What to do with [`INPUT`]. The one output is text, unless it says otherwise.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "snake_case")]
pub enum Work {
    PlainText,
    Markup {
        format: Markup,
    },
    PdfText,
    PdfOcr {
        pages: Vec<u32>,
        languages: String,
    },
    ImageOcr {
        languages: String,
    },
    /// The output is a JPEG that is small enough for any model.
    Preview,
    /// A description, then a JPEG for each frame.
    Video,
    Transcribe {
        language: String,
        timestamps: bool,
    },
    /// The input is text, and the output is Ogg/Opus.
    Speak,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Markup {
    Docx,
    Epub,
    Odt,
    Html,
}

/// What a media job learnt besides its outputs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Remarks {
    /// The pages of a PDF that need OCR, counted from 1.
    pub scanned_pages: Vec<u32>,
    /// Whether a video has sound.
    pub has_sound: bool,
    /// Why the text may be wrong in places.
    pub doubt: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub message: String,
    /// True when the file is at fault, and not the image, a model or a setting.
    pub is_lasting: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Reply {
    /// Sent once, when the guest has warmed up and is reading its stdin.
    Ready {
        version: u32,
    },
    /// One requested format. The file follows.
    File {
        format: RenderedFormat,
        bytes: u64,
    },
    /// One requested format could not be made. The others still follow.
    Failed {
        format: RenderedFormat,
        message: String,
    },
    Exited(CommandOutcome),
    /// One output of a media job follows.
    Output {
        bytes: u64,
    },
    Finished(Remarks),
    Refused(Failure),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RenderedFormat {
    Html,
    Pdf,
    Docx,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CommandOutcome {
    /// 128 plus the signal's number when a signal ended the command.
    pub exit_code: i32,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}
