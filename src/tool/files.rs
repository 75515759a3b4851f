//! Files in the caller's workspace, and among its saved files.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Call,
    catalogue::Tool,
    text_page::{PAGE_BYTES, read_page},
};
use crate::{
    config::ToolName,
    guard,
    syntax::Size,
    workspace::{Cap, EntryKind, Workspace},
};

const LARGEST_EDITED_FILE: Size = Size::mib(16);
const LONGEST_SEARCHED_LINE: u64 = 1 << 20;
const SHOWN_OF_A_LINE: usize = 300;

/// Read a text file in the workspace.
#[derive(Deserialize, JsonSchema)]
pub(super) struct FileRead {
    path: String,
    /// The byte to start at, for a long file.
    offset: Option<u64>,
}

impl Tool for FileRead {
    const NAME: ToolName = ToolName::FileRead;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let file = call
            .reading(&self.path, |workspace, path| workspace.open(path))
            .await?;
        let size = file.metadata()?.len();
        read_page(
            tokio::fs::File::from_std(file),
            size,
            self.offset.unwrap_or(0),
        )
        .await
    }
}

/// Create or replace a file in the workspace.
#[derive(Deserialize, JsonSchema)]
pub(super) struct FileWrite {
    path: String,
    content: String,
}

impl Tool for FileWrite {
    const NAME: ToolName = ToolName::FileWrite;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let Self { path, content } = self;
        call.writing(&path, move |workspace, path, cap| {
            check_overwrite(workspace, path, &content)?;
            let size = workspace.write(path, content.as_bytes(), cap)?;
            Ok(format!("Wrote {size} bytes to {path}."))
        })
        .await
    }
}

/// Refuses to put a redaction marker in the place of a file's real content.
pub(super) fn check_overwrite(workspace: &Workspace, path: &str, content: &str) -> Result<()> {
    if guard::markers(content) == 0 || !workspace.is_file(path) {
        return Ok(());
    }
    let mut old = Vec::new();
    workspace
        .open(path)?
        .take(LARGEST_EDITED_FILE.0)
        .read_to_end(&mut old)?;
    guard::check_replacement(&String::from_utf8_lossy(&old), content)
}

/// Replace exact text in a workspace file.
#[derive(Deserialize, JsonSchema)]
pub(super) struct FileEdit {
    path: String,
    /// Must occur exactly once, unless replace_all is set.
    #[serde(alias = "old_text")]
    old_string: String,
    #[serde(alias = "new_text")]
    new_string: String,
    replace_all: Option<bool>,
}

impl Tool for FileEdit {
    const NAME: ToolName = ToolName::FileEdit;
    const REPEATABLE: bool = false;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        ensure!(!self.old_string.is_empty(), "`old_string` is empty");
        guard::check_replacement(&self.old_string, &self.new_string)?;
        let path = self.path.clone();
        call.writing(&path, move |workspace, path, cap| {
            self.apply(workspace, path, cap)
        })
        .await
    }
}

impl FileEdit {
    fn apply(self, workspace: &Workspace, path: &str, cap: Cap) -> Result<String> {
        let file = workspace.open(path)?;
        ensure!(
            file.metadata()?.len() <= LARGEST_EDITED_FILE.0,
            "{path} is over {LARGEST_EDITED_FILE}"
        );
        let text =
            std::io::read_to_string(file).with_context(|| format!("cannot read {path} as text"))?;
        let [old, new] =
            [self.old_string, self.new_string].map(|part| with_line_ends_of(&text, part));
        let count = text.matches(&old).count();
        ensure!(
            count > 0 || guard::markers(&old) == 0,
            "{path} holds real text where you see a [REDACTED:…] marker; edit the parts around it"
        );
        ensure!(count > 0, "`old_string` does not occur in {path}");
        ensure!(
            count == 1 || self.replace_all == Some(true),
            "`old_string` occurs {count} times in {path}; give more of it, or set replace_all"
        );
        ensure!(
            (count * new.len()) as u64 <= LARGEST_EDITED_FILE.0,
            "the edit adds over {LARGEST_EDITED_FILE}"
        );
        workspace.write(path, text.replace(&old, &new).as_bytes(), cap)?;
        Ok(format!("Replaced {count} in {path}."))
    }
}

/// Models write `\n` for a line's end, even in a file that has only `\r\n`.
fn with_line_ends_of(file: &str, part: String) -> String {
    let crlf = file.matches("\r\n").count();
    match crlf > 0 && crlf == file.matches('\n').count() && !part.contains('\r') {
        true => part.replace('\n', "\r\n"),
        false => part,
    }
}

/// List a folder of the workspace.
#[derive(Deserialize, JsonSchema)]
pub(super) struct FileList {
    /// Defaults to the workspace itself.
    path: Option<String>,
}

impl Tool for FileList {
    const NAME: ToolName = ToolName::FileList;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let entries = call
            .reading(self.path.as_deref().unwrap_or("."), |workspace, path| {
                workspace.list(path)
            })
            .await?;
        let lines = entries.into_iter().map(|entry| match entry.kind {
            EntryKind::File => format!("{} ({} bytes)", entry.path, entry.size),
            EntryKind::Folder => format!("{}/", entry.path),
            EntryKind::Other => format!("{} (a link or special file)", entry.path),
        });
        Ok(first_page(lines, "The folder is empty."))
    }
}

/// Find the lines of workspace files that match a regular expression.
#[derive(Deserialize, JsonSchema)]
pub(super) struct FileSearch {
    #[serde(alias = "query")]
    pattern: String,
    /// A file or folder. Defaults to the whole workspace.
    path: Option<String>,
}

impl Tool for FileSearch {
    const NAME: ToolName = ToolName::FileSearch;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let Self { pattern, path } = self;
        call.reading(path.as_deref().unwrap_or("."), move |workspace, root| {
            let pattern = Regex::new(&pattern)?;
            let paths = match workspace.is_file(root) {
                true => vec![root.to_owned()],
                false => {
                    // A folder that is missing must not read as one with no match.
                    workspace.list(root)?;
                    let files = workspace.files_under(root)?;
                    files.into_iter().map(|entry| entry.path).collect()
                }
            };
            Ok(first_page(
                paths
                    .iter()
                    .flat_map(|path| matches_in(workspace, path, &pattern)),
                "No line matches.",
            ))
        })
        .await
    }
}

/// Stops at the first sign that the file is not text.
fn matches_in<'a>(
    workspace: &Workspace,
    path: &'a str,
    pattern: &'a Regex,
) -> impl Iterator<Item = String> + use<'a> {
    let mut reader = workspace.open(path).map(BufReader::new).ok();
    let mut line = Vec::new();
    let mut number = 0;
    std::iter::from_fn(move || {
        loop {
            number += usize::from(line.last().is_none_or(|last| *last == b'\n'));
            line.clear();
            reader
                .as_mut()?
                .take(LONGEST_SEARCHED_LINE)
                .read_until(b'\n', &mut line)
                .ok()?;
            if line.is_empty() || line.contains(&0) {
                return None;
            }
            let text = line
                .strip_suffix(b"\r\n")
                .or(line.strip_suffix(b"\n"))
                .unwrap_or(&line);
            if let Some(found) = pattern.find(text) {
                let start = found.start().saturating_sub(SHOWN_OF_A_LINE / 2);
                let shown = &text[start..text.len().min(start + SHOWN_OF_A_LINE)];
                return Some(format!(
                    "{path}:{number}: {}",
                    String::from_utf8_lossy(shown)
                ));
            }
        }
    })
}

fn first_page(lines: impl Iterator<Item = String>, when_none: &str) -> String {
    let mut page = String::new();
    for line in lines {
        if page.len() + line.len() > PAGE_BYTES {
            return page + "[there is more: ask for less]";
        }
        page += &line;
        page.push('\n');
    }
    if page.is_empty() {
        when_none.into()
    } else {
        page
    }
}
