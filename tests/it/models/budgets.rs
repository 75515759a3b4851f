//! Tokens, cost and budgets. A call to a fake reads 100 tokens and writes 10.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{PROTOCOLS, change, say, started};
use crate::harness::{Appliance, FakeModel, FakeTelegram, Gate, Reply};

const ADMIN: i64 = 1;
const PERSON: i64 = 2;

#[tokio::test]
async fn usage_shows_each_calls_tokens_and_cost_and_survives_a_restart() {
    let model = FakeModel::start(|request| match request.model() {
        "silent" => Reply::events([
            json!({"choices": [{"delta": {"content": "x".repeat(300)}, "finish_reason": "stop"}]}),
        ]),
        _ => Reply::text("ok"),
    });
    let price = json!({"input": 1000, "output": 5000, "cache_read": 100, "cache_write": 2000});
    let models = json!({
        "providers": PROTOCOLS.map(|name| json!({"name": name, "protocol": name, "endpoint": model.endpoint()})),
        "catalog": PROTOCOLS.map(|name| json!({"name": name, "provider": name, "price": price})),
    });
    let mut appliance = started(&model, json!({"models": models}), json!({})).await;
    for name in PROTOCOLS.into_iter().chain(["silent"]) {
        change(&appliance, json!({"chat": {"model": name}})).await;
        say(&appliance, "c", "hello").await.success();
    }
    appliance.restart().await;

    let usage = appliance.ctl_json(&["usage", "-p", "a"]).await;
    let fields = [
        "model",
        "input_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "output_tokens",
        "cost",
    ];
    let rows =
        Vec::from_iter((0..3).map(|row| json!(fields.map(|field| &usage["totals"][row][field]))));
    assert_eq!(
        rows,
        [
            json!(["anthropic", 100, 50, 30, 10, 0.135]),
            json!(["openai", 100, 0, 0, 10, 0.15]),
            json!(["openai-responses", 100, 50, 0, 10, 0.105]),
        ]
    );
    let silent = &usage["totals"][3];
    assert_eq!(
        json!([
            silent["estimated_calls"],
            silent["output_tokens"],
            silent["cost"]
        ]),
        json!([1, 100, null])
    );
    appliance
        .ctl(&["usage"])
        .await
        .success()
        .says("0.1350")
        .says("~100")
        .says("no price");

    appliance
        .ctl(&["task", "submit", "-p", "a", "--prompt", "work", "--wait"])
        .await
        .success();
    let tasks = appliance.ctl_json(&["task", "list"]).await;
    let of_task = appliance
        .ctl_json(&[
            "usage",
            "--task",
            tasks["items"][0]["task_id"].as_str().unwrap(),
        ])
        .await;
    assert_eq!(
        json!([of_task["totals"][0]["purpose"], of_task["totals"][1]]),
        json!(["step", null])
    );
    for filter in [["--since", "2999-01-01"], ["-p", "other"]] {
        assert_eq!(
            appliance.ctl_json(&["usage", filter[0], filter[1]]).await["totals"],
            json!([])
        );
    }
}

#[tokio::test]
async fn a_soft_budget_warns_once_and_a_hard_one_stops_calls_until_it_is_raised() {
    let model = FakeModel::echo();
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("a_bot");
    bot.open_chat(ADMIN);
    let mut appliance = Appliance::new(&model);
    appliance.settings(json!({
        "models": {"catalog": [{"name": "fake", "price": {"input": 1000, "output": 0}}]},
        "reconcile": {"notify": {"project": "a", "destination": {"telegram": ADMIN}}},
    }));
    appliance.connect("a", &bot, &[PERSON]);
    appliance.project("a", "{timezone: Asia/Kathmandu, budget: {daily: {soft_tokens: 200}, monthly: {hard_cost: 0.3}}}");
    appliance.start().await;
    let exchange = async |text: &str, answer: &str| {
        bot.say(PERSON, text);
        bot.text_containing(PERSON, answer).await;
    };
    for text in ["one", "two", "three"] {
        exchange(text, &format!("echo: {text}")).await;
    }
    appliance.restart().await;
    exchange("four", "my budget is used up").await;
    assert_eq!(model.requests().len(), 3);
    let budgets = appliance.ctl_json(&["status"]).await["budgets"].take();
    assert_eq!(
        json!([
            budgets[0]["spent"],
            budgets[0]["reached"],
            budgets[1]["spent"]
        ]),
        json!([0.3, true, 330.0])
    );
    assert!(
        budgets[1]["renews_at"]
            .as_str()
            .unwrap()
            .ends_with("T18:15:00Z")
    );
    appliance
        .ctl(&["status"])
        .await
        .says("0.3 of 0.3")
        .says("reached");

    appliance.project("a", "budget: {monthly: {hard_cost: 5}}");
    appliance.reload().await;
    exchange("five", "echo: five").await;
    bot.text_containing(ADMIN, "WIDENS").await;
    for chat in [ADMIN, PERSON] {
        let notices = Vec::from_iter(
            bot.texts(chat)
                .into_iter()
                .filter(|text| text.starts_with("Budget:")),
        );
        assert_eq!(notices.len(), 2, "{notices:?}");
        assert!(
            notices[0].contains("220 of 200") && notices[1].contains("no model is asked"),
            "{notices:?}"
        );
    }
}

#[tokio::test]
async fn many_calls_at_once_pass_a_hard_budget_by_one_call_at_most_and_none_is_refused_early() {
    let model =
        FakeModel::start(|_| Reply::text("ok").after(std::time::Duration::from_millis(100)));
    let appliance = started(
        &model,
        json!({}),
        json!({"budget": {"daily": {"hard_tokens": 500}}}),
    )
    .await;
    let names = Vec::from_iter((0..12).map(|number| number.to_string()));
    let said = join_all(names.iter().map(|name| say(&appliance, name, "go"))).await;
    assert_eq!(said.iter().filter(|said| said.status == Some(0)).count(), 5);
    assert_eq!(model.requests().len(), 5);
}

#[tokio::test]
async fn calls_run_side_by_side_under_an_ample_budget_and_a_cancelled_one_is_counted() {
    let model =
        FakeModel::start(|_| Reply::text("the start of an answer").pause_midway(&Gate::default()));
    let appliance = started(
        &model,
        json!({}),
        json!({"budget": {"daily": {"hard_tokens": 1_000_000}}}),
    )
    .await;
    let submit = ["task", "submit", "-p", "a", "--prompt", "work"];
    appliance.ctl(&submit).await.success();
    appliance.ctl(&submit).await.success();
    model.request(1).await;
    for task in appliance.ctl_json(&["task", "list"]).await["items"]
        .as_array()
        .unwrap()
    {
        appliance
            .ctl(&["task", "cancel", task["task_id"].as_str().unwrap()])
            .await
            .success();
    }
    crate::harness::eventually("a cancelled call's usage", async || {
        appliance.ctl_json(&["usage"]).await["totals"][0]["estimated_calls"] != Value::Null
    })
    .await;
}

#[tokio::test]
async fn a_schedule_that_keeps_waking_an_agent_is_stopped_by_the_budget_and_the_admin_is_told() {
    let model = FakeModel::start(|_| Reply::text("nothing to do"));
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("a_bot");
    bot.open_chat(ADMIN);
    let mut appliance = Appliance::new(&model);
    let notify = json!({"project": "a", "destination": {"telegram": ADMIN}});
    appliance.settings(json!({"reconcile": {"notify": notify}}));
    appliance.connect("a", &bot, &[]);
    let schedule = json!({"name": "wake", "cron": "0 0 29 2 *", "prompt": "Anything new?"});
    appliance.project(
        "a",
        json!({"schedules": [schedule], "budget": {"monthly": {"hard_tokens": 200}}}),
    );
    appliance.start().await;
    for status in [0, 0, 1, 1] {
        let run = appliance
            .ctl(&["schedule", "run", "-p", "a", "wake"])
            .await
            .success();
        appliance
            .ctl(&["task", "tail", run.stdout.trim()])
            .await
            .exits(status);
    }
    assert_eq!(model.requests().len(), 2);
    bot.text_containing(ADMIN, "has reached its monthly budget")
        .await;
}

#[tokio::test]
async fn a_person_who_left_the_allow_list_is_not_told_of_the_budget() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("ok").behind(&held));
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("a_bot");
    let mut appliance = Appliance::new(&model);
    appliance.connect("a", &bot, &[PERSON]);
    appliance.project("a", "budget: {monthly: {soft_tokens: 100}}");
    appliance.start().await;
    bot.say(PERSON, "hello");
    model.request(0).await;
    appliance.project("a", "telegram: {sender_allowlist: []}");
    appliance.reload().await;
    gate.open();
    bot.text_containing(PERSON, "ok").await;
    appliance.stop().await;
    assert!(appliance.log().contains("monthly"), "it was not reached");
    assert_eq!(bot.texts(PERSON), ["ok"]);
}
