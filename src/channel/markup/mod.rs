//! Markdown as chat messages. It is read into styled text and split as text, and only then is each
//! part written in a service's markup, so that no cut can break a tag.

mod read;
#[cfg(test)]
mod tests;

use std::ops::Range;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Style {
    Bold,
    Italic,
    Struck,
    Code,
    /// With its language, which may be empty.
    CodeBlock(String),
    Quote,
    Link(String),
}

/// A stretch of text and its styles, outermost first.
pub(super) type Run<'a> = (&'a str, &'a [Style]);

/// A service's markup and its limits.
pub(super) struct Dialect {
    /// Of the text that a person sees, in UTF-16 units.
    pub longest_text: usize,
    pub write: fn(&[Run<'_>]) -> String,
    /// Whether a part, as written, is within the service's other limits.
    pub fits: fn(&str) -> bool,
}

#[derive(Default)]
struct Styled {
    text: String,
    /// Side by side, and covering the whole text.
    runs: Vec<(Range<usize>, Vec<Style>)>,
}

impl Dialect {
    pub fn split(&self, markdown: &str) -> Vec<String> {
        let styled = read::read(markdown);
        let text = styled.text.trim_end();
        let mut parts = Vec::new();
        let mut start = 0;
        while start < text.len() {
            let mut limit = self.longest_text;
            let (end, part) = loop {
                let end = start + cut(&text[start..], limit);
                let shown = start..start + text[start..end].trim_end().len();
                let part = (!shown.is_empty()).then(|| (self.write)(&styled.within(shown)));
                if limit <= 2 || part.as_deref().is_none_or(self.fits) {
                    break (end, part);
                }
                limit = (limit * 3 / 4).max(2);
            };
            parts.extend(part);
            start = text.len() - text[end..].trim_start_matches('\n').len();
        }
        parts
    }
}

impl Styled {
    fn within(&self, range: Range<usize>) -> Vec<Run<'_>> {
        let first = self.runs.partition_point(|(run, _)| run.end <= range.start);
        (self.runs[first..].iter())
            .take_while(|(run, _)| run.start < range.end)
            .map(|(run, styles)| {
                (
                    &self.text[run.start.max(range.start)..run.end.min(range.end)],
                    &styles[..],
                )
            })
            .collect()
    }
}

/// Where the first part ends: after a paragraph, a line or a word, if one is in its second half.
fn cut(text: &str, limit: usize) -> usize {
    let mut units = 0;
    let overflow = text.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > limit
    });
    let Some((most, _)) = overflow else {
        return text.len();
    };
    let after = |gap: &str| Some(text[..most].rfind(gap)? + gap.len()).filter(|at| *at > most / 2);
    ["\n\n", "\n", " "]
        .into_iter()
        .find_map(after)
        .unwrap_or(most)
}

/// Both services ask for these three, and no others, to be escaped.
pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

pub(super) fn unescape(text: &str) -> String {
    text.replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}
