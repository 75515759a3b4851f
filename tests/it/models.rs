//! Providers, their faults, and the choice between models.

mod budgets;
mod context;
mod protocols;

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::{Appliance, FakeModel, Gate, Output, Reply, Request};

const PROTOCOLS: [&str; 3] = ["openai", "openai-responses", "anthropic"];

/// A running daemon with the project `a`.
async fn started(model: &FakeModel, settings: Value, project: Value) -> Appliance {
    let mut appliance = Appliance::new(model);
    appliance.settings(settings);
    appliance.project("a", project);
    appliance.start().await;
    appliance
}

async fn say(appliance: &Appliance, conversation: &str, text: &str) -> Output {
    appliance
        .ctl(&["chat", "-p", "a", "-c", conversation, text])
        .await
}

async fn change(appliance: &Appliance, settings: Value) {
    appliance.settings(settings);
    appliance.reload().await;
}

fn asked(model: &FakeModel, text: &str) -> usize {
    let requests = model.requests();
    requests
        .iter()
        .filter(|request| request.user_text() == text)
        .count()
}

fn last(model: &FakeModel) -> std::sync::Arc<Request> {
    model.requests().pop().unwrap()
}

#[tokio::test]
async fn a_call_that_is_throttled_stalls_or_breaks_off_is_made_again_and_answered_once() {
    let attempts = AtomicUsize::new(0);
    let model = FakeModel::start(move |request| {
        let half = Reply::text("half of an answer");
        match (
            attempts.fetch_add(1, Ordering::SeqCst) % 2,
            request.user_text().as_str(),
        ) {
            (_, "hang") => half.stall_midway(),
            (_, "and now?" | "Reply with the one word OK.") => Reply::text("whole"),
            (0, "throttle") => Reply::error(429, "slow down").header("retry-after-ms", "1"),
            (0, "overload") => Reply::error(529, "overloaded").header("retry-after", "0"),
            (0, "cut") => half.cut_midway(),
            (0, "end") => Reply::raw([": no finish reason follows\n\n"]),
            (0, "event") => Reply::events([
                json!({"type": "error", "error": {"type": "overloaded_error", "message": "busy"}}),
            ]),
            (0, _) => half.stall_midway(),
            _ => Reply::text("whole"),
        }
    });
    let appliance = started(&model, json!({}), json!({})).await;
    for protocol in PROTOCOLS {
        change(&appliance, json!({"chat": {"provider": protocol}})).await;
        for fault in ["throttle", "overload", "cut", "end", "event"] {
            let said = say(&appliance, fault, fault).await.success();
            assert_eq!(said.stdout, "whole\n", "{protocol}: {fault}");
        }
    }
    assert_eq!(model.requests().len(), 30);
    assert!(appliance.log().contains("slow down; trying again in 1.0ms"));

    change(&appliance, json!({"chat": {"stall_timeout": "3s"}})).await;
    assert_eq!(
        say(&appliance, "stall", "stall").await.success().stdout,
        "whole\n"
    );
    assert!(appliance.log().contains("it was silent for 3s"));

    // One that stalls every time fails its turn. The question is kept, and the half answer is not.
    change(&appliance, json!({"chat": {"stall_timeout": "200ms"}})).await;
    let failed = say(&appliance, "hang", "hang").await.exits(1);
    failed.says("the model is unavailable: it was silent for 200ms");
    change(&appliance, json!({"chat": {"stall_timeout": null}})).await;
    let recovered = say(&appliance, "hang", "and now?").await.success();
    assert_eq!(recovered.stdout, "whole\n");
    assert_eq!(last(&model).texts("user"), ["hang", "and now?"]);
    assert!(!last(&model).texts("assistant").concat().contains("half"));
}

#[tokio::test]
async fn a_failure_that_will_not_pass_ends_the_turn_with_its_cause_and_without_the_key() {
    const KEY: &str = "plum-orchard-7f3a9c51e2d8";
    let model = FakeModel::start(|request| match request.user_text().as_str() {
        "down" => Reply::error(503, &format!("no capacity for {KEY}")).header("retry-after", "0"),
        "later" => Reply::error(429, "come back tomorrow").header("retry-after", "86400"),
        "quota" => Reply::error_body(
            429,
            json!({"error": {"code": "insufficient_quota", "message": "pay up"}}),
        ),
        "key" => Reply::error(401, &format!("wrong key {}...", &KEY[..12])),
        "long" => Reply::error(403, &format!("{} {KEY}", "x".repeat(270))),
        "event" => Reply::events([
            json!({"error": {"code": 402, "message": format!("no credit on {KEY}")}}),
        ]),
        "loop" => Reply::call("current_time", "{}"),
        "slow" => Reply::text("never").behind(&Gate::default()),
        _ => Reply::text("fine"),
    });
    let mut appliance = Appliance::new(&model);
    let key_file = appliance.secret("key", KEY);
    appliance.settings(json!({"chat": {"api_key_file": key_file, "max_tool_rounds": 3}}));
    appliance.settings("chat: {outage_timeout: 1ms}");
    appliance.project("a", "{}");
    appliance.start().await;

    let mut shown = String::new();
    for (text, cause, calls) in [
        ("down", "no capacity for [REDACTED:credential]", 5),
        ("later", "come back tomorrow", 2),
        ("quota", "pay up", 1),
        ("key", "check the API key", 1),
        ("long", "403 Forbidden", 1),
        ("event", "no credit", 1),
        ("loop", "after 3 rounds (chat.max_tool_rounds)", 4),
    ] {
        shown += &say(&appliance, text, text)
            .await
            .exits(1)
            .says(cause)
            .stdout;
        assert_eq!(asked(&model, text), calls, "{text}");
    }
    change(&appliance, json!({"chat": {"turn_timeout": "1s"}})).await;
    say(&appliance, "c", "slow")
        .await
        .exits(1)
        .says("chat.turn_timeout");
    change(&appliance, json!({"chat": {"turn_timeout": null}})).await;
    say(&appliance, "c", "and now?")
        .await
        .success()
        .says("fine");

    assert_eq!(last(&model).bearer_key(), Some(KEY));
    shown += &(appliance.ctl(&["status", "--json"]).await.stdout + &appliance.log());
    assert!(!shown.contains(&KEY[..12]), "{shown}");
}

#[tokio::test]
async fn each_project_and_role_has_its_model_and_a_failing_one_hands_over_to_its_fallbacks() {
    let local = FakeModel::start(|request| match request.model() {
        "broken" => Reply::error(404, "no such model"),
        name => Reply::text(format!("local {name}")),
    });
    let hosted = FakeModel::start(|request| match request.user_text().as_str() {
        "outage" => Reply::error(500, "down").header("retry-after", "0"),
        _ => Reply::text(format!("hosted {}", request.model())),
    });
    let mut appliance = Appliance::new(&local);
    let key_file = appliance.secret("key", "hosted-key");
    appliance.settings(json!({"models": {
        "providers": [{"name": "hosted", "protocol": "anthropic", "endpoint": hosted.endpoint(), "api_key_file": key_file}],
        "catalog": [
            {"name": "smart", "provider": "hosted", "model": "large-1", "max_tokens": 77, "fallback": "broken"},
            {"name": "broken", "fallback": "smart"},
        ],
    }}));
    appliance.project("a", "chat: {model: smart}");
    appliance.project("plain", "chat: {model: unlisted}");
    appliance.project("team", "{swarmId: team, chat: {model: unlisted}}");
    appliance.write(
        "swarms/team.md",
        "---\nroles: [{name: lead, model: smart, modelFallback: spare, maxTokens: 55}]\n---\n",
    );
    appliance.start().await;
    let chat = async |project, text| appliance.ctl(&["chat", "-p", project, text]).await;

    chat("plain", "hello")
        .await
        .success()
        .says("local unlisted");
    chat("a", "hello").await.success().says("hosted large-1");
    assert_eq!(last(&hosted).headers["x-api-key"], "hosted-key");
    assert_eq!(last(&hosted).body["max_tokens"], 77);
    chat("a", "outage")
        .await
        .exits(1)
        .says("500 Internal Server Error: down");
    chat("team", "outage").await.success().says("local spare");
    // The last request is the probe that followed the failure.
    let mut requests = hosted.requests();
    requests.retain(|request| request.user_text() == "outage");
    assert_eq!(requests.pop().unwrap().body["max_tokens"], 55);
    assert!(
        local
            .requests()
            .iter()
            .all(|request| request.bearer_key().is_none())
    );
}

#[tokio::test]
async fn a_providers_limit_holds_calls_back_until_it_is_raised_and_holds_up_no_other_provider() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("done").behind(&held));
    let other = FakeModel::echo();
    let models = json!({
        "providers": [{"name": "other", "endpoint": other.endpoint()}],
        "catalog": [{"name": "free", "provider": "other"}],
    });
    let appliance = started(
        &model,
        json!({"chat": {"max_concurrent": 2}, "models": models}),
        json!({}),
    )
    .await;
    appliance.project("b", "chat: {model: free}");
    appliance.reload().await;

    let chats = join_all(["1", "2", "3", "4", "5"].map(|name| say(&appliance, name, "go")));
    let steer = async {
        for (limit, next) in [(2, 4), (4, 4)] {
            model.request(limit - 1).await;
            appliance.ctl(&["chat", "-p", "b", "hello"]).await.success();
            assert_eq!(model.requests().len(), limit);
            change(&appliance, json!({"chat": {"max_concurrent": next}})).await;
        }
        gate.open();
    };
    for said in tokio::join!(chats, steer).0 {
        said.success().says("done");
    }
}

#[tokio::test]
async fn models_and_budgets_that_cannot_work_are_refused_at_validation() {
    let appliance = Appliance::without_model();
    let validate = async || appliance.ctl(&["config", "validate", "../tree"]).await;
    let provider = json!({"name": "hosted", "endpoint": "http://127.0.0.1:1/v1"});
    let priced = json!({"name": "big", "provider": "hosted", "price": {"input": 0.5, "output": 2}, "fallback": "small"});
    appliance.settings(json!({"chat": {"model": "big"}, "models": {
        "providers": [provider],
        "catalog": [priced, {"name": "big", "provider": "hostd"}],
    }}));
    (validate().await.exits(1))
        .says("there is already a model `big`")
        .says("there is no provider `hostd`")
        .says("no provider serves the model `small`");

    appliance.settings(
        json!({"models": {"catalog": [priced, {"name": "small", "provider": "hosted"}]}}),
    );
    appliance.project(
        "a",
        "budget: {daily: {soft_tokens: 10, hard_tokens: 5}, monthly: {hard_cost: 9.5}}",
    );
    (validate().await.exits(1))
        .says("`budget.daily.soft_tokens` is above `budget.daily.hard_tokens`")
        .says("may ask `small`, which has no price");

    appliance.project("a", "budget: {daily: {hard_tokens: 50}, monthly: null}");
    validate().await.success();
}
