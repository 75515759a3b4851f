//! Telegram: the conformance suite, then what only it has.

use serde_json::{Value, json};

use super::{
    PERSON,
    conformance::{Got, PROJECT, Service, conformance},
    status_once, with_bot,
};
use crate::harness::{Appliance, FakeBot, FakeModel, FakeTelegram, Fault, Gate, Reply, eventually};

const GROUP: i64 = -1001;
const TOPIC: i64 = 77;
const STRANGER: i64 = 666;

/// The person writes in a forum topic, so that every test also proves the thread.
struct Forum {
    _server: FakeTelegram,
    bot: FakeBot,
}

impl Forum {
    fn got(&self, chat: i64, topic: Value) -> Vec<Got> {
        let sent = self.bot.transcript(chat).into_iter();
        sent.filter(|sent| sent.params["message_thread_id"] == topic)
            .map(|sent| Got {
                text: sent.text,
                files: sent.file.into_iter().collect(),
            })
            .collect()
    }
}

impl Service for Forum {
    async fn start(appliance: &mut Appliance) -> Self {
        let _server = FakeTelegram::start();
        let bot = _server.add_bot("assistant_bot");
        appliance.connect(PROJECT, &bot, &[PERSON]);
        bot.open_chat(PERSON);
        Self { _server, bot }
    }

    async fn say(&self, text: &str, file: Option<(&str, &[u8])>) {
        let mut message = self
            .bot
            .message(GROUP, PERSON, &format!("@assistant_bot {text}"));
        if let Some((name, bytes)) = file {
            attach(&self.bot, &mut message, name, bytes);
        }
        self.bot.push(json!({"message": in_topic(message, TOPIC)}));
    }

    async fn stranger_says(&self, text: &str) {
        let message = self
            .bot
            .message(GROUP, STRANGER, &format!("@assistant_bot {text}"));
        self.bot.push(json!({"message": in_topic(message, TOPIC)}));
    }

    fn thread(&self) -> Vec<Got> {
        self.got(GROUP, TOPIC.into())
    }

    fn destination(&self) -> Value {
        json!({"telegram": PERSON})
    }

    fn at_destination(&self) -> Vec<Got> {
        self.got(PERSON, Value::Null)
    }

    async fn approve(&self, id: &str) {
        let question = self.bot.text_containing(GROUP, id).await;
        self.bot.press(STRANGER, &question, "Reject");
        self.bot.press(PERSON, &question, "Approve");
        eventually("the buttons to go", async || {
            self.bot.text_containing(GROUP, id).await.params["reply_markup"].is_null()
        })
        .await;
    }
}

conformance!(Forum);

fn in_topic(mut message: Value, topic: i64) -> Value {
    message["message_thread_id"] = topic.into();
    message["is_topic_message"] = true.into();
    message
}

/// Turns a text message into a document with that caption.
fn attach(bot: &FakeBot, message: &mut Value, name: &str, bytes: &[u8]) {
    let fields = message.as_object_mut().unwrap();
    for (from, to) in [("text", "caption"), ("entities", "caption_entities")] {
        if let Some(value) = fields.remove(from) {
            fields.insert(to.into(), value);
        }
    }
    message["document"] = bot.host_file(bytes.to_vec());
    message["document"]["file_name"] = name.into();
}

#[tokio::test]
async fn markdown_arrives_whole_and_formatted_however_long_or_odd() {
    let model = FakeModel::start(|request| Reply::text(request.user_text()));
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;

    for text in [
        "Ask Pat <pat@example.com> & co",
        "an *unclosed star",
        "a <div> and 1 < 2",
    ] {
        bot.say(PERSON, text);
        assert_eq!(bot.next_text(PERSON).await.text, text);
    }
    bot.say(PERSON, "# Plan\n\n- **one** [link](https://example.com/?a&b)\n- `two`\n\n```rust\nlet a = &b;\n```");
    assert_eq!(
        bot.next_text(PERSON).await.params["text"],
        "<b>Plan</b>\n\n• <b>one</b> <a href=\"https://example.com/?a&amp;b\">link</a>\n• <code>two</code>\n\n\
         <pre><code class=\"language-rust\">let a = &amp;b;</code></pre>"
    );

    let words = "👍 word ".repeat(700) + "end";
    bot.say(PERSON, &format!("**{words}**"));
    let parts = [bot.next_text(PERSON).await, bot.next_text(PERSON).await];
    assert_eq!(format!("{} {}", parts[0].text, parts[1].text), words);
    assert!(
        parts
            .iter()
            .all(|part| part.params["text"].as_str().unwrap().starts_with("<b>"))
    );

    bot.fail(
        "sendMessage",
        1,
        Fault::Refused(
            400,
            "Bad Request: can't parse entities: Unsupported start tag",
        ),
    );
    bot.say(PERSON, "**plain** & simple");
    assert_eq!(bot.next_text(PERSON).await.text, "plain & simple");
}

#[tokio::test]
async fn a_group_is_answered_only_when_it_addresses_the_bot_and_is_followed_to_its_new_id() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;

    for unaddressed in ["just chatting", "@other_bot hello", "/help@other_bot"] {
        bot.say_in(GROUP, PERSON, unaddressed);
    }
    let general = in_topic(bot.message(GROUP, PERSON, "@Assistant_Bot, in General"), 1);
    bot.push(json!({"message": general}));
    let answer = bot.next_text(GROUP).await;
    assert_eq!(answer.text, "echo: in General");
    assert!(answer.params["message_thread_id"].is_null());

    let mut reply = bot.message(GROUP, PERSON, "a reply");
    reply["reply_to_message"] = bot.message(GROUP, PERSON, &answer.text);
    reply["reply_to_message"]["from"] = bot.user();
    reply["message_thread_id"] = answer.message_id.into();
    bot.push(json!({"message": reply}));
    let answer = bot.next_text(GROUP).await;
    assert_eq!(answer.text, "echo: a reply");
    assert!(answer.params["message_thread_id"].is_null());
    bot.say_in(GROUP, PERSON, "/tasks@assistant_bot");
    assert_eq!(
        bot.next_text(GROUP).await.text,
        "This conversation has no tasks."
    );

    let supergroup = -1002;
    bot.migrate(GROUP, supergroup, PERSON);
    bot.say_in(supergroup, PERSON, "@assistant_bot moved");
    assert_eq!(bot.next_text(supergroup).await.text, "echo: moved");
    assert_eq!(
        model.request(2).await.texts("user"),
        ["in General", "a reply", "moved"]
    );

    let schedule = json!({"name": "news", "cron": "0 0 29 2 *", "prompt": "News", "destination": {"telegram": GROUP}});
    appliance.project(PROJECT, json!({"schedules": [schedule]}));
    appliance.reload().await;
    appliance
        .ctl(&["schedule", "run", "-p", PROJECT, "news"])
        .await
        .success();
    bot.text_containing(supergroup, "completed").await;
}

#[tokio::test]
async fn an_album_is_one_turn_and_a_file_that_cannot_be_fetched_is_named() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;

    for caption in [Some("two views"), None] {
        let mut photo = bot.host_file("jpeg");
        (photo["width"], photo["height"]) = (800.into(), 600.into());
        let mut message = bot.empty_message(PERSON, PERSON);
        (message["photo"], message["media_group_id"]) = (json!([photo]), "album-1".into());
        message["caption"] = caption.into();
        bot.push(json!({"message": message}));
        // So that the two come in separate polls.
        bot.acknowledged().await;
    }
    let answer = bot.next_text(PERSON).await.text;
    assert!(answer.starts_with("echo: two views"), "{answer}");
    assert_eq!(
        answer.matches("Attached file: photo-").count(),
        2,
        "{answer}"
    );

    let mut message = bot.message(PERSON, PERSON, "read this");
    attach(&bot, &mut message, "film.mkv", &vec![0; 21 << 20]);
    bot.push(json!({"message": message}));
    let answer = bot.next_text(PERSON).await.text;
    assert!(
        answer.ends_with(
            "I could not receive film.mkv: Telegram lets bots fetch no file over 20 MiB."
        ),
        "{answer}"
    );
}

#[tokio::test]
async fn a_stuck_download_holds_up_no_other_chat_and_outlasts_a_crash() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;

    bot.fail("getFile", 1, Fault::RateLimited(3600));
    let mut message = bot.message(PERSON, PERSON, "slow");
    attach(&bot, &mut message, "notes.txt", b"notes");
    bot.push(json!({"message": message}));
    bot.call("getFile", 0).await;
    bot.say_in(GROUP, PERSON, "@assistant_bot quick");
    bot.text_containing(GROUP, "echo: quick").await;

    appliance.kill().await;
    appliance.start().await;
    bot.text_containing(PERSON, "Attached file: notes.txt")
        .await;
}

#[tokio::test]
async fn a_slow_reply_shows_typing_and_grows_in_one_message_even_across_a_crash() {
    let rest = Gate::default();
    let gate = rest.clone();
    let answer = "One two three four five six seven eight nine ten.";
    let model = FakeModel::start(move |_| Reply::text(answer).pause_midway(&gate));
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;

    bot.say(PERSON, "count");
    assert_eq!(
        bot.call("sendChatAction", 0).await.params["action"],
        "typing"
    );
    let draft = bot.next_text(PERSON).await.text;
    assert!(
        answer.starts_with(draft.strip_suffix(" …").unwrap()),
        "{draft}"
    );

    // By the time that the status is renewed, the draft has been recorded.
    bot.call("sendChatAction", bot.calls("sendChatAction").len())
        .await;
    appliance.kill().await;
    rest.open();
    appliance.start().await;
    bot.text_containing(PERSON, answer).await;
    assert_eq!(bot.texts(PERSON), [answer]);
}

#[tokio::test]
async fn a_stranger_is_told_their_id_once_and_is_heard_when_allowed() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;

    bot.say(STRANGER, "hello");
    assert!(bot.next_text(STRANGER).await.text.ends_with("your id: 666"));
    appliance.restart().await;
    bot.say(STRANGER, "hello again");
    bot.acknowledged().await;
    assert_eq!(bot.transcript(STRANGER).len(), 1);

    appliance.connect(PROJECT, &bot, &[STRANGER]);
    appliance.reload().await;
    bot.say(STRANGER, "allowed");
    assert_eq!(bot.next_text(STRANGER).await.text, "echo: allowed");
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn a_conflict_shows_in_status_without_flapping_and_passes() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    let conflict = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";
    bot.fail("getUpdates", 2, Fault::Refused(409, conflict));
    appliance.start().await;

    status_once(&appliance, "telegram", "Conflict").await;
    bot.say(PERSON, "still there?");
    bot.text_containing(PERSON, "echo: still there?").await;
    status_once(&appliance, "telegram", "Applied").await;
    let log = appliance.log();
    let (_, after) = log.split_once("another program is receiving").unwrap();
    assert_eq!(
        after.matches("telegram/assistant is Ready").count(),
        1,
        "{log}"
    );
}

#[tokio::test]
async fn a_reply_outlasts_a_429_and_a_restart_and_a_redelivered_update_is_answered_once() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;
    bot.say(PERSON, "first");
    bot.next_text(PERSON).await;
    bot.fail("sendMessage", 1, Fault::RateLimited(3));

    let message = bot.message(PERSON, PERSON, "once");
    let update_id = bot.push(json!({"message": message})).update_id;
    eventually("the pause to be logged", async || {
        appliance.log().contains("cannot send yet")
    })
    .await;
    appliance.kill().await;
    bot.push(json!({"update_id": update_id, "message": message}));
    appliance.start().await;
    bot.text_containing(PERSON, "echo: once").await;

    appliance.stop().await;
    bot.push(json!({"update_id": update_id, "message": message}));
    bot.say(PERSON, "next");
    appliance.start().await;
    bot.text_containing(PERSON, "echo: next").await;
    assert_eq!(
        bot.texts(PERSON),
        ["echo: first", "echo: once", "echo: next"]
    );
}
