//! Texts and documents out, and attachments in.

use std::{collections::HashMap, io, time::Duration};

use futures_util::TryStreamExt;
use parking_lot::Mutex;
use teloxide::{
    ApiError, Bot, RequestError,
    net::Download as _,
    requests::Requester,
    types::{
        ChatAction, ChatId, FileId, InlineKeyboardButton, InlineKeyboardMarkup, InputFile,
        LinkPreviewOptions, MessageId, ParseMode, ThreadId,
    },
};
use tokio_util::io::StreamReader;

use super::{CALL_TIMEOUT, call, html};
use crate::channel::{
    Attempt, ChannelError, ChatCourier, Download, OutgoingFile, chat_and_thread, command,
};

const UPLOAD_TIMEOUT: Duration = Duration::from_mins(10);

/// A preview would have Telegram fetch whatever address a model was led to write.
const NO_PREVIEW: LinkPreviewOptions = LinkPreviewOptions {
    is_disabled: true,
    url: None,
    prefer_small_media: false,
    prefer_large_media: false,
    show_above_text: false,
};

pub(super) struct TelegramCourier {
    bot: Bot,
    /// Groups that have become supergroups.
    moved: Mutex<HashMap<ChatId, ChatId>>,
}

impl TelegramCourier {
    pub(super) fn new(bot: Bot) -> Self {
        Self {
            bot,
            moved: Mutex::default(),
        }
    }

    fn place(&self, address: &str) -> Result<(ChatId, Option<ThreadId>), ChannelError> {
        let (chat, topic) = chat_and_thread(address);
        let chat = ChatId(number(chat)?);
        let moved = self.moved.lock().get(&chat).copied();
        Ok((
            moved.unwrap_or(chat),
            topic
                .map(number)
                .transpose()?
                .map(|id| ThreadId(MessageId(id))),
        ))
    }

    /// A call about a chat. If the chat has moved, the next try goes to its new id.
    async fn call_in<T>(
        &self,
        chat: ChatId,
        limit: Duration,
        request: impl IntoFuture<Output = Result<T, RequestError>>,
    ) -> Result<T, ChannelError> {
        let _permit = crate::open_files::TELEGRAM_CALLS.acquire().await;
        call(&self.bot, limit, async {
            request.await.inspect_err(|error| {
                if let RequestError::MigrateToChatId(new) = error {
                    self.moved.lock().insert(chat, *new);
                }
            })
        })
        .await
    }
}

impl ChatCourier for TelegramCourier {
    fn split(&self, markdown: &str) -> Vec<String> {
        html::HTML.split(markdown)
    }

    fn send_text<'a>(
        &'a self,
        address: &'a str,
        part: &'a str,
        approval: Option<&'a str>,
    ) -> Attempt<'a, String> {
        Box::pin(async move {
            let (chat, topic) = self.place(address)?;
            let request = |text: String, mode| {
                let mut request = self.bot.send_message(chat, text);
                request.parse_mode = mode;
                request.message_thread_id = topic;
                request.link_preview_options = Some(NO_PREVIEW);
                request.reply_markup = approval.map(|id| keyboard(id).into());
                request
            };
            let send = async {
                match request(part.into(), Some(ParseMode::Html)).await {
                    Err(RequestError::Api(ApiError::CantParseEntities(_))) => {
                        request(html::plain(part), None).await
                    }
                    sent => sent,
                }
            };
            Ok(self.call_in(chat, CALL_TIMEOUT, send).await?.id.to_string())
        })
    }

    fn edit_text<'a>(&'a self, address: &'a str, message: &'a str, part: &'a str) -> Attempt<'a> {
        Box::pin(async move {
            let (chat, _) = self.place(address)?;
            let mut request = self
                .bot
                .edit_message_text(chat, MessageId(number(message)?), part);
            request.parse_mode = Some(ParseMode::Html);
            request.link_preview_options = Some(NO_PREVIEW);
            let edit = async {
                match request.await {
                    Err(RequestError::Api(ApiError::MessageNotModified)) => Ok(()),
                    edited => edited.map(drop),
                }
            };
            self.call_in(chat, CALL_TIMEOUT, edit).await
        })
    }

    fn send_file<'a>(&'a self, address: &'a str, file: OutgoingFile) -> Attempt<'a> {
        Box::pin(async move {
            file.check_size("Telegram")?;
            let (chat, topic) = self.place(address)?;
            // teloxide streams a reader only while it has the sole copy: a clone would buffer it whole.
            let document = InputFile::read(file.content).file_name(file.name);
            if file.is_voice_note {
                let mut request = self.bot.send_voice(chat, document);
                request.message_thread_id = topic;
                return self.call_in(chat, UPLOAD_TIMEOUT, request).await.map(drop);
            }
            let mut request = self.bot.send_document(chat, document);
            request.message_thread_id = topic;
            self.call_in(chat, UPLOAD_TIMEOUT, request).await.map(drop)
        })
    }

    fn show_typing<'a>(&'a self, address: &'a str) -> Attempt<'a> {
        Box::pin(async move {
            let (chat, topic) = self.place(address)?;
            let mut request = self.bot.send_chat_action(chat, ChatAction::Typing);
            request.message_thread_id = topic;
            self.call_in(chat, CALL_TIMEOUT, request).await.map(drop)
        })
    }

    fn fetch<'a>(&'a self, reference: &'a str) -> Attempt<'a, Download> {
        Box::pin(async move {
            let permit = crate::open_files::TELEGRAM_CALLS.acquire().await;
            let request = self.bot.get_file(FileId(reference.into()));
            let file =
                call(&self.bot, CALL_TIMEOUT, request)
                    .await
                    .map_err(|error| match error {
                        ChannelError::Rejected(reason) if reason.contains("too big") => {
                            ChannelError::Rejected(
                                "Telegram lets bots fetch no file over 20 MiB".into(),
                            )
                        }
                        other => other,
                    })?;
            let bytes = self.bot.download_file_stream(&file.path);
            let bytes = bytes.map_err(move |error| {
                // The download keeps the permit.
                let _permit = &permit;
                io::Error::other(error.without_url())
            });
            Ok(Box::new(StreamReader::new(bytes)) as Download)
        })
    }
}

fn keyboard(approval: &str) -> InlineKeyboardMarkup {
    let buttons = command::buttons(approval);
    InlineKeyboardMarkup::new([
        buttons.map(|(label, value)| InlineKeyboardButton::callback(label, value))
    ])
}

fn number<T: std::str::FromStr>(id: &str) -> Result<T, ChannelError> {
    id.parse()
        .map_err(|_| ChannelError::Rejected(format!("`{id}` is not a Telegram id")))
}
