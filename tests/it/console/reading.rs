use serde_json::json;

use super::*;

#[tokio::test]
async fn markdown_history_and_spend_are_read_as_the_pages_need_them() {
    let model = FakeModel::echo();
    let (appliance, base) = started(&model).await;
    let (_, key) = new_key(&appliance, &["--access", "write"]).await;
    let with = |route: &str| request(&base, route).bearer_auth(&key);
    let render = |text: &str| with("POST markdown").json(&json!({"text": text}));

    let hostile = "**b** <img src=x onerror=f()> [j](javascript:f()) [r](/api/v1/keys) ![p](https://p.test/i) ![c](c.png)";
    let html = answer(render(hostile)).await["html"]
        .as_str()
        .unwrap()
        .to_owned();
    for kept in [
        "<strong>b</strong>",
        "&lt;img src=x",
        "href=\"https://p.test/i\"",
        "title=\"c.png\"",
    ] {
        assert!(html.contains(kept), "{kept} in {html}");
    }
    for gone in ["javascript:", "/api/v1", "src=\""] {
        assert!(!html.contains(gone), "{gone} in {html}");
    }
    assert_eq!(status(render(&">".repeat(10_000))).await, 413);
    assert_eq!(status(render(&"a".repeat(600_000))).await, 413);

    for text in ["one", "two", "three"] {
        appliance
            .ctl(&["chat", "-p", "a", "-c", "talk", text])
            .await
            .success();
    }
    let (mut texts, mut before) = (Vec::new(), json!(i64::MAX));
    while !before.is_null() {
        let page = answer(with(&format!(
            "GET projects/a/chats/talk/messages?limit=2&before={before}"
        )))
        .await;
        texts.extend(
            page["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["text"].clone()),
        );
        before = page["next"].clone();
    }
    assert_eq!(
        texts,
        [
            "echo: three",
            "three",
            "echo: two",
            "two",
            "echo: one",
            "one"
        ]
    );
    assert_eq!(
        answer(with("GET projects/a/chats?prefix=ta")).await["items"][0]["opening"],
        "one"
    );
    assert_eq!(
        answer(with("GET projects/a/chats?prefix=x")).await["items"],
        json!([])
    );

    let days = answer(with("GET usage/days?since=2020-01-01")).await;
    let calls = days
        .as_array()
        .unwrap()
        .iter()
        .map(|day| day["calls"].as_i64().unwrap());
    assert_eq!(calls.sum::<i64>(), 3);
}
