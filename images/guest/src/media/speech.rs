//! Speech to text with whisper-cli, and text to speech with piper.

use std::fs::{self, File};
use std::process::Command;

use super::{Outcome, ffmpeg, tool};
use crate::wire::{Failure, INPUT, SPEECH_MODEL, VOICE_MODEL};

const SOUND: &str = "/tmp/sound.wav";
/// whisper-cli adds `.csv`.
const TRANSCRIPT: &str = "/tmp/transcript";
const SILENCE: &str = "[BLANK_AUDIO]";

pub fn transcribe(language: &str, timestamps: bool) -> Outcome<String> {
    check_readable(SPEECH_MODEL)?;
    let mut ffmpeg = ffmpeg::reading("ffmpeg", &[]);
    ffmpeg.args(["-vn", "-ac", "1", "-ar", "16000", SOUND]);
    tool::run(&mut ffmpeg, ffmpeg::explain)?;

    let mut whisper = Command::new("whisper-cli");
    whisper.args(["--model", SPEECH_MODEL, "--file", SOUND]);
    whisper.args(["--language", language, "--threads", &tool::threads()]);
    whisper.args(["--beam-size", "1", "--best-of", "1", "--no-prints"]);
    whisper.args(["--output-csv", "--output-file", TRANSCRIPT]);
    // A thread that spins while it waits uses up the CPU limit of the one that it waits for.
    whisper.env("OMP_WAIT_POLICY", "passive");
    let printed = tool::run(&mut whisper, |complaint| {
        Failure::of_setup(format!(
            "whisper-cli failed; the model must be a ggml file ({complaint})"
        ))
    })?;
    // It exits with 0 whatever it makes of the language, but then writes no file.
    if !fs::exists(format!("{TRANSCRIPT}.csv"))? {
        return Err(Failure::of_setup(format!(
            "whisper-cli found no sound in it, or does not know the language `{language}`"
        )));
    }
    Ok(tidy(&String::from_utf8_lossy(&printed), timestamps))
}

/// From lines like `[00:01:02.000 --> 00:01:05.000]  Words.`
fn tidy(printed: &str, timestamps: bool) -> String {
    let segments = printed.lines().filter_map(|line| {
        let (times, words) = line.strip_prefix('[')?.split_once(']')?;
        let (start, words) = (times.split_once('.')?.0, words.trim());
        (!words.is_empty() && words != SILENCE).then(|| match timestamps {
            true => format!("[{start}] {words}"),
            false => words.into(),
        })
    });
    Vec::from_iter(segments).join(if timestamps { "\n" } else { " " })
}

pub fn speak() -> Outcome<Vec<u8>> {
    check_readable(VOICE_MODEL)?;
    let failed = |complaint: &str| Failure::of_setup(format!("speaking failed ({complaint})"));
    let mut piper = Command::new("piper");
    piper.args(["--model", VOICE_MODEL, "--output_file", SOUND]);
    tool::run(piper.stdin(File::open(INPUT)?), failed)?;
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args(["-loglevel", "error", "-i", SOUND, "-c:a", "libopus"]);
    ffmpeg.args(["-b:a", "32k", "-ar", "48000", "-f", "ogg", "-"]);
    tool::run(&mut ffmpeg, failed)
}

fn check_readable(model: &str) -> Outcome<()> {
    File::open(model).map(drop).map_err(|error| {
        Failure::of_setup(format!(
            "the sandbox cannot read the model ({error}); make the file readable by all"
        ))
    })
}
