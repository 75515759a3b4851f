//! What each feature needs: its tools in the image, and its model from the host.

use std::{fs, os::unix::fs::MetadataExt, path::PathBuf};

use super::{
    Sandbox, SandboxError,
    launch::{GUEST, Launch, Mode, Mount},
    wire::{SPEECH_MODEL, VOICE_MODEL},
};
use crate::config::{Feature, ImageSlot, Settings};

const VOICE_SETTINGS: &str = "/models/voice.onnx.json";

/// The commands that an image must declare to serve a feature.
pub(super) fn tools(feature: Feature) -> &'static [&'static str] {
    match feature {
        Feature::Render | Feature::Document => &[GUEST],
        Feature::Pdf => &[GUEST, "pdftotext", "pdfimages"],
        Feature::ImageOcr => &[GUEST, "tesseract"],
        Feature::Video => &[GUEST, "ffprobe", "ffmpeg"],
        Feature::Audio | Feature::VoiceStt => &[GUEST, "ffmpeg", "whisper-cli"],
        Feature::VoiceTts => &[GUEST, "piper", "ffmpeg"],
    }
}

impl Sandbox {
    /// Fails as a job would that cannot run at all, and starts nothing.
    pub(crate) async fn check_available(
        &self,
        feature: Feature,
        slot: &ImageSlot,
        more_tools: &[&'static str],
    ) -> Result<(), SandboxError> {
        let image = self.images.get(slot, tools(feature)).await?;
        image.require(more_tools)?;
        self.launch_for(feature, &image.id).map(drop)
    }

    /// Under the settings of this moment.
    pub(super) fn launch_for(
        &self,
        feature: Feature,
        image_id: &str,
    ) -> Result<Launch, SandboxError> {
        let settings = &self.live.now().tree.settings;
        let limits = settings.sandbox_tools.bounds(feature).container;
        Ok(Launch {
            read_only_mounts: models(settings, feature)?,
            ..Launch::new(Mode::Feature(feature), image_id, limits)
        })
    }
}

fn models(settings: &Settings, feature: Feature) -> Result<Vec<Mount>, SandboxError> {
    let keys = match feature {
        Feature::Audio => "`extractors.audio.model_path` or `voice.stt.model`",
        Feature::VoiceStt => "`voice.stt.model`",
        Feature::VoiceTts => "`voice.tts.model`",
        _ => return Ok(Vec::new()),
    };
    let model = (settings.model_file(feature)).ok_or(SandboxError::NoModel(keys))?;
    if feature != Feature::VoiceTts {
        return Ok(vec![mount(model.into(), SPEECH_MODEL)?]);
    }
    let voice = mount(model.into(), VOICE_MODEL)?;
    let beside_it = model.with_added_extension("json");
    Ok(vec![voice, mount(beside_it, VOICE_SETTINGS)?])
}

/// People in a chat are shown the error, so it holds the file's name and not its path.
fn mount(source: PathBuf, target: &'static str) -> Result<Mount, SandboxError> {
    let unusable = |cause: String| SandboxError::UnusableModel {
        name: (source.file_name().unwrap_or_default().to_string_lossy()).into(),
        cause,
    };
    let metadata = fs::metadata(&source).map_err(|error| unusable(error.to_string()))?;
    if !metadata.is_file() {
        return Err(unusable("it is not a file".into()));
    }
    Ok(Mount {
        inode: metadata.ino(),
        source,
        target,
    })
}
