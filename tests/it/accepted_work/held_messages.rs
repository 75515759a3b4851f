//! A message whose sender is off the allow-list is held, in case the tree is reverted.

use serde_json::json;

use super::{ChatFixture, PERSON};
use crate::harness::{FakeModel, FakeSlack, Gate, Reply};

const COLLEAGUE: i64 = 43;
const GROUP: i64 = -1;

impl ChatFixture {
    async fn set_allowlist(&self, people: &[i64]) {
        (self.appliance).project("p", json!({"telegram": {"sender_allowlist": people}}));
        self.appliance.reload().await;
    }

    fn say_in_group(&self, person: i64, text: &str) {
        self.bot
            .say_in(GROUP, person, &format!("@assistant_bot {text}"));
    }
}

/// Leaves two messages of [`PERSON`] on hold in a group, whose other member has been answered.
async fn hold_two_messages() -> (FakeModel, ChatFixture) {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |request| Reply::text(request.user_text()).behind(&held));
    let mut fixture = ChatFixture::new(&model, &[PERSON, COLLEAGUE]);
    fixture.appliance.start().await;
    fixture.say_in_group(COLLEAGUE, "before");
    fixture.say_in_group(PERSON, "waiting");
    fixture.bot.acknowledged().await;

    fixture.set_allowlist(&[COLLEAGUE]).await;
    fixture.say_in_group(PERSON, "arriving");
    fixture.say_in_group(COLLEAGUE, "after");
    gate.open();
    fixture.bot.text_containing(GROUP, "after").await;
    assert_eq!(fixture.bot.texts(GROUP), ["before", "after"]);
    assert_eq!(
        fixture
            .appliance
            .log()
            .matches("holding inbox item")
            .count(),
        2
    );
    (model, fixture)
}

#[tokio::test]
async fn messages_of_a_briefly_delisted_sender_are_answered_in_order() {
    let (_model, mut fixture) = hold_two_messages().await;
    fixture.appliance.restart().await;
    fixture.set_allowlist(&[PERSON, COLLEAGUE]).await;
    fixture.bot.text_containing(GROUP, "arriving").await;
    assert_eq!(
        fixture.bot.texts(GROUP),
        ["before", "after", "waiting", "arriving"]
    );
}

#[tokio::test]
async fn held_messages_are_dropped_with_a_log_line_when_the_hold_expires() {
    let (model, fixture) = hold_two_messages().await;
    let expire = "UPDATE inbox SET held_until = 1 WHERE held_until IS NOT NULL";
    assert_eq!(fixture.appliance.execute(expire).await, 2);
    fixture.say_in_group(COLLEAGUE, "later");
    fixture.bot.text_containing(GROUP, "later").await;
    assert_eq!(
        fixture
            .appliance
            .log()
            .matches("dropped inbox item")
            .count(),
        2
    );

    fixture.set_allowlist(&[PERSON, COLLEAGUE]).await;
    fixture.say_in_group(PERSON, "back");
    let request = model.request(3).await;
    assert_eq!(request.texts("user"), ["before", "after", "later", "back"]);
}

#[tokio::test]
async fn a_slack_message_that_arrives_while_its_sender_is_delisted_is_held() {
    let (model, slack) = (FakeModel::echo(), FakeSlack::start());
    let mut fixture = ChatFixture::new(&model, &[]);
    slack.connect(&fixture.appliance, "p", &["U1"], &[]);
    fixture.appliance.start().await;
    let set_allowlist = |person| json!({"slack": {"sender_allowlist": [person]}});
    fixture.appliance.project("p", set_allowlist("U2"));
    fixture.appliance.reload().await;
    slack.say("D1", None, "U1", "hello");
    slack.acknowledged().await;
    assert!(model.requests().is_empty());

    fixture.appliance.project("p", set_allowlist("U1"));
    slack.post_containing("D1", "echo: hello").await;
}
