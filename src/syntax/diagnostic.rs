//! One finding about a file, and how it reads.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Stable across releases, for scripts.
    pub code: String,
    pub file: String,
    /// Counted from 1, or 0 when the finding is about the file as a whole.
    pub line: usize,
    /// In characters, counted like `line`.
    pub column: usize,
    /// With anything that may be a secret masked.
    pub source_line: String,
    pub message: String,
    pub hint: String,
    /// Text to write, where the repair is plain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl Diagnostic {
    /// An error about a file or folder as a whole.
    pub fn about_file(
        code: &str,
        file: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self {
            severity: Severity::Error,
            code: code.into(),
            file: file.into(),
            line: 0,
            column: 0,
            source_line: String::new(),
            message: message.into(),
            hint: hint.into(),
            fix: None,
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The bytes of the word at `column`, unless that lies beyond the kept part of the line.
    fn word(&self) -> Option<std::ops::Range<usize>> {
        let mut characters = self.source_line.char_indices();
        let (start, first) = characters.nth(self.column.checked_sub(1)?)?;
        let end = match first {
            '"' | '\'' => characters
                .find(|(_, c)| *c == first)
                .map(|(end, _)| end + 1),
            _ => (characters.find(|(_, c)| c.is_whitespace() || ",]}".contains(*c)))
                .map(|(end, _)| end),
        };
        let word =
            self.source_line[start..end.unwrap_or(self.source_line.len())].trim_end_matches(':');
        Some(start..start + word.len())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let title = level.primary_title(&self.message).id(&self.code);
        let origin = Origin::path(&self.file);
        let group = match self.word() {
            Some(word) => title.element(
                Snippet::source(&self.source_line)
                    .path(&self.file)
                    .line_start(self.line)
                    .annotation(AnnotationKind::Primary.span(word)),
            ),
            None if self.line == 0 => title.element(origin),
            None => title.element(origin.line(self.line).char_column(self.column)),
        };
        let group = group.element(Level::HELP.with_name("hint").message(&self.hint));
        f.write_str(&Renderer::plain().render(&[group]))
    }
}

/// The candidate that `name` most likely misspells. Letter case, `_` and `-` do not count.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let name = fold(name);
    let allowed = (name.len() / 3).clamp(1, 4);
    let distance = |candidate: &str| {
        let candidate = fold(candidate);
        let (short, long) = if name.len() < candidate.len() {
            (&name, &candidate)
        } else {
            (&candidate, &name)
        };
        (long.len() - short.len() <= allowed)
            .then(|| strsim::osa_distance(short, long))
            .filter(|&edits| edits <= allowed)
            .or_else(|| is_part_or_reordering(short, long).then_some(allowed + 1))
    };
    candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate)?, candidate)))
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, candidate)| candidate)
}

/// Such as `shell` for `runshell`, or `readfile` for `fileread`.
fn is_part_or_reordering(short: &str, long: &str) -> bool {
    short.len() >= 4
        && (long.contains(short) || (short.len() == long.len() && long.repeat(2).contains(short)))
}

#[cfg(test)]
mod tests {
    use super::nearest;

    #[test]
    fn a_near_match_is_offered_only_when_it_is_near() {
        let keys = ["allowedTools", "deniedTools", "run_shell"];
        assert_eq!(nearest("allowed_tools", keys), Some("allowedTools"));
        assert_eq!(nearest("alowedTols", keys), Some("allowedTools"));
        assert_eq!(nearest("shell", keys), Some("run_shell"));
        assert_eq!(nearest("shell_run", keys), Some("run_shell"));
        assert_eq!(nearest("colour", keys), None);
    }
}
