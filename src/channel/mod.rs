//! Chat services: what comes in goes to the inbox, and the outbox goes out. Knows nothing of agents.

pub mod command;
mod courier;
pub mod email;
mod intake;
pub mod lanes;
mod markup;
mod outbox;
pub mod slack;
mod telegram;

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::future::BoxFuture;

pub use self::{courier::*, intake::Intake, outbox::Outbox};
use crate::{
    config::{Destination, Project},
    store::{Channel, Conversation, Store},
};

/// All that a connection depends on. A change to it means connecting again.
#[derive(Clone, PartialEq)]
pub enum Login {
    Telegram(telegram::Login),
    Slack(slack::Login),
    Email(Box<email::Login>),
}

pub struct Connection {
    /// Who the service says we are.
    pub identity: String,
    pub courier: Courier,
    /// Stores where receiving begins, for a service that does not remember. The channel is not
    /// ready before that.
    pub bookmark: Option<BoxFuture<'static, ()>>,
    /// Receives until something goes wrong.
    pub listener: BoxFuture<'static, ChannelError>,
}

/// Its text holds no secret.
#[derive(Debug, thiserror::Error)]
pub enum ChannelError {
    #[error("the service asks for a pause of {0:?}")]
    SlowDown(Duration),
    /// May pass, so the same call is tried again.
    #[error("{0}")]
    Unreachable(String),
    /// Needs an admin, but is no fault of the message, which is kept.
    #[error("{0}")]
    Unauthorised(String),
    #[error("another program is receiving this bot's messages: {0}")]
    Conflict(String),
    /// The same call would fail again.
    #[error("{0}")]
    Rejected(String),
}

/// The channels that a project declares, with their secrets read.
pub fn logins(project: &Project) -> Vec<(Channel, Result<Login>)> {
    let telegram = project
        .telegram
        .iter()
        .map(|config| telegram::Login::read(config).map(Login::Telegram));
    let slack = (project.slack.iter()).map(|config| slack::Login::read(config).map(Login::Slack));
    let email = (project.email.iter().filter(|config| config.is_on()))
        .map(|config| (Channel::Email, email::Login::read(config).map(Login::Email)));
    (telegram.map(|login| (Channel::Telegram, login)))
        .chain(slack.map(|login| (Channel::Slack, login)))
        .chain(email)
        .collect()
}

/// Proves the login. Nothing is received until the listener is polled.
pub async fn connect(login: &Login, intake: Intake) -> Result<Connection, ChannelError> {
    match login {
        Login::Telegram(login) => telegram::connect(login, intake).await,
        Login::Slack(login) => slack::connect(login, intake).await,
        Login::Email(login) => email::connect(login, intake).await,
    }
}

/// Whether the project's allow-list has this sender.
pub fn admits(project: &Project, channel: Channel, sender: &str) -> bool {
    match channel {
        Channel::Api => true,
        Channel::Telegram => (project.telegram.as_ref().zip(sender.parse().ok()))
            .is_some_and(|(config, id)| config.sender_allowlist.contains(&id)),
        Channel::Slack => {
            (project.slack.iter()).any(|app| app.sender_allowlist.iter().any(|id| id == sender))
        }
        Channel::Email => project.email.iter().any(|email| email.admits(sender)),
    }
}

/// Whether the allow-lists have this sender and, on Slack, the conversation's channel.
pub fn admits_in(project: &Project, conversation: &Conversation, sender: &str) -> bool {
    let chat = chat_and_thread(&conversation.address).0;
    admits(project, conversation.channel, sender)
        && (conversation.channel != Channel::Slack
            || project.slack.iter().any(|app| app.answers_in(chat)))
}

/// Whether news that comes later, such as a reminder, may still go to a conversation. It is for
/// whoever asked for it, or else for the person whose private Telegram chat it is. Any other
/// destination is allowed by being named in the tree.
pub fn may_tell(project: &Project, conversation: &Conversation, requester: Option<&str>) -> bool {
    let address = conversation.address.as_str();
    let is_private = conversation.channel == Channel::Telegram && address.parse::<u64>().is_ok();
    (requester.or(is_private.then_some(address)))
        .is_none_or(|person| admits_in(project, conversation, person))
}

/// Whether two conversations are threads of one chat or, by email, of one person.
pub fn is_same_chat(one: &Conversation, other: &Conversation) -> bool {
    one.channel == other.channel
        && chat_and_thread(&one.address).0 == chat_and_thread(&other.address).0
}

/// The conversation at a destination that the tree names.
pub async fn conversation_at(
    store: &Store,
    project: &str,
    destination: &Destination,
) -> Result<Conversation> {
    let (channel, address) = match destination {
        Destination {
            telegram: Some(chat),
            ..
        } => (Channel::Telegram, chat.to_string()),
        Destination {
            slack: Some(chat), ..
        } => (Channel::Slack, chat.clone()),
        Destination {
            email: Some(recipient),
            ..
        } => (Channel::Email, email::updates_address(recipient)?),
        _ => bail!("the destination names no place"),
    };
    store
        .project(project)
        .conversation_at(channel, &address)
        .await
}
