//! What a Telegram message says, where it was said, and whether it was said to us.

use teloxide::types::{FileMeta, Me, Message, MessageEntityKind, MessageEntityRef};

use crate::{
    channel::command::Command,
    store::{Attachment, AttachmentSource, Channel, Incoming},
};

/// Telegram refuses this id in a message that is sent.
const GENERAL_TOPIC: i32 = 1;

pub(super) fn address(message: &Message) -> String {
    // An ordinary chain of replies has a thread id too.
    match message.thread_id.filter(|_| message.is_topic_message) {
        Some(topic) if topic.0.0 != GENERAL_TOPIC => format!("{}/{}", message.chat.id, topic.0),
        _ => message.chat.id.to_string(),
    }
}

/// None if it has neither words nor a file.
pub(super) fn incoming(message: &Message, me: &Me) -> Option<Incoming> {
    let said = Incoming {
        sender: message.from.as_ref()?.id.to_string(),
        text: words(message, me),
        attachments: attachment(message).into_iter().collect(),
        album: message.media_group_id().map(ToString::to_string),
        sent_at: jiff::Timestamp::from_second(message.date.timestamp())
            .ok()
            .map(Into::into),
        ..Incoming::default()
    };
    (!said.text.is_empty() || !said.attachments.is_empty()).then_some(said)
}

/// Whether it names the bot, replies to it, or is one of its commands.
pub(super) fn is_addressed(message: &Message, me: &Me) -> bool {
    // Every message in a topic counts as a reply to the topic's creation.
    let replied_to = (message.reply_to_message())
        .filter(|earlier| earlier.forum_topic_created().is_none())
        .and_then(|earlier| earlier.from.as_ref());
    let text = message.text().or(message.caption()).unwrap_or_default();
    replied_to.is_some_and(|author| author.id == me.id)
        || entities(message)
            .iter()
            .any(|entity| our_name_in(entity, me).is_some())
        || (text.starts_with('/') && Command::parse(Channel::Telegram, text).is_some())
}

/// Without the bot's name where that only calls it, and with the targets of links spelt out.
fn words(message: &Message, me: &Me) -> String {
    let text = message.text().or(message.caption()).unwrap_or_default();
    let entities = entities(message);
    let call = entities
        .iter()
        .filter(|entity| entity.start() == 0)
        .find_map(|entity| {
            let (before, after) = (our_name_in(entity, me)?, &text[entity.end()..]);
            let rest = format!("{before}{}", after.trim_start_matches([',', ':']));
            Some(rest).filter(|rest| !rest.trim().is_empty())
        });
    let mut words = call.as_deref().unwrap_or(text).trim().to_owned();
    for entity in &entities {
        if let MessageEntityKind::TextLink { url } = entity.kind() {
            words += &format!("\n[{}]: {url}", entity.text());
        }
    }
    words
}

fn entities(message: &Message) -> Vec<MessageEntityRef<'_>> {
    (message
        .parse_entities()
        .or_else(|| message.parse_caption_entities()))
    .unwrap_or_default()
}

/// For `@bot` or `/command@bot`, what stands before the `@`.
fn our_name_in<'a>(entity: &MessageEntityRef<'a>, me: &Me) -> Option<&'a str> {
    let (before, name) = entity.text().split_once('@')?;
    let can_name = matches!(
        entity.kind(),
        MessageEntityKind::Mention | MessageEntityKind::BotCommand
    );
    (can_name && name.eq_ignore_ascii_case(me.user.username.as_deref()?)).then_some(before)
}

fn attachment(message: &Message) -> Option<Attachment> {
    let of = |file: &FileMeta, name: Option<&str>, kind: &str, extension: &str| Attachment {
        name: name.map_or_else(
            || format!("{kind}-{}{extension}", message.id),
            str::to_owned,
        ),
        is_voice_note: kind == "voice",
        source: AttachmentSource::Remote {
            reference: file.id.to_string(),
        },
    };
    let largest_photo = message
        .photo()
        .into_iter()
        .flatten()
        .max_by_key(|size| size.width);
    (largest_photo.map(|photo| of(&photo.file, None, "photo", ".jpg")))
        .or_else(|| {
            message
                .document()
                .map(|it| of(&it.file, it.file_name.as_deref(), "file", ""))
        })
        .or_else(|| {
            message
                .voice()
                .map(|it| of(&it.file, None, "voice", ".ogg"))
        })
        .or_else(|| {
            message
                .audio()
                .map(|it| of(&it.file, it.file_name.as_deref(), "audio", ".mp3"))
        })
        .or_else(|| {
            message
                .video()
                .map(|it| of(&it.file, it.file_name.as_deref(), "video", ".mp4"))
        })
        .or_else(|| {
            message
                .animation()
                .map(|it| of(&it.file, it.file_name.as_deref(), "video", ".mp4"))
        })
        .or_else(|| {
            message
                .video_note()
                .map(|it| of(&it.file, None, "video", ".mp4"))
        })
}
