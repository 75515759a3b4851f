//! What the channels have in common, seen through Telegram.

use serde_json::json;

use super::{PERSON, conformance::PROJECT, status_once, with_bot};
use crate::harness::{DISCLOSURE, FakeModel, FakeSlack, Fault, Gate, Reply, eventually};

#[tokio::test]
async fn commands_are_answered_without_the_model_and_new_forgets() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;

    for (said, expected) in [
        ("remember me", "echo: remember me"),
        ("/start", "/upload PROMPT"),
        ("/HELP", "/cancel ID"),
        ("/upload Summarise", "Send a file"),
        ("/cancel", "Nothing is under way."),
        ("/cancel task_1", "there is no task task_1"),
        ("/new", "forgotten"),
        ("/etc/hosts is a file", "echo: /etc/hosts is a file"),
    ] {
        bot.say(PERSON, said);
        let answer = bot.next_text(PERSON).await.text;
        assert!(answer.contains(expected), "{said}: {answer}");
    }
    assert_eq!(
        model.request(1).await.texts("user"),
        ["/etc/hosts is a file"]
    );
}

#[tokio::test]
async fn a_slow_turn_holds_up_its_own_conversation_and_no_other() {
    let slow = Gate::default();
    let gate = slow.clone();
    let model = FakeModel::start(move |request| match request.user_text().as_str() {
        "first" => Reply::text("first").behind(&gate),
        other => Reply::text(other),
    });
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.connect(PROJECT, &bot, &[PERSON, 43]);
    appliance.start().await;

    bot.say(PERSON, "first");
    bot.say(PERSON, "second");
    bot.say(43, "other");
    bot.text_containing(43, "other").await;
    slow.open();
    bot.text_containing(PERSON, "second").await;
    assert_eq!(bot.texts(PERSON), ["first", "second"]);
}

#[tokio::test]
async fn a_sender_over_the_limit_is_told_once_and_others_are_not_affected() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.connect(PROJECT, &bot, &[PERSON, 43]);
    appliance.project(PROJECT, "chat: {messages_per_minute: 2}");
    for number in 1..=5 {
        bot.say_in(-1, PERSON, &format!("@assistant_bot {number}"));
    }
    bot.say_in(-1, 43, "@assistant_bot calm");
    appliance.start().await;

    bot.text_containing(-1, "calm").await;
    let texts = bot.texts(-1);
    assert!(texts[2].starts_with("That is more than 2 messages in a minute."));
    assert_eq!(
        [&texts[..2], &texts[3..]].concat(),
        ["echo: 1", "echo: 2", "echo: calm"]
    );
}

#[tokio::test]
async fn a_model_outage_gives_a_short_message_with_no_internals() {
    let model = FakeModel::start(|request| match request.user_text().as_str() {
        "down" => Reply::error(503, "pool gpu-7.internal is drained").header("retry-after", "0"),
        _ => Reply::error(400, "template error at /srv/models/x"),
    });
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.settings("chat: {outage_timeout: 1s}");
    appliance.start().await;

    bot.say(PERSON, "refused");
    assert_eq!(
        bot.next_text(PERSON).await.text,
        "Sorry, I could not finish this. My admin can find the cause in the log."
    );
    bot.say(PERSON, "down");
    assert_eq!(
        bot.next_text(PERSON).await.text,
        "My language model is not answering just now. I have your message, and will answer it when the model is back. I keep trying for 1s."
    );
    assert_eq!(
        bot.next_text(PERSON).await.text,
        "Sorry, my language model is not answering just now. Please try again in a few minutes."
    );
    assert!(appliance.log().contains("gpu-7.internal"));
}

#[tokio::test]
async fn the_disclosure_can_be_reworded_but_not_emptied() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.project(PROJECT, "chat: {disclosure: Píše vám umělá inteligence.}");
    appliance.start().await;
    bot.say(PERSON, "ahoj");
    bot.text_containing(PERSON, "echo").await;
    assert_eq!(
        bot.texts(PERSON),
        ["Píše vám umělá inteligence.", "echo: ahoj"]
    );

    for nothing in ["", " \n"] {
        appliance.project(PROJECT, json!({"chat": {"disclosure": nothing}}));
        let tree = appliance.tree();
        appliance
            .ctl(&["config", "validate", tree.to_str().unwrap()])
            .await
            .exits(1)
            .says("disclosure");
    }
}

#[tokio::test]
async fn the_disclosure_goes_out_while_the_model_works_and_precedes_the_reply_even_if_it_fails() {
    let slow = Gate::default();
    let gate = slow.clone();
    let model = FakeModel::start(move |_| Reply::text("Done.").behind(&gate));
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.connect(PROJECT, &bot, &[PERSON, 43]);
    appliance.start().await;

    bot.say(PERSON, "hello");
    bot.text_containing(PERSON, DISCLOSURE).await;
    bot.fail("sendMessage", 1, Fault::Dropped);
    bot.say(43, "hello");
    bot.call("sendMessage", 1).await;
    slow.open();
    for chat in [PERSON, 43] {
        bot.text_containing(chat, "Done.").await;
        let texts = bot.transcript(chat).into_iter().map(|sent| sent.text);
        assert_eq!(Vec::from_iter(texts), [DISCLOSURE, "Done."]);
    }
}

#[tokio::test]
async fn a_send_of_unknown_outcome_is_repeated_and_a_refused_one_waits_for_an_admin() {
    let model = FakeModel::echo();
    let (_telegram, bot, mut appliance) = with_bot(&model);
    appliance.start().await;
    bot.say(PERSON, "hello");
    bot.next_text(PERSON).await;

    bot.fail("sendMessage", 1, Fault::AnswerLost);
    bot.say(PERSON, "unknown");
    for _ in 0..2 {
        assert_eq!(bot.next_text(PERSON).await.text, "echo: unknown");
    }

    bot.fail(
        "sendMessage",
        2,
        Fault::Refused(403, "Forbidden: bot was blocked by the user"),
    );
    for text in ["unwanted", "blocked", "unblocked"] {
        bot.say(PERSON, text);
    }
    assert_eq!(bot.next_text(PERSON).await.text, "echo: unblocked");
    appliance
        .ctl(&["status"])
        .await
        .says("Failed deliveries: 2.");
    appliance
        .ctl(&["delivery", "list"])
        .await
        .says("bot was blocked");
    let failed = appliance.ctl_json(&["delivery", "list"]).await;
    let [blocked, unwanted] = [0, 1].map(|index| failed["items"][index]["id"].to_string());

    appliance
        .ctl(&["delivery", "discard", &unwanted])
        .await
        .success();
    appliance
        .ctl(&["delivery", "retry", &unwanted])
        .await
        .exits(1)
        .says("no failed delivery");
    appliance
        .ctl(&["delivery", "retry", &blocked])
        .await
        .success();
    assert_eq!(bot.next_text(PERSON).await.text, "echo: blocked");
    assert_eq!(
        appliance.ctl_json(&["status"]).await["failed_deliveries"],
        0
    );
}

#[tokio::test]
async fn no_token_shows_when_a_service_cannot_be_reached() {
    let model = FakeModel::echo();
    let (telegram, bot, mut appliance) = with_bot(&model);
    let slack = FakeSlack::start();
    slack.connect(&appliance, PROJECT, &["U1"], &[]);
    slack.fail("auth.test", 100, Fault::Dropped);
    bot.fail("sendMessage", 100, Fault::Dropped);
    appliance.start().await;
    bot.say(PERSON, "hello");
    eventually("a failed send", async || {
        appliance.log().contains("cannot send yet")
    })
    .await;
    drop(telegram);

    status_once(&appliance, "slack", "Unreachable").await;
    let shown = status_once(&appliance, "telegram", "Unreachable")
        .await
        .to_string()
        + &appliance.log();
    for secret in [
        bot.token.split_once(':').unwrap().1,
        FakeSlack::BOT_TOKEN,
        FakeSlack::APP_TOKEN,
    ] {
        assert!(!shown.contains(secret), "{shown}");
    }
}
