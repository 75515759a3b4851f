//! Chat over the API. The client is its own courier: it fetches and acknowledges each delivery.

use axum::{Json, extract::State, response::NoContent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Api, ApiError, Principal, Shared,
    answer::Accepted,
    download::{Download, FileRequest, StoredFile},
    extract::{Body, Path},
    upload::MOST_FILES,
};
use crate::{
    refusal::Refusal,
    store::{
        Access, Arrival, ArtifactClass, Attachment, AttachmentSource, Channel, Content,
        Conversation, Delivery, InboxEvent, Incoming, woken,
    },
    syntax::Size,
};

const LONGEST_MESSAGE: Size = Size::mib(1);
const LONGEST_CHAT_NAME: usize = 100;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"text": "What is new?"}))]
pub struct Said {
    pub text: String,
    /// The ids of uploaded files
    #[serde(default)]
    pub attachments: Vec<String>,
}

pub(super) async fn say(
    State(api): Shared,
    principal: Principal,
    Path((project, chat)): Path<(String, String)>,
    Body(Said { text, attachments }): Body<Said>,
) -> Result<Accepted, ApiError> {
    check(&api, &principal, &project, &chat)?;
    if text.trim().is_empty() && attachments.is_empty() {
        return Err(Refusal::Invalid("the message is empty".into()).into());
    }
    if text.len() as u64 > LONGEST_MESSAGE.0 {
        return Err(Refusal::TooLarge(format!("the message is over {LONGEST_MESSAGE}")).into());
    }
    let arrival = Arrival {
        address: chat,
        dedupe_key: None,
        state: None,
        event: InboxEvent::Message(Incoming {
            attachments: attached(&api, &project, &attachments).await?,
            ..Incoming::text(principal.name, text)
        }),
    };
    api.outbox
        .intake(&project)
        .record(Channel::Api, arrival)
        .await?;
    api.store.flush().await?;
    Ok(Accepted)
}

async fn attached(api: &Api, project: &str, ids: &[String]) -> anyhow::Result<Vec<Attachment>> {
    anyhow::ensure!(
        ids.len() <= MOST_FILES,
        Refusal::TooLarge(format!("a message takes at most {MOST_FILES} files"))
    );
    let mut attachments = Vec::new();
    for id in ids {
        let artifact = api.store.project(project).artifact(id).await?;
        anyhow::ensure!(
            artifact.class == ArtifactClass::Input,
            Refusal::Invalid(format!("`{id}` is not an uploaded file"))
        );
        attachments.push(Attachment {
            name: artifact.name,
            is_voice_note: false,
            source: AttachmentSource::Stored {
                artifact_id: artifact.id,
            },
        });
    }
    Ok(attachments)
}

/// Waits for the next delivery. Answers `null` once nothing more is under way.
pub(super) async fn next(
    State(api): Shared,
    principal: Principal,
    Path((project, chat)): Path<(String, String)>,
) -> Result<Json<Option<Delivery>>, ApiError> {
    let conversation = open(&api, &principal, &project, &chat).await?;
    let (mut outbox, mut tasks) = (
        api.store.wakeups.outbox.subscribe(),
        api.store.wakeups.tasks.subscribe(),
    );
    loop {
        if let Some(delivery) = api.store.next_in_outbox(&conversation).await? {
            api.store.flush().await?;
            return Ok(Json(Some(delivery)));
        }
        if api.store.project(&project).is_quiet(&conversation).await? {
            return Ok(Json(None));
        }
        tokio::select! {
            () = woken(&mut outbox, |woken| woken.id == conversation.id) => {}
            () = woken(&mut tasks, |change| change.project == project) => {}
            () = api.live.until_removed(&project) => check(&api, &principal, &project, &chat)?,
        }
    }
}

pub(super) async fn download(
    State(api): Shared,
    principal: Principal,
    Path(path): Path<(String, String, i64)>,
    request: FileRequest,
) -> Result<Download, ApiError> {
    let delivery = first_delivery(&api, &principal, &path).await?;
    let Content::File {
        name, blob, size, ..
    } = &delivery.content
    else {
        return Err(Refusal::Invalid("that delivery is not a file".into()).into());
    };
    let file = StoredFile {
        name,
        media_type: None,
        size: *size,
        version: blob,
    };
    request
        .serve(file, |range| api.artifacts.blobs.open_range(blob, range))
        .await
}

pub(super) async fn acknowledge(
    State(api): Shared,
    principal: Principal,
    Path(path): Path<(String, String, i64)>,
) -> Result<NoContent, ApiError> {
    let delivery = first_delivery(&api, &principal, &path).await?;
    api.outbox
        .settle(&[(delivery.id, &delivery.content)])
        .await?;
    Ok(NoContent)
}

async fn first_delivery(
    api: &Api,
    principal: &Principal,
    (project, chat, id): &(String, String, i64),
) -> Result<Delivery, ApiError> {
    let first = api
        .store
        .next_in_outbox(&open(api, principal, project, chat).await?)
        .await?;
    first.filter(|delivery| delivery.id == *id).ok_or_else(|| {
        Refusal::NotFound(format!("the delivery {id} is not the chat's next")).into()
    })
}

pub(super) async fn open(
    api: &Api,
    principal: &Principal,
    project: &str,
    chat: &str,
) -> Result<Conversation, ApiError> {
    check(api, principal, project, chat)?;
    Ok(api
        .store
        .project(project)
        .conversation_at(Channel::Api, chat)
        .await?)
}

pub(super) fn check(
    api: &Api,
    principal: &Principal,
    project: &str,
    chat: &str,
) -> Result<(), ApiError> {
    principal.require(Access::Write, project)?;
    api.live.now().tree.project(project)?;
    if chat.len() > LONGEST_CHAT_NAME {
        return Err(Refusal::Invalid(format!(
            "a chat's name is at most {LONGEST_CHAT_NAME} bytes"
        ))
        .into());
    }
    Ok(())
}
