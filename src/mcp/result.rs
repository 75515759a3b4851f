//! A tool's result as text.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};

pub struct Outcome {
    pub text: String,
    pub is_error: bool,
}

impl From<CallToolResult> for Outcome {
    fn from(result: CallToolResult) -> Self {
        // A server that gives structured content should repeat it as text, but not all do.
        let has_text = result
            .content
            .iter()
            .any(|block| matches!(block, ContentBlock::Text(_)));
        let structured =
            (result.structured_content.filter(|_| !has_text)).map(|value| value.to_string());
        let parts: Vec<String> = result
            .content
            .into_iter()
            .map(text_of)
            .chain(structured)
            .collect();
        Self {
            text: if parts.is_empty() {
                "(no content)".into()
            } else {
                parts.join("\n")
            },
            is_error: result.is_error == Some(true),
        }
    }
}

fn text_of(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => format!("[an image ({}), not shown]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[audio ({}), not shown]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[{}]({})", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[a binary resource, not shown]".into(),
        },
        _ => "[content of an unknown kind, not shown]".into(),
    }
}
