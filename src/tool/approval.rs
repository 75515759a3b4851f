//! Asking a person whether a call may go ahead.

use anyhow::{Context, Result};
use serde_json::Value;

use super::Call;
use crate::{
    channel,
    store::{AuditEntry, Content, Time},
};

/// Fits one message on every channel.
const LONGEST_SHOWN_ARGUMENTS: usize = 2000;

/// The call has not run. Its task or conversation is woken when someone answers.
#[derive(Debug, Clone, thiserror::Error)]
#[error("the call is waiting for approval")]
pub struct AwaitingApproval {
    pub id: String,
    /// When the caller must ask again, at the latest to be told no.
    pub until: Time,
}

/// Asks in the chat, if there is one, and only once however often the call is replayed.
pub(super) async fn ask(call: &Call<'_>, recorded: &AuditEntry) -> Result<AwaitingApproval> {
    let (id, mut until) = (recorded.approval_id.clone().zip(recorded.expires_at))
        .context("the call has no request")?;
    call.toolbox
        .sandbox
        .release_shells(&call.caller.workspace.files);
    if let Some(chat) = call.caller.place.chat_id() {
        let chat = call.store().conversation(chat).await?;
        let question = Content::Approval {
            id: id.clone(),
            text: question(recorded, until),
        };
        if channel::may_tell(
            call.agent.project,
            &chat,
            call.requester().await?.as_deref(),
        ) {
            call.toolbox.store.post(&chat, Some(&id), &question).await?;
        } else if let Some(recheck_at) = call.toolbox.store.get_grace_recheck_time().await? {
            // The requester may be about to return to the allow-list.
            until = until.min(recheck_at);
        }
    }
    Ok(AwaitingApproval { id, until })
}

fn question(call: &AuditEntry, until: Time) -> String {
    let AuditEntry { tool, verdict, .. } = call;
    let who = (call.task_id.as_ref())
        .map_or_else(|| "I need".into(), |task| format!("Task `{task}` needs"));
    let mut arguments = legible(&call.arguments);
    let mut remark = "";
    if arguments.len() > LONGEST_SHOWN_ARGUMENTS {
        arguments.truncate(arguments.floor_char_boundary(LONGEST_SHOWN_ARGUMENTS));
        remark =
            "**This is only the start of its arguments.** `vornikctl approval list` shows more. ";
    }
    format!(
        "{who} approval to call `{tool}`. Risk: {}, as {}.\n\n    {arguments}\n\n{remark}No answer by {until} means no.",
        verdict.risk, verdict.reason
    )
}

/// On one line, so that it stays in its indented code block, and with nothing in it unseen.
fn legible(arguments: &str) -> String {
    let compact = serde_json::from_str::<Value>(arguments)
        .map_or_else(|_| arguments.into(), |value| value.to_string());
    let shown = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    compact.chars().map(shown).collect()
}
