//! Follows the mailbox. A mail is in the inbox, on disk, before the cursor passes it.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use futures_util::future::BoxFuture;
use lettre::Address;
use mail_parser::MessageParser;
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::{
    Inbox,
    imap::{MailSummary, Mailbox},
    live_config, post,
    reading::{self, Contents},
    screening::{self, Ignored},
    thread::{self, Heading, Thread},
};
use crate::{
    backoff::persist,
    channel::{ChannelError, Intake, command::Command},
    store::{
        Arrival, Attachment, AttachmentSource, Channel, InboxEvent, Incoming, Time, retry_transient,
    },
};

const HOUR: Duration = Duration::from_hours(1);

pub(super) struct Receiver {
    inbox: Inbox,
    intake: Intake,
    from: Address,
    /// For each allowed sender, when their hour began and how many mails it has had.
    hours: HashMap<Address, (Time, u32)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cursor {
    validity: u32,
    last_uid: u32,
}

impl Cursor {
    fn past_all_in(mailbox: &Mailbox) -> Self {
        Self {
            validity: mailbox.validity,
            last_uid: mailbox.last_uid_at_opening,
        }
    }
}

/// A mail that is to be answered, as far as its headers tell.
struct Accepted {
    thread: Thread,
    heading: Heading,
    /// The same for a second copy of the mail.
    key: String,
    received_at: Time,
}

impl Receiver {
    pub(super) fn new(inbox: Inbox, from: &Address, intake: Intake) -> Self {
        Self {
            inbox,
            intake,
            from: from.clone(),
            hours: HashMap::new(),
        }
    }

    /// Saves the mailbox's first cursor. Any node may, so it replaces none.
    pub(super) fn bookmark(&self, mailbox: &Mailbox) -> BoxFuture<'static, ()> {
        let (intake, name) = (self.intake.clone(), self.cursor_name());
        let value = serde_json::json!(Cursor::past_all_in(mailbox)).to_string();
        Box::pin(async move {
            let store = intake.store.project(&intake.project);
            persist("save the mailbox's cursor", || {
                store.add_mark(Channel::Email, &name, &value)
            })
            .await;
        })
    }

    pub(super) async fn listen(mut self, mailbox: Mailbox) -> ChannelError {
        let Err(error) = self.follow(mailbox).await;
        error
    }

    async fn follow(&mut self, mut mailbox: Mailbox) -> Result<Infallible, ChannelError> {
        let mut cursor = self.resume(&mailbox).await;
        loop {
            for uid in mailbox.uids_after(cursor.last_uid).await? {
                self.take(&mut mailbox, uid).await?;
                cursor.last_uid = uid;
                self.save(cursor).await;
            }
            mailbox = mailbox.wait(self.inbox.poll_interval).await?;
        }
    }

    fn cursor_name(&self) -> String {
        let Inbox {
            server, mailbox, ..
        } = &self.inbox;
        format!("imap/{}/{}/{mailbox}", server.host, server.username).to_lowercase()
    }

    /// Without a cursor that still holds, all that is in the mailbox counts as old.
    async fn resume(&self, mailbox: &Mailbox) -> Cursor {
        let (project, name) = (self.intake.project.as_str(), self.cursor_name());
        let store = self.intake.store.project(project);
        let saved = persist("read the mailbox's cursor", || {
            store.mark(Channel::Email, &name)
        })
        .await;
        match saved.and_then(|text| serde_json::from_str::<Cursor>(&text).ok()) {
            Some(cursor) if cursor.validity == mailbox.validity => return cursor,
            Some(_) => {
                log::warn!(project; "the mailbox has a new UIDVALIDITY; the mail now in it will not be answered")
            }
            None => {}
        }
        let cursor = Cursor::past_all_in(mailbox);
        self.save(cursor).await;
        cursor
    }

    async fn save(&self, cursor: Cursor) {
        let (name, value) = (self.cursor_name(), serde_json::json!(cursor).to_string());
        let store = self.intake.store.project(&self.intake.project);
        persist("save the mailbox's cursor", || {
            store.set_mark(Channel::Email, &name, &value)
        })
        .await;
    }

    async fn take(&mut self, mailbox: &mut Mailbox, uid: u32) -> Result<(), ChannelError> {
        let MailSummary {
            headers,
            size,
            received_at,
        } = mailbox.headers(uid).await?;
        let config = live_config(&self.intake.live, &self.intake.project)?;
        let Some(mail) = MessageParser::new().parse_headers(&headers) else {
            self.ignore(uid, None, Ignored::NoSingleSender);
            return Ok(());
        };
        let own = [self.from.to_string(), self.inbox.server.username.clone()];
        let screened = screening::screen(&mail, &config, &own).or_else(|reason| {
            // Only the allow-list of a superseded tree counts. The proof of the sender is today's.
            let sender = screening::sender(&mail).filter(|sender| {
                (self.intake).was_recently_allowed(Channel::Email, sender.as_ref())
            });
            let (Ignored::Stranger, Some(sender)) = (&reason, sender) else {
                return Err(reason);
            };
            let mut config = config.clone();
            config.sender_allowlist.push(sender.to_string());
            screening::screen(&mail, &config, &own)
        });
        let sender = match screened {
            Ok(sender) => sender,
            Err(reason) => {
                self.ignore(uid, screening::sender(&mail), reason);
                return Ok(());
            }
        };
        let place = format!("{}/{}/{uid}", self.cursor_name(), mailbox.validity);
        let identity = mail.message_id().unwrap_or(&place);
        let heading = Heading::answering(&mail);
        let accepted = Accepted {
            key: format!(
                "email/{}/{sender}/{}",
                self.intake.project,
                thread::digest(identity)
            ),
            thread: Thread::of(sender.clone(), &heading, identity),
            heading,
            received_at,
        };

        let limit = config.max_replies_per_hour;
        let excess = self.count(&sender, received_at).saturating_sub(limit);
        if excess > 0 {
            self.ignore(uid, Some(sender), Ignored::TooMany);
            if excess == 1 {
                let text = format!(
                    "That is more than {limit} mails in an hour. I will not answer this one, or any other until the hour is over."
                );
                self.decline(&accepted, &text).await;
            }
            return Ok(());
        }
        let contents = if size > config.max_incoming_size.0 {
            Err(anyhow::anyhow!(
                "it is over the limit of {}",
                config.max_incoming_size
            ))
        } else {
            let raw = mailbox.whole(uid).await?;
            let keep_quotes = accepted
                .heading
                .answers(&accepted.thread.fresh_id(&self.from));
            let read = spawn_blocking(move || reading::read(&raw, keep_quotes)).await;
            read.unwrap_or_else(|_| Err(anyhow::anyhow!("it is malformed")))
        };
        match contents {
            Ok(contents) => self.pass_on(accepted, contents).await,
            Err(reason) => {
                log::warn!(project = self.intake.project, uid, sender:%; "cannot read a mail: {reason}");
                self.decline(&accepted, &format!("I could not read your mail: {reason}."))
                    .await;
            }
        }
        Ok(())
    }

    fn ignore(&self, uid: u32, sender: Option<Address>, reason: Ignored) {
        let sender = sender.map(|sender| sender.to_string()).unwrap_or_default();
        log::info!(project = self.intake.project, uid, sender; "ignored a mail: {reason}");
    }

    /// How many mails the sender's hour has had, with this one.
    fn count(&mut self, sender: &Address, received_at: Time) -> u32 {
        self.hours
            .retain(|_, (began, _)| received_at.distance_to(*began) < HOUR);
        let (_, mails) = self.hours.entry(sender.clone()).or_insert((received_at, 0));
        *mails += 1;
        *mails
    }

    async fn decline(&self, mail: &Accepted, text: &str) {
        let Intake { store, project, .. } = &self.intake;
        let reply = || post(store, project, &mail.thread, &mail.heading, &mail.key, text);
        if let Err(error) = retry_transient("queue a reply", reply).await {
            log::error!(project; "cannot queue a reply: {error:#}");
        }
    }

    async fn pass_on(&self, mail: Accepted, contents: Contents) {
        let Intake {
            artifacts, project, ..
        } = &self.intake;
        let text = with_subject(&mail.heading, contents.text);
        let mut message = Incoming::text(mail.thread.person.to_string(), text);
        message.sent_at = Some(mail.received_at);
        for (name, bytes) in contents.files {
            let add_input = || artifacts.add_input(project, &name, &bytes[..]);
            let source = match retry_transient("store an attachment", add_input).await {
                Ok(artifact) => AttachmentSource::Stored {
                    artifact_id: artifact.id,
                },
                Err(error) => {
                    log::error!(project; "cannot store an attachment: {error:#}");
                    let reason = "it could not be stored".into();
                    AttachmentSource::Unavailable { reason }
                }
            };
            message.attachments.push(Attachment {
                name,
                is_voice_note: false,
                source,
            });
        }
        let arrival = Arrival {
            address: mail.thread.address(),
            dedupe_key: Some(mail.key),
            state: Some(mail.heading.to_state()),
            event: InboxEvent::Message(message),
        };
        self.intake.receive(Channel::Email, vec![arrival]).await;
    }
}

/// A subject often holds the request, but says nothing new in a reply.
fn with_subject(heading: &Heading, text: String) -> String {
    let is_news = !heading.subject.is_empty() && !heading.follows_ours();
    match text.as_str() {
        text if is_news && Command::parse(Channel::Email, text).is_none() => {
            format!("Subject: {}\n\n{text}", heading.subject)
                .trim_end()
                .into()
        }
        "" => "(This mail has no text.)".into(),
        _ => text,
    }
}
