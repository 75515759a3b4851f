//! Texts and files out, and attachments in.

use std::{io, time::Duration};

use futures_util::TryStreamExt;
use reqwest::{
    Body,
    header::{CONTENT_LENGTH, CONTENT_TYPE},
};
use serde_json::{Value, json};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{
    mrkdwn::MRKDWN,
    web::{self, Web, field},
};
use crate::channel::{
    Attempt, ChannelError, ChatCourier, Download, OutgoingFile, chat_and_thread, command,
};

const UPLOAD_TIMEOUT: Duration = Duration::from_mins(10);
const UPLOAD_CHUNK: usize = 256 << 10;

pub(super) struct SlackCourier(pub(super) Web);

impl ChatCourier for SlackCourier {
    fn split(&self, markdown: &str) -> Vec<String> {
        MRKDWN.split(markdown)
    }

    fn send_text<'a>(
        &'a self,
        address: &'a str,
        part: &'a str,
        approval: Option<&'a str>,
    ) -> Attempt<'a, String> {
        Box::pin(async move {
            let (channel, thread) = chat_and_thread(address);
            let message = json!({
                "channel": channel,
                "thread_ts": thread,
                "text": part,
                "blocks": approval.map(|id| with_buttons(part, id)),
                // Unfurling would have Slack fetch whatever address a model was led to write.
                "unfurl_links": false,
                "unfurl_media": false,
            });
            Ok(field(&self.0.call("chat.postMessage", message).await?, "ts")?.into())
        })
    }

    fn edit_text<'a>(&'a self, address: &'a str, message: &'a str, part: &'a str) -> Attempt<'a> {
        let (channel, _) = chat_and_thread(address);
        // Unlike posting, updating rewrites the text unless it is told not to.
        let update = json!({"channel": channel, "ts": message, "text": part, "parse": "none"});
        Box::pin(async move { self.0.call("chat.update", update).await.map(drop) })
    }

    fn send_file<'a>(&'a self, address: &'a str, file: OutgoingFile) -> Attempt<'a> {
        Box::pin(async move {
            file.check_size("Slack")?;
            let wanted = json!({"filename": file.name, "length": file.size});
            let slot = self.0.call("files.getUploadURLExternal", wanted).await?;
            let upload = (web::client()?.post(field(&slot, "upload_url")?))
                .header(CONTENT_TYPE, "application/octet-stream")
                .header(CONTENT_LENGTH, file.size)
                .body(Body::wrap_stream(ReaderStream::with_capacity(
                    file.content,
                    UPLOAD_CHUNK,
                )));
            web::send(upload.timeout(UPLOAD_TIMEOUT)).await?;
            let (channel, thread) = chat_and_thread(address);
            let files = json!([{"id": field(&slot, "file_id")?, "title": file.name}]);
            let share = json!({"files": files, "channel_id": channel, "thread_ts": thread});
            self.0
                .call("files.completeUploadExternal", share)
                .await
                .map(drop)
        })
    }

    /// The reference is the file's media type, a space and its URL.
    fn fetch<'a>(&'a self, reference: &'a str) -> Attempt<'a, Download> {
        Box::pin(async move {
            let (media_type, url) = reference.split_once(' ').unwrap_or_default();
            let response = self.0.download(url).await?;
            let served = response.headers().get(CONTENT_TYPE);
            // Without the right to read it, Slack answers 200 with its login page.
            if served.is_some_and(|served| served.as_bytes().starts_with(b"text/html"))
                && media_type != "text/html"
            {
                return Err(ChannelError::Rejected(
                    "Slack did not let me read it; the app needs the scope files:read".into(),
                ));
            }
            let bytes = response
                .bytes_stream()
                .map_err(|error| io::Error::other(error.without_url()));
            Ok(Box::new(StreamReader::new(Box::pin(bytes))) as Download)
        })
    }
}

fn with_buttons(text: &str, approval: &str) -> Value {
    let buttons = command::buttons(approval).map(|(label, value)| {
        let text = json!({"type": "plain_text", "text": label});
        json!({"type": "button", "action_id": label, "text": text, "value": value})
    });
    json!([
        // Unless it is verbatim, a bare `@channel` notifies everyone.
        {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}},
        {"type": "actions", "elements": buttons},
    ])
}
