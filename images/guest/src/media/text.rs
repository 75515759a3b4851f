//! Text files.

use encoding_rs::UTF_8;

use super::{Outcome, Product};
use crate::wire::{Failure, INPUT};

pub fn read() -> Outcome<Product> {
    let bytes = std::fs::read(INPUT)?;
    // A byte order mark may name UTF-16 instead.
    let (text, _, is_lossy) = UTF_8.decode(&bytes);
    if text.contains('\0') {
        return Err(Failure::of_file("it holds binary data, not text"));
    }
    let mut product = Product::of(text.replace("\r\n", "\n").replace('\r', "\n"));
    product.remarks.doubt = is_lossy.then(|| {
        "it is not UTF-8, so some letters show as �; save it as UTF-8 to keep them".into()
    });
    Ok(product)
}
