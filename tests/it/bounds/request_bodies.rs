//! The memory of request bodies in flight.

use std::fs;

use axum::body::Bytes;
use futures_util::future::join_all;
use reqwest::{StatusCode, header::CONTENT_TYPE};

use super::{connect_and_send, create_write_key};
use crate::harness::*;

const MIB: usize = 1 << 20;
const TASKS: &str = "/api/v1/projects/a/tasks";

struct Fixture {
    appliance: Appliance,
    url: String,
    key: String,
    _model: FakeModel,
}

impl Fixture {
    async fn start() -> Self {
        let model = FakeModel::echo();
        let mut appliance = Appliance::new(&model);
        appliance.project("a", "{}");
        appliance.start().await;
        Self {
            url: appliance.until_resource("listener", "Ready").await,
            key: create_write_key(&appliance, "client").await,
            appliance,
            _model: model,
        }
    }

    async fn post(&self, path: &str, content_type: &str, body: Bytes) -> (StatusCode, String) {
        let request = http_client().post(format!("{}{path}", self.url));
        let request = (request.bearer_auth(&self.key).body(body))
            .header(CONTENT_TYPE, content_type)
            .header("accept", "application/json, text/event-stream");
        let response = request.send().await.unwrap();
        (response.status(), response.text().await.unwrap())
    }

    fn read_peak_memory_mib(&self) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.appliance.pid())).unwrap();
        let (_, rest) = status.split_once("VmHWM:").unwrap();
        let kibibytes: usize = rest.split_whitespace().next().unwrap().parse().unwrap();
        kibibytes >> 10
    }

    /// Sends `count` copies of `body` at once. Returns the growth of the daemon's peak memory.
    async fn measure_growth_mib(&self, path: &str, body: Bytes, count: usize) -> usize {
        let before = self.read_peak_memory_mib();
        let posts = (0..count).map(|_| self.post(path, "application/json", body.clone()));
        for (status, text) in join_all(posts).await {
            assert!(status.is_success(), "{status}: {text}");
        }
        let growth = self.read_peak_memory_mib() - before;
        println!("peak memory grew by {growth} MiB, from {before} MiB");
        growth
    }
}

fn build_task_json(file_bytes: usize) -> Bytes {
    let content = "AAAA".repeat(file_bytes / 3);
    let files = format!(r#"[{{"name": "a.bin", "content": "{content}"}}]"#);
    format!(r#"{{"context": {{"prompt": "hello"}}, "inputArtifacts": {files}}}"#).into()
}

#[tokio::test]
async fn concurrent_json_uploads_use_bounded_memory() {
    let fixture = Fixture::start().await;
    let body = build_task_json(47 * MIB);
    assert!(fixture.measure_growth_mib(TASKS, body, 6).await < 300);
}

#[tokio::test]
async fn a_stalled_upload_delays_no_other() {
    let fixture = Fixture::start().await;
    let partial_request = format!(
        "POST {TASKS} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{}",
        fixture.key,
        64 * MIB,
        " ".repeat(8 * MIB)
    );
    let mut stalled = Vec::new();
    for _ in 0..4 {
        stalled.push(connect_and_send(&fixture.url, &partial_request).await);
    }
    let upload = fixture.post(TASKS, "application/json", build_task_json(MIB));
    assert_eq!(upload.await.0, StatusCode::CREATED);
    for stream in stalled {
        let unanswered = stream.try_read(&mut [0]).unwrap_err();
        assert_eq!(unanswered.kind(), std::io::ErrorKind::WouldBlock);
    }
}

#[tokio::test]
async fn a_multipart_body_without_a_boundary_is_not_buffered() {
    let fixture = Fixture::start().await;
    let body = Bytes::from(vec![b'a'; MIB + MIB / 8]);
    let (status, text) = (fixture.post(TASKS, "multipart/form-data; boundary=b", body)).await;
    assert_eq!(status, StatusCode::BAD_REQUEST);
    assert!(text.contains("has no boundary"), "{text}");
}

#[tokio::test]
async fn an_mcp_request_of_very_many_values_is_refused_before_parsing() {
    let fixture = Fixture::start().await;
    let parameters = serde_json::json!({"list": vec![0; 100_000]});
    let ping =
        serde_json::json!({"jsonrpc": "2.0", "id": 1, "method": "ping", "params": parameters});
    let (status, text) = (fixture.post("/mcp", "application/json", ping.to_string().into())).await;
    assert_eq!(status, StatusCode::PAYLOAD_TOO_LARGE, "{text}");
}
