//! Email: SMTP sends, and IMAP, where it is set up, receives.

mod authentication;
mod compose;
mod imap;
mod quotes;
mod reading;
mod receive;
mod screening;
mod send;
mod server;
mod smtp;
mod thread;

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use lettre::message::Mailbox;
use secrecy::ExposeSecret;

use self::{
    server::Server,
    thread::{Heading, Thread},
};
use super::{ChannelError, Connection, Courier, Intake};
use crate::{
    config::{Email, Live, SecretRef},
    store::{Channel, Content, Store},
};

#[derive(Clone, PartialEq)]
pub struct Login {
    from: Mailbox,
    smtp: Server,
    inbox: Option<Inbox>,
}

#[derive(Clone, PartialEq)]
struct Inbox {
    server: Server,
    mailbox: String,
    poll_interval: Duration,
}

/// A mail that answers nothing in its conversation, and so begins one.
pub struct FreshMail<'a> {
    pub to: &'a str,
    pub subject: &'a str,
    pub markdown: &'a str,
    pub in_reply_to: Option<&'a str>,
}

impl Login {
    pub(super) fn read(config: &Email) -> Result<Box<Self>> {
        let read = |secret: Option<SecretRef>| {
            (secret.map(|secret| anyhow::Ok(secret.read()?.expose_secret().to_owned()))).transpose()
        };
        let from = own_mailbox(config)?;
        let smtp = Server {
            protocol: "SMTP",
            host: config.smtp_host.clone().context("`smtp_host` is not set")?,
            port: config.smtp_port,
            tls: config.smtp_tls(),
            username: (config.smtp_username.clone()).unwrap_or_else(|| from.email.to_string()),
            password: read(config.smtp_password())?,
        };
        let inbox = match &config.imap_host {
            None => None,
            Some(host) => Some(Inbox {
                server: Server {
                    protocol: "IMAP",
                    host: host.clone(),
                    port: config.imap_port,
                    tls: config.imap_tls(),
                    username: config
                        .imap_username
                        .as_ref()
                        .unwrap_or(&smtp.username)
                        .clone(),
                    password: read(config.imap_password())?,
                },
                mailbox: config.imap_mailbox.clone(),
                poll_interval: config.imap_poll_interval.0,
            }),
        };
        Ok(Box::new(Self { from, smtp, inbox }))
    }
}

/// Logs in to both servers.
pub(super) async fn connect(login: &Login, intake: Intake) -> Result<Connection, ChannelError> {
    let smtp = smtp::Smtp::new(login.smtp.clone())?;
    smtp.open().await?.close();
    let courier = send::EmailCourier::new(smtp, login.from.clone(), intake.live.clone());
    let courier = Courier::Letter(Arc::new(courier));
    let address = &login.from.email;
    let Some(inbox) = &login.inbox else {
        return Ok(Connection {
            identity: format!("{address} (sending only)"),
            courier,
            bookmark: None,
            listener: Box::pin(std::future::pending()),
        });
    };
    let mailbox = imap::Mailbox::open(&inbox.server, &inbox.mailbox).await?;
    let manner = if mailbox.can_idle {
        "watching"
    } else {
        "polling"
    };
    let receiver = receive::Receiver::new(inbox.clone(), address, intake);
    Ok(Connection {
        identity: format!("{address} ({manner} {})", inbox.mailbox),
        courier,
        bookmark: Some(receiver.bookmark(&mailbox)),
        listener: Box::pin(receiver.listen(mailbox)),
    })
}

/// The address of the one thread in which a person gets what the tree sends them.
pub(super) fn updates_address(recipient: &str) -> Result<String> {
    let person = recipient.to_ascii_lowercase().parse()?;
    Ok(Thread::begun_by(person, "updates").address())
}

impl FreshMail<'_> {
    /// Queues it, once for each `key`, and returns its Message-ID.
    pub async fn post(
        &self,
        store: &Store,
        project: &str,
        config: &Email,
        key: &str,
    ) -> Result<String> {
        let to = (self.to.trim().to_ascii_lowercase().parse::<Mailbox>().ok())
            .context("`to` must be one email address")?
            .email;
        ensure!(
            config.may_write_to(to.as_ref()),
            "{to} is not an allowed recipient; an admin can add it to email.{}",
            if config.recipient_allowlist.is_some() {
                "recipient_allowlist"
            } else {
                "sender_allowlist"
            },
        );
        let parent = (self.in_reply_to.map(thread::message_id))
            .map(|id| id.context("`in_reply_to` must be one Message-ID"));
        let heading = Heading {
            subject: thread::one_line(self.subject),
            references: Vec::from_iter(parent.transpose()?),
            is_fresh: true,
        };
        let thread = Thread::begun_by(to, key);
        let id = thread.fresh_id(&own_mailbox(config)?.email);
        post(store, project, &thread, &heading, key, self.markdown).await?;
        Ok(format!("<{id}>"))
    }
}

/// Queues a mail that no turn wrote.
async fn post(
    store: &Store,
    project: &str,
    thread: &Thread,
    heading: &Heading,
    key: &str,
    markdown: &str,
) -> Result<()> {
    let conversation = store
        .project(project)
        .conversation_at(Channel::Email, &thread.address())
        .await?;
    store
        .set_channel_state(&conversation, Some(&heading.to_state()))
        .await?;
    store
        .post(&conversation, Some(key), &Content::text(markdown))
        .await?;
    Ok(())
}

fn own_mailbox(config: &Email) -> Result<Mailbox> {
    let from = config.from_address.as_deref();
    Ok(from.context("`from_address` is not set")?.parse()?)
}

/// Fails in the moment between the block's removal and the connection's end.
fn live_config(live: &Live, project: &str) -> Result<Email, ChannelError> {
    let generation = live.now();
    (generation
        .tree
        .projects
        .get(project)
        .and_then(|project| project.email.clone()))
    .ok_or_else(|| ChannelError::Unreachable("the project no longer uses email".into()))
}
