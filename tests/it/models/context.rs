//! Threads that are too long for the model, or that it refuses.

use std::{fs, sync::Arc};

use serde_json::json;

use super::{PROTOCOLS, change, last, say, started};
use crate::harness::{Appliance, FakeModel, Gate, Reply, Request, run};

fn wants_notes(request: &Request) -> bool {
    request.system().starts_with("You keep the notes")
}

/// Keeps every `fact-…` word, as a good summary would.
fn notes(request: &Request) -> Reply {
    let text = request.user_text();
    let facts = text
        .split_whitespace()
        .filter(|word| word.starts_with("fact-"));
    Reply::text(format!("NOTES {}", Vec::from_iter(facts).join(" ")))
}

fn thread_text(request: &Request) -> String {
    let thread = request
        .messages()
        .iter()
        .filter(|message| message["role"] != "system");
    json!(Vec::from_iter(thread)).to_string()
}

fn overflow() -> Reply {
    Reply::error_body(
        400,
        json!({"error": {"code": "context_length_exceeded", "message": "too long"}}),
    )
}

async fn say_all(appliance: &Appliance, lines: impl Iterator<Item = String>) {
    let script = appliance.root().join("lines");
    fs::write(&script, Vec::from_iter(lines).join("\n")).unwrap();
    let mut command = appliance.ctl_command(&["chat", "-p", "a", "-c", "c"]);
    command.stdin(fs::File::open(script).unwrap());
    run(command).await.success();
}

#[tokio::test]
async fn a_long_conversation_is_summarised_once_keeps_its_facts_and_stays_small() {
    let model = FakeModel::start(|request| match wants_notes(request) {
        true => notes(request),
        false if request.tool_results().is_empty() && request.index % 7 == 0 => {
            Reply::call("current_time", "{}")
        }
        false => Reply::text("ok"),
    });
    let mut appliance = started(&model, json!({}), json!({})).await;
    say(&appliance, "c", "Remember fact-one").await.success();
    say_all(&appliance, (0..120).map(|number| format!("line {number}."))).await;
    appliance.restart().await;
    say(&appliance, "c", "And?").await.success();

    let (summaries, turns): (Vec<Arc<Request>>, Vec<_>) = model
        .requests()
        .into_iter()
        .partition(|request| wants_notes(request));
    assert!(turns.last().unwrap().texts("user")[0].contains("NOTES fact-one"));
    assert!(turns.iter().all(|request| request.messages().len() < 250));
    let summarised: String = summaries
        .iter()
        .map(|request| request.user_text())
        .collect();
    assert!((0..50).all(|number| summarised.matches(&format!("line {number}.")).count() == 1));
    assert!(
        !appliance.log().contains("asking again"),
        "a request was refused"
    );
}

#[tokio::test]
async fn no_reply_waits_for_a_summary_while_the_history_still_fits() {
    let model = FakeModel::start(|request| match wants_notes(request) {
        true => notes(request).behind(&Gate::default()),
        false => Reply::text("ok"),
    });
    let appliance = started(&model, json!({"chat": {"max_history": "1KiB"}}), json!({})).await;
    say_all(&appliance, (0..8).map(|_| "word ".repeat(100))).await;
    model.request_where(wants_notes).await;
    say(&appliance, "c", "more").await.success();
    assert_eq!(last(&model).texts("user").len(), 9);
    assert_eq!(
        model
            .requests()
            .iter()
            .filter(|request| wants_notes(request))
            .count(),
        1
    );
}

/// Writes a large file and reads it, again and again, with room for `limit` bytes of thread.
fn busy_model(limit: usize) -> FakeModel {
    let rounds = std::sync::atomic::AtomicUsize::new(0);
    FakeModel::start(move |request| {
        if thread_text(request).len() > limit {
            return overflow();
        }
        if wants_notes(request) {
            return notes(request);
        }
        let reply = match rounds.fetch_add(1, std::sync::atomic::Ordering::SeqCst) % 25 {
            24 => Reply::text("finished"),
            0 => Reply::call(
                "file_write",
                json!({"path": "big.txt", "content": "line of text\n".repeat(3000)}),
            ),
            even if even % 2 == 0 => Reply::call(
                "file_write",
                json!({"path": "n.txt", "content": "note ".repeat(600)}),
            ),
            _ => Reply::call("file_read", json!({"path": "big.txt"}))
                .and_call("file_read", json!({"path": "big.txt"})),
        };
        reply.thinking("next")
    })
}

#[tokio::test]
async fn an_overflow_within_one_turn_or_step_is_recovered_from_with_the_question_kept() {
    let model = busy_model(20_000);
    let appliance = started(&model, json!({}), json!({})).await;
    for protocol in PROTOCOLS {
        change(&appliance, json!({"chat": {"provider": protocol}})).await;
        say(&appliance, protocol, "Do the long job.")
            .await
            .success()
            .says("finished");
        assert!(last(&model).user_text().starts_with("Do the long job."));
    }
    let submit = [
        "task",
        "submit",
        "-p",
        "a",
        "--prompt",
        "Do the long step.",
        "--wait",
    ];
    appliance.ctl(&submit).await.success();
    assert!(last(&model).user_text().contains("Do the long step."));
    assert!(
        appliance
            .log()
            .contains("too long for the model; asking again")
    );
    assert!(
        !appliance.log().contains("was refused"),
        "a call was parted from its result"
    );
}

#[tokio::test]
async fn a_declared_window_is_never_overrun_and_old_results_give_way_to_new_ones() {
    let model = busy_model(16_384 * 3);
    let catalog = json!([{"name": "fake", "context_window": 16_384}]);
    let appliance = started(&model, json!({"models": {"catalog": catalog}}), json!({})).await;
    say(&appliance, "c", "Do the long job.")
        .await
        .success()
        .says("finished");
    assert!(!appliance.log().contains("asking again"));
    // Which request shows it depends on where the summaries fall.
    let favours_the_new = |results: Vec<String>| {
        let cut = results
            .iter()
            .filter(|result| result.contains("left out for lack of room"));
        let sizes: Vec<usize> = cut.map(String::len).collect();
        matches!(sizes[..], [oldest, .., newest] if oldest <= 400 && newest > 4000)
    };
    assert!(
        model
            .requests()
            .iter()
            .any(|request| favours_the_new(request.texts("tool")))
    );
}

#[tokio::test]
async fn a_message_that_is_too_long_or_refused_fails_alone_and_the_history_survives() {
    let model = FakeModel::start(|request| match thread_text(request) {
        text if text.len() > 10_000 => overflow(),
        text if text.contains("poison") => Reply::error(400, "content policy"),
        _ if wants_notes(request) => notes(request),
        _ => Reply::text("ok"),
    });
    let appliance = started(&model, json!({}), json!({})).await;
    say(&appliance, "c", "Remember fact-one").await.success();
    for (text, cause) in [
        ("poison".into(), "content policy"),
        ("long ".repeat(4000), "too long"),
    ] {
        say(&appliance, "c", &text).await.exits(1).says(cause);
        say(&appliance, "c", "Still there?").await.success();
        let calls = model.requests().len();
        say(&appliance, "c", "And now?").await.success();
        assert_eq!(
            model.requests().len(),
            calls + 1,
            "the recovery was not kept"
        );
        assert!(thread_text(&last(&model)).contains("fact-one"));
    }
}

#[tokio::test]
async fn a_history_that_the_provider_comes_to_refuse_is_cut_down_until_it_is_accepted() {
    let model = FakeModel::start(|request| {
        let (text, body) = (thread_text(request), request.body["messages"].to_string());
        let is_refused = match request.model() {
            "no-calls" => body.contains("tool_calls"),
            "no-facts" => text.contains("fact-"),
            name => name == "nothing",
        };
        match request.user_text().as_str() {
            _ if is_refused => Reply::error(400, "not like that"),
            _ if wants_notes(request) => notes(request),
            "Remember fact-one" if request.tool_results().is_empty() => {
                Reply::call("current_time", "{}")
            }
            _ => Reply::text("ok"),
        }
    });
    let appliance = started(&model, json!({}), json!({})).await;
    say(&appliance, "c", "Remember fact-one").await.success();
    change(&appliance, json!({"chat": {"model": "nothing"}})).await;
    say(&appliance, "c", "Hello?")
        .await
        .exits(1)
        .says("not like that");

    for (name, keeps_facts) in [("no-calls", true), ("no-facts", false)] {
        change(&appliance, json!({"chat": {"model": name}})).await;
        say(&appliance, "c", "Still there?").await.success();
        let calls = model.requests().len();
        say(&appliance, "c", "And now?").await.success();
        assert_eq!(
            model.requests().len(),
            calls + 1,
            "{name}: the recovery was not kept"
        );
        assert_eq!(
            thread_text(&last(&model)).contains("fact-one"),
            keeps_facts,
            "{name}"
        );
    }
}

#[tokio::test]
async fn reasoning_that_a_server_will_not_take_back_is_left_out() {
    let model = FakeModel::start(|request| match request.tool_results().len() {
        _ if request.body.to_string().contains("reasoning_content") => {
            Reply::error(400, "unknown field")
        }
        0 => Reply::call("current_time", "{}").thinking("hm"),
        _ => Reply::text("ok"),
    });
    let appliance = started(&model, json!({}), json!({})).await;
    say(&appliance, "c", "What time is it?")
        .await
        .success()
        .says("ok");
}

#[tokio::test]
async fn a_history_that_crashes_the_server_is_suspected_after_two_failed_turns() {
    let model = FakeModel::start(|request| match thread_text(request).contains("gravel") {
        true => Reply::error(500, "internal error").header("retry-after", "0"),
        false => Reply::text("ok"),
    });
    let appliance = started(&model, json!({}), json!({})).await;
    for (text, status) in [
        ("Remember fact-one", 0),
        ("gravel", 1),
        ("Hello?", 1),
        ("Hello?", 0),
    ] {
        say(&appliance, "c", text).await.exits(status);
    }
    assert!(thread_text(&last(&model)).contains("fact-one"));
}
