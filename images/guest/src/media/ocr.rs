//! The words in an image, through tesseract.

use std::process::Command;

use super::{Outcome, opening, tool};
use crate::wire::{Failure, INPUT};

const SIGNATURES: [&[u8]; 7] = [
    b"\x89PNG\r\n\x1a\n",
    b"\xFF\xD8\xFF",
    b"GIF8",
    b"II*\0",
    b"MM\0*",
    b"BM",
    b"RIFF",
];

pub fn read_image(languages: &str) -> Outcome<String> {
    // tesseract takes any other file as a list of images to read.
    let opening = opening()?;
    if !SIGNATURES.iter().any(|start| opening.starts_with(start)) {
        return Err(Failure::of_file(
            "it is corrupt, or is not a PNG, JPEG, GIF, WebP, TIFF or BMP image",
        ));
    }
    recognise(INPUT, languages)
}

pub fn recognise(path: &str, languages: &str) -> Outcome<String> {
    let mut tesseract = Command::new("tesseract");
    tesseract.args([path, "stdout", "-l", languages]);
    // Its threads mostly wait for each other, and would spend the CPU limit doing so.
    tesseract.env("OMP_THREAD_LIMIT", "1");
    let text = tool::run(&mut tesseract, |complaint| {
        match complaint.contains("Error opening data file") {
            true => Failure::of_setup(format!(
                "OCR for `{languages}` is not available in the agent image"
            )),
            false => Failure::damaged("an image", complaint),
        }
    })?;
    Ok(String::from_utf8_lossy_owned(text))
}
