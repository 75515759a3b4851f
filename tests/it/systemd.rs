//! The daemon as a service: notifications, signals, the journal and the lock.

use std::{os::unix::net::UnixStream, path::PathBuf, process::Command};

use tokio::net::UnixDatagram;

use crate::harness::*;

/// Stands where systemd's notification socket, or the journal's, would.
pub struct Datagrams {
    pub path: PathBuf,
    socket: UnixDatagram,
}

impl Datagrams {
    pub fn beside(appliance: &Appliance) -> Self {
        let path = appliance.root().join("datagrams");
        let socket = UnixDatagram::bind(&path).unwrap();
        Self { path, socket }
    }

    /// Passes over those that do not hold `part`.
    pub async fn next_with(&self, part: &str) -> String {
        let mut buffer = vec![0; 1 << 16];
        within(part, async {
            loop {
                let length = self.socket.recv(&mut buffer).await.unwrap();
                let text = String::from_utf8_lossy(&buffer[..length]);
                if text.contains(part) {
                    return text.into_owned();
                }
            }
        })
        .await
    }
}

#[tokio::test]
async fn systemd_hears_of_readiness_reloads_the_watchdog_and_the_stop() {
    let mut appliance = Appliance::without_model();
    let systemd = Datagrams::beside(&appliance);
    appliance.env("NOTIFY_SOCKET", &systemd.path);
    appliance.env("WATCHDOG_USEC", "2000000");
    let daemon = appliance.daemon_command();
    let mut service = Command::new("sh");
    service.args(["-c", r#"WATCHDOG_PID=$$ exec "$@""#, "sh"]);
    appliance.start_command(wrap(service, &daemon)).await;
    systemd.next_with("READY=1").await;
    UnixStream::connect(appliance.socket()).unwrap();
    systemd.next_with("WATCHDOG=1").await;
    systemd.next_with("WATCHDOG=1").await;

    appliance.project("a", "colour: red");
    systemd
        .next_with("STATUS=generation 1; the newest tree was refused")
        .await;
    appliance.signal(Signal::HUP);
    let reloading = systemd.next_with("RELOADING=1").await;
    assert!(reloading.contains("MONOTONIC_USEC="));
    systemd.next_with("READY=1").await;

    let (status, _) = tokio::join!(appliance.stop(), systemd.next_with("STOPPING=1"));
    assert!(status.success());
}

#[tokio::test]
async fn a_stop_lets_the_turn_in_hand_be_answered() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |_| Reply::text("last words").behind(&held));
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("parting_bot");
    let mut appliance = Appliance::new(&model);
    let systemd = Datagrams::beside(&appliance);
    appliance.env("NOTIFY_SOCKET", &systemd.path);
    appliance.connect("a", &bot, &[42]);
    appliance.start().await;
    bot.say(42, "hello");
    model.request(0).await;

    let release = async {
        systemd.next_with("STOPPING=1").await;
        gate.open();
    };
    assert!(tokio::join!(appliance.stop(), release).0.success());
    assert_eq!(bot.texts(42), ["last words"]);
    assert!(!appliance.socket().exists());
}

#[tokio::test]
async fn a_second_daemon_on_the_same_state_is_refused_and_harms_nothing() {
    let mut appliance = Appliance::without_model();
    appliance.start().await;
    let second = run(appliance.daemon_command()).await;
    second.exits(1).says("another vornik is already running");
    appliance.ctl(&["status"]).await.success();
    appliance.kill().await;
    appliance.start().await;
}

#[tokio::test]
async fn the_journal_gets_fields_and_none_that_is_empty() {
    let mut appliance = Appliance::without_model();
    let journal = Datagrams::beside(&appliance);
    // The journal's address is fixed, so the daemon gets a /run/systemd of its own.
    let script = r#"set -e
        mount -t tmpfs none /run
        mkdir -p /run/systemd/journal
        ln -s "$0" /run/systemd/journal/socket
        JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) PATH= exec "$@""#;
    let mut service = Command::new("unshare");
    service.args(["--map-root-user", "--mount", "sh", "-c", script]);
    service.arg(&journal.path);
    let service = wrap(service, &appliance.daemon_command());
    appliance.start_command(service).await;

    let entry = journal.next_with("Generation 1 is live.").await;
    for field in ["PRIORITY=5", "SYSLOG_IDENTIFIER", "vornik", "GENERATION"] {
        assert!(entry.contains(field), "no {field} in {entry:?}");
    }
    assert!(!entry.contains("COMMIT"), "{entry:?}");
    let entry = journal.next_with("listener is Ready").await;
    assert!(entry.contains("RESOURCE"), "{entry:?}");
    drop(journal);
    assert_eq!(appliance.log(), "");
}
