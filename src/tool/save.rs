//! Saving a file among the agent's own, which outlast the conversation or task.

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use mime_guess::Mime;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, catalogue::Tool, files::check_overwrite};
use crate::{
    artifact::guessed_type,
    config::ToolName,
    workspace::{SAVED_MOUNT_POINT, kept_path},
};

/// What file systems allow.
const LONGEST_NAME: usize = 255;

/// Keep a file beyond this conversation or task, in your own folder /_self/artifacts/. File tools
/// and the shell reach it there.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SaveArtifact {
    /// Such as report.md, with no folders. It replaces a file of that name.
    filename: String,
    content: String,
    mime_type: Option<String>,
    /// Defaults to text.
    mode: Option<Mode>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Text,
    Base64,
}

impl Tool for SaveArtifact {
    const NAME: ToolName = ToolName::SaveArtifact;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        check_name(&self.filename)?;
        let mime_type = match self.mime_type.as_deref() {
            None => guessed_type(&self.filename),
            Some(named) => checked_type(named)?,
        };
        let bytes = match self.mode {
            None | Some(Mode::Text) => self.content.into_bytes(),
            Some(Mode::Base64) => decode(&self.content)?,
        };
        let path = format!("{SAVED_MOUNT_POINT}/{}", self.filename);
        let (folder, target) = (call.saved(), path.clone());
        let size = (call.folders())
            .write(&folder, &path, Some(&mime_type), move |files, cap| {
                check_overwrite(files, &target, str::from_utf8(&bytes).unwrap_or_default())?;
                files.write(&target, bytes.as_slice(), cap)
            })
            .await?;
        Ok(json!({ "saved": path, "size": size, "mime_type": mime_type }).to_string())
    }
}

fn check_name(name: &str) -> Result<()> {
    ensure!(
        !name.contains(['/', '\\']),
        "`filename` must not contain path separators"
    );
    ensure!(
        name.len() <= LONGEST_NAME,
        "`filename` may have at most {LONGEST_NAME} bytes"
    );
    ensure!(
        !matches!(name.trim(), "" | "." | "..")
            && !name.contains(char::is_control)
            && kept_path(name.as_ref()).is_some(),
        "{name:?} cannot be a file's name"
    );
    Ok(())
}

fn checked_type(given: &str) -> Result<String> {
    let is_short_ascii = given.len() <= LONGEST_NAME && given.is_ascii();
    let parsed = given
        .parse::<Mime>()
        .ok()
        .filter(|it| is_short_ascii && it.subtype() != "");
    Ok(parsed
        .context("`mime_type` must look like text/markdown")?
        .to_string())
}

/// Encoders break lines, and some leave the padding out.
fn decode(text: &str) -> Result<Vec<u8>> {
    let joined: String = text.split_ascii_whitespace().collect();
    (STANDARD_NO_PAD.decode(joined.trim_end_matches('='))).context("`content` is not base64")
}
