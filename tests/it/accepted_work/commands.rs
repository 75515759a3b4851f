//! `/new` deletes what it says, and only when it is meant.

use super::{ChatFixture, PERSON};
use crate::harness::{FakeModel, Fault};

#[tokio::test]
async fn a_sentence_that_starts_like_a_command_is_a_message() {
    let model = FakeModel::echo();
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    let texts = [
        "hello",
        "!new idea for the launch",
        "/cancel my subscription",
        "!help me",
    ];
    for text in texts {
        fixture.bot.say(PERSON, text);
        assert_eq!(
            fixture.bot.next_text(PERSON).await.text,
            format!("echo: {text}")
        );
    }
    assert_eq!(model.request(3).await.texts("user"), texts);
}

#[tokio::test]
async fn new_erases_the_text_from_every_table_and_still_sends_a_pending_reply() {
    let model = FakeModel::echo();
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    fixture.bot.say(PERSON, "confidential one");
    fixture.bot.next_text(PERSON).await;

    fixture.bot.fail("sendMessage", 1, Fault::RateLimited(2));
    fixture.bot.say(PERSON, "confidential two");
    fixture.bot.say(PERSON, "/new");
    assert_eq!(
        fixture.bot.next_text(PERSON).await.text,
        "echo: confidential two"
    );
    let confirmation = fixture.bot.next_text(PERSON).await.text;
    assert!(confirmation.contains("audit trail"), "{confirmation}");
    let count = "SELECT (SELECT COUNT(*) FROM inbox WHERE event LIKE '%confidential%')
        + (SELECT COUNT(*) FROM outbox WHERE content LIKE '%confidential%')
        + (SELECT COUNT(*) FROM messages)";
    assert_eq!(fixture.appliance.number(count).await, 0);
}
