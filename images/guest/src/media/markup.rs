//! DOCX, EPUB, ODT and HTML, through pandoc.

use std::fs::{self, File};
use std::io::Read;
use std::process::Command;

use zip::ZipArchive;

use super::{Outcome, Product, opening, text, tool};
use crate::wire::{Failure, INPUT, Markup};

/// Word wraps a document that has a password in its older file format, which starts so.
const COMPOUND_FILE: &[u8] = b"\xD0\xCF\x11\xE0";
/// Adobe's, Apple's and Readium's copy protection.
const LICENCES: [&str; 3] = [
    "META-INF/rights.xml",
    "META-INF/sinf.xml",
    "META-INF/license.lcpl",
];
const DECODED: &str = "/tmp/decoded";
const TEMPLATE: &str = "/tmp/template.plain";
/// pandoc takes paragraphs in Word's styles of these names for metadata, which it does not print.
const WITH_TITLE_BLOCK: &str = "$for(title)$$title$\n\n$endfor$\
    $for(subtitle)$$subtitle$\n\n$endfor$\
    $for(author)$$author$\n\n$endfor$\
    $for(date)$$date$\n\n$endfor$\
    $for(abstract)$$abstract$\n\n$endfor$\
    $body$\n";

pub fn read(format: Markup) -> Outcome<Product> {
    let (reader, expected) = match format {
        Markup::Docx => ("docx", "a DOCX file"),
        Markup::Epub => ("epub", "an EPUB file"),
        Markup::Odt => ("odt", "an ODT file"),
        Markup::Html => ("html", "an HTML file"),
    };
    let mut product = Product::default();
    let source = if format == Markup::Html {
        product = text::read()?;
        fs::write(DECODED, &product.outputs[0])?;
        DECODED
    } else {
        check_package(expected)?;
        INPUT
    };
    let mut pandoc = Command::new("pandoc");
    pandoc.args(["--sandbox", "--quiet", "--to=plain", "--wrap=none"]);
    pandoc.args(["--from", reader, source]);
    if format == Markup::Docx {
        fs::write(TEMPLATE, WITH_TITLE_BLOCK)?;
        pandoc.args(["--template", TEMPLATE]);
    }
    let damaged = |complaint: &str| Failure::damaged(expected, complaint);
    product.outputs = vec![tool::run(&mut pandoc, damaged)?];
    Ok(product)
}

fn check_package(expected: &str) -> Outcome<()> {
    if opening()?.starts_with(COMPOUND_FILE) {
        return Err(Failure::of_file(
            "it is encrypted, or is in Word's old .doc format; save it as DOCX without a password",
        ));
    }
    let mut package = ZipArchive::new(File::open(INPUT)?)
        .map_err(|error| Failure::damaged(expected, &error.to_string()))?;
    let mut manifest = String::new();
    if let Ok(entry) = package.by_name("META-INF/manifest.xml") {
        // pandoc reports a manifest that cannot be read.
        let _ = entry.take(1 << 20).read_to_string(&mut manifest);
    }
    let is_locked = manifest.contains("encryption-data")
        || LICENCES
            .iter()
            .any(|name| package.index_for_name(name).is_some())
        || (0..package.len()).any(|n| package.by_index_data(n).is_ok_and(|file| file.encrypted()));
    match is_locked {
        true => Err(Failure::encrypted()),
        false => Ok(()),
    }
}
