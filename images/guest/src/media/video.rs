//! What a video is, and a few of its frames.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Outcome, Product, ffmpeg, tool};
use crate::wire::Failure;

const FRAMES: u32 = 4;
const ENTRIES: &str = "format=format_long_name,duration:format_tags=title,artist,comment,creation_time\
    :stream=index,codec_type,codec_name,width,height,channels";

#[derive(Deserialize)]
struct Probe {
    format: Format,
    #[serde(default)]
    streams: Vec<Stream>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Format {
    format_long_name: String,
    duration: Option<String>,
    tags: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stream {
    index: u64,
    codec_type: String,
    codec_name: String,
    width: u32,
    height: u32,
    channels: u32,
}

pub fn describe() -> Outcome<Product> {
    let mut ffprobe = ffmpeg::reading("ffprobe", &["-of", "json", "-show_entries", ENTRIES]);
    let Probe { format, streams } =
        serde_json::from_slice(&tool::run(&mut ffprobe, ffmpeg::explain)?)
            .map_err(|error| ffmpeg::explain(&error.to_string()))?;
    let first = |kind| streams.iter().find(|stream| stream.codec_type == kind);
    let (picture, sound) = (first("video"), first("audio"));
    if picture.is_none() && sound.is_none() {
        return Err(Failure::of_file("it has neither pictures nor sound"));
    }
    let duration = format.duration.and_then(|text| text.parse::<f64>().ok());

    let mut lines = vec![format!("Format: {}", format.format_long_name)];
    lines.extend(duration.map(|seconds| format!("Length: {seconds:.1} s")));
    lines.extend(picture.map(|it| format!("Video: {}, {}x{}", it.codec_name, it.width, it.height)));
    lines.extend(sound.map(|it| format!("Audio: {}, channels: {}", it.codec_name, it.channels)));
    lines.extend((format.tags.iter()).map(|(name, value)| format!("{name}: {value}")));
    let frames = picture.map_or(Ok(Vec::new()), |it| frames(it, duration.unwrap_or(0.0)))?;
    if !frames.is_empty() {
        let times = Vec::from_iter(frames.iter().map(|(seconds, _)| format!("{seconds:.1} s")));
        lines.push(format!("Frames taken at: {}", times.join(", ")));
    }

    let mut product = Product::of(lines.join("\n"));
    (product.outputs).extend(frames.into_iter().map(|(_, jpeg)| jpeg));
    product.remarks.has_sound = sound.is_some();
    Ok(product)
}

/// Evenly spread, each with its time. A video that is cut short gives those that it has.
fn frames(stream: &Stream, duration: f64) -> Outcome<Vec<(f64, Vec<u8>)>> {
    let count = if duration > 0.0 { FRAMES } else { 0 };
    let mut frames = Vec::new();
    for number in 0..count {
        let seconds = duration * (f64::from(number) + 0.5) / f64::from(count);
        match ffmpeg::frame(seconds, stream.index) {
            Ok(jpeg) if !jpeg.is_empty() => frames.push((seconds, jpeg)),
            _ => break,
        }
    }
    if frames.is_empty() {
        frames.push((0.0, ffmpeg::frame(0.0, stream.index)?));
        frames.retain(|(_, jpeg)| !jpeg.is_empty());
    }
    Ok(frames)
}
