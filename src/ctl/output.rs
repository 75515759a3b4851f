//! Printing, as text or as JSON. Agents write much of this text, so it may not drive the terminal.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use serde::Serialize;
use tabwriter::TabWriter;

use crate::store::Page;

#[derive(Clone, Copy)]
pub(super) struct Output {
    pub(super) json: bool,
}

impl Output {
    /// Prints `value` as JSON, or as `text` formats it.
    pub(super) fn print_value<T: Serialize>(
        self,
        value: &T,
        text: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        if self.json {
            return print_json(value);
        }
        Ok(print(text(value).trim_end())?)
    }

    /// [`Self::print_value`] as the last action of a command that has succeeded.
    pub(super) fn report<T: Serialize>(
        self,
        value: &T,
        text: impl FnOnce(&T) -> String,
    ) -> Result<ExitCode> {
        self.print_value(value, text).map(|()| ExitCode::SUCCESS)
    }

    pub(super) fn page<T: Serialize, const N: usize>(
        self,
        page: &Page<T>,
        header: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<ExitCode> {
        self.report(page, |page| {
            let more = page
                .next
                .map(|next| format!("For more: --before {next}"))
                .unwrap_or_default();
            table(header, page.items.iter().map(row)) + &more
        })
    }
}

pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value)?;
    Ok(writeln!(io::stdout(), "{json}")?)
}

/// Unlike `println!`, gives an error instead of a panic when the reader has gone.
pub(super) fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{}", harmless(text))
}

/// Progress and errors, on stderr.
pub(super) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", harmless(text));
}

pub(super) fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = TabWriter::new(Vec::new());
    for row in [header.map(String::from)].into_iter().chain(rows) {
        let _ = writeln!(
            table,
            "{}",
            row.map(|cell| cell.replace(['\t', '\n'], " "))
                .join("\t")
                .trim_end()
        );
    }
    String::from_utf8_lossy(&table.into_inner().unwrap_or_default()).into_owned()
}

/// The start of a text, for a table's cell.
pub(super) fn glimpse(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

pub(super) fn exit(succeeded: bool) -> ExitCode {
    if succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn harmless(text: impl Display) -> String {
    text.to_string()
        .replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}
