//! The companion's tools for a project's memory.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Answer, Caller, Tool, json_answer};
use crate::store::Access;

/// Search the project's memory: its documents and saved notes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Recall {
    query: String,
    /// How many passages, at most 25. Defaults to 5.
    limit: Option<u32>,
    /// Needed only if the key reaches several.
    project: Option<String>,
}

impl Tool for Recall {
    const NAME: &'static str = "recall";

    async fn run(self, caller: &Caller) -> Answer {
        let project = caller.project(self.project, Self::ACCESS)?;
        let limit = self.limit.map(|limit| limit as usize);
        json_answer(caller.api.memory.search(&project, &self.query, limit).await)
    }
}

/// Save a note in the project's memory, where its agents and `recall` find it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remember {
    content: String,
    /// Needed only if the key reaches several.
    project: Option<String>,
}

impl Tool for Remember {
    const NAME: &'static str = "remember";
    const ACCESS: Access = Access::Write;

    async fn run(self, caller: &Caller) -> Answer {
        let project = caller.project(self.project, Self::ACCESS)?;
        let note = caller.api.memory.save(&project, &self.content).await?;
        caller.api.store.flush().await?;
        json_answer(json!({"document_id": note.id, "name": note.name}))
    }
}
