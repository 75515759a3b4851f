//! The project's memory.

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, catalogue::Tool};
use crate::config::ToolName;

const PAGES_AT_ONCE: i64 = 20;
/// A result stops at the first page that takes it past this.
const ENOUGH_BYTES: usize = 16 << 10;

/// Search the project's memory: the files that people have sent, and saved notes.
#[derive(Deserialize, JsonSchema)]
pub(super) struct MemorySearch {
    query: String,
    /// How many passages. Defaults to 5.
    limit: Option<usize>,
}

impl Tool for MemorySearch {
    const NAME: ToolName = ToolName::MemorySearch;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        Ok(serde_json::to_string(
            &call
                .toolbox
                .memory
                .search(&call.caller.project, &self.query, self.limit)
                .await,
        )?)
    }
}

/// Save a note that later conversations and tasks of this project can find.
#[derive(Deserialize, JsonSchema)]
pub(super) struct MemorySave {
    /// Complete in itself, with names and dates.
    content: String,
}

impl Tool for MemorySave {
    const NAME: ToolName = ToolName::MemorySave;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let note = call
            .toolbox
            .memory
            .save(&call.caller.project, &self.content)
            .await?;
        Ok(json!({ "saved": true, "document_id": note.id }).to_string())
    }
}

/// Delete a note or document from memory, when a person asks for that.
#[derive(Deserialize, JsonSchema)]
pub(super) struct MemoryForget {
    document_id: String,
}

impl Tool for MemoryForget {
    const NAME: ToolName = ToolName::MemoryForget;
    const REPEATABLE: bool = false;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let document = call
            .toolbox
            .memory
            .forget(
                &call.toolbox.artifacts,
                &call.caller.project,
                &self.document_id,
            )
            .await?;
        Ok(json!({ "forgotten": document.name }).to_string())
    }
}

/// Read a document in memory, a few pages at a time.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadDocument {
    document_id: String,
    /// The page to start at. Defaults to 1.
    page: Option<i64>,
}

impl Tool for ReadDocument {
    const NAME: ToolName = ToolName::ReadDocument;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let document = call.store().document(&self.document_id).await?;
        let mut text = String::new();
        let mut last = None;
        for (number, page) in call
            .store()
            .document_pages(&document.id, self.page.unwrap_or(1), PAGES_AT_ONCE)
            .await?
        {
            text += &format!("[page {number} of {}]\n{page}\n\n", document.page_count);
            last = Some(number);
            if text.len() >= ENOUGH_BYTES {
                break;
            }
        }
        let last =
            last.with_context(|| format!("`{}` has {} pages", document.name, document.page_count))?;
        if last < document.page_count {
            text += &format!("[to go on, read again with page {}]", last + 1);
        }
        Ok(text)
    }
}
