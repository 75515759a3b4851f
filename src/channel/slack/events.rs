//! What Slack tells us, by socket or by HTTP alike: messages and pressed buttons.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Login, mrkdwn};
use crate::{
    channel::{Intake, command},
    config::Slack,
    store::{Arrival, Attachment, AttachmentSource, Channel, InboxEvent, Incoming},
};

/// The other subtypes are edits, deletions, joins and the like.
const SPOKEN: [&str; 2] = ["file_share", "thread_broadcast"];

#[derive(Deserialize)]
struct Message {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    bot_id: Option<String>,
    user: String,
    channel: String,
    ts: String,
    thread_ts: Option<String>,
    #[serde(default)]
    text: String,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    name: Option<String>,
    mimetype: Option<String>,
    subtype: Option<String>,
    url_private: Option<String>,
}

/// Records all that matters in a payload. Flush before acknowledging it. The same payload twice is harmless.
pub async fn take(intake: &Intake, payload: &Value) -> Result<()> {
    let arrival = match payload["type"].as_str() {
        Some("event_callback") => said(intake, payload).await?,
        Some("block_actions") => pressed(intake, payload),
        _ => None,
    };
    match arrival {
        Some(arrival) => {
            let address = arrival.address.clone();
            match intake.record(Channel::Slack, arrival).await {
                Err(error) if !crate::store::is_transient(&error) => {
                    intake
                        .report_unstored(Channel::Slack, &address, &error)
                        .await;
                    Ok(())
                }
                recorded => recorded,
            }
        }
        None => Ok(()),
    }
}

async fn said(intake: &Intake, payload: &Value) -> Result<Option<Arrival>> {
    let Ok(message) = Message::deserialize(&payload["event"]) else {
        return Ok(None);
    };
    let us = payload["authorizations"][0]["user_id"]
        .as_str()
        .unwrap_or_default();
    let is_spoken = matches!(message.kind.as_str(), "message" | "app_mention")
        && message
            .subtype
            .as_deref()
            .is_none_or(|subtype| SPOKEN.contains(&subtype));
    if !is_spoken
        || message.bot_id.is_some()
        || message.user == us
        || (intake.find_recent_project(|project| {
            (project.slack.as_ref()).is_some_and(|app| app.answers_in(&message.channel))
        }))
        .is_none()
    {
        return Ok(None);
    }
    let Message {
        user,
        channel,
        ts,
        thread_ts,
        text,
        ..
    } = &message;
    // In a channel every answer goes in a thread; in a direct message, only if the question did.
    let address = address(
        channel,
        thread_ts
            .as_ref()
            .or((!Slack::is_direct(channel)).then_some(ts))
            .map(String::as_str),
    );
    if !intake.admits(Channel::Slack, user) {
        if Slack::is_direct(channel) {
            intake.turn_away(Channel::Slack, channel, user).await?;
        }
        if !intake.was_recently_allowed(Channel::Slack, user) {
            return Ok(None);
        }
    }
    let mention = format!("<@{us}>");
    let is_called =
        Slack::is_direct(channel) || message.kind == "app_mention" || text.contains(&mention);
    // A thread that we are in needs no mention, unless the message opens with someone else's.
    let may_follow_on = thread_ts.is_some() && !text.starts_with("<@");
    let store = intake.store.project(&intake.project);
    if !(is_called
        || (may_follow_on && store.has_conversation_at(Channel::Slack, &address).await?))
    {
        return Ok(None);
    }
    let words = text
        .trim_start()
        .strip_prefix(&mention)
        .map_or(&**text, |rest| rest.trim_start_matches([',', ':']));
    let mut said = Incoming::text(user, mrkdwn::read(words));
    said.attachments = message.files.iter().map(attachment).collect();
    let seconds = ts.split('.').next().and_then(|it| it.parse().ok());
    said.sent_at = seconds.and_then(|it| Some(jiff::Timestamp::from_second(it).ok()?.into()));
    if said.text.is_empty() && said.attachments.is_empty() {
        said.text = "/help".into();
    }
    Ok(Some(Arrival {
        address,
        // Covers both a redelivery and the two events of one mention.
        dedupe_key: Some(format!("slack/{}/{channel}/{ts}", intake.project)),
        state: None,
        event: InboxEvent::Message(said),
    }))
}

fn attachment(file: &File) -> Attachment {
    let media_type = file
        .mimetype
        .as_deref()
        .unwrap_or_default()
        .replace(' ', "");
    Attachment {
        name: file.name.clone().unwrap_or_default(),
        is_voice_note: file.subtype.as_deref() == Some("slack_audio"),
        source: match &file.url_private {
            Some(url) => AttachmentSource::Remote {
                reference: format!("{media_type} {url}"),
            },
            None => AttachmentSource::Unavailable {
                reason: "Slack does not share it with me".into(),
            },
        },
    }
}

fn pressed(intake: &Intake, payload: &Value) -> Option<Arrival> {
    let (sender, channel) = (
        payload["user"]["id"].as_str()?,
        payload["channel"]["id"].as_str()?,
    );
    let (action, question) = (&payload["actions"][0], &payload["message"]);
    let generation = intake.live.now();
    let app = generation
        .tree
        .projects
        .get(&intake.project)?
        .slack
        .as_ref()?;
    if !intake.admits(Channel::Slack, sender) || !app.answers_in(channel) {
        return None;
    }
    let control = command::pressed(action["value"].as_str()?)?;
    let key = format!(
        "slack/{}/{channel}/press/{}",
        intake.project,
        action["action_ts"].as_str()?
    );
    // Taking the buttons away is only for show, so nothing waits for it and a failure is let pass.
    if let Ok(login) = Login::read(app) {
        let (ts, text, blocks) = (&question["ts"], &question["text"], [&question["blocks"][0]]);
        let update = json!({"channel": channel, "ts": ts, "text": text, "blocks": blocks});
        tokio::spawn(async move { _ = login.as_bot().call("chat.update", update).await });
    }
    // A message that has replies is its own `thread_ts`, though it stands outside the thread.
    let thread = question["thread_ts"]
        .as_str()
        .filter(|parent| question["ts"] != *parent);
    Some(Arrival {
        address: address(channel, thread),
        dedupe_key: Some(key),
        state: None,
        event: InboxEvent::Control {
            sender: sender.into(),
            control,
        },
    })
}

fn address(channel: &str, thread: Option<&str>) -> String {
    thread.map_or_else(|| channel.into(), |thread| format!("{channel}/{thread}"))
}
