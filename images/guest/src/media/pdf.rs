//! A PDF's text, and the OCR of its scanned pages.

use std::collections::HashSet;
use std::process::Command;

use super::{Outcome, Product, ocr, tool};
use crate::wire::{Failure, INPUT, PAGE_BREAK};

/// A page with an image and fewer letters than this has no text of its own to speak of.
const FEW_LETTERS: usize = 50;
/// A scan's own text is at most a stamp, such as a court's or a fax's header.
const LONGEST_STAMP: usize = 400;
/// A little less than an A5 sheet.
const SHEET_SQUARE_INCHES: f64 = 40.0;
/// Of a page's longer side: about 240 dpi on A4, and a bound on memory for any size of paper.
const SCAN_PIXELS: &str = "2800";

pub fn read() -> Outcome<Product> {
    let mut pdftotext = Command::new("pdftotext");
    let text = tool::run(pdftotext.args(["-enc", "UTF-8", INPUT, "-"]), explain)?;
    let scanned_pages = scanned_pages(&String::from_utf8_lossy(&text))?;
    let mut product = Product::of(text);
    product.remarks.scanned_pages = scanned_pages;
    Ok(product)
}

fn scanned_pages(text: &str) -> Outcome<Vec<u32>> {
    let letters = |page: &str| page.chars().filter(|c| c.is_alphanumeric()).count();
    let mut pages = Vec::from_iter((1..).zip(text.split_terminator(PAGE_BREAK).map(letters)));
    pages.retain(|&(_, letters)| letters < LONGEST_STAMP);
    // With no text at all, the letters may have been drawn as outlines.
    if !pages.is_empty() && !text.trim().is_empty() {
        let list = tool::run(Command::new("pdfimages").args(["-list", INPUT]), explain)?;
        let images: HashSet<_> = (String::from_utf8_lossy(&list).lines())
            .filter_map(image)
            .collect();
        pages.retain(|&(page, letters)| {
            images.contains(&(page, true))
                || (letters < FEW_LETTERS && images.contains(&(page, false)))
        });
    }
    Ok(pages.into_iter().map(|(page, _)| page).collect())
}

/// From a row of `pdfimages -list`: the page, and whether the image could be a sheet of paper, which
/// may lie on its side. A wide slide's background could not.
fn image(row: &str) -> Option<(u32, bool)> {
    let fields = Vec::from_iter(row.split_whitespace());
    let [page, _, _, width, height, .., x_ppi, y_ppi, _, _] = fields[..] else {
        return None;
    };
    let inches =
        |pixels: &str, ppi: &str| Some(pixels.parse::<f64>().ok()? / ppi.parse::<f64>().ok()?);
    let size = inches(width, x_ppi).zip(inches(height, y_ppi));
    let is_sheet = size.is_some_and(|(width, height)| {
        width < 1.5 * height && width * height > SHEET_SQUARE_INCHES
    });
    Some((page.parse().ok()?, is_sheet))
}

pub fn recognise(pages: &[u32], languages: &str) -> Outcome<String> {
    let mut text = String::new();
    for page in pages.iter().map(u32::to_string) {
        let mut pdftoppm = Command::new("pdftoppm");
        pdftoppm.args(["-gray", "-singlefile", "-scale-to", SCAN_PIXELS]);
        pdftoppm.args(["-f", &page, "-l", &page, INPUT, "/tmp/page"]);
        tool::run(&mut pdftoppm, explain)?;
        text += &ocr::recognise("/tmp/page.pgm", languages)?.replace(PAGE_BREAK, "");
        text.push(PAGE_BREAK);
    }
    Ok(text)
}

fn explain(complaint: &str) -> Failure {
    match complaint.contains("Incorrect password") {
        true => Failure::encrypted(),
        false => Failure::damaged("a PDF", complaint),
    }
}
