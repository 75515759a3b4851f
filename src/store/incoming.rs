//! What a person sent, as the inbox keeps it.

use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Incoming {
    pub sender: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// Messages that share this were sent as one, and make one turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub album: Option<String>,
    /// When the chat service received it, by the service's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_at: Option<Time>,
    /// The prompt text for each of the first attachments, kept so that a resumed turn transcribes
    /// and stages none again. Only the turn can read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachment_prompts: Vec<serde_json::Value>,
}

impl Incoming {
    pub fn text(sender: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            sender: sender.into(),
            text: text.into(),
            ..Self::default()
        }
    }

    /// The ids of the input artifacts that its attachments became.
    pub fn artifact_ids(&self) -> Vec<String> {
        let id = |attachment: &Attachment| match &attachment.source {
            AttachmentSource::Stored { artifact_id } => Some(artifact_id.clone()),
            _ => None,
        };
        self.attachments.iter().filter_map(id).collect()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attachment {
    pub name: String,
    /// Recorded in the chat, in place of typing.
    pub is_voice_note: bool,
    pub source: AttachmentSource,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttachmentSource {
    /// Still with the service, and fetched when the message's turn comes. Only the channel can
    /// read the reference.
    Remote {
        reference: String,
    },
    Stored {
        artifact_id: String,
    },
    Unavailable {
        reason: String,
    },
}

/// A command that acts on work in progress, and so does not wait for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Decide {
        approval: String,
        approved: bool,
        comment: Option<String>,
    },
    /// One task, or else all that the conversation has under way.
    Cancel { task_id: Option<String> },
}
