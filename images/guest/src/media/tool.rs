//! Running one of the image's tools to its end.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use super::Outcome;
use crate::daemon;
use crate::wire::{Failure, INPUT};

/// How many lines of a tool's complaint are passed on.
const COMPLAINT_LINES: usize = 3;

/// The tool's output. If it fails, `explain` is given the start of what it wrote to stderr.
pub fn run(command: &mut Command, explain: impl FnOnce(&str) -> Failure) -> Outcome<Vec<u8>> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = (command.output())
        .map_err(|error| Failure::of_setup(format!("cannot run {program}: {error}")))?;
    match output.status.signal() {
        // The daemon reads a silent end as the kernel's kill for memory, which this was.
        Some(libc::SIGKILL) => daemon::exit(128 + libc::SIGKILL),
        Some(libc::SIGILL) => Err(Failure::of_setup(format!(
            "{program} needs instructions that this CPU lacks"
        ))),
        _ if output.status.success() => Ok(output.stdout),
        _ => Err(explain(&complaint(&output.stderr))),
    }
}

fn complaint(stderr: &[u8]) -> String {
    let text = String::from_utf8_lossy(stderr).replace(INPUT, "the file");
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let lines: Vec<&str> = match text.starts_with("Traceback") {
        true => lines.next_back().into_iter().collect(),
        false => lines.take(COMPLAINT_LINES).collect(),
    };
    // ffmpeg starts a line with its component and that one's address.
    let words = lines.iter().map(|line| match line.split_once("] ") {
        Some((source, words)) if source.contains(" @ 0x") => words,
        _ => line,
    });
    words
        .collect::<Vec<_>>()
        .join("; ")
        .chars()
        .take(300)
        .collect()
}

/// As many as the container has CPUs.
pub fn threads() -> String {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .to_string()
}
