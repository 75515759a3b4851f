//! Idle and half-sent connections to the listener. The timeouts are tested in `src/http/server`.

use std::time::Duration;

use super::{connect_and_send, create_write_key, start_with_file_limit};
use crate::harness::*;

const UNFINISHED_REQUESTS: [&str; 3] = [
    "",
    "GET /readyz HTTP/1.1\r\nhost",
    "POST /slack/a HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\n{",
];

#[tokio::test]
async fn stalled_connections_without_a_key_stop_neither_chat_nor_the_api() {
    let model = FakeModel::echo();
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("assistant_bot");
    let mut appliance = Appliance::new(&model);
    appliance.connect("a", &bot, &[42]);
    start_with_file_limit(&mut appliance, 1024, 1024).await;
    let url = appliance.until_resource("listener", "Ready").await;
    let key = create_write_key(&appliance, "client").await;
    let send_get = async |path: &str| {
        let request = http_client().get(format!("{url}{path}")).bearer_auth(&key);
        let response = request.timeout(Duration::from_secs(60)).send().await;
        response.unwrap().error_for_status().unwrap()
    };
    let mut events = send_get("/api/v1/events").await;

    let mut stalled = Vec::new();
    for text in UNFINISHED_REQUESTS.iter().cycle().take(1100) {
        stalled.push(connect_and_send(&url, text).await);
    }
    bot.say(42, "hello");
    send_get("/readyz").await;
    send_get("/api/v1/tasks").await;
    bot.text_containing(42, "echo: hello").await;

    // The event stream is the oldest connection, and is still open.
    let submit = ["task", "submit", "-p", "a", "--prompt", "hello"];
    appliance.ctl(&submit).await.success();
    let mut received = String::new();
    while !received.contains("event: task") {
        let chunk = events.chunk().await.unwrap().expect("the stream is open");
        received += &String::from_utf8_lossy(&chunk);
    }
}
