//! Slack: the conformance suite, then what only it has.

use std::sync::OnceLock;

use serde_json::{Value, json};

use super::{
    conformance::{Got, PROJECT, Service, conformance},
    status_once,
};
use crate::harness::{
    Appliance, DISCLOSURE, FakeModel, FakeSlack, Fault, Gate, Reply, eventually, http_client,
};

const PERSON: &str = "U42";
const STRANGER: &str = "U666";
const CHANNEL: &str = "C1";
const NEWS: &str = "C2";
const DIRECT: &str = "D42";

/// The person mentions the app in a channel, and goes on in that thread.
struct Thread {
    slack: FakeSlack,
    parent: OnceLock<String>,
}

impl Thread {
    fn got(&self, channel: &str, thread: Option<&String>) -> Vec<Got> {
        let posts = self.slack.transcript(channel).into_iter();
        posts
            .filter(|post| post.thread.as_ref() == thread)
            .map(|post| Got {
                text: post.text,
                files: post.file.into_iter().collect(),
            })
            .collect()
    }
}

impl Service for Thread {
    async fn start(appliance: &mut Appliance) -> Self {
        let slack = FakeSlack::start();
        slack.connect(appliance, PROJECT, &[PERSON], &[CHANNEL, NEWS]);
        Self {
            slack,
            parent: OnceLock::new(),
        }
    }

    async fn say(&self, text: &str, file: Option<(&str, &[u8])>) {
        let mut event = self.slack.message(CHANNEL, PERSON, text);
        match self.parent.get() {
            Some(parent) => event["thread_ts"] = parent.as_str().into(),
            None => event["text"] = format!("<@UBOT> {text}").into(),
        }
        self.parent
            .get_or_init(|| event["ts"].as_str().unwrap().into());
        if let Some((name, bytes)) = file {
            self.slack.attach(&mut event, name, bytes);
        }
        self.slack.push(&event);
    }

    async fn stranger_says(&self, text: &str) {
        self.slack
            .say(CHANNEL, None, STRANGER, &format!("<@UBOT> {text}"));
    }

    fn thread(&self) -> Vec<Got> {
        self.got(CHANNEL, self.parent.get())
    }

    fn destination(&self) -> Value {
        json!({"slack": NEWS})
    }

    fn at_destination(&self) -> Vec<Got> {
        self.got(NEWS, None)
    }

    async fn approve(&self, id: &str) {
        let slack = &self.slack;
        let question = slack.post_containing(CHANNEL, id).await;
        slack.offer(
            "interactive",
            slack.press(CHANNEL, STRANGER, &question, "Reject"),
        );
        slack.offer(
            "interactive",
            slack.press(CHANNEL, PERSON, &question, "Approve"),
        );
        eventually("the buttons to go", async || {
            slack.post_containing(CHANNEL, id).await.blocks[1].is_null()
        })
        .await;
    }
}

conformance!(Thread);

fn with_app(model: &FakeModel) -> (FakeSlack, Appliance) {
    let (slack, appliance) = (FakeSlack::start(), Appliance::new(model));
    slack.connect(&appliance, PROJECT, &[PERSON], &[CHANNEL]);
    (slack, appliance)
}

#[tokio::test]
async fn each_message_that_is_meant_for_the_app_is_one_turn_under_its_parent() {
    let model = FakeModel::echo();
    let (slack, mut appliance) = with_app(&model);
    appliance.start().await;

    let others = slack.say(CHANNEL, None, PERSON, "not for the app");
    slack.say(CHANNEL, Some(&others), PERSON, "nor this");
    slack.say(
        "C9",
        None,
        PERSON,
        "<@UBOT> in a channel that is not listed",
    );
    for (key, value) in [
        ("bot_id", "B7"),
        ("subtype", "message_changed"),
        ("user", FakeSlack::BOT),
    ] {
        let mut event = slack.message(DIRECT, PERSON, "no person's words");
        event[key] = value.into();
        slack.push(&event);
    }
    let mention = slack.message(CHANNEL, PERSON, "<@UBOT> redelivered");
    slack.push(&mention);
    slack.push(&mention);
    slack.say(CHANNEL, Some(&others), PERSON, "<@UBOT> inside");
    slack.say(CHANNEL, Some(&others), PERSON, "<@U7> what do you think?");
    slack.say(CHANNEL, Some(&others), PERSON, "following on");
    slack.say(DIRECT, None, PERSON, "direct");
    slack.say("D666", None, STRANGER, "let me in");

    for (channel, text, thread) in [
        (CHANNEL, "echo: redelivered", mention["ts"].as_str()),
        (CHANNEL, "echo: inside", Some(others.as_str())),
        (CHANNEL, "echo: following on", Some(others.as_str())),
        (DIRECT, "echo: direct", None),
        ("D666", "your id: `U666`", None),
    ] {
        assert_eq!(
            slack.post_containing(channel, text).await.thread.as_deref(),
            thread
        );
    }
    assert_eq!(model.requests().len(), 4);
    let told = slack
        .transcript(CHANNEL)
        .into_iter()
        .map(|post| post.text == DISCLOSURE);
    assert_eq!(told.collect::<Vec<_>>(), [true, false, false, false]);
}

#[tokio::test]
async fn markup_is_translated_both_ways_and_notifies_nobody() {
    let rest = Gate::default();
    let gate = rest.clone();
    let answer = "**Bold** [site](https://example.com) <!channel> & `a<b`\n\n> quoted";
    let model = FakeModel::start(move |_| Reply::text(answer).pause_midway(&gate));
    let (slack, mut appliance) = with_app(&model);
    appliance.start().await;

    slack.say(
        DIRECT,
        None,
        PERSON,
        "1 &lt; 2, see <https://example.com/a|this> or <mailto:a@example.com|a@example.com>",
    );
    assert_eq!(
        model.request(0).await.user_text(),
        "1 < 2, see this (https://example.com/a) or a@example.com"
    );
    slack.post_containing(DIRECT, "…").await;
    rest.open();
    slack.post_containing(DIRECT, "quoted").await;
    assert_eq!(
        slack.texts(DIRECT),
        ["*Bold* <https://example.com/|site> &lt;!channel&gt; &amp; `a&lt;b`\n\n> quoted"]
    );

    slack.say(DIRECT, None, PERSON, "!help");
    slack.post_containing(DIRECT, "`!new`").await;
}

#[tokio::test]
async fn a_login_page_is_not_taken_for_a_file_and_the_token_goes_to_no_other_server() {
    let model = FakeModel::echo();
    let (slack, mut appliance) = with_app(&model);
    let elsewhere = FakeSlack::start();
    slack.forbid_reading_files();
    appliance.start().await;

    for (host, name, reason) in [
        (&slack, "own.txt", "files:read"),
        (&elsewhere, "linked.txt", "not stored on Slack"),
    ] {
        let mut event = slack.message(DIRECT, PERSON, "read this");
        host.attach(&mut event, name, b"text");
        slack.push(&event);
        let told = slack
            .post_containing(DIRECT, &format!("I could not receive `{name}`"))
            .await;
        assert!(told.text.contains(reason), "{told:?}");
    }
}

#[tokio::test]
async fn a_renewed_link_is_no_outage_and_a_disabled_one_shows_in_status() {
    let model = FakeModel::echo();
    let (slack, mut appliance) = with_app(&model);
    slack.fail("chat.postMessage", 1, Fault::RateLimited(1));
    slack.fail("chat.postMessage", 1, Fault::ServerError(503));
    appliance.start().await;
    slack.say(DIRECT, None, PERSON, "before");
    slack.acknowledged().await;

    slack.disconnect("refresh_requested");
    slack.say(DIRECT, None, PERSON, "during");
    slack.post_containing(DIRECT, "during").await;
    assert_eq!(slack.texts(DIRECT), ["echo: before", "echo: during"]);
    assert_eq!(slack.links(), 2);
    assert!(!appliance.log().contains("slack/assistant is Reconciling"));

    slack.disconnect("link_disabled");
    eventually("the stall", async || {
        appliance.log().contains("is Stalled: Socket Mode is off")
    })
    .await;
    appliance.secret("slack-bot-token", "xoxb-revoked");
    appliance.reload().await;
    eventually("the refusal", async || {
        appliance
            .log()
            .contains("refused the bot token (invalid_auth)")
    })
    .await;
    status_once(&appliance, "slack", "LoginRefused").await;
}

#[tokio::test]
async fn the_events_api_takes_only_fresh_signed_requests() {
    let model = FakeModel::echo();
    let (slack, mut appliance) = with_app(&model);
    let secret = appliance.secret("signing-secret", FakeSlack::SIGNING_SECRET);
    appliance.project(
        PROJECT,
        json!({"slack": {"app_token_file": null, "signing_secret_file": secret}}),
    );
    appliance.start().await;
    let mut address = None;
    eventually("the listener", async || {
        let status = appliance.ctl_json(&["status"]).await["resources"]["listener"].to_string();
        let found = regex::Regex::new(r"127\.0\.0\.1:[1-9]\d+")
            .unwrap()
            .find(&status);
        address = found.map(|found| found.as_str().to_owned());
        address.is_some()
    })
    .await;
    let url = format!("http://{}/slack/{PROJECT}", address.unwrap());
    let post = async |age: i64, signed: &str, body: &str| {
        let timestamp = jiff::Timestamp::now().as_second() - age;
        let request = (http_client().post(&url).body(body.to_owned()))
            .header("x-slack-request-timestamp", timestamp)
            .header("x-slack-signature", FakeSlack::signature(timestamp, signed));
        let response = request.send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    };

    let challenge = r#"{"type":"url_verification","challenge":"abc"}"#;
    assert_eq!(post(0, challenge, challenge).await, (200, "abc".into()));
    let event = |text| {
        slack
            .callback(&slack.message(DIRECT, PERSON, text))
            .to_string()
    };
    let (refused, genuine) = (event("refused"), event("genuine"));
    assert_eq!(post(0, &genuine, &refused).await.0, 401);
    assert_eq!(post(301, &refused, &refused).await.0, 401);
    for _ in 0..2 {
        assert_eq!(post(0, &genuine, &genuine).await.0, 200);
    }
    let answer = slack.post_containing(DIRECT, "echo").await;

    let press = json!({
        "type": "block_actions",
        "user": {"id": PERSON},
        "channel": {"id": DIRECT},
        "message": {"ts": answer.ts},
        "actions": [{"value": "approve gone", "action_ts": "1.2"}],
    });
    let form = format!(
        "payload={}",
        String::from_iter(url::form_urlencoded::byte_serialize(
            press.to_string().as_bytes()
        ))
    );
    assert_eq!(post(0, &form, &form).await.0, 200);
    slack.post_containing(DIRECT, "nothing is waiting").await;
    assert_eq!(model.requests().len(), 1);
    assert_eq!(slack.links(), 0);
}

#[tokio::test]
async fn a_channel_that_leaves_the_list_gets_no_request_for_approval() {
    let slow = Gate::default();
    let gate = slow.clone();
    let model = FakeModel::start(move |request| {
        match (
            request.user_text().contains("## TASK"),
            request.tool_results().len(),
        ) {
            (false, 0) => Reply::call("create_task", json!({"prompt": "Work."})),
            (true, 0) => Reply::call("file_list", json!({})).behind(&gate),
            _ => Reply::text("Done."),
        }
    });
    let (slack, mut appliance) = with_app(&model);
    appliance.project(PROJECT, "permissions: {requireApproval: [file_list]}");
    appliance.start().await;
    let thread = slack.say(CHANNEL, None, PERSON, "<@UBOT> begin");
    slack.post_containing(CHANNEL, "Done.").await;

    slack.connect(&appliance, PROJECT, &[PERSON], &[]);
    appliance.reload().await;
    slow.open();
    let mut task = Value::Null;
    eventually("the task to wait", async || {
        task = appliance.ctl_json(&["task", "list"]).await["items"][0].take();
        task["status"] == "AWAITING_APPROVAL"
    })
    .await;

    slack.connect(&appliance, PROJECT, &[PERSON], &[CHANNEL]);
    appliance.reload().await;
    slack.say(CHANNEL, Some(&thread), PERSON, "!tasks");
    slack.post_containing(CHANNEL, "awaiting approval").await;
    assert_eq!(slack.texts(CHANNEL).len(), 2, "{:?}", slack.texts(CHANNEL));
}
