//! The server on in-memory streams and a paused clock.

use std::io;

use axum::{
    Extension,
    body::{Body, Bytes},
    extract::Path,
    routing::{get, post},
};
use futures_util::stream;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream, duplex},
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use super::{connections::MIN_AGE_FOR_KEY_EVICTION, streams::STALL_TIMEOUT, *};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const SOCKET_BUFFER_BYTES: usize = 1024;
const DOWNLOAD_BYTES: usize = 20 * SOCKET_BUFFER_BYTES;
const HALF_SENT_HEADERS: &str = "GET /ping HTTP/1.1\r\nhost";
const HALF_SENT_BODY: &str = "POST /echo HTTP/1.1\r\ncontent-length: 5\r\n\r\na";

struct MemoryListener(mpsc::UnboundedReceiver<DuplexStream>);

impl Listener for MemoryListener {
    type Io = DuplexStream;
    type Addr = ();

    async fn accept(&mut self) -> (DuplexStream, ()) {
        (self.0.recv().await.unwrap(), ())
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

struct Fixture {
    backlog: mpsc::UnboundedSender<DuplexStream>,
    stop: CancellationToken,
}

impl Fixture {
    fn start(max_connections: usize) -> Self {
        let wait = async |Extension(connection): Extension<Connection>, Path(key): Path<String>| {
            connection.mark_authenticated(Some(&key));
            sleep(HOUR).await;
            "done"
        };
        let download = async |Extension(connection): Extension<Connection>| {
            connection.mark_authenticated(None);
            "#".repeat(DOWNLOAD_BYTES)
        };
        let events = async || {
            Body::from_stream(stream::once(async {
                sleep(HOUR).await;
                io::Result::Ok("event")
            }))
        };
        let router = Router::new()
            .route("/ping", get(async || "pong"))
            .route("/echo", post(async |body: Bytes| body))
            .route("/wait/{key}", get(wait))
            .route("/download", get(download))
            .route("/events", get(events));
        let (backlog, accepted) = mpsc::unbounded_channel();
        let stop = CancellationToken::new();
        let server = Server::new(router, max_connections);
        tokio::spawn(server.serve(MemoryListener(accepted), stop.clone()));
        Self { backlog, stop }
    }

    async fn connect_and_send(&self, text: &str) -> DuplexStream {
        let (mut client, server) = duplex(SOCKET_BUFFER_BYTES);
        self.backlog.send(server).unwrap();
        client.write_all(text.as_bytes()).await.unwrap();
        client
    }

    async fn send_get(&self, path: &str) -> DuplexStream {
        let request = format!("GET {path} HTTP/1.1\r\nconnection: close\r\n\r\n");
        self.connect_and_send(&request).await
    }

    /// Returns how long a new client waits for its response.
    async fn measure_ping(&self) -> Duration {
        let start = Instant::now();
        let response = read_until_closed(self.send_get("/ping").await).await;
        assert!(response.ends_with("pong"), "{response}");
        start.elapsed()
    }
}

async fn read_until_closed(mut client: DuplexStream) -> String {
    let mut text = String::new();
    let read = timeout(3 * HOUR, client.read_to_string(&mut text)).await;
    read.expect("the server closes the connection").unwrap();
    text
}

#[tokio::test(start_paused = true)]
async fn idle_and_half_sent_connections_close_at_the_header_timeout() {
    let fixture = Fixture::start(8);
    for text in ["", HALF_SENT_HEADERS, "GET /ping HTTP/1.1\r\n\r\n"] {
        let start = Instant::now();
        read_until_closed(fixture.connect_and_send(text).await).await;
        assert_eq!(start.elapsed(), HEADER_TIMEOUT, "{text:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stalled_body_fails_with_the_cause() {
    let fixture = Fixture::start(8);
    let start = Instant::now();
    let response = read_until_closed(fixture.connect_and_send(HALF_SENT_BODY).await).await;
    assert!(response.ends_with("no data for 60s"), "{response}");
    assert_eq!(start.elapsed(), STALL_TIMEOUT);
}

#[tokio::test(start_paused = true)]
async fn a_slow_upload_completes() {
    let fixture = Fixture::start(8);
    let mut client = fixture.connect_and_send(HALF_SENT_BODY).await;
    for byte in *b"bcde" {
        sleep(STALL_TIMEOUT - SECOND).await;
        client.write_u8(byte).await.unwrap();
    }
    assert!(read_until_closed(client).await.ends_with("abcde"));
}

#[tokio::test(start_paused = true)]
async fn a_slow_download_completes_at_the_cap() {
    let fixture = Fixture::start(1);
    let request = "GET /download HTTP/1.1\r\n\r\n";
    let mut client = fixture.connect_and_send(request).await;
    let _queued = fixture.send_get("/ping").await;
    let mut received = Vec::new();
    while client.read_buf(&mut received).await.unwrap() > 0 {
        sleep(STALL_TIMEOUT / 2).await;
    }
    assert!(received.ends_with(&[b'#'; DOWNLOAD_BYTES]));
}

#[tokio::test(start_paused = true)]
async fn a_client_that_stops_reading_loses_its_slot() {
    let fixture = Fixture::start(1);
    let _stalled = fixture.send_get("/download").await;
    assert_eq!(fixture.measure_ping().await, STALL_TIMEOUT);
}

#[tokio::test(start_paused = true)]
async fn long_waits_and_silent_streams_do_not_time_out() {
    let fixture = Fixture::start(8);
    for (path, expected) in [("/wait/a", "done"), ("/events", "event")] {
        let response = read_until_closed(fixture.send_get(path).await).await;
        assert!(response.contains(expected), "{response}");
    }
}

#[tokio::test(start_paused = true)]
async fn unauthenticated_connections_are_evicted_and_authenticated_ones_are_not() {
    for text in ["", HALF_SENT_HEADERS, HALF_SENT_BODY] {
        let fixture = Fixture::start(4);
        let authenticated = fixture.send_get("/wait/a").await;
        let mut stalled = Vec::new();
        for _ in 0..12 {
            stalled.push(fixture.connect_and_send(text).await);
        }
        assert!(fixture.measure_ping().await <= 3 * SECOND, "{text:?}");
        assert!(read_until_closed(authenticated).await.ends_with("done"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_client_waits_while_several_keys_fill_the_server() {
    let fixture = Fixture::start(2);
    let _waits = [
        fixture.send_get("/wait/a").await,
        fixture.send_get("/wait/b").await,
    ];
    assert_eq!(fixture.measure_ping().await, HOUR);
}

#[tokio::test(start_paused = true)]
async fn one_key_cannot_keep_every_slot() {
    let fixture = Fixture::start(2);
    let _waits = [
        fixture.send_get("/wait/a").await,
        fixture.send_get("/wait/a").await,
    ];
    assert!(fixture.measure_ping().await <= MIN_AGE_FOR_KEY_EVICTION + SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_request_in_flight_completes_after_a_stop() {
    let fixture = Fixture::start(8);
    let client = fixture.send_get("/wait/a").await;
    sleep(SECOND).await;
    fixture.stop.cancel();
    assert!(read_until_closed(client).await.ends_with("done"));
}
