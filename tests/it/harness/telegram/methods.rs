//! The Bot API's methods, with their limits and Telegram's words for each refusal.

use std::time::Instant;

use serde_json::{Value, json};

use super::{
    FakeBot, Sent, Upload, html, polling,
    server::{Input, Refusal},
    state::{BotState, Chat, envelope, file_fields},
};

const MAX_TEXT: usize = 4096;
const MAX_CAPTION: usize = 1024;
const MAX_RAW_TEXT_BYTES: usize = 32 << 10;
const MAX_CALLBACK_BYTES: usize = 64;
const MAX_DOWNLOAD: usize = 20 << 20;
const GENERAL_TOPIC: i64 = 1;

type Answer<T = Value> = Result<T, Refusal>;

pub(super) async fn call(bot: &FakeBot, method: &str, input: Input) -> Answer {
    let params = &input.params;
    match method {
        "getupdates" => polling::get_updates(bot, params).await,
        "getme" => Ok(get_me(bot)),
        "sendmessage" => send_message(bot, input.params),
        "editmessagetext" => edit_message_text(bot, params),
        "editmessagereplymarkup" => edit_buttons(bot, params),
        "senddocument" => send_file(bot, "document", input),
        "sendvoice" => send_file(bot, "voice", input),
        "getfile" => get_file(bot, params),
        "sendchataction" => bot.state.with(|s| chat(s, params).map(|_| json!(true))),
        "answercallbackquery" | "setmycommands" | "deletewebhook" => Ok(json!(true)),
        _ => Err(Refusal::new(404, "Not Found: method not found")),
    }
}

fn require(holds: bool, reason: &str) -> Answer<()> {
    holds.then_some(()).ok_or(Refusal::bad_request(reason))
}

fn get_me(bot: &FakeBot) -> Value {
    let mut me = bot.user();
    me["can_join_groups"] = true.into();
    me["can_read_all_group_messages"] = true.into();
    me["supports_inline_queries"] = false.into();
    me["has_main_web_app"] = false.into();
    me
}

fn send_message(bot: &FakeBot, params: Value) -> Answer {
    let text = message_text(&params)?;
    let mut message = deliver(bot, params, &text, None)?;
    message["text"] = text.into();
    Ok(message)
}

fn send_file(bot: &FakeBot, kind: &str, mut input: Input) -> Answer {
    let reference = input.params[kind].as_str().unwrap_or_default();
    let field = reference.strip_prefix("attach://").unwrap_or(kind);
    let missing = || Refusal::bad_request(format!("there is no {kind} in the request"));
    let upload = input.uploads.remove(field).ok_or_else(missing)?;
    require(!upload.bytes.is_empty(), "file must be non-empty")?;
    let caption = visible_text(&input.params, "caption")?;
    let fits = caption.chars().count() <= MAX_CAPTION;
    require(fits, "message caption is too long")?;

    let mut message = deliver(bot, input.params, &caption, Some(upload.clone()))?;
    message[kind] = bot.host_file(upload.bytes);
    if kind == "voice" {
        message[kind]["duration"] = 1.into();
        message[kind]["mime_type"] = "audio/ogg".into();
    } else {
        message[kind]["file_name"] = upload.name.into();
    }
    if !caption.is_empty() {
        message["caption"] = caption.into();
    }
    Ok(message)
}

fn deliver(bot: &FakeBot, params: Value, text: &str, file: Option<Upload>) -> Answer {
    let thread_exists = params["message_thread_id"] != GENERAL_TOPIC;
    require(thread_exists, "message thread not found")?;
    check_buttons(&params)?;
    bot.state.update(|state| {
        let message_id = state.new_message_id();
        let (chat_id, chat) = chat(state, &params)?;
        chat.sent.push(Sent {
            message_id,
            at: Instant::now(),
            text: text.to_owned(),
            params,
            file,
            edits: 0,
        });
        Ok(envelope(message_id, chat_id, bot.user()))
    })
}

fn edit_message_text(bot: &FakeBot, params: &Value) -> Answer {
    let text = message_text(params)?;
    check_buttons(params)?;
    bot.state.update(|state| {
        let (chat_id, chat) = chat(state, params)?;
        let mut sent = chat.sent.iter_mut();
        let sent = sent.rfind(|sent| params["message_id"] == sent.message_id);
        let sent = sent.ok_or(Refusal::bad_request("message to edit not found"))?;
        let has_text = sent.file.is_none();
        require(has_text, "there is no text in the message to edit")?;
        let content = ["text", "parse_mode", "reply_markup"];
        require(
            content.iter().any(|key| sent.params[key] != params[key]),
            "message is not modified: specified new message content and reply markup are \
             exactly the same as a current content and reply markup of the message",
        )?;
        for key in content {
            sent.params[key] = params[key].clone();
        }
        sent.text.clone_from(&text);
        sent.edits += 1;
        let mut message = envelope(sent.message_id, chat_id, bot.user());
        message["text"] = text.into();
        Ok(message)
    })
}

fn edit_buttons(bot: &FakeBot, params: &Value) -> Answer {
    check_buttons(params)?;
    bot.state.update(|state| {
        let (chat_id, chat) = chat(state, params)?;
        let sent = (chat.sent.iter_mut()).rfind(|sent| params["message_id"] == sent.message_id);
        let sent = sent.ok_or(Refusal::bad_request("message to edit not found"))?;
        sent.params["reply_markup"] = params["reply_markup"].clone();
        let mut message = envelope(sent.message_id, chat_id, bot.user());
        message["text"] = sent.text.as_str().into();
        Ok(message)
    })
}

fn get_file(bot: &FakeBot, params: &Value) -> Answer {
    let id = params["file_id"].as_str().unwrap_or_default();
    let bytes = bot.state.with(|state| state.files.get(id).cloned());
    let bytes = bytes.ok_or(Refusal::bad_request("invalid file_id"))?;
    require(bytes.len() <= MAX_DOWNLOAD, "file is too big")?;
    let mut file = file_fields(id, &bytes);
    file["file_path"] = format!("documents/{id}").into();
    Ok(file)
}

fn chat<'a>(state: &'a mut BotState, params: &Value) -> Answer<(i64, &'a mut Chat)> {
    let id = &params["chat_id"];
    let id = id.as_i64().or_else(|| id.as_str()?.parse().ok());
    if let Some(&to) = id.and_then(|id| state.migrated.get(&id)) {
        return Err(Refusal::migrated(to));
    }
    id.and_then(|id| Some((id, state.chats.get_mut(&id)?)))
        .ok_or(Refusal::bad_request("chat not found"))
}

fn message_text(params: &Value) -> Answer<String> {
    let text = visible_text(params, "text")?;
    require(!text.is_empty(), "message text is empty")?;
    require(text.chars().count() <= MAX_TEXT, "message is too long")?;
    Ok(text)
}

fn visible_text(params: &Value, key: &str) -> Answer<String> {
    let raw = params[key].as_str().unwrap_or_default();
    require(raw.len() <= MAX_RAW_TEXT_BYTES, "text is too long")?;
    let text = match params["parse_mode"].as_str() {
        None => raw.to_owned(),
        Some(mode) if mode.eq_ignore_ascii_case("html") => html::visible_text(raw)
            .map_err(|reason| Refusal::bad_request(format!("can't parse entities: {reason}")))?,
        Some(_) => return Err(Refusal::bad_request("unsupported parse_mode")),
    };
    Ok(text.trim().to_owned())
}

fn check_buttons(params: &Value) -> Answer<()> {
    let rows = params["reply_markup"]["inline_keyboard"].as_array();
    let buttons = rows.into_iter().flatten().filter_map(Value::as_array);
    let mut data = buttons
        .flatten()
        .filter_map(|b| b["callback_data"].as_str());
    let valid = data.all(|data| (1..=MAX_CALLBACK_BYTES).contains(&data.len()));
    require(valid, "BUTTON_DATA_INVALID")
}
