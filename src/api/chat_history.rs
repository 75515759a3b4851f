//! Chats for a client that shows them whole: their list, their past, and their progress.

use std::sync::Arc;

use axum::{Json, extract::State, response::NoContent};
use futures_util::stream;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Api, ApiError, Principal, Shared,
    answer::Events,
    chat::{check, open},
    extract::{Path, Query},
    markdown::to_html,
};
use crate::{
    refusal::Refusal,
    store::{
        AttachmentSource, ChatEntry, Content, Control, Conversation, InboxEvent, Page, PageRequest,
        Receiver, TaskChange, Time, Utterance, kept_id, woken,
    },
};

const SHOWN_OF_AN_OPENING: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    /// Only chats whose name starts with this
    #[serde(default)]
    prefix: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ChatSummary {
    name: String,
    /// The start of its first message.
    opening: String,
    active_at: Time,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ChatMessage {
    id: String,
    /// `said` by the person, or the agent's `reply`, `apology` or request for `approval`.
    kind: &'static str,
    text: String,
    /// The agent's text, rendered. Null for one too large to render.
    html: Option<String>,
    files: Vec<ChatFile>,
    approval_id: Option<String>,
    created_at: Time,
}

#[derive(Serialize, JsonSchema)]
struct ChatFile {
    name: String,
    /// Null for a file that was deleted, or delivered and not collected.
    artifact_id: Option<String>,
    size: Option<i64>,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub(super) struct ChatState {
    /// Changes with every new message.
    newest: String,
    /// A turn or one of the chat's tasks is under way.
    is_working: bool,
    has_deliveries: bool,
    /// The reply as far as it is written.
    draft_html: Option<String>,
}

pub(super) async fn list(
    State(api): Shared,
    principal: Principal,
    Path(project): Path<String>,
    Query(Named { prefix }): Query<Named>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<ChatSummary>>, ApiError> {
    check(&api, &principal, &project, &prefix)?;
    let Page { items, next } = api.store.project(&project).chats(&prefix, page).await?;
    let items = items.into_iter().map(|chat| ChatSummary {
        name: chat.name,
        opening: words_of(&chat.first)
            .chars()
            .take(SHOWN_OF_AN_OPENING)
            .collect(),
        active_at: chat.active_at,
    });
    Ok(Json(Page {
        items: items.collect(),
        next,
    }))
}

pub(super) async fn messages(
    State(api): Shared,
    principal: Principal,
    Path((project, chat)): Path<(String, String)>,
    Query(page): Query<PageRequest>,
) -> Result<Json<Page<ChatMessage>>, ApiError> {
    check(&api, &principal, &project, &chat)?;
    let mut shown = Page {
        items: Vec::new(),
        next: None,
    };
    if let Some(conversation) = api.store.project(&project).chat_named(&chat).await? {
        let history = api.store.chat_history(&conversation, page).await?;
        shown.next = history.next;
        for entry in history.items {
            shown.items.push(message(&api, &project, entry).await?);
        }
    }
    Ok(Json(shown))
}

async fn message(api: &Api, project: &str, entry: ChatEntry) -> anyhow::Result<ChatMessage> {
    let (mut files, mut approval_id) = (Vec::new(), None);
    let (kind, text) = match entry.utterance {
        Utterance::Said(event) => {
            if let InboxEvent::Message(message) = &event {
                for attachment in &message.attachments {
                    if let AttachmentSource::Stored { artifact_id } = &attachment.source {
                        files.push(file(api, project, &attachment.name, artifact_id).await?);
                    }
                }
            }
            ("said", words_of(&event))
        }
        Utterance::Answered(Content::Text { text } | Content::Refusal { text }) => ("reply", text),
        Utterance::Answered(Content::Apology { text }) => ("apology", text),
        Utterance::Answered(Content::Approval { id, text }) => {
            approval_id = Some(id);
            ("approval", text)
        }
        Utterance::Answered(Content::File { name, .. }) => {
            files.push(file(api, project, &name, &kept_id(entry.id)).await?);
            ("reply", String::new())
        }
    };
    let (side, html) = match kind {
        "said" => ("in", None),
        _ => ("out", to_html(text.clone()).await.ok()),
    };
    Ok(ChatMessage {
        id: format!("{side}-{}", entry.id),
        kind,
        text,
        html,
        files,
        approval_id,
        created_at: entry.created_at,
    })
}

async fn file(api: &Api, project: &str, name: &str, id: &str) -> anyhow::Result<ChatFile> {
    let stored = match api.store.project(project).artifact(id).await {
        Err(error) if error.is::<Refusal>() => None,
        found => Some(found?),
    };
    Ok(ChatFile {
        name: name.into(),
        size: stored.as_ref().map(|artifact| artifact.size),
        artifact_id: stored.map(|artifact| artifact.id),
    })
}

fn words_of(event: &InboxEvent) -> String {
    match event {
        InboxEvent::Message(message) => message.text.clone(),
        InboxEvent::Control { control, .. } => match control {
            Control::Decide { approved: true, .. } => "/approve".into(),
            Control::Decide { .. } => "/reject".into(),
            Control::Cancel { .. } => "/cancel".into(),
        },
        _ => String::new(),
    }
}

pub(super) async fn collect(
    State(api): Shared,
    principal: Principal,
    Path((project, chat)): Path<(String, String)>,
) -> Result<NoContent, ApiError> {
    let conversation = open(&api, &principal, &project, &chat).await?;
    while let Some(delivery) = api.store.next_in_outbox(&conversation).await? {
        if let Content::File { name, blob, .. } = &delivery.content {
            api.artifacts
                .keep_delivered(&project, delivery.id, name, blob)
                .await?;
        }
        api.outbox
            .settle(&[(delivery.id, &delivery.content)])
            .await?;
    }
    Ok(NoContent)
}

pub(super) async fn events(
    State(api): Shared,
    principal: Principal,
    Path((project, chat)): Path<(String, String)>,
) -> Result<Events<ChatState>, ApiError> {
    check(&api, &principal, &project, &chat)?;
    let wakeups = &api.store.wakeups;
    let watcher = Watcher {
        inbox: wakeups.inbox.subscribe(),
        outbox: wakeups.outbox.subscribe(),
        tasks: wakeups.tasks.subscribe(),
        api: api.clone(),
        project,
        chat,
        told: None,
    };
    Ok(Events::new(stream::try_unfold(
        watcher,
        |mut watcher| async move {
            let state = watcher.next().await?;
            Ok(Some((state, watcher)))
        },
    )))
}

struct Watcher {
    api: Arc<Api>,
    project: String,
    chat: String,
    inbox: Receiver<Conversation>,
    outbox: Receiver<Conversation>,
    tasks: Receiver<TaskChange>,
    told: Option<ChatState>,
}

impl Watcher {
    /// How things stand: at once the first time, and then when that differs.
    async fn next(&mut self) -> anyhow::Result<ChatState> {
        loop {
            if self.told.is_some() {
                let is_ours =
                    |it: &Conversation| it.project == self.project && it.address == self.chat;
                tokio::select! {
                    () = woken(&mut self.inbox, is_ours) => {}
                    () = woken(&mut self.outbox, is_ours) => {}
                    () = woken(&mut self.tasks, |change| change.project == self.project) => {}
                }
            }
            let store = &self.api.store;
            let activity = match store.project(&self.project).chat_named(&self.chat).await? {
                Some(conversation) => store.chat_activity(&conversation).await?,
                None => Default::default(),
            };
            let state = ChatState {
                newest: format!(
                    "{}.{}",
                    activity.last_said.unwrap_or(0),
                    activity.last_answered.unwrap_or(0)
                ),
                is_working: activity.is_working,
                has_deliveries: activity.has_deliveries,
                draft_html: match activity.draft {
                    Some(draft) => to_html(draft).await.ok(),
                    None => None,
                },
            };
            if self.told.replace(state.clone()).as_ref() != Some(&state) {
                return Ok(state);
            }
        }
    }
}
