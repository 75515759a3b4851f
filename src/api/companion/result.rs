//! The companion's `result`: a task's answer, and the content of its files.

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{ContentBlock, ResourceContents};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::{Answer, Caller, Tool, json_answer, tasks::summary};
use crate::{
    api::{Api, tasks::reach},
    refusal::Refusal,
    store::Artifact,
};

/// Of all the files in one answer. The rest would crowd the assistant's context.
const MOST_BYTES: u64 = 256 << 10;

/// The answer of a task that has ended, with its output files. Files beyond 256 KiB in all are
/// only listed: fetch each from its `download` path with the same key, or read it here in pieces.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TaskResult {
    task_id: String,
    /// Give only this output, by name or id.
    file: Option<String>,
    /// The byte of `file` to start at: the `next_offset` of the piece before.
    offset: Option<u64>,
}

impl Tool for TaskResult {
    const NAME: &'static str = "result";

    async fn run(self, Caller { api, principal }: &Caller) -> Answer {
        let task = reach(api, principal, &self.task_id, Self::ACCESS).await?;
        if !task.status.has_ended() {
            let message = format!("the task is {}; wait for it with `status`", task.status);
            return Err(Refusal::Conflict(message).into());
        }
        let outputs = api.store.outputs(&task).await?;
        if let Some(name) = self.file {
            return one_piece(api, &outputs, &name, self.offset.unwrap_or(0)).await;
        }
        if self.offset.is_some() {
            return Err(Refusal::Invalid("`offset` needs `file`".into()).into());
        }
        let (mut listed, mut contents, mut room) = (Vec::new(), Vec::new(), MOST_BYTES);
        for output in &outputs {
            let fits = output.size as u64 <= room;
            if fits {
                room -= output.size as u64;
                contents.push(read(api, output, 0).await?.0);
            }
            listed.push(json!({
                "id": output.id,
                "name": output.name,
                "original_name": output.original_name,
                "size": output.size,
                "included": fits,
                "download": download_path(output),
            }));
        }
        let mut answer = summary(&task);
        answer["result"] = task.result.into();
        answer["outputs"] = listed.into();
        Ok([json_answer(answer)?, contents].concat())
    }
}

async fn one_piece(api: &Api, outputs: &[Artifact], name: &str, offset: u64) -> Answer {
    let is_named = |it: &&Artifact| it.id == name || it.name == name || it.original_name == name;
    let output = outputs.iter().find(is_named).ok_or_else(|| {
        Refusal::unknown("output", name, outputs.iter().map(|it| it.name.as_str()))
    })?;
    let size = output.size as u64;
    if offset > size {
        let message = format!("`offset` is past the end: the file has {size} bytes");
        return Err(Refusal::Invalid(message).into());
    }
    let (content, end) = read(api, output, offset).await?;
    let next = (end < size).then_some(end);
    let about = json_answer(json!({"name": output.name, "size": size, "next_offset": next}))?;
    Ok([about, vec![content]].concat())
}

/// As text if it is text, and else in base64. Also gives the offset at which the piece ends.
async fn read(api: &Api, output: &Artifact, offset: u64) -> anyhow::Result<(ContentBlock, u64)> {
    let size = output.size as u64;
    let end = size.min(offset + MOST_BYTES);
    let mut bytes = Vec::new();
    let mut content = api.artifacts.open_range(output, offset..end).await?;
    content.read_to_end(&mut bytes).await?;
    // A piece of text ends between characters.
    if let Err(error) = str::from_utf8(&bytes)
        && error.error_len().is_none()
        && end < size
    {
        bytes.truncate(error.valid_up_to());
    }
    let uri = format!("vornik:{}", download_path(output));
    let guess = mime_guess::from_path(&output.name);
    let resource = match str::from_utf8(&bytes) {
        Ok(text) if !text.contains('\0') => ResourceContents::text(text, uri)
            .with_mime_type(guess.first_or_text_plain().essence_str()),
        _ => ResourceContents::blob(BASE64_STANDARD.encode(&bytes), uri)
            .with_mime_type(guess.first_or_octet_stream().essence_str()),
    };
    Ok((
        ContentBlock::resource(resource),
        offset + bytes.len() as u64,
    ))
}

fn download_path(output: &Artifact) -> String {
    let Artifact { project, id, .. } = output;
    format!("/api/v1/projects/{project}/artifacts/{id}/content")
}
