//! Downloads, paging and event streams.

use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use reqwest::Method;
use serde_json::{Value, json};

use super::stocked::{PAGE, Stocked, text};
use crate::harness::*;

#[tokio::test]
async fn a_file_is_served_in_ranges_and_can_run_no_script() {
    let stocked = Stocked::start().await;
    let fetch = async |method, id: &str, query: &str, headers: &[(&str, &str)]| {
        let path = format!("/api/v1/projects/a/artifacts/{id}/content{query}");
        let mut request = stocked.request(&stocked.admin, method, &path);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        (status, headers, response.text().await.unwrap())
    };
    let (page, size) = (&stocked.output, PAGE.len());
    let (status, headers, body) = fetch(Method::HEAD, page, "", &[]).await;
    assert_eq!((status, body.as_str()), (200, ""));
    assert_eq!(headers["content-length"], size.to_string());
    let tag = headers["etag"].to_str().unwrap();

    for (asked, expected, content) in [
        (&[("range", "bytes=1-6")][..], 206, "script"),
        (&[("range", "bytes=-7")], 206, "script>"),
        (&[("range", "bytes=-999")], 206, PAGE),
        (
            &[("range", "bytes=2-18446744073709551615")],
            206,
            &PAGE[2..],
        ),
        (&[("range", "bytes=3-"), ("if-range", tag)], 206, &PAGE[3..]),
        (&[("range", "bytes=3-"), ("if-range", "\"old\"")], 200, PAGE),
        (&[("range", "bytes=0-1,4-5")], 200, PAGE),
        (&[("range", "bytes=5-2")], 200, PAGE),
        (&[("if-none-match", tag)], 304, ""),
    ] {
        let (status, _, body) = fetch(Method::GET, page, "", asked).await;
        assert_eq!((status, body.as_str()), (expected, content), "{asked:?}");
    }
    for (range, expected, part) in [("bytes=1-6", 206, "1-6"), ("bytes=99-", 416, "*")] {
        let (status, headers, _) = fetch(Method::GET, page, "", &[("range", range)]).await;
        assert_eq!(status, expected);
        assert_eq!(headers["content-range"], format!("bytes {part}/{size}"));
    }

    let names = ["é\"; x=\r\n.svg", "a.html", "a.js", "a.zip", "a.pdf"];
    let files = names.map(|name| json!({"name": name, "content": "eA=="}));
    let task = json!({"context": {"prompt": "x"}, "inputArtifacts": files});
    let submit = stocked.request(&stocked.admin, Method::POST, "/api/v1/projects/a/tasks");
    let task: Value = submit
        .json(&task)
        .send()
        .await
        .unwrap()
        .json()
        .await
        .unwrap();
    let expected = [
        (
            "image/svg+xml",
            "inline; filename=\"_-_ x_.svg\"; filename*=UTF-8''%C3%A9-%3B%20x%3D.svg",
        ),
        ("text/plain; charset=utf-8", "inline;"),
        ("text/plain; charset=utf-8", "inline;"),
        ("application/zip", "attachment;"),
        ("application/pdf", "inline;"),
    ];
    for (place, (kind, disposition)) in expected.into_iter().enumerate() {
        let id = text(&task["inputArtifactIDs"][place]);
        let (_, headers, _) = fetch(Method::GET, &id, "?inline=true", &[]).await;
        let header = |name: &str| headers[name].to_str().unwrap();
        assert_eq!(header("content-type"), kind);
        assert_eq!(header("x-content-type-options"), "nosniff");
        assert!(
            header("content-disposition").starts_with(disposition),
            "{headers:?}"
        );
        let is_sandboxed = header("content-security-policy").starts_with("sandbox;");
        assert_eq!(is_sandboxed, kind != "application/pdf");
    }
}

#[tokio::test]
async fn a_list_read_one_at_a_time_is_the_whole_list() {
    let stocked = Stocked::start().await;
    let schedule = |name| json!({"name": name, "cron": "0 0 29 2 *", "prompt": "x"});
    (stocked.appliance).project("b", json!({"schedules": [schedule("c"), schedule("d")]}));
    stocked.appliance.reload().await;
    let lists = [
        "/tasks",
        "/audit",
        "/keys",
        "/schedules",
        "/config/generations",
        "/projects/a/artifacts",
    ];
    for list in lists {
        let (mut items, mut before) = (Vec::new(), String::new());
        loop {
            let page = stocked.get(&format!("{list}?limit=1{before}")).await;
            assert_eq!(page["items"].as_array().unwrap().len(), 1, "{list}");
            items.push(page["items"][0].clone());
            match page["next"].as_i64() {
                Some(next) => before = format!("&before={next}"),
                None => break,
            }
        }
        assert!(items.len() > 1, "{list}");
        assert_eq!(stocked.get(list).await["items"], json!(items), "{list}");
    }
}

#[tokio::test]
async fn events_tell_of_a_keys_own_tasks_and_of_generations_until_it_is_revoked() {
    let stocked = Stocked::start().await;
    let appliance = &stocked.appliance;
    let open = async |project: &str, path: &str| {
        let key = appliance
            .ctl_json(&["key", "create", "k", "-p", project])
            .await;
        let request = stocked.request(&text(&key["key"]), Method::GET, path);
        let response = request.send().await.unwrap().error_for_status().unwrap();
        (text(&key["id"]), response.bytes_stream().eventsource())
    };
    let (key, mut events) = open("b", "/api/v1/events").await;
    let mut next = async || {
        let event = within("an event", events.next()).await?.unwrap();
        let data: Value = event.data.parse().unwrap();
        assert_eq!(data["type"], event.event);
        Some(data)
    };
    assert_eq!(
        next().await,
        Some(json!({"type": "generation", "number": 1}))
    );

    stocked.submit("a", "Not for b").await;
    let own = stocked.submit("b", "For b").await;
    loop {
        let event = next().await.unwrap();
        assert_eq!(event["task_id"], own);
        if event["status"] == "COMPLETED" {
            break;
        }
    }
    appliance.project("c", "{}");
    appliance.reload().await;
    assert_eq!(
        next().await,
        Some(json!({"type": "generation", "number": 2}))
    );

    let path = format!("/api/v1/tasks/{}/events", stocked.waiting_task);
    let (other_key, progress) = open("a", &path).await;
    for key in [key, other_key] {
        appliance.ctl(&["key", "revoke", &key]).await.success();
    }
    assert_eq!(next().await, None);
    within("the task's stream to end", progress.count()).await;
}
