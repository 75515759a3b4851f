//! Markdown to documents: delivered in a chat, written to `artifacts/out/` in a step.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Detailed, Place, catalogue::Tool, files::check_overwrite};
use crate::{
    artifact::safe_name,
    config::ToolName,
    media::{self, Format},
};

/// Turn markdown into files. In a chat they are sent to the person; in a workflow step they are
/// written to artifacts/out/.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RenderDocument {
    /// GitHub-flavoured markdown. Raw HTML and images are dropped.
    content: String,
    /// The file name without an extension, such as quarterly-report.
    name: String,
    /// Defaults to md, html and pdf.
    formats: Option<Vec<Format>>,
}

impl Tool for RenderDocument {
    const NAME: ToolName = ToolName::RenderDocument;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        ensure!(!self.content.trim().is_empty(), "`content` is empty");
        ensure!(!self.name.trim().is_empty(), "`name` is empty");
        let name = safe_name(&self.name);
        let stem = [".md", ".html", ".pdf", ".docx"]
            .iter()
            .find_map(|end| name.strip_suffix(end))
            .unwrap_or(&name);
        let formats = self.formats.filter(|formats| !formats.is_empty());
        let formats = formats.as_deref().unwrap_or(&Format::DEFAULT);
        let slot = call.agent.project_image();

        let (mut made, mut failures) = (Vec::new(), Vec::new());
        for (format, rendered) in media::render(
            &call.toolbox.sandbox,
            &call.caller.project,
            &slot,
            stem,
            &self.content,
            formats,
        )
        .await?
        {
            let name = format!("{stem}.{format}");
            match rendered {
                Ok(bytes) => made.push(hand_over(call, name, bytes).await?),
                Err(reason) => failures.push(format!("{name}: {reason}")),
            }
        }
        let verb = if call.conversation().is_ok() {
            "delivered"
        } else {
            "written"
        };
        if failures.is_empty() {
            return Ok(json!({ verb: made }).to_string());
        }
        Err(Detailed(json!({ verb: made, "error": failures.join("; ") })).into())
    }
}

/// Returns the name or path under which the file can be found.
async fn hand_over(call: &Call<'_>, name: String, bytes: Vec<u8>) -> Result<String> {
    match &call.caller.place {
        Place::Chat { conversation, .. } => {
            let artifacts = &call.toolbox.artifacts;
            let blob = artifacts
                .blobs
                .put(&conversation.project, bytes.as_slice())
                .await?;
            artifacts
                .deliver(conversation, &format!("{}/{name}", call.key), &name, blob)
                .await?;
            Ok(name)
        }
        Place::Step { .. } => {
            call.writing(
                &format!("artifacts/out/{name}"),
                move |workspace, path, cap| {
                    check_overwrite(workspace, path, str::from_utf8(&bytes).unwrap_or_default())?;
                    workspace
                        .write(path, bytes.as_slice(), cap)
                        .map(|_| path.to_owned())
                },
            )
            .await
        }
    }
}
