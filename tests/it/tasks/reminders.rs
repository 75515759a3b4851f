//! Reminders and recurring tasks set from chat.

use super::*;
use crate::harness::{FakeBot, FakeTelegram, Gate};

const GROUP: i64 = -100;

/// Speaks in reply to the bot, as one must in a group.
fn say(bot: &FakeBot, chat: i64, person: i64, words: &str) {
    let mut message = bot.message(chat, person, words);
    message["reply_to_message"] = bot.message(chat, person, "Earlier");
    message["reply_to_message"]["from"] = bot.user();
    bot.push(json!({"message": message}));
}

/// Has a model that [`obey`]s make a call for a person, and returns the result.
async fn ask(model: &FakeModel, bot: &FakeBot, chat: i64, person: i64, call: &str) -> Value {
    let before = model.requests().len();
    say(bot, chat, person, call);
    let answered = |request: &Request| {
        request.index >= before
            && request.offers("set_reminder")
            && !request.tool_results().is_empty()
    };
    model.request_where(answered).await.tool_results()[0].json()
}

#[tokio::test]
async fn a_reminder_arrives_once_and_belongs_to_its_chat() {
    let (model, telegram) = (FakeModel::start(obey), FakeTelegram::start());
    let bot = telegram.add_bot("p_bot");
    let mut appliance = appliance(&model, "timezone: Europe/Prague");
    appliance.connect("p", &bot, &[42, 7]);
    appliance.start().await;
    let by = async |person, call: &str| ask(&model, &bot, person, person, call).await;

    by(42, r#"set_reminder {"text": "Tea", "in": "1s", "at": ""}"#).await;
    bot.text_containing(42, "Reminder: Tea").await;
    let set = by(
        42,
        r#"set_reminder {"text": "Tax", "at": "2099-07-01T09:30"}"#,
    )
    .await;
    assert_eq!(set["next_run"], "Wed 2099-07-01T09:30:00+02:00");
    assert_eq!(column(&by(42, "list_reminders {}").await, "text"), ["Tax"]);

    let cancel = format!(
        "cancel_reminder {}",
        json!({"reminder_id": set["reminder_id"]})
    );
    assert_eq!(by(7, "list_reminders {}").await, json!([]));
    assert!(text(&by(7, &cancel).await["error"]).contains("this chat has no reminder"));
    assert_eq!(by(42, &cancel).await["cancelled"], set["reminder_id"]);
    assert!(appliance.schedules().await.is_empty());
    assert_eq!(
        bot.texts(42)
            .iter()
            .filter(|text| text.contains("Reminder: Tea"))
            .count(),
        1
    );
}

#[tokio::test]
async fn a_reminder_that_makes_no_sense_or_passes_a_limit_is_refused() {
    let model = FakeModel::start(|request| match request.user_text().as_str() {
        "Flood" if request.tool_results().is_empty() => (0..26)
            .fold(Reply::text(""), |reply, _| {
                reply.and_call("set_reminder", json!({"text": "Tea", "in": "1h"}))
            }),
        _ => obey(request),
    });
    let mut appliance = appliance(&model, "{}");
    appliance.start().await;
    for (mut arguments, reason) in [
        (json!({}), "exactly one of"),
        (json!({"in": "1h", "cron": "0 9 * * *"}), "exactly one of"),
        (json!({"in": "soon"}), "not a duration"),
        (json!({"at": "2020-01-01T00:00Z"}), "has passed"),
        (json!({"at": "Tuesday"}), "not a time"),
        (json!({"cron": "* * * * *"}), "too often"),
        (json!({"cron": "0,59 0,23 * * *"}), "too often"),
        (
            json!({"in": "1h", "timezone": "Mars/Olympus"}),
            "not a time zone",
        ),
        (
            json!({"in": "1h", "workflow_id": "reserch"}),
            "did you mean `research`",
        ),
    ] {
        arguments["text"] = "Tea".into();
        appliance.call("set_reminder", arguments).await.says(reason);
    }
    appliance.project("p", "permissions: {deniedTools: [create_task]}");
    appliance.reload().await;
    let task = json!({"text": "Tea", "in": "1h", "as_task": true});
    appliance
        .call("set_reminder", task)
        .await
        .says("no task can be scheduled");
    assert!(appliance.schedules().await.is_empty());

    appliance
        .ctl(&["chat", "-p", "p", "Flood"])
        .await
        .success()
        .says("a chat may have 25");
    let listed = appliance.schedules().await;
    assert_eq!(listed.len(), 25);
    appliance
        .ctl(&["schedule", "cancel", "-p", "p", &text(&listed[0]["id"])])
        .await
        .success();
    assert_eq!(appliance.schedules().await.len(), 24);
}

#[tokio::test]
async fn a_recurring_task_reports_to_its_chat_until_its_person_is_taken_off_the_allow_list() {
    let (gate, runs) = (Gate::default(), std::sync::atomic::AtomicUsize::new(0));
    let held = gate.clone();
    let model = FakeModel::start(move |request| match step(request).as_str() {
        "work" if runs.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 0 => {
            Reply::text("First news.")
        }
        "work" => Reply::text("Second news.").behind(&held),
        _ => obey(request),
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("p_bot");
    let mut appliance = appliance(&model, "{}");
    appliance.connect("p", &bot, &[42, 7]);
    appliance.start().await;
    let recurring = r#"set_reminder {"text": "News", "cron": "0 0 29 2 *", "as_task": true}"#;
    let id = text(&ask(&model, &bot, GROUP, 42, recurring).await["reminder_id"]);
    let run = ["schedule", "run", "-p", "p", &id];
    appliance.ctl(&run).await.success();
    bot.text_containing(GROUP, "First news.").await;

    let task = text(&appliance.ctl_json(&run).await["last_task_id"]);
    appliance.connect("p", &bot, &[7]);
    appliance.reload().await;
    gate.open();
    appliance.until(&task, "COMPLETED").await;
    // A chat's events are dealt with in order, so the result would have come before this answer.
    say(&bot, GROUP, 7, "Hello");
    bot.text_containing(GROUP, "Hello").await;
    assert!(!bot.texts(GROUP).concat().contains("Second news."));
    assert!(text(&appliance.schedules().await[0]["paused"]).contains("allow-list"));
}
