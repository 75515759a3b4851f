//! Finds the image's fonts. Their files are mapped, so idle containers share one copy.

use std::fs::File;
use std::path::Path;
use std::sync::OnceLock;

use memmap2::Mmap;
use typst::foundations::Bytes;
use typst::text::{Font, FontBook, FontInfo};
use typst::utils::LazyHash;
use walkdir::WalkDir;

pub const DIRS_VARIABLE: &str = "VORNIK_FONT_DIRS";
const DEFAULT_DIRS: &str = "/usr/share/fonts";

pub struct Fonts {
    book: LazyHash<FontBook>,
    faces: Vec<(&'static [u8], OnceLock<Option<Font>>)>,
}

impl Fonts {
    pub fn installed() -> Self {
        let dirs = std::env::var_os(DIRS_VARIABLE).unwrap_or_else(|| DEFAULT_DIRS.into());
        let entries = std::env::split_paths(&dirs)
            .flat_map(|dir| WalkDir::new(dir).follow_links(true).sort_by_file_name())
            .flatten();
        Self::new(entries.filter_map(|entry| map_font(entry.path())))
    }

    /// Takes only the first face of a collection. Those of Noto CJK are regional defaults over the
    /// same glyphs, which the text's language selects as well, and each is slow to index.
    pub fn new(files: impl Iterator<Item = &'static [u8]>) -> Self {
        let (infos, faces): (Vec<_>, _) = files
            .filter_map(|data| Some((FontInfo::new(data, 0)?, (data, OnceLock::new()))))
            .unzip();
        Self {
            book: LazyHash::new(FontBook::from_infos(infos)),
            faces,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.faces.is_empty()
    }

    pub fn book(&self) -> &LazyHash<FontBook> {
        &self.book
    }

    pub fn get(&self, index: usize) -> Option<Font> {
        let (data, font) = self.faces.get(index)?;
        font.get_or_init(|| Font::new(Bytes::new(*data), 0)).clone()
    }
}

fn map_font(path: &Path) -> Option<&'static [u8]> {
    let extension = path.extension()?.to_str()?.to_lowercase();
    if !matches!(extension.as_str(), "ttf" | "otf" | "ttc" | "otc") {
        return None;
    }
    // SAFETY: the image is read-only, so the file cannot change under the mapping.
    let mapping = unsafe { Mmap::map(&File::open(path).ok()?) }.ok()?;
    Some(Box::leak(Box::new(mapping)))
}
