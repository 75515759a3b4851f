//! Showing a model a file of any size, one page at a time.

use anyhow::{Result, ensure};
use tokio::io::{self, AsyncRead, AsyncReadExt};

pub(super) const PAGE_BYTES: usize = 48 << 10;

/// The text from `offset` on. If there is more than a page, a last line says how to get it.
pub(super) async fn read_page(
    content: impl AsyncRead + Unpin,
    size: u64,
    offset: u64,
) -> Result<String> {
    ensure!(
        offset <= size,
        "`offset` is past the end: the file has {size} bytes"
    );
    let mut content = io::BufReader::with_capacity(PAGE_BYTES, content);
    io::copy_buf(&mut (&mut content).take(offset), &mut io::sink()).await?;
    let mut page = Vec::new();
    content
        .take(PAGE_BYTES as u64)
        .read_to_end(&mut page)
        .await?;
    ensure!(
        !page.contains(&0),
        "it is a binary file of {size} bytes, not text"
    );
    if offset + page.len() as u64 >= size {
        return Ok(String::from_utf8_lossy(&page).into_owned());
    }
    let broken_character = page
        .utf8_chunks()
        .last()
        .map_or(0, |chunk| chunk.invalid().len());
    page.truncate(page.len() - broken_character);
    let next = offset + page.len() as u64;
    Ok(format!(
        "{}\n[{} more bytes follow: read again with offset {next}]",
        String::from_utf8_lossy(&page),
        size - next
    ))
}
