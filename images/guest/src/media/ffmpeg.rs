//! The one way that ffmpeg and ffprobe open a person's file: alone, and as a known container.

use std::process::Command;

use super::{Outcome, opening, tool};
use crate::wire::{Failure, INPUT};

/// By ffmpeg's names. None of them refers to another file.
const CONTAINERS: &str = "mov,matroska,ogg,mp3,wav,flac,aac,avi,asf,mpegts,mpeg,flv,aiff,amr,caf";
const IMAGES: &str = "png_pipe,apng,jpeg_pipe,mjpeg,gif,gif_pipe,webp_pipe,tiff_pipe,bmp_pipe";
/// Of a picture's longer side. Models scale a larger one down.
const PICTURE_PIXELS: u32 = 1568;

/// `ffmpeg` or `ffprobe`, with `options` and then the input.
pub fn reading(program: &str, options: &[&str]) -> Command {
    reading_as(CONTAINERS, program, options)
}

fn reading_as(formats: &str, program: &str, options: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(["-loglevel", "error", "-threads", &tool::threads()]);
    command.args(["-protocol_whitelist", "file", "-format_whitelist", formats]);
    command.args(options).args(["-i", INPUT]);
    command
}

pub fn explain(complaint: &str) -> Failure {
    const CONVERT: &str = "convert it to MP4, WebM, Ogg, MP3, WAV or FLAC";
    if opening().is_ok_and(|bytes| is_playlist(&String::from_utf8_lossy(&bytes))) {
        Failure::of_file(
            "it is a playlist or manifest, and those are never followed (Format not on whitelist)",
        )
    } else if complaint.contains("not on whitelist") {
        Failure::of_file(format!(
            "its container is not read (Format not on whitelist); {CONVERT}"
        ))
    } else if complaint.contains("No space left") {
        Failure::of_file("it is too long for the job's memory limit; split it")
    } else if complaint.contains("does not contain any stream") {
        Failure::of_file("it has no sound")
    } else {
        Failure::damaged("audio or video", complaint)
    }
}

/// Only chooses the message: ffmpeg has refused the file already.
fn is_playlist(opening: &str) -> bool {
    let opening = opening.trim_start_matches('\u{feff}').trim_start();
    let starts = ["#EXTM3U", "ffconcat", "file ", "v=0", "[playlist]"];
    starts.iter().any(|start| opening.starts_with(start)) || opening.contains("<MPD")
}

/// The picture at that time, as a JPEG. Empty past the end.
pub fn frame(seconds: f64, stream: u64) -> Outcome<Vec<u8>> {
    let mut ffmpeg = reading("ffmpeg", &["-ss", &format!("{seconds:.3}")]);
    ffmpeg.args(["-map", &format!("0:{stream}")]);
    tool::run(to_jpeg(&mut ffmpeg), explain)
}

pub fn preview() -> Outcome<Vec<u8>> {
    let damaged = |complaint: &str| Failure::damaged("an image", complaint);
    tool::run(to_jpeg(&mut reading_as(IMAGES, "ffmpeg", &[])), damaged)
}

fn to_jpeg(ffmpeg: &mut Command) -> &mut Command {
    let scale = format!(
        "scale='min(iw,{PICTURE_PIXELS})':'min(ih,{PICTURE_PIXELS})':force_original_aspect_ratio=decrease"
    );
    ffmpeg.args(["-frames:v", "1", "-vf", &scale, "-pix_fmt", "yuvj420p"]);
    ffmpeg.args(["-q:v", "4", "-f", "mjpeg", "-"])
}
