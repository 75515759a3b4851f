//! What goes to each kind of provider, and what is made of its streams.

use serde_json::{Value, json};
use tokio::sync::watch;
use vornik::{
    artifact::Blobs,
    config::{self, Files, Generation, Live, Trust},
    model::{self, Image, Message, Models, Payer},
    store::Store,
};

use super::{PROTOCOLS, asked, change, last, say, started};
use crate::harness::{Appliance, FakeModel, FakeTelegram, Gate, Reply, Request, within};

/// Thinks, calls two tools, thinks again and answers.
fn thinker(request: &Request) -> Reply {
    let thought = format!("thought {}.", request.index);
    match request.tool_results().len() {
        0 => (Reply::text("Looking.").thinking(&thought))
            .and_call("current_time", "{}")
            .and_call("file_list", json!({"path": "."})),
        count => Reply::text(format!("{count} results")).thinking(&thought),
    }
}

fn thoughts(request: &Request) -> Vec<usize> {
    let body = request.body.to_string();
    Vec::from_iter((0..request.index).filter(|index| body.contains(&format!("thought {index}."))))
}

#[tokio::test]
async fn reasoning_goes_back_unchanged_to_the_model_that_wrote_it_and_to_no_other() {
    let model = FakeModel::start(thinker);
    let mut appliance = started(&model, json!({}), json!({})).await;
    for (number, protocol) in PROTOCOLS.into_iter().enumerate() {
        change(&appliance, json!({"chat": {"provider": protocol}})).await;
        assert_eq!(
            say(&appliance, "c", "first").await.success().stdout,
            "2 results\n"
        );
        appliance.restart().await;
        say(&appliance, "c", "second").await.success();
        let first = number * 4;
        assert_eq!(
            thoughts(&last(&model)),
            [first, first + 1, first + 2],
            "{protocol}"
        );
    }
    let blocks = &last(&model).body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .nth(1)
        .unwrap()["content"]
        .clone();
    let kinds = Vec::from_iter(
        blocks
            .as_array()
            .unwrap()
            .iter()
            .map(|block| &block["type"]),
    );
    assert_eq!(
        kinds,
        [
            "thinking",
            "redacted_thinking",
            "text",
            "tool_use",
            "tool_use"
        ]
    );

    change(&appliance, json!({"chat": {"model": "another"}})).await;
    say(&appliance, "c", "third").await.success();
    assert_eq!(thoughts(&last(&model)), [12]);
    assert_eq!(model.requests().len(), 14, "a request was refused");
}

#[tokio::test]
async fn anthropic_gets_a_stable_cached_prefix_and_no_thinking_from_before_it_changed() {
    let model = FakeModel::start(thinker);
    let catalog = json!([{"name": "fake", "reasoning_effort": "high"}]);
    let settings = json!({"chat": {"provider": "anthropic"}, "models": {"catalog": catalog}});
    let appliance = started(&model, settings, json!({})).await;
    say(&appliance, "c", "one").await.success();
    say(&appliance, "c", "two").await.success();

    let mark = r#","cache_control":{"type":"ephemeral"}"#;
    let mut earlier = String::new();
    for request in model.requests() {
        let body = &request.body;
        let prefix = json!([body["tools"], body["system"], body["messages"]]).to_string();
        assert_eq!(prefix.matches(mark).count(), 2);
        assert!(prefix.replace(mark, "").starts_with(&earlier));
        earlier = prefix.replace(mark, "").trim_end_matches(']').into();
        assert_eq!(
            json!([body["thinking"], body["output_config"]]),
            json!([{"type": "adaptive"}, {"effort": "high"}])
        );
    }

    for edit in [
        "chat: {system_prefix: Be brief.}",
        "permissions: {deniedTools: [file_edit]}",
    ] {
        appliance.project("a", edit);
        appliance.reload().await;
        let first = model.requests().len();
        say(&appliance, "c", "three").await.success();
        say(&appliance, "c", "four").await.success();
        assert_eq!(
            thoughts(&last(&model)),
            [first, first + 1, first + 2],
            "{edit}"
        );
    }
    assert_eq!(model.requests().len(), 12, "a request was refused");
}

#[tokio::test]
async fn arguments_that_are_empty_or_not_json_get_a_tool_error_and_later_turns_work() {
    let model = FakeModel::start(|request| {
        match (request.user_text().as_str(), &request.tool_results()[..]) {
            ("call", []) => (Reply::call("file_read", "").thinking("hm"))
                .and_call("file_read", "{\"path\": ")
                .and_call("no such tool!", "[1]"),
            ("silence", _) => Reply::text(""),
            (_, results) => {
                let errors = results
                    .iter()
                    .filter(|result| result.json()["error"].is_string());
                Reply::text(format!("{} errors", errors.count()))
            }
        }
    });
    let appliance = started(&model, json!({}), json!({})).await;
    for protocol in PROTOCOLS {
        change(&appliance, json!({"chat": {"provider": protocol}})).await;
        say(&appliance, "c", "call")
            .await
            .success()
            .says("3 errors");
        say(&appliance, "c", "silence").await.success();
        say(&appliance, "c", "later")
            .await
            .success()
            .says("0 errors");
    }
    assert_eq!(model.requests().len(), 12, "a request was refused");
    assert_eq!(
        last(&model)
            .body
            .to_string()
            .matches(r#""is_error":true"#)
            .count(),
        9
    );
}

#[tokio::test]
async fn parallel_calls_at_index_zero_stay_separate_and_their_ids_suit_the_next_provider() {
    let call = |id: &str, path: &str| {
        let function = json!({"name": "file_write", "arguments": json!({"path": path, "content": "x"}).to_string()});
        json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "id": id, "function": function}]}}]})
    };
    let model = FakeModel::start(move |request| match request.tool_results().len() {
        0 if request.user_text() == "write" => Reply::events([
            call("functions.file_write:0", "one.txt"),
            call("functions.file_write:1", "two.txt"),
            json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
        ]),
        _ => Reply::text("ok"),
    });
    let appliance = started(&model, json!({}), json!({})).await;
    for _ in 0..2 {
        say(&appliance, "c", "write").await.success();
        let results = last(&model).tool_results();
        assert!(
            results[0].content.contains("one.txt") && results[1].content.contains("two.txt"),
            "{results:?}"
        );
    }
    change(&appliance, json!({"chat": {"provider": "anthropic"}})).await;
    say(&appliance, "c", "thanks").await.success();
    assert_eq!(model.requests().len(), 5, "a request was refused");
}

#[tokio::test]
async fn calls_that_a_timeout_left_open_are_given_error_results() {
    // Each call waits for most of the time that is left, so the turn ends before the last one.
    let wait = json!({"prompt": "endless", "await_completion": true});
    let model = FakeModel::start(move |request| match request.user_text().as_str() {
        "wait" => (0..60).fold(Reply::text(""), |reply, _| {
            reply.and_call("create_task", &wait)
        }),
        "next" => Reply::text("fine"),
        _ => Reply::text("never").behind(&Gate::default()),
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("a_bot");
    let mut appliance = Appliance::new(&model);
    appliance.settings(json!({"chat": {"provider": "anthropic", "turn_timeout": "5s"}}));
    appliance.connect("a", &bot, &[7]);
    appliance.start().await;
    bot.say(7, "wait");
    bot.text_containing(7, "chat.turn_timeout").await;
    change(&appliance, json!({"chat": {"turn_timeout": null}})).await;
    bot.say(7, "next");
    bot.text_containing(7, "fine").await;
    let next = model
        .request_where(|request| request.user_text() == "next")
        .await;
    assert!(next.texts("tool")[59].contains("the turn ended before this call did"));
    assert_eq!(asked(&model, "next"), 1, "the history was refused");
}

/// The daemon's own way to a model, over an appliance's tree.
async fn models_of(appliance: &Appliance) -> (Models, Blobs) {
    crate::harness::http_client();
    let files = Files::read(&appliance.tree(), false).unwrap();
    let tree = config::load(&files, &Trust::Local).unwrap().tree;
    let (_, live) = Live::new(Generation { number: 1, tree });
    let store = Store::open(&appliance.work()).await.unwrap();
    let blobs = Blobs::new(appliance.work());
    (Models::new(store, live, blobs.clone()), blobs)
}

#[tokio::test]
async fn an_image_reaches_only_a_model_that_is_declared_to_see() {
    let model = FakeModel::echo();
    let appliance = Appliance::new(&model);
    for protocol in PROTOCOLS {
        let catalog = json!([{"name": "seeing", "vision": true}]);
        appliance.settings(json!({"chat": {"provider": protocol}, "models": {"catalog": catalog}}));
        let (models, blobs) = models_of(&appliance).await;
        let stored = blobs.put("a", &b"picture"[..]).await.unwrap().key;
        let images = [stored, "a/gone".into()].map(|blob| Image {
            blob,
            media_type: "image/png".into(),
        });
        let messages = &[Message::User {
            text: "Look.".into(),
            images: images.into(),
        }];
        for (name, unseen) in [("seeing", 1), ("blind", 2)] {
            let request = model::Request {
                model: Some(name),
                messages,
                ..Default::default()
            };
            let reply = models.ask(Payer::default(), request).await.unwrap();
            assert!(
                reply.text.ends_with(&format!("cannot see: {unseen}]")),
                "{protocol}: {reply:?}"
            );
            let body: &Value = &last(&model).body;
            assert_eq!(
                body.to_string().contains("cGljdHVyZQ=="),
                name == "seeing",
                "{protocol}"
            );
        }
    }
}

#[tokio::test]
async fn a_watcher_sees_the_text_grow_and_start_afresh_after_a_failure() {
    for protocol in PROTOCOLS {
        let gate = Gate::default();
        let held = gate.clone();
        let model = FakeModel::start(move |request| match request.index {
            0 => Reply::text("a false start").cut_midway(),
            _ => Reply::text(
                "<think>x</think>The answer comes in three parts, each of them quite long.",
            )
            .pause_midway(&held),
        });
        let appliance = Appliance::new(&model);
        appliance.settings(json!({"chat": {"provider": protocol}}));
        let (models, _) = models_of(&appliance).await;
        let (draft, mut shown) = watch::channel(String::new());
        let messages = &[Message::user("Go.")];
        let request = model::Request {
            messages,
            draft: Some(&draft),
            ..Default::default()
        };
        let watcher = async {
            let part = shown
                .wait_for(|text| text.starts_with("The"))
                .await
                .unwrap()
                .clone();
            gate.open();
            part
        };
        let both = async { tokio::join!(models.ask(Payer::default(), request), watcher) };
        let (reply, part) = within("the reply", both).await;
        assert_eq!(reply.unwrap().answer(), *shown.borrow());
        assert!(part.len() < shown.borrow().len(), "{protocol}: {part}");
    }
}
