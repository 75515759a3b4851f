//! The fakes serve real clients, and refuse what the real services refuse.

use serde_json::{Value, json};
use teloxide::{
    ApiError, RequestError,
    net::Download,
    prelude::*,
    types::{
        ChatAction, InlineKeyboardButton, InlineKeyboardMarkup, InputFile, MessageId, ParseMode,
        ThreadId, UpdateKind,
    },
};

use crate::harness::{
    FakeBot, FakeModel, FakeTelegram, Fault, Gate, Reply, eventually, http_client,
};

const PERSON: i64 = 42;
const CHAT: ChatId = ChatId(PERSON);

fn client(token: &str, api_url: &str) -> Bot {
    let http = teloxide::net::default_reqwest_settings().no_proxy();
    let http = http.timeout(crate::harness::PATIENCE).build().unwrap();
    Bot::with_client(token, http).set_api_url(api_url.parse().unwrap())
}

fn telegram() -> (FakeTelegram, FakeBot, Bot) {
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("assistant_bot");
    bot.open_chat(PERSON);
    let client = client(&bot.token, &bot.api_url);
    (telegram, bot, client)
}

#[track_caller]
fn refused<T: std::fmt::Debug>(answer: Result<T, RequestError>, reason: &str) {
    let error = format!("{:?}", answer.unwrap_err());
    assert!(error.contains(reason), "{error}");
}

#[tokio::test]
async fn telegram_carries_text_and_files_both_ways() {
    let (_telegram, bot, client) = telegram();
    assert_eq!(client.get_me().await.unwrap().username(), "assistant_bot");
    client.set_my_commands([]).await.unwrap();
    let typing = client.send_chat_action(CHAT, ChatAction::Typing);
    typing.await.unwrap();

    let html = client.send_message(CHAT, "<b>1 &lt; 2</b> &#x1F44D;");
    let message = html.parse_mode(ParseMode::Html).await.unwrap();
    assert_eq!(bot.next_text(PERSON).await.text, "1 < 2 👍");
    let edit = client.edit_message_text(CHAT, message.id, "edited");
    edit.clone().await.unwrap();
    refused(edit.await, "MessageNotModified");
    assert_eq!(bot.texts(PERSON), ["edited"]);

    let file = InputFile::memory("content").file_name("résumé.pdf");
    let message = client.send_document(CHAT, file.clone()).caption("12");
    let message = message.await.unwrap();
    assert_eq!(message.caption(), Some("12"));
    assert_eq!(bot.next_document(PERSON).await.name, "résumé.pdf");
    let voice = client.send_voice(CHAT, file).await.unwrap();
    assert!(voice.voice().is_some());

    let id = message.document().unwrap().file.id.clone();
    let path = client.get_file(id).await.unwrap().path;
    let mut downloaded = Vec::new();
    client.download_file(&path, &mut downloaded).await.unwrap();
    assert_eq!(downloaded, b"content");
}

#[tokio::test]
async fn telegram_offers_an_update_until_it_is_acknowledged() {
    let (_telegram, bot, client) = telegram();
    let first = bot.say(PERSON, "/help");
    bot.say_in(-100, PERSON, "👍 @assistant_bot, hi");
    assert_eq!(client.get_updates().limit(1).await.unwrap().len(), 1);
    assert_eq!(client.get_updates().await.unwrap().len(), 2);

    let rest = client.get_updates().offset(first.update_id as i32 + 1);
    let rest = rest.await.unwrap();
    let UpdateKind::Message(message) = &rest[0].kind else {
        panic!("{rest:?}")
    };
    let mention = &message.parse_entities().unwrap()[0];
    assert_eq!(mention.text(), "@assistant_bot");
    assert_eq!(client.get_updates().await.unwrap().len(), 1);
}

#[tokio::test]
async fn telegram_ends_the_older_of_two_polls_and_counts_dropped_ones() {
    let (_telegram, bot, client) = telegram();
    let poll = || tokio::spawn(client.get_updates().timeout(80).into_future());
    let older = poll();
    bot.first_poll().await;
    let newer = poll();
    refused(older.await.unwrap(), "TerminatedByOtherGetUpdates");
    assert_eq!((bot.polls(), bot.dropped_polls()), (2, 0));

    newer.abort();
    eventually("the drop", async || bot.dropped_polls() == 1).await;

    let waiting = poll();
    bot.call("getUpdates", 2).await;
    bot.say(PERSON, "hello");
    assert_eq!(waiting.await.unwrap().unwrap().len(), 1);
}

#[tokio::test]
async fn telegram_enforces_its_limits() {
    let (_telegram, bot, client) = telegram();
    let stranger = self::client("1:wrong", &bot.api_url).get_me().await;
    assert!(matches!(
        stranger,
        Err(RequestError::Api(ApiError::InvalidToken))
    ));
    refused(client.send_message(ChatId(7), "hi").await, "ChatNotFound");

    let html = |text: &str| client.send_message(CHAT, text).parse_mode(ParseMode::Html);
    html(&"&lt;".repeat(4096)).await.unwrap();
    refused(html(&"x".repeat(4097)).await, "MessageIsTooLong");
    refused(html("<b> </b>").await, "MessageTextIsEmpty");
    for markup in ["<p>x</p>", "<b>x", "<b><i>x</b></i>", "1 < 2", "<a@b.c>"] {
        refused(html(markup).await, "CantParseEntities");
    }
    let general = html("x").message_thread_id(ThreadId(MessageId(1)));
    refused(general.await, "thread not found");
    let button = InlineKeyboardButton::callback("Yes", "é".repeat(33));
    let buttons = html("x").reply_markup(InlineKeyboardMarkup::new([[button]]));
    refused(buttons.await, "ButtonDataInvalid");

    let file = |size| client.send_document(CHAT, InputFile::memory(vec![0; size]).file_name("f"));
    refused(file(0).await, "non-empty");
    refused(file((50 << 20) + 1).await, "RequestEntityTooLarge");
    refused(file(1).caption("x".repeat(1025)).await, "too long");
    assert_eq!(bot.sent(PERSON).len(), 1);
}

#[tokio::test]
async fn telegram_fails_as_told_and_then_recovers() {
    let (_telegram, bot, client) = telegram();
    let blocked = Fault::Refused(403, "Forbidden: bot was blocked by the user");
    for (fault, error) in [
        (Fault::RateLimited(3), "RetryAfter"),
        (blocked, "BotBlocked"),
        (Fault::Dropped, "Network"),
        (Fault::AnswerLost, "Network"),
    ] {
        bot.fail("sendMessage", 1, fault);
        refused(client.send_message(CHAT, format!("{fault:?}")).await, error);
    }
    client.send_message(CHAT, "well").await.unwrap();
    assert_eq!(bot.texts(PERSON), ["AnswerLost", "well"]);
}

async fn ask(model: &FakeModel, messages: Value) -> reqwest::Response {
    let url = format!("{}/chat/completions", model.endpoint());
    let body = json!({"model": "m", "stream": true, "messages": messages});
    let request = http_client().post(url).bearer_auth("key").json(&body);
    request.send().await.unwrap()
}

fn joined(stream: &str, pointer: &str) -> String {
    let events = stream.lines().filter_map(|l| l.strip_prefix("data: "));
    events
        .filter_map(|event| serde_json::from_str::<Value>(event).ok())
        .filter_map(|event| Some(event.pointer(pointer)?.as_str()?.to_owned()))
        .collect()
}

#[tokio::test]
async fn the_model_streams_calls_and_insists_on_their_results() {
    let model = FakeModel::start(|request| match request.tool_results().first() {
        None => Reply::call("file_read", json!({"path": "é"})),
        Some(result) => Reply::text(format!("{}: {}", result.tool, result.content)),
    });
    let user = json!({"role": "user", "content": "read it"});
    let call = |name: &str| {
        let function = json!({"name": name, "arguments": "{}"});
        json!({"role": "assistant", "tool_calls": [{"id": "c", "function": function}]})
    };
    let result = json!({"role": "tool", "tool_call_id": "c", "content": "hello"});

    let stream = ask(&model, json!([user])).await.text().await.unwrap();
    let arguments = joined(&stream, "/choices/0/delta/tool_calls/0/function/arguments");
    assert_eq!(arguments, r#"{"path":"é"}"#);
    assert_eq!(model.request(0).await.bearer_key(), Some("key"));

    let answer = ask(&model, json!([user, call("file_read"), result])).await;
    let text = joined(&answer.text().await.unwrap(), "/choices/0/delta/content");
    assert_eq!(text, "file_read: hello");

    for history in [
        json!([user, call("file_read")]),
        json!([user, call("file_read"), user, result]),
        json!([user, result]),
        json!([user, call("file.read"), result]),
    ] {
        assert_eq!(ask(&model, history).await.status(), 400);
    }
}

#[tokio::test]
async fn the_model_can_pause_or_break_off_in_mid_stream() {
    let gate = Gate::default();
    let paused = Reply::text("one two three").pause_midway(&gate);
    let model = FakeModel::start(move |request| match request.index {
        0 => paused.clone(),
        _ => Reply::text("one two three").cut_midway(),
    });
    let messages = json!([{"role": "user", "content": "count"}]);

    let mut response = ask(&model, messages.clone()).await;
    let start = response.chunk().await.unwrap().unwrap();
    assert!(!String::from_utf8_lossy(&start).contains("stop"));
    gate.open();
    assert!(response.text().await.unwrap().ends_with("[DONE]\n\n"));

    assert!(ask(&model, messages).await.text().await.is_err());
}
