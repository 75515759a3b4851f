//! Sends a letter with as many of its files as the cap and the server allow.

use anyhow::Result;
use lettre::message::Mailbox;
use tokio::{io::AsyncReadExt, sync::Semaphore, task::spawn_blocking};

use super::{
    compose::{Draft, Enclosure, encoded_size},
    live_config,
    smtp::Smtp,
    thread::{Heading, Thread},
};
use crate::{
    channel::{Attempt, ChannelError, Letter, LetterCourier, OutgoingFile},
    config::Live,
    syntax::Size,
};

/// Providers limit the connections of one account, and each mail is built in memory.
const MOST_AT_ONCE: usize = 3;

pub(super) struct EmailCourier {
    smtp: Smtp,
    from: Mailbox,
    live: Live,
    connections: Semaphore,
}

impl EmailCourier {
    pub(super) fn new(smtp: Smtp, from: Mailbox, live: Live) -> Self {
        Self {
            smtp,
            from,
            live,
            connections: Semaphore::new(MOST_AT_ONCE),
        }
    }

    async fn deliver(&self, letter: Letter<'_>) -> Result<(), ChannelError> {
        let project = letter.conversation.project.as_str();
        let draft = self.draft(&letter).map_err(rejected)?;
        let spares = self.smtp.spares();
        let _connection = self.connections.acquire().await;
        let cap = live_config(&self.live, project)?.attachment_size_cap_bytes;
        let session = self.smtp.session(&spares).await?;
        let mut room =
            Room::new(cap, session.size_limit, &draft, &letter.files).map_err(rejected)?;
        let mut files = Vec::new();
        for OutgoingFile {
            name,
            size,
            content: mut file,
            ..
        } in letter.files
        {
            let mut content = room.claim(size).map(|()| Vec::with_capacity(size as usize));
            match &mut content {
                Ok(bytes) => {
                    let read = file.read_to_end(bytes).await;
                    read.map_err(|error| ChannelError::Unreachable(error.to_string()))?;
                }
                Err(reason) => log::warn!(project; "skipped the attachment {name}: {reason}"),
            }
            files.push(Enclosure {
                name,
                size,
                content,
            });
        }
        let mail = spawn_blocking(move || draft.compose(files)).await;
        let mail = mail.map_err(rejected)?.map_err(rejected)?;
        self.smtp.send(session, mail, &spares).await
    }

    fn draft(&self, letter: &Letter) -> Result<Draft> {
        let conversation = letter.conversation;
        let thread = Thread::at(&conversation.address)?;
        let heading = match letter.state {
            Some(state) => serde_json::from_str(state)?,
            None => {
                let generation = self.live.now();
                let project = generation.tree.project(&conversation.project)?;
                Heading::of_updates(
                    project
                        .display_name
                        .as_ref()
                        .unwrap_or(&conversation.project),
                )
            }
        };
        let own = &self.from.email;
        Ok(Draft {
            message_id: match heading.is_fresh {
                true => thread.fresh_id(own),
                false => thread.message_id(&format!("{}/{}", conversation.id, letter.number), own),
            },
            from: self.from.clone(),
            to: thread.person,
            heading,
            is_reply: letter.is_reply,
            markdown: letter.markdown.clone(),
            disclosure: letter.disclosure.clone(),
        })
    }
}

impl LetterCourier for EmailCourier {
    fn send<'a>(&'a self, letter: Letter<'a>) -> Attempt<'a> {
        Box::pin(self.deliver(letter))
    }
}

/// What one mail may still take. Zero is no cap.
struct Room {
    cap: u64,
    used: u64,
    server_limit: Option<u64>,
    encoded: u64,
}

impl Room {
    fn new(
        cap: u64,
        server_limit: Option<u64>,
        draft: &Draft,
        files: &[OutgoingFile],
    ) -> Result<Self> {
        let encoded = match files {
            [] => 0,
            // Each file has two lines in the body, whether or not it is attached.
            _ => draft.compose(Vec::new())?.formatted().len() + 2048 * files.len(),
        };
        Ok(Self {
            cap,
            used: 0,
            server_limit,
            encoded: encoded as u64,
        })
    }

    /// The error tells the reader why the file is left out.
    fn claim(&mut self, size: u64) -> Result<(), String> {
        let (used, encoded) = (self.used + size, self.encoded + encoded_size(size));
        if self.cap > 0 && used > self.cap {
            return Err(format!(
                "the limit for the files of one mail is {}",
                Size(self.cap)
            ));
        }
        if let Some(limit) = self.server_limit.filter(|&limit| encoded > limit) {
            return Err(format!(
                "once encoded, it would pass the mail server's limit of {}",
                Size(limit)
            ));
        }
        (self.used, self.encoded) = (used, encoded);
        Ok(())
    }
}

fn rejected(error: impl std::fmt::Display) -> ChannelError {
    ChannelError::Rejected(format!("cannot write the mail: {error}"))
}
