//! A fresh mail: the one tool that names where something goes.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, catalogue::Tool};
use crate::{channel::email::FreshMail, config::ToolName};

/// Send a new email to an allowed recipient. It carries no attachment: deliver files with
/// send_artifact or render_document. Do not use it to answer the conversation you are in.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SendEmail {
    /// One address.
    to: String,
    subject: String,
    /// Plain text or markdown.
    body: String,
    /// The Message-ID of the mail that this answers.
    in_reply_to: Option<String>,
}

impl Tool for SendEmail {
    const NAME: ToolName = ToolName::SendEmail;
    const REPEATABLE: bool = true;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        let config = (call
            .agent
            .project
            .email
            .as_ref()
            .filter(|email| email.is_on()))
        .context("email is off: the project needs email.smtp_host and email.from_address")?;
        ensure!(!self.subject.trim().is_empty(), "`subject` is empty");
        ensure!(!self.body.trim().is_empty(), "`body` is empty");
        let mail = FreshMail {
            to: &self.to,
            subject: &self.subject,
            markdown: &self.body,
            in_reply_to: self.in_reply_to.as_deref(),
        };
        let id = mail
            .post(&call.toolbox.store, &call.caller.project, config, call.key)
            .await?;
        Ok(json!({"status": "queued", "message_id": id}).to_string())
    }
}
