//! A resumed turn prepares its attachments once, and a spoken reply is a durable background job.

use serde_json::json;

use super::{ChatFixture, PERSON};
use crate::harness::{FakeModel, Gate, Reply, piper_voice};

impl ChatFixture {
    /// `kind` is `document` or `voice`.
    fn send_file(&self, kind: &str) {
        let mut message = self.bot.empty_message(PERSON, PERSON);
        message[kind] = self.bot.host_file(&b"\x00\x01\x02"[..]);
        message[kind]["file_name"] = "data.bin".into();
        message[kind]["duration"] = 1.into();
        message[kind]["mime_type"] = "application/octet-stream".into();
        self.bot.push(json!({"message": message}));
    }
}

#[tokio::test]
async fn a_resumed_turn_stages_its_attachment_once() {
    let model = FakeModel::start(
        |request| match (request.index, request.tool_results().pop()) {
            (0, _) => Reply::text("never sent").behind(&Gate::default()),
            (_, None) => Reply::call("file_list", json!({"path": "artifacts/in"})),
            (_, Some(listing)) => Reply::text(listing.content),
        },
    );
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    fixture.send_file("document");
    let first_prompt = model.request(0).await.user_text();

    fixture.appliance.kill().await;
    fixture.appliance.start().await;
    assert_eq!(model.request(1).await.user_text(), first_prompt);
    let listing = model.request(2).await.tool_results().remove(0).content;
    assert_eq!(listing.matches(".bin").count(), 1, "{listing}");
}

#[tokio::test]
async fn speech_synthesis_delays_no_message_and_survives_a_crash() {
    let model = FakeModel::start(|request| match request.user_text().as_str() {
        "next" => Reply::text("second answer"),
        _ => Reply::text("This sentence takes some time to say. ".repeat(10)),
    });
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.use_agent_image();
    let voice = json!({"voice": {"tts": {"model": piper_voice()}}});
    fixture.appliance.settings(voice);
    fixture.appliance.start().await;
    fixture.send_file("voice");
    fixture.bot.say(PERSON, "next");

    fixture.bot.text_containing(PERSON, "second answer").await;
    fixture.appliance.kill().await;
    assert!(fixture.bot.calls("sendVoice").is_empty());
    fixture.appliance.start().await;
    assert!(
        fixture
            .bot
            .next_document(PERSON)
            .await
            .bytes
            .starts_with(b"OggS")
    );
}

#[tokio::test]
async fn new_keeps_the_conversations_reference_to_its_files() {
    let model = FakeModel::start(|_| Reply::text("received"));
    let mut fixture = ChatFixture::new(&model, &[PERSON]);
    fixture.appliance.start().await;
    fixture.send_file("document");
    fixture.bot.say(PERSON, "/new");
    fixture.bot.say(PERSON, "/upload Summarise");

    fixture
        .bot
        .text_containing(PERSON, "Started the task")
        .await;
    let count = "SELECT COUNT(*) FROM inbox WHERE event LIKE '%Attached file%'";
    assert_eq!(fixture.appliance.number(count).await, 0);
}
