//! One file's text and the findings about it. Positions are worked out only for a finding.

use std::{
    borrow::Cow,
    cell::{OnceCell, RefCell},
};

use super::{
    Diagnostic, Severity,
    mask::{mask_line, mask_words},
    nearest,
    position::Positions,
};

/// Per file and severity, so that a hopeless file costs little and buries nothing.
const MAX_FINDINGS: usize = 50;
const MAX_QUOTED_CHARACTERS: usize = 400;
const MAX_LISTED_NAMES: usize = 24;

/// A place in a file. Keys and values are named by JSON pointer.
#[derive(Debug, Clone, Copy)]
pub enum At<'a> {
    Key(&'a str),
    Value(&'a str),
    Position(usize, usize),
}

pub struct Report<'a> {
    file: &'a str,
    text: Cow<'a, str>,
    positions: OnceCell<Positions>,
    findings: RefCell<Vec<Diagnostic>>,
    faulty_pointers: RefCell<Vec<String>>,
}

/// A finding that was just made, or nothing if it was dropped.
pub struct Finding<'r>(Option<(&'r RefCell<Vec<Diagnostic>>, usize)>);

impl Finding<'_> {
    /// Suggests text to write.
    pub fn fix(self, text: impl AsRef<str>) {
        self.fix_line(|_| Some(mask_words(text.as_ref())));
    }

    fn fix_line(self, rewrite: impl FnOnce(&str) -> Option<String>) {
        if let Some((findings, index)) = self.0 {
            let finding = &mut findings.borrow_mut()[index];
            finding.fix = rewrite(&finding.source_line);
        }
    }
}

impl<'a> Report<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        Self {
            file,
            text: match text.contains('\r') {
                true => text.replace("\r\n", "\n").replace('\r', "\n").into(),
                false => text.into(),
            },
            positions: OnceCell::new(),
            findings: RefCell::default(),
            faulty_pointers: RefCell::default(),
        }
    }

    pub fn file(&self) -> &'a str {
        self.file
    }

    /// Without a byte-order mark, and with `\n` for every line ending.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Only the first error at a key is kept: later ones follow from it.
    pub fn error(
        &self,
        code: &str,
        at: At,
        message: impl AsRef<str>,
        hint: impl AsRef<str>,
    ) -> Finding<'_> {
        if let At::Key(pointer) | At::Value(pointer) = at
            && !self.is_full(Severity::Error)
        {
            let mut faulty = self.faulty_pointers.borrow_mut();
            if faulty.iter().any(|earlier| earlier == pointer) {
                return Finding(None);
            }
            faulty.push(pointer.into());
        }
        self.add(Severity::Error, code, at, message.as_ref(), hint.as_ref())
    }

    pub fn warning(
        &self,
        code: &str,
        at: At,
        message: impl AsRef<str>,
        hint: impl AsRef<str>,
    ) -> Finding<'_> {
        self.add(Severity::Warning, code, at, message.as_ref(), hint.as_ref())
    }

    /// [`Self::unknown`], for a reference to a `what`, such as a step or a swarm.
    pub fn no_such<'k>(
        &self,
        code: &str,
        at: At,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) {
        self.unknown(
            code,
            at,
            format!("there is no {what} `{name}`"),
            name,
            known,
        );
    }

    /// An error for a name that is not among `known`, with a near match or else the choices.
    pub fn unknown<'k>(
        &self,
        code: &str,
        at: At,
        message: impl AsRef<str>,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) {
        if self.is_full(Severity::Error) {
            return;
        }
        let known: Vec<&str> = known.into_iter().collect();
        if let Some(near) = nearest(name, known.iter().copied()) {
            let finding = self.error(code, at, message, format!("did you mean `{near}`?"));
            return finding.fix_line(|line| {
                let (before, after) = match at {
                    At::Key(_) => line.split_once(name)?,
                    _ => line.rsplit_once(name)?,
                };
                Some(format!("{before}{near}{after}").trim().into())
            });
        }
        let hint = match known.len() {
            0 => "none is declared: add it, or remove this".into(),
            1..=MAX_LISTED_NAMES => format!("use one of: {}", known.join(", ")),
            _ => format!("use one of: {}, …", known[..MAX_LISTED_NAMES].join(", ")),
        };
        self.error(code, at, message, hint);
    }

    pub fn has_errors(&self) -> bool {
        self.findings.borrow().iter().any(Diagnostic::is_error)
    }

    /// Whether an error at or below `pointer` would explain why something there seems missing.
    pub fn has_errors_under(&self, pointer: &str) -> bool {
        self.faulty_pointers.borrow().iter().any(|faulty| {
            (faulty.strip_prefix(pointer))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        })
    }

    /// The findings, in the order of the file.
    pub fn finish(self) -> Vec<Diagnostic> {
        let is_full = self.is_full(Severity::Error);
        let mut findings = self.findings.into_inner();
        findings.sort_by_key(|finding| (finding.line, finding.column));
        if is_full {
            findings.push(Diagnostic::about_file(
                "too-many-errors",
                self.file,
                format!("only the first {MAX_FINDINGS} errors in this file are shown"),
                "fix them and check again",
            ));
        }
        findings
    }

    fn is_full(&self, severity: Severity) -> bool {
        let findings = self.findings.borrow();
        findings.iter().filter(|f| f.severity == severity).count() >= MAX_FINDINGS
    }

    fn add(
        &self,
        severity: Severity,
        code: &str,
        at: At,
        message: &str,
        hint: &str,
    ) -> Finding<'_> {
        if self.is_full(severity) {
            return Finding(None);
        }
        let positions = || self.positions.get_or_init(|| Positions::of(self.yaml()));
        let (line, column) = match at {
            At::Key(pointer) => positions().key(pointer),
            At::Value(pointer) => positions().value(pointer),
            At::Position(line, column) => (line, column),
        };
        let source_line = self.text.lines().nth(line.saturating_sub(1));
        let mut findings = self.findings.borrow_mut();
        findings.push(Diagnostic {
            severity,
            code: code.into(),
            file: self.file.into(),
            line,
            column,
            source_line: clip(
                mask_line(source_line.unwrap_or_default()),
                MAX_QUOTED_CHARACTERS,
            ),
            message: clip(mask_words(message), MAX_QUOTED_CHARACTERS),
            hint: mask_words(hint),
            fix: None,
        });
        Finding(Some((&self.findings, findings.len() - 1)))
    }

    /// The whole text, or its front matter.
    fn yaml(&self) -> &str {
        super::markdown::split(&self.text).map_or(&self.text, |(front_matter, _)| front_matter)
    }
}

/// At most `characters` of the text, and a mark where it was cut.
pub fn clip(mut text: String, characters: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(characters) {
        text.replace_range(end.., "…");
    }
    text
}
