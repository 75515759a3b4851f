//! The tools that agents call, and the one gate that every call passes.

mod approval;
mod artifacts;
mod catalogue;
mod clock;
mod discovery;
mod email;
mod files;
mod gate;
mod memory;
mod reminders;
mod render;
mod save;
mod shell;
mod step_results;
mod target;
mod tasks;
mod text_page;
mod web;

use std::{path::Path, sync::Arc};

use anyhow::{Result, bail};
use tokio::time::Instant;

pub use self::{
    approval::AwaitingApproval,
    discovery::Offer,
    gate::{Answer, Gate},
};
use crate::{
    artifact::{Artifacts, Folder, Folders},
    config::{Agent, Settings},
    guard::Guard,
    mcp::Servers,
    memory::Memory,
    queue::Queue,
    sandbox::Sandbox,
    store::{Conversation, ProjectStore, Store, Task},
    workspace::{Cap, SAVED_MOUNT_POINT, Workspace},
};

/// What tools act on.
#[derive(Clone)]
pub struct Toolbox {
    pub store: Store,
    pub queue: Queue,
    pub artifacts: Artifacts,
    pub sandbox: Sandbox,
    pub guard: Guard,
    pub mcp: Servers,
    pub memory: Memory,
}

/// The agent that calls, and where it is working.
pub struct Caller {
    pub project: String,
    /// Unset, the lead.
    pub role: Option<String>,
    pub workspace: Folder,
    pub place: Place,
}

pub enum Place {
    Chat {
        conversation: Conversation,
        turn: i64,
        started_at: Instant,
    },
    Step {
        task: Arc<Task>,
        /// Whether earlier results are missing from the prompt, so that `read_step_result` is offered.
        has_omitted_results: bool,
    },
}

impl Place {
    /// The conversation that the work was asked for in.
    fn chat_id(&self) -> Option<&str> {
        match self {
            Self::Chat { conversation, .. } => Some(&conversation.id),
            Self::Step { task, .. } => task.conversation_id.as_deref(),
        }
    }
}

/// One call, as the tool that serves it sees it.
struct Call<'a> {
    toolbox: &'a Toolbox,
    caller: &'a Caller,
    agent: Agent<'a>,
    settings: &'a Settings,
    /// The same when the call is made again after a crash.
    key: &'a str,
}

impl Call<'_> {
    fn store(&self) -> ProjectStore<'_> {
        self.toolbox.store.project(&self.caller.project)
    }

    fn conversation(&self) -> Result<&Conversation> {
        match &self.caller.place {
            Place::Chat { conversation, .. } => Ok(conversation),
            Place::Step { .. } => bail!("this tool works only in a chat"),
        }
    }

    /// Whose message the turn answers, or who asked for the task.
    async fn requester(&self) -> Result<Option<String>> {
        match &self.caller.place {
            Place::Chat { turn, .. } => self.toolbox.store.sender_of_turn(*turn).await,
            Place::Step { task, .. } => Ok(task.requester.clone()),
        }
    }

    fn folders(&self) -> &Folders {
        &self.toolbox.artifacts.folders
    }

    /// The caller's own saved files.
    fn saved(&self) -> Folder {
        self.folders()
            .of_agent(&self.caller.project, &self.agent.role.name)
    }

    fn folder_of(&self, path: &str) -> Folder {
        match Path::new(path).starts_with(SAVED_MOUNT_POINT) {
            true => self.saved(),
            false => self.caller.workspace.clone(),
        }
    }

    /// Runs blocking work on the folder that `path` is in, and hands it the path.
    async fn reading<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Workspace, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (folder, owned) = (self.folder_of(path), path.to_owned());
        let read = (self.folders()).read(&folder, path, move |files| work(files, &owned));
        read.await
    }

    /// Like [`Self::reading`], and stores what the work wrote.
    async fn writing<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Workspace, &str, Cap) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (folder, owned) = (self.folder_of(path), path.to_owned());
        let written = (self.folders()).write(&folder, path, None, move |files, cap| {
            work(files, &owned, cap)
        });
        written.await
    }
}

/// A failure with more to say than a sentence: a JSON object with an `error` key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Detailed(serde_json::Value);
