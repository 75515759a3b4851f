//! The keys that bound containers, and the bounds that hold once defaults are filled in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::{Period, Size};

pub const DEFAULT_IMAGE: &str = "localhost/vornik-agent:latest";
pub(super) const IMAGE_PATTERN: &str = r"^[A-Za-z0-9][A-Za-z0-9._:/@-]*$";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Runtime {
    /// The agent image: a tag, `name@sha256:…` or an image ID. It is never pulled.
    #[schemars(regex(pattern = IMAGE_PATTERN))]
    pub image: String,
    /// Memory for one shell container.
    pub memory: Size,
    /// CPUs for one shell container.
    #[schemars(range(min = 0.01, max = 1024))]
    pub cpus: f64,
    /// Processes and threads in one shell container.
    #[schemars(range(min = 16, max = 4096))]
    pub pids: u32,
    /// The longest that one command may run.
    pub command_timeout: Period,
    /// The most that one workspace may hold.
    pub workspace_size: Size,
    /// The most that one agent may keep in `/_self/artifacts/`. Unset, there is no limit.
    pub artifact_quota: Option<Size>,
    /// How many shell containers exist at once. Idle ones make way; busy ones are waited for. With several projects, the last is kept for one that runs no command.
    #[schemars(range(min = 1))]
    pub max_shells: u32,
    /// How long an unused shell container is kept. Its workspace outlasts it.
    pub idle_timeout: Period,
}

impl Default for Runtime {
    fn default() -> Self {
        Self {
            image: DEFAULT_IMAGE.into(),
            memory: Size::mib(1024),
            cpus: 1.0,
            pids: 256,
            command_timeout: Period::seconds(300),
            workspace_size: Size::mib(2048),
            artifact_quota: None,
            max_shells: 8,
            idle_timeout: Period::seconds(300),
        }
    }
}

/// A project's or role's own values for the daemon-wide `runtime` keys.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeOverride {
    /// The image: a tag, `name@sha256:…` or an image ID. It is never pulled.
    #[schemars(regex(pattern = IMAGE_PATTERN))]
    pub image: Option<String>,
    /// Memory for one shell container.
    pub memory: Option<Size>,
    /// CPUs for one shell container.
    #[schemars(range(min = 0.01, max = 1024))]
    pub cpus: Option<f64>,
    /// Processes and threads in one shell container.
    #[schemars(range(min = 16, max = 4096))]
    pub pids: Option<u32>,
    /// The longest that one command may run.
    pub command_timeout: Option<Period>,
    /// Gives shell containers a network. Off unless declared.
    pub network: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxTools {
    /// The pool's size. Above 1, one slot is kept for voice, so by default other long jobs run one at a time. Short jobs have as many slots again.
    #[schemars(range(min = 1, max = 64))]
    pub max_concurrent: u32,
    /// Memory for each feature. `render` has 1GiB by default.
    pub limits: PerFeature<Size>,
    /// CPUs for each feature. `render` has 1 by default.
    pub cpus: PerFeature<Cpus>,
    /// Time for each feature. `render` has 120s by default.
    pub timeouts: PerFeature<Period>,
    /// Replaces every feature's bound on its input. `render` takes 16MiB by default.
    pub max_input_bytes: Option<Size>,
}

impl Default for SandboxTools {
    fn default() -> Self {
        Self {
            max_concurrent: 2,
            limits: PerFeature::default(),
            cpus: PerFeature::default(),
            timeouts: PerFeature::default(),
            max_input_bytes: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Cpus(#[schemars(range(min = 0.01, max = 1024))] pub f64);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct PerFeature<T> {
    /// Turning markdown into HTML, PDF and DOCX.
    pub render: Option<T>,
    /// Reading DOCX, EPUB, ODT, HTML and text files.
    pub document: Option<T>,
    /// Reading a PDF's text.
    pub pdf: Option<T>,
    /// Reading an image, or a few scanned pages.
    pub image_ocr: Option<T>,
    /// Describing a video and taking frames from it.
    pub video: Option<T>,
    /// Transcribing a recording, or a video's sound.
    pub audio: Option<T>,
    /// Transcribing a voice note.
    pub voice_stt: Option<T>,
    /// Speaking a reply.
    pub voice_tts: Option<T>,
}

impl<T> Default for PerFeature<T> {
    fn default() -> Self {
        Self {
            render: None,
            document: None,
            pdf: None,
            image_ocr: None,
            video: None,
            audio: None,
            voice_stt: None,
            voice_tts: None,
        }
    }
}

impl<T: Copy> PerFeature<T> {
    pub(super) fn get(&self, feature: Feature) -> Option<T> {
        match feature {
            Feature::Render => self.render,
            Feature::Document => self.document,
            Feature::Pdf => self.pdf,
            Feature::ImageOcr => self.image_ocr,
            Feature::Video => self.video,
            Feature::Audio => self.audio,
            Feature::VoiceStt => self.voice_stt,
            Feature::VoiceTts => self.voice_tts,
        }
    }
}

/// A job that parses a user's file, and so runs in a container of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Feature {
    Render,
    Document,
    Pdf,
    ImageOcr,
    Video,
    Audio,
    VoiceStt,
    VoiceTts,
}

/// What podman enforces on one container.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ContainerLimits {
    pub memory: Size,
    pub cpus: f64,
    pub pids: u32,
    pub network: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FeatureBounds {
    pub container: ContainerLimits,
    pub timeout: Period,
    pub max_input: Size,
    pub max_output: Size,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ShellBounds {
    pub container: ContainerLimits,
    pub command_timeout: Period,
}

impl SandboxTools {
    pub fn bounds(&self, feature: Feature) -> FeatureBounds {
        let (memory_mib, cpus, seconds, input_mib, output_mib) = match feature {
            Feature::Render => (1024, 1.0, 120, 16, 256),
            Feature::Document => (1024, 1.0, 120, 64, 256),
            Feature::Pdf => (512, 1.0, 60, 256, 256),
            Feature::ImageOcr => (512, 1.0, 120, 32, 16),
            Feature::Video => (1024, 2.0, 300, 2048, 256),
            Feature::Audio => (2048, 2.0, 600, 512, 1024),
            Feature::VoiceStt => (2048, 2.0, 120, 64, 256),
            Feature::VoiceTts => (2048, 1.0, 60, 16, 64),
        };
        FeatureBounds {
            container: ContainerLimits {
                memory: self.limits.get(feature).unwrap_or(Size::mib(memory_mib)),
                cpus: self.cpus.get(feature).map_or(cpus, |cpus| cpus.0),
                // Piper starts a thread for each of the host's cores, whatever it may use.
                pids: 512,
                network: false,
            },
            timeout: self
                .timeouts
                .get(feature)
                .unwrap_or(Period::seconds(seconds)),
            max_input: self.max_input_bytes.unwrap_or(Size::mib(input_mib)),
            max_output: Size::mib(output_mib),
        }
    }
}

impl Runtime {
    /// A role's values win over its project's, and those over the daemon's.
    pub fn shell_bounds(&self, project: &RuntimeOverride, role: &RuntimeOverride) -> ShellBounds {
        ShellBounds {
            container: ContainerLimits {
                memory: role.memory.or(project.memory).unwrap_or(self.memory),
                cpus: role.cpus.or(project.cpus).unwrap_or(self.cpus),
                pids: role.pids.or(project.pids).unwrap_or(self.pids),
                network: role.network.or(project.network).unwrap_or(false),
            },
            command_timeout: (role.command_timeout.or(project.command_timeout))
                .unwrap_or(self.command_timeout),
        }
    }
}

/// A place in the tree that pins an image. It keeps its last good image while a new pin is bad.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ImageSlot {
    Default,
    Project(String),
    Role { swarm: String, role: String },
}

impl fmt::Display for ImageSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Project(project) => write!(f, "projects/{project}"),
            Self::Role { swarm, role } => write!(f, "swarms/{swarm}/{role}"),
        }
    }
}
