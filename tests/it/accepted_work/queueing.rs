//! Backlogs: at the chat service, and at a provider with `max_concurrent`.

use std::time::Duration;

use serde_json::json;

use super::{ChatFixture, PERSON};
use crate::harness::{FakeModel, Gate, Reply, eventually};

#[tokio::test]
async fn the_rate_limit_goes_by_the_time_at_which_each_message_was_sent() {
    let model = FakeModel::echo();
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture
        .appliance
        .project("p", "chat: {messages_per_minute: null}");
    let now = jiff::Timestamp::now().as_second();
    for index in 0..100 {
        let mut message = fixture.bot.message(PERSON, PERSON, &index.to_string());
        message["date"] = (now - (100 - index) * 300).into();
        fixture.bot.push(json!({"message": message}));
    }
    fixture.appliance.start().await;

    for index in 0..100 {
        let answer = fixture.bot.next_text(PERSON).await.text;
        assert_eq!(answer, format!("echo: {index}"));
    }
}

#[tokio::test]
async fn the_oldest_turn_gets_the_provider_slot_first() {
    let gate = Gate::default();
    let first_calls = gate.clone();
    let model = FakeModel::start(move |request| {
        let reply = match request.tool_results().len() {
            2 => Reply::text("done"),
            _ => Reply::call("current_time", "{}"),
        };
        reply.behind(&first_calls).after(Duration::from_millis(200))
    });
    let people = Vec::from_iter(1..=20);
    let mut fixture = ChatFixture::new(&model, &people);
    fixture.appliance.settings("chat: {max_concurrent: 1}");
    fixture.appliance.start().await;
    for &person in &people {
        fixture.bot.say(person, "hello");
    }
    fixture.bot.acknowledged().await;
    gate.open();

    for &person in &people {
        assert_eq!(fixture.bot.next_text(person).await.text, "done");
    }
    // In arrival order, all 40 first and second calls would precede the first turn's last call.
    let first_final_call = model.request_where(|it| it.tool_results().len() == 2).await;
    assert!(first_final_call.index < 40, "{}", first_final_call.index);
}

#[tokio::test]
async fn time_in_the_provider_queue_does_not_count_against_the_turn_timeout() {
    let gate = Gate::default();
    let task_call = gate.clone();
    let model = FakeModel::start(move |request| match request.user_text().as_str() {
        "hello" => Reply::text("done"),
        _ => Reply::text("done").behind(&task_call),
    });
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture
        .appliance
        .settings("chat: {max_concurrent: 1, turn_timeout: 5s}");
    fixture.appliance.start().await;
    fixture.submit_task("occupy the slot").await;
    model.request(0).await;

    fixture.bot.say(PERSON, "hello");
    // The typing status is renewed every 4 s, so the third shows that 8 s have passed.
    eventually("the turn to wait for 8 s", async || {
        fixture.bot.calls("sendChatAction").len() >= 3 || !fixture.bot.texts(PERSON).is_empty()
    })
    .await;
    gate.open();
    assert_eq!(fixture.bot.next_text(PERSON).await.text, "done");
}
