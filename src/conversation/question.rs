//! A message as the model reads it: its words, what was said in it, and a note on each file.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Turns, attachments::losses};
use crate::{
    artifact::{safe_name, with_suffix},
    media::Attached,
    model::{Image, Message},
    store::{Artifact, Attachment, AttachmentSource, Conversation, Incoming},
};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Question {
    lines: Vec<String>,
    images: Vec<Image>,
    /// What the person is told of files that could not be fetched or read.
    problems: Vec<String>,
}

impl Question {
    pub fn message(&self) -> Message {
        Message::User {
            text: self.lines.join("\n").trim_start().into(),
            images: self.images.clone(),
        }
    }

    pub fn with_footnotes(&self, answer: String, last: Option<String>) -> String {
        (self.problems.iter().chain(&last)).fold(answer, |text, note| format!("{text}\n\n{note}"))
    }
}

impl Turns {
    /// Each attachment's part is stored with the message, so it is prepared once for all resumptions.
    pub(super) async fn question(
        &self,
        conversation: &Conversation,
        turn: i64,
        message: &Incoming,
    ) -> Result<Question> {
        let mut question = Question {
            lines: vec![message.text.clone()],
            problems: losses(message).collect(),
            ..Question::default()
        };
        let mut saved = message.clone();
        let file_count = message.attachments.len();
        for attachment in message
            .attachments
            .iter()
            .skip(saved.attachment_prompts.len())
        {
            let part = self
                .prepare_attachment(conversation, attachment, file_count)
                .await?;
            saved.attachment_prompts.push(serde_json::to_value(part)?);
            self.save_message(turn, &saved).await?;
        }
        for part in saved.attachment_prompts {
            let part: Question = serde_json::from_value(part)?;
            question.lines.extend(part.lines);
            question.images.extend(part.images);
            question.problems.extend(part.problems);
        }
        Ok(question)
    }

    async fn prepare_attachment(
        &self,
        conversation: &Conversation,
        attachment: &Attachment,
        file_count: usize,
    ) -> Result<Question> {
        let mut part = Question::default();
        let AttachmentSource::Stored { artifact_id } = &attachment.source else {
            let name = safe_name(&attachment.name);
            part.lines
                .push(format!("[The attached file {name} did not arrive.]"));
            return Ok(part);
        };
        let scoped = self.store.project(&conversation.project);
        let artifact = scoped.artifact(artifact_id).await?;
        if attachment.is_voice_note && self.live.now().tree.settings.voice.stt.is_some() {
            self.add_speech(&mut part, &artifact).await?;
        } else {
            let attached = self.attachments.read(artifact).await?;
            self.add_file(&mut part, conversation, &attached, file_count)
                .await?;
        }
        Ok(part)
    }

    /// What was said counts as typed, so the guard does not screen it.
    async fn add_speech(&self, question: &mut Question, note: &Artifact) -> Result<()> {
        let generation = self.live.now();
        let workshop = self.attachments.workshop(&generation.tree, &note.project)?;
        let content = self.artifacts.open(note).await?;
        question
            .lines
            .push(match workshop.listen(content, note.size as u64).await {
                Ok(words) if words.is_empty() => "[A voice note in which nothing was said.]".into(),
                Ok(words) => format!("[Voice note] {words}"),
                Err(failure) => {
                    let cause = failure.message;
                    log::warn!(project = note.project; "cannot transcribe a voice note: {cause}");
                    question
                        .problems
                        .push(format!("I could not listen to your voice note: {cause}."));
                    "[A voice note that could not be transcribed.]".into()
                }
            });
        Ok(())
    }

    async fn add_file(
        &self,
        question: &mut Question,
        conversation: &Conversation,
        attached: &Attached,
        files: usize,
    ) -> Result<()> {
        let Artifact { name, id, size, .. } = attached.artifact();
        let mut note = format!("[Attached file: {name} (id {id}, {size} bytes)]");
        // Staging is last, so that a retry after a storage error cannot stage the file twice.
        let description = self.attachments.describe(attached, files).await?;
        question
            .images
            .extend(self.attachments.pictures(attached).await?);
        if attached.is_staged(false) {
            note += &match self.stage(conversation, attached.artifact()).await {
                Ok(path) => format!("\nIt is in the workspace at {path}."),
                Err(error) if crate::store::is_transient(&error) => return Err(error),
                Err(error) => format!("\nIt is not in the workspace: {error:#}."),
            };
        }
        question.lines.push(note + &description);
        let told = |cause| format!("I kept `{name}`, but could not extract it: {cause}.");
        question.problems.extend(attached.failure().map(told));
        let noted = |omission| format!("A note on `{name}`: {omission}.");
        question.problems.extend(attached.omission().map(noted));
        Ok(())
    }

    /// The workspace lasts, so an earlier file may have the name.
    async fn stage(&self, conversation: &Conversation, artifact: &Artifact) -> Result<String> {
        let workspace = self.workspace(conversation);
        let mut path = format!("artifacts/in/{}", artifact.name);
        if self.artifacts.folders.is_file(&workspace, &path).await? {
            path = format!("artifacts/in/{}", with_suffix(&artifact.name, &artifact.id));
        }
        self.artifacts.stage(artifact, &workspace, &path).await?;
        Ok(path)
    }
}
