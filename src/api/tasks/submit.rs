//! Creating a task: as JSON, or as multipart with a `task` part and any number of files.

use axum::{
    extract::{FromRequest, Request, State},
    http::header::CONTENT_TYPE,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::multipart::PartReader;
use crate::{
    api::{
        Api, ApiError, LARGEST_JSON, Principal, Shared,
        answer::Created,
        body::{BodyReader, limit_size},
        extract::{Body, Path},
        openapi::Operation,
        upload::{MOST_FILES, store_upload},
    },
    cpu::offload_work,
    queue::Submission,
    refusal::Refusal,
    store::{Access, Artifact, Origin, Task},
};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(example = serde_json::json!({"context": {"prompt": "Summarise the notes"}}))]
pub struct TaskRequest {
    pub workflow_id: Option<String>,
    pub priority: Option<u8>,
    pub idempotency_key: Option<String>,
    pub context: TaskContext,
    #[serde(default)]
    pub input_artifacts: Vec<InlineFile>,
}

/// Other keys are ignored: a path written into `inputFiles` by hand stages nothing.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TaskContext {
    pub prompt: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InlineFile {
    pub name: String,
    /// Base64.
    #[schemars(extend("contentEncoding" = "base64"))]
    pub content: String,
}

impl InlineFile {
    /// Decodes `content`. Any white space in it is removed in place, which avoids a copy.
    pub(in crate::api) fn decode(&mut self) -> Result<Vec<u8>, Refusal> {
        let Self { name, content } = self;
        let decoded = offload_work(content.len(), || {
            BASE64_STANDARD.decode(&*content).or_else(|_| {
                content.retain(|character| !character.is_ascii_whitespace());
                BASE64_STANDARD.decode(&*content)
            })
        });
        decoded.map_err(|error| {
            Refusal::Invalid(format!("the content of `{name}` is not base64: {error}"))
        })
    }
}

pub(in crate::api) enum Source {
    Http(Request),
    Parsed(TaskRequest),
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "the parts are streamed; this only describes them")]
struct TaskParts {
    task: TaskRequest,
    /// Any number of files, under any part name.
    #[schemars(default, extend("items" = {"type": "string", "format": "binary"}))]
    file: Vec<String>,
}

pub(in crate::api) fn describe(operation: &mut Operation) {
    operation.body::<TaskRequest>("application/json");
    operation.body::<TaskParts>("multipart/form-data");
}

/// The files stored for one request.
struct Uploads<'a> {
    api: &'a Api,
    project: &'a str,
    stored: Vec<Artifact>,
}

pub(in crate::api) async fn create(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
    request: Request,
) -> Result<Created<Task>, ApiError> {
    principal.require(Access::Write, &project)?;
    api.live.now().tree.project(&project)?;
    Ok(Created(
        submit(&api, &project, Source::Http(request)).await?,
    ))
}

pub(in crate::api) async fn submit(
    api: &Api,
    project: &str,
    source: Source,
) -> Result<Task, ApiError> {
    let mut uploads = Uploads {
        api,
        project,
        stored: Vec::new(),
    };
    let task = uploads.submit(source).await;
    // Those of a request that was refused, or that repeats an earlier one, belong to no task.
    for file in &uploads.stored {
        if !task
            .as_ref()
            .is_ok_and(|task| task.input_ids.contains(&file.id))
        {
            api.artifacts.delete(file).await?;
        }
    }
    let task = task?;
    api.store.flush().await?;
    Ok(task)
}

impl Uploads<'_> {
    async fn submit(&mut self, source: Source) -> Result<Task, ApiError> {
        let wanted = match source {
            Source::Parsed(wanted) => wanted,
            Source::Http(request) if is_multipart(&request) => self.read_parts(request).await?,
            Source::Http(request) => Body::from_request(request, &()).await?.0,
        };
        for mut file in wanted.input_artifacts {
            self.check_file_count()?;
            let content = file.decode()?;
            drop(file.content);
            let added = (self.api.artifacts).add_input(self.project, &file.name, &content[..]);
            self.stored.push(added.await?);
        }
        let input_ids: Vec<String> = self.stored.iter().map(|file| file.id.clone()).collect();
        let submission = Submission {
            workflow: wanted.workflow_id.as_deref(),
            priority: wanted.priority,
            idempotency_key: wanted.idempotency_key.as_deref(),
            input_ids: &input_ids,
            ..Submission::new(self.project, Origin::Api, &wanted.context.prompt)
        };
        let task = self.api.queue.submit(submission).await;
        if task.as_ref().is_err_and(crate::store::may_have_committed) {
            self.stored.clear();
        }
        Ok(task?)
    }

    async fn read_parts(&mut self, request: Request) -> Result<TaskRequest, ApiError> {
        let reader = BodyReader::from_request(&request);
        let mut parts = PartReader::new(request).await?;
        let mut task_part = None;
        while let Some(part) = parts.read_part().await? {
            if part.name.as_deref() == Some("task") {
                let chunks = limit_size(part.chunks, LARGEST_JSON, "the `task` part");
                task_part = Some(reader.spool(chunks).await?);
                continue;
            }
            let name = (part.file_name)
                .ok_or_else(|| Refusal::Invalid("each part must be `task` or a file".into()))?;
            self.check_file_count()?;
            let stored = store_upload(self.api, &reader, self.project, &name, part.chunks);
            self.stored.push(stored.await?);
        }
        let task_part =
            task_part.ok_or_else(|| Refusal::Invalid("the `task` part is missing".into()))?;
        // Loaded last, so that the request holds none of the budget while its files arrive.
        let json = reader.load(task_part).await?;
        let parsed = offload_work(json.len(), || serde_json::from_slice(&json));
        Ok(parsed
            .map_err(|error| Refusal::Invalid(format!("the `task` part is not valid: {error}")))?)
    }

    fn check_file_count(&self) -> Result<(), Refusal> {
        match self.stored.len() < MOST_FILES {
            true => Ok(()),
            false => Err(Refusal::TooLarge(format!(
                "a task takes at most {MOST_FILES} files"
            ))),
        }
    }
}

fn is_multipart(request: &Request) -> bool {
    let kind = request.headers().get(CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"))
}
