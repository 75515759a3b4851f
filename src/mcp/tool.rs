//! A server's tool as models are shown it.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{config::AnyTool, guard::Guard, model::ToolDefinition};

/// What model providers accept.
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 4 << 10;

pub struct McpTool {
    pub definition: ToolDefinition,
    /// `mcp__server__` and the server's own name for it, which providers may not accept.
    pub full_name: String,
    pub(super) own_name: String,
    pub marked_destructive: bool,
    /// The bytes that its definition takes up in a request.
    pub weight: usize,
}

impl McpTool {
    /// A definition comes from outside and a model reads it, so it is screened like a result.
    pub(super) fn new(prefix: &str, tool: rmcp::model::Tool, guard: &Guard) -> Self {
        let full_name = format!("{prefix}{}", tool.name);
        let mut description = guard
            .screen(
                tool.description
                    .as_deref()
                    .or(tool.title.as_deref())
                    .unwrap_or_default(),
            )
            .text;
        description.truncate(description.floor_char_boundary(LONGEST_DESCRIPTION));
        let schema = guard.screen(&json!(*tool.input_schema).to_string()).text;
        let mut parameters: Map<String, Value> = serde_json::from_str(&schema).unwrap_or_default();
        parameters.shift_remove("$schema");
        parameters.insert("type".into(), "object".into());
        parameters.entry("properties").or_insert_with(|| json!({}));
        Self {
            weight: full_name.len() + description.len() + schema.len(),
            definition: ToolDefinition {
                name: acceptable_name(&full_name),
                description,
                parameters: parameters.into(),
            },
            full_name,
            own_name: tool.name.into_owned(),
            marked_destructive: tool
                .annotations
                .is_some_and(|hints| hints.destructive_hint == Some(true)),
        }
    }

    pub fn as_permission(&self) -> AnyTool<'_> {
        AnyTool::Mcp([&self.definition.name, &self.full_name])
    }
}

/// A name that has to change ends in a hash of the real one, so that no two meet.
fn acceptable_name(name: &str) -> String {
    let mut plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain != name || plain.len() > LONGEST_NAME {
        let suffix = format!("_{}", hex::encode(&Sha256::digest(name)[..4]));
        plain.truncate(LONGEST_NAME - suffix.len());
        plain += &suffix;
    }
    plain
}
