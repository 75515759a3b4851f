//! Schedules declared in a project's file.

use super::*;
use crate::harness::{FakeTelegram, Gate};

/// Puts every schedule three runs behind. Leap days are rare enough that none falls due by itself.
const OVERDUE: &str = "UPDATE schedules SET next_at = 1456704000000";

fn declare(appliance: &Appliance, mut schedule: Value) {
    schedule["name"] = "digest".into();
    schedule["prompt"] = "Digest".into();
    schedule["cron"] = schedule.get("cron").cloned().unwrap_or("0 0 29 2 *".into());
    appliance.project("p", json!({"schedules": [schedule]}));
}

async fn restart_overdue(appliance: &mut Appliance, statement: &'static str) {
    appliance.kill().await;
    appliance.edit_database(statement).await;
    appliance.start().await;
}

/// Waits until the schedule has moved on to a time to come.
async fn caught_up(appliance: &Appliance) -> Value {
    let mut listed = Value::Null;
    eventually("the schedule to move on", async || {
        listed = appliance.schedules().await.remove(0);
        text(&listed["next_at"]).parse::<jiff::Timestamp>().unwrap() > jiff::Timestamp::now()
    })
    .await;
    listed
}

#[tokio::test]
async fn a_schedule_follows_its_projects_file() {
    let model = FakeModel::echo();
    let mut appliance = appliance(&model, "timezone: Asia/Tokyo");
    declare(&appliance, json!({}));
    appliance.start().await;
    assert!(text(&appliance.schedules().await[0]["next_at"]).ends_with("-02-28T15:00:00Z"));
    appliance
        .ctl(&["schedule"])
        .await
        .success()
        .says("-02-29T00:00:00+09:00");
    appliance
        .ctl(&["schedule", "cancel", "-p", "p", "digest"])
        .await
        .exits(1)
        .says("projects/p.yaml");
    appliance
        .ctl(&["schedule", "run", "-p", "p", "digets"])
        .await
        .exits(1)
        .says("did you mean `digest`");

    declare(
        &appliance,
        json!({"cron": "30 6 29 2 *", "timezone": "UTC"}),
    );
    appliance.reload().await;
    assert!(text(&appliance.schedules().await[0]["next_at"]).ends_with("-02-29T06:30:00Z"));
    eventually("the status", async || {
        let status = appliance.ctl(&["status", "--json"]).await.json();
        status["resources"]["schedule/p/digest"]["message"] == "30 6 29 2 * in UTC"
    })
    .await;

    appliance.project("p", "schedules: []");
    appliance.reload().await;
    assert!(appliance.schedules().await.is_empty() && appliance.tasks().await.is_empty());
}

#[tokio::test]
async fn downtime_gives_one_catch_up_run_that_no_crash_repeats_and_no_later_run_overlaps() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("Done.").behind(&held));
    let mut appliance = appliance(&model, "{}");
    declare(&appliance, json!({}));
    appliance.start().await;
    let planned = caught_up(&appliance).await["next_at"].take();
    // A client's key that happens to equal the run's does not stand in for it.
    let key = "digest/2016-02-29T00:00:00Z";
    let decoy = appliance
        .submit_with(&["-p", "p", "--prompt", "Mine", "--idempotency-key", key])
        .await;

    restart_overdue(&mut appliance, OVERDUE).await;
    let task = text(&caught_up(&appliance).await["last_task_id"]);
    assert_ne!(task, decoy);
    appliance
        .ctl(&["schedule", "run", "-p", "p", "digest"])
        .await
        .exits(1)
        .says("has not ended");
    restart_overdue(
        &mut appliance,
        "UPDATE schedules SET next_at = 1582934400000",
    )
    .await;
    assert!(text(&caught_up(&appliance).await["problem"]).contains("has not ended"));
    gate.open();
    appliance.until(&task, "COMPLETED").await;

    // As a kill leaves it between starting the task and moving the schedule on.
    restart_overdue(&mut appliance, OVERDUE).await;
    assert_eq!(caught_up(&appliance).await["last_task_id"], task);

    // As a clock leaves it that was a century ahead and has been corrected.
    let ahead = "UPDATE schedules SET next_at = next_at + 3155760000000, planned_at = planned_at + 3155760000000";
    restart_overdue(&mut appliance, ahead).await;
    eventually("a new plan", async || {
        appliance.schedules().await[0]["next_at"] == planned
    })
    .await;
    assert_eq!(appliance.tasks().await.len(), 2);
}

#[tokio::test]
async fn a_schedule_is_paused_while_its_project_is_out_of_the_tree() {
    let model = FakeModel::echo();
    let mut appliance = appliance(&model, "{}");
    appliance.project("other", "{}");
    declare(&appliance, json!({}));
    appliance.start().await;
    caught_up(&appliance).await;
    appliance.remove("projects/p.yaml");
    appliance.reload().await;
    restart_overdue(&mut appliance, OVERDUE).await;
    assert_eq!(
        appliance.schedules().await[0]["paused"],
        "its project is not in the tree"
    );
    assert!(appliance.tasks().await.is_empty());
    appliance
        .ctl(&["doctor"])
        .await
        .says("none of 0 is overdue");

    declare(&appliance, json!({}));
    appliance
        .until(
            &text(&caught_up(&appliance).await["last_task_id"]),
            "COMPLETED",
        )
        .await;
}

#[tokio::test]
async fn outputs_and_childrens_outputs_arrive_before_the_summary_and_nothing_else_does() {
    let model = FakeModel::start(|request| match step(request).as_str() {
        "route" => {
            let calls = [
                write_out("cover.md", "cover"),
                write_out("route.tmp", "scratch"),
                delegate("quick-task", "Write"),
            ];
            act(request, &calls, "Routed.")
        }
        _ => act(
            request,
            &[write_out("customer-response.md", "reply")],
            "Written.",
        ),
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("p_bot");
    bot.open_chat(42);
    let mut appliance = appliance(&model, "permissions: {allowedTools: [delegate]}");
    appliance.workflow(
        "router",
        "cleanup_artifacts: ['artifacts/out/*.tmp']\nsteps: {route: {prompt: Route.}}",
    );
    appliance.connect("p", &bot, &[42]);
    declare(
        &appliance,
        json!({"workflow": "router", "destination": {"telegram": 42}}),
    );
    appliance.start().await;

    appliance
        .ctl(&["schedule", "run", "-p", "p", "digest"])
        .await
        .success();
    let summary = bot.text_containing(42, "Written.").await;
    let sent = bot.sent(42);
    let uploads: Vec<_> = sent
        .iter()
        .filter_map(|sent| Some(sent.file.as_ref()?.bytes.clone()))
        .collect();
    assert_eq!(uploads, ["cover", "reply"]);
    assert_eq!(sent.last().unwrap().message_id, summary.message_id);

    appliance.connect("p", &bot, &[7]);
    appliance.reload().await;
    appliance
        .ctl(&["schedule", "run", "-p", "p", "digest"])
        .await
        .exits(1)
        .says("allow-list");
}

#[tokio::test]
async fn asking_after_a_scheduled_task_as_it_ends_does_not_cost_its_files() {
    let (finish, ask) = (Gate::default(), Gate::default());
    let gates = (finish.clone(), ask.clone());
    let model = FakeModel::start(move |request| match step(request).as_str() {
        "work" => act(request, &[write_out("digest.md", "news")], "Written.").behind(&gates.0),
        _ => obey(request).behind(&gates.1),
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("p_bot");
    bot.open_chat(42);
    let mut appliance = appliance(&model, "{}");
    appliance.connect("p", &bot, &[42]);
    declare(&appliance, json!({"destination": {"telegram": 42}}));
    appliance.start().await;
    let run = ["schedule", "run", "-p", "p", "digest"];
    appliance.ctl(&run).await.success();
    let id = text(&appliance.tasks().await[0]["task_id"]);

    bot.say(42, &format!("get_task_status {}", json!({"task_id": id})));
    model
        .request_where(|request| step(request).is_empty())
        .await;
    finish.open();
    appliance.until(&id, "COMPLETED").await;
    ask.open();
    bot.text_containing(42, "Scheduled task").await;
    assert!(bot.sent(42).iter().any(|sent| sent.file.is_some()));
}
