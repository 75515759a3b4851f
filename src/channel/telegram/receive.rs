//! Long polling. An update is on disk before the next poll acknowledges it.

use std::{collections::VecDeque, time::Duration};

use teloxide::{
    Bot,
    payloads::{AnswerCallbackQuerySetters, GetUpdatesSetters},
    requests::Requester,
    types::{AllowedUpdate, CallbackQuery, Me, Message, Update, UpdateKind},
};

use super::{CALL_TIMEOUT, call, message};
use crate::{
    channel::{ChannelError, Intake, command},
    store::{Arrival, Channel, InboxEvent, retry_transient},
};

const POLL_SECONDS: u32 = 50;
const ALBUMS_REMEMBERED: usize = 100;

struct Listener {
    bot: Bot,
    me: Me,
    intake: Intake,
    /// In a group only one item of an album names the bot, and speaks for the others.
    addressed_albums: VecDeque<String>,
}

pub(super) async fn listen(bot: Bot, me: Me, intake: Intake) -> ChannelError {
    let mut listener = Listener {
        bot,
        me,
        intake,
        addressed_albums: VecDeque::new(),
    };
    let mut offset = 0;
    let mut last_poll_failed = false;
    loop {
        // A poll would push out that of a node which has taken the bot over.
        listener.intake.store.confirm_session().await;
        let poll = (listener
            .bot
            .get_updates()
            .offset(offset)
            .timeout(POLL_SECONDS))
        .allowed_updates([AllowedUpdate::Message, AllowedUpdate::CallbackQuery]);
        let limit = Duration::from_secs(POLL_SECONDS.into()) + CALL_TIMEOUT;
        match call(&listener.bot, limit, poll).await {
            Ok(updates) => {
                last_poll_failed = false;
                // Ids start anew at random after an idle week, so an old offset must not be kept.
                offset = updates.last().map_or(0, |update| update.id.as_offset());
                listener.take(&updates).await;
            }
            Err(ChannelError::SlowDown(pause)) => tokio::time::sleep(pause).await,
            // Proxies cut long connections now and then, which is no outage.
            Err(ChannelError::Unreachable(_)) if !last_poll_failed => last_poll_failed = true,
            Err(error) => return error,
        }
    }
}

impl Listener {
    async fn take(&mut self, updates: &[Update]) {
        let mut arrivals = Vec::new();
        for update in updates {
            match &update.kind {
                UpdateKind::Message(message) => {
                    self.follow_migration(message, &mut arrivals).await;
                    arrivals.extend(self.said(update, message).await);
                }
                UpdateKind::CallbackQuery(query) => arrivals.extend(self.pressed(query)),
                _ => {}
            }
        }
        self.intake.receive(Channel::Telegram, arrivals).await;
    }

    /// Either of the two chats may be the first to announce it.
    async fn follow_migration(&self, message: &Message, earlier: &mut Vec<Arrival>) {
        let (from, to) = match (message.migrate_from_chat_id(), message.migrate_to_chat_id()) {
            (Some(from), _) => (from.to_string(), message.chat.id.to_string()),
            (_, Some(to)) => (message.chat.id.to_string(), to.to_string()),
            _ => return,
        };
        self.intake
            .receive(Channel::Telegram, std::mem::take(earlier))
            .await;
        let store = self.intake.store.project(&self.intake.project);
        let move_conversation = || store.move_conversation(Channel::Telegram, &from, &to);
        if let Err(error) = retry_transient("follow a group to its new id", move_conversation).await
        {
            log::error!(project = self.intake.project; "cannot follow the group {from} to {to}: {error:#}");
        }
    }

    async fn said(&mut self, update: &Update, message: &Message) -> Option<Arrival> {
        let said = message::incoming(message, &self.me)?;
        let address = message::address(message);
        let is_private = message.chat.is_private();
        if !self.intake.admits(Channel::Telegram, &said.sender) {
            if is_private {
                let turn_away = || {
                    self.intake
                        .turn_away(Channel::Telegram, &address, &said.sender)
                };
                if let Err(error) = retry_transient("answer a stranger", turn_away).await {
                    log::error!(project = self.intake.project; "cannot answer a stranger: {error:#}");
                }
            }
            if !self
                .intake
                .was_recently_allowed(Channel::Telegram, &said.sender)
            {
                return None;
            }
        }
        if !is_private
            && !(said.album.as_ref()).is_some_and(|id| self.addressed_albums.contains(id))
        {
            if !message::is_addressed(message, &self.me) {
                return None;
            }
            if let Some(album) = &said.album {
                self.addressed_albums.push_front(album.clone());
                self.addressed_albums.truncate(ALBUMS_REMEMBERED);
            }
        }
        Some(Arrival {
            address,
            dedupe_key: Some(format!(
                "telegram/{}/{}/{}/{}",
                self.me.id, update.id.0, message.chat.id, message.id
            )),
            state: None,
            event: InboxEvent::Message(said),
        })
    }

    fn pressed(&self, query: &CallbackQuery) -> Option<Arrival> {
        let sender = query.from.id.to_string();
        let is_admitted = self.intake.admits(Channel::Telegram, &sender);
        let (bot, id, asked) = (self.bot.clone(), query.id.clone(), query.message.clone()?);
        let (chat, question) = (asked.chat().id, asked.id());
        // Only for show, so polling does not wait for it and a failure is let pass.
        tokio::spawn(async move {
            let answer = bot.answer_callback_query(id);
            if is_admitted {
                let _ = call(&bot, CALL_TIMEOUT, answer).await;
                let _ = call(
                    &bot,
                    CALL_TIMEOUT,
                    bot.edit_message_reply_markup(chat, question),
                )
                .await;
            } else {
                let _ = call(
                    &bot,
                    CALL_TIMEOUT,
                    answer.text("You are not on this assistant's list."),
                )
                .await;
            }
        });
        let control = command::pressed(query.data.as_deref()?).filter(|_| is_admitted)?;
        Some(Arrival {
            address: asked
                .regular_message()
                .map_or_else(|| chat.to_string(), message::address),
            dedupe_key: Some(format!("telegram/{}/press/{}", self.me.id, query.id)),
            state: None,
            event: InboxEvent::Control { sender, control },
        })
    }
}
