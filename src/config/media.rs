//! The keys for reading people's files and for voice. Doc comments are the schema's descriptions.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Feature, Settings, Trust, host_file::HostFile};
use crate::syntax::Report;

const LANGUAGE: &str = "^(auto|[a-z]{2,3})$";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Extractors {
    /// Recordings, and the sound of videos.
    pub audio: AudioExtractor,
    /// Images and scanned pages.
    pub ocr: Ocr,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AudioExtractor {
    /// A whisper.cpp model file on the host. Unset, `voice.stt.model` is used.
    pub model_path: Option<PathBuf>,
    /// The spoken language, such as `de`. Unset or `auto`, it is detected.
    #[schemars(regex(pattern = LANGUAGE))]
    pub language: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ocr {
    /// Tesseract's names for the languages, such as `eng+deu`. The image must have each.
    #[schemars(regex(pattern = r"^[A-Za-z_]+(\+[A-Za-z_]+)*$"))]
    pub languages: String,
}

impl Default for Ocr {
    fn default() -> Self {
        Self {
            languages: "eng".into(),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Voice {
    /// Turns a voice note into the text of its message.
    pub stt: Option<SpeechToText>,
    /// Answers a voice note in voice as well as in text.
    pub tts: Option<TextToSpeech>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SpeechToText {
    /// A whisper.cpp model file on the host, such as `/var/lib/models/ggml-base.bin`.
    pub model: PathBuf,
    /// The spoken language, such as `de`. Unset or `auto`, it is detected, which takes longer.
    #[schemars(regex(pattern = LANGUAGE))]
    pub language: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextToSpeech {
    /// A Piper voice on the host: an `.onnx` file, with its `.onnx.json` beside it.
    pub model: PathBuf,
}

impl Settings {
    /// The model file that a feature runs with, if it has one.
    pub fn model_file(&self, feature: Feature) -> Option<&Path> {
        let stt = self.voice.stt.as_ref().map(|stt| stt.model.as_path());
        match feature {
            Feature::Audio => self.extractors.audio.model_path.as_deref().or(stt),
            Feature::VoiceStt => stt,
            Feature::VoiceTts => self.voice.tts.as_ref().map(|tts| tts.model.as_path()),
            _ => None,
        }
    }
}

/// A model is mounted into containers, so naming one is reading a file of the host.
pub(super) fn check_model_paths(settings: &Settings, trust: &Trust, report: &Report) {
    let audio = settings.extractors.audio.model_path.as_deref();
    for (pointer, path) in [
        ("/extractors/audio/model_path", audio),
        ("/voice/stt/model", settings.model_file(Feature::VoiceStt)),
        ("/voice/tts/model", settings.model_file(Feature::VoiceTts)),
    ] {
        if let Some(path) = path {
            HostFile::Model.check(pointer, path, trust, report);
        }
    }
}
