//! Socket Mode. An envelope is on disk before it is acknowledged, and Slack resends any that is not.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tokio_tungstenite::{
    connect_async_with_config,
    tungstenite::{self, Message},
};

use super::{
    events,
    web::{Web, field},
};
use crate::{
    backoff::persist,
    channel::{ChannelError, Intake},
    store::retry_transient,
};

/// After this long a silent link is pinged, and after as long again it is given up.
const SILENCE: Duration = Duration::from_secs(30);
/// Slack renews links now and then, which is no outage. Several short ones in a row are.
const SHORT_LIFE: Duration = Duration::from_secs(5);
const MOST_SHORT_LIVES: u32 = 3;
const LARGEST_BURST: usize = 32;

/// Each is good for one link.
pub(super) async fn new_url(app: &Web) -> Result<String, ChannelError> {
    Ok(field(&app.call("apps.connections.open", json!({})).await?, "url")?.into())
}

pub(super) async fn listen(app: Web, mut url: String, intake: Intake) -> ChannelError {
    let mut short_lives = 0;
    loop {
        let opened = Instant::now();
        let ending = link(&url, &intake).await.unwrap_or_else(lost);
        short_lives = if opened.elapsed() < SHORT_LIFE {
            short_lives + 1
        } else {
            0
        };
        if short_lives > MOST_SHORT_LIVES || !matches!(ending, ChannelError::Unreachable(_)) {
            return ending;
        }
        url = match new_url(&app).await {
            Ok(url) => url,
            Err(error) => return error,
        };
    }
}

/// Receives on one link, and says why it ended.
async fn link(url: &str, intake: &Intake) -> tungstenite::Result<ChannelError> {
    let ended = |why: &str| Ok(ChannelError::Unreachable(format!("Slack's socket {why}")));
    let Ok(connected) = timeout(SILENCE, connect_async_with_config(url, None, true)).await else {
        return ended("did not open");
    };
    // A burst is taken together, so that one sync of the disk serves all of it.
    let mut socket = connected?.0.ready_chunks(LARGEST_BURST);
    let mut was_pinged = false;
    loop {
        let frames = match timeout(SILENCE, socket.next()).await {
            Ok(Some(frames)) => frames,
            Ok(None) => return ended("was closed"),
            Err(_) if was_pinged => return ended("fell silent"),
            Err(_) => {
                was_pinged = true;
                socket.send(Message::Ping(Default::default())).await?;
                continue;
            }
        };
        was_pinged = false;
        let mut acknowledgements = Vec::new();
        for frame in frames {
            let Message::Text(text) = frame? else {
                continue;
            };
            let envelope: Value = serde_json::from_str(&text).unwrap_or_default();
            if envelope["type"] == "disconnect" {
                return match envelope["reason"].as_str() {
                    Some("link_disabled") => Ok(ChannelError::Unauthorised(
                        "Socket Mode is off in the Slack app's settings".into(),
                    )),
                    _ => ended("keeps being renewed"),
                };
            }
            if let Some(id) = envelope["envelope_id"].as_str() {
                let take = || events::take(intake, &envelope["payload"]);
                if let Err(error) = retry_transient("store an incoming message", take).await {
                    log::error!(project = intake.project; "cannot process a Slack event: {error:#}");
                }
                acknowledgements.push(Message::text(json!({"envelope_id": id}).to_string()));
            }
        }
        if !acknowledgements.is_empty() {
            persist("store incoming messages", || intake.store.flush()).await;
        }
        for acknowledgement in acknowledgements {
            socket.send(acknowledgement).await?;
        }
    }
}

fn lost(error: tungstenite::Error) -> ChannelError {
    ChannelError::Unreachable(match error {
        // Its text would hold the URL, which holds a ticket.
        tungstenite::Error::Url(_) => "cannot open Slack's socket".into(),
        error => format!("Slack's socket failed: {error}"),
    })
}
