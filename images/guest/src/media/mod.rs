//! `vornik-guest media`: does one piece of work on one person's file, with the image's tools.

mod ffmpeg;
mod markup;
mod ocr;
mod pdf;
mod speech;
mod text;
mod tool;
mod video;

use std::fs::File;
use std::io::{self, Read};

use crate::daemon;
use crate::wire::{Failure, INPUT, Remarks, Reply, Request, VERSION, Work};

type Outcome<T> = Result<T, Failure>;

#[derive(Default)]
struct Product {
    outputs: Vec<Vec<u8>>,
    remarks: Remarks,
}

impl Product {
    fn of(output: impl Into<Vec<u8>>) -> Self {
        Self {
            outputs: vec![output.into()],
            ..Self::default()
        }
    }
}

pub fn serve() -> io::Result<()> {
    let jobs = daemon::jobs();
    daemon::send(&Reply::Ready { version: VERSION }, &[])?;
    let Ok((Request::Media { work }, _)) = jobs.recv() else {
        return Err(io::Error::other("this container only reads files"));
    };
    match perform(&work) {
        Ok(Product { outputs, remarks }) => {
            for output in outputs {
                let bytes = output.len() as u64;
                daemon::send(&Reply::Output { bytes }, &output)?;
            }
            daemon::send(&Reply::Finished(remarks), &[])
        }
        Err(failure) => daemon::send(&Reply::Refused(failure), &[]),
    }
}

fn perform(work: &Work) -> Outcome<Product> {
    match work {
        Work::PlainText => text::read(),
        Work::Markup { format } => markup::read(*format),
        Work::PdfText => pdf::read(),
        Work::PdfOcr { pages, languages } => pdf::recognise(pages, languages).map(Product::of),
        Work::ImageOcr { languages } => ocr::read_image(languages).map(Product::of),
        Work::Preview => ffmpeg::preview().map(Product::of),
        Work::Video => video::describe(),
        Work::Transcribe {
            language,
            timestamps,
        } => speech::transcribe(language, *timestamps).map(Product::of),
        Work::Speak => speech::speak().map(Product::of),
    }
}

/// The input's first bytes.
fn opening() -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(INPUT)?.take(1024).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Failure {
    fn of_file(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            is_lasting: true,
        }
    }

    fn of_setup(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            is_lasting: false,
        }
    }

    fn damaged(expected: &str, complaint: &str) -> Self {
        Self::of_file(format!("it is corrupt, or is not {expected} ({complaint})"))
    }

    fn encrypted() -> Self {
        Self::of_file("it is encrypted; send a copy without a password or copy protection")
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::of_setup(error.to_string())
    }
}
