//! Logins, TLS, the place in the mailbox, and servers that go away.

use std::net::TcpListener;

use serde_json::json;

use super::{Office, PAT};
use crate::harness::{Draft, FakeModel, PASSWORD};

async fn assert_answers(office: &Office, text: &str) {
    let mail = Draft::new(PAT, "", text);
    office.mail.send(&mail).await;
    office.mail.reply_to(&mail).await;
}

#[tokio::test]
async fn old_mail_is_never_answered_and_new_mail_once() {
    let mut office = Office::new(FakeModel::echo()).await;
    // Only IDLE can bring the mail in time.
    office
        .appliance
        .project("assistant", "email: {imap_poll_interval: 1h}");
    office
        .mail
        .send(&Draft::new(PAT, "", "before the first connection"))
        .await;
    office.start().await;
    let twice = Draft::new(PAT, "", "delivered twice");
    office.mail.send(&twice).await;
    office.mail.send(&twice).await;
    office
        .mail
        .send(&Draft::new(PAT, "", "no id").without("Message-ID"))
        .await;
    office.mail.reply_to(&twice).await;
    office.mail.containing("echo: no id").await;
    office.appliance.restart().await;
    assert_answers(&office, "after a restart").await;

    office.mail.stop_imap();
    office.fails_with("IMAP server").await;
    let waiting = Draft::new(PAT, "", "during an outage");
    office.mail.send(&waiting).await;
    office.mail.start_imap("").await;
    office.mail.reply_to(&waiting).await;

    office.mail.stop_imap();
    office.mail.renumber_mailbox();
    office.mail.start_imap("").await;
    office.logged("UIDVALIDITY").await;
    assert_answers(&office, "after renumbering").await;
    let mut heard = office.heard();
    heard.sort();
    let expected = [
        "after a restart",
        "after renumbering",
        "delivered twice",
        "during an outage",
        "no id",
    ];
    assert_eq!(heard, expected);
}

#[tokio::test]
async fn a_server_without_idle_is_polled() {
    let mut office = Office::new(FakeModel::echo()).await;
    office.mail.stop_imap();
    office.mail.start_imap("imap_capability = IMAP4rev1").await;
    office
        .appliance
        .project("assistant", "email: {imap_poll_interval: 200ms}");
    office.start().await;
    assert!(
        office.resource("email/assistant").await["message"]
            .to_string()
            .contains("polling")
    );
    assert_answers(&office, "first").await;
    assert_answers(&office, "second").await;
}

#[tokio::test]
async fn both_logins_are_proved_in_either_tls_mode_and_no_password_is_shown() {
    let office = Office::open(FakeModel::echo()).await;
    let wrong = office.appliance.secret("wrong", "wrong-staple-2208");
    office.set(json!({"imap_password_file": wrong})).await;
    office
        .fails_with(&format!(
            "IMAP server localhost:{} refused the login",
            office.mail.imap.implicit
        ))
        .await;

    office
        .appliance
        .ctl(&["doctor"])
        .await
        .exits(1)
        .says("refused the login");

    let right = office.appliance.secret("right", PASSWORD);
    office
        .set(json!({"imap_password_file": right, "smtp_password_file": wrong}))
        .await;
    office
        .fails_with(&format!(
            "SMTP server localhost:{} refused the login",
            office.mail.smtp.starttls
        ))
        .await;

    office
        .set(json!({"smtp_password_file": right, "imap_mailbox": "Absent"}))
        .await;
    office.fails_with("refused the mailbox `Absent`").await;

    // The certificate is for `localhost` alone.
    for (protocol, key) in [("SMTP", "smtp_host"), ("IMAP", "imap_host")] {
        office
            .set(json!({"imap_mailbox": null, key: "127.0.0.1"}))
            .await;
        office
            .fails_with(&format!("{protocol} server 127.0.0.1"))
            .await;
        office.fails_with("certificate").await;
        office.set(json!({key: "localhost"})).await;
    }

    office
        .set(json!({
            "smtp_port": office.mail.smtp.implicit, "smtp_tls": "implicit",
            "imap_port": office.mail.imap.starttls, "imap_tls": "starttls",
        }))
        .await;
    office.ready().await;
    assert_answers(&office, "hello").await;
    let log = office.appliance.log();
    assert!(!log.contains(PASSWORD) && !log.contains("wrong-staple"));
}

#[tokio::test]
async fn a_mail_host_that_hangs_holds_up_only_its_own_resource() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = silent.local_addr().unwrap().port();
    let mut office = Office::new(FakeModel::echo()).await;
    for (project, key) in [("mute-smtp", "smtp_port"), ("mute-imap", "imap_port")] {
        office.mail.connect(&mut office.appliance, project, &[]);
        office
            .appliance
            .project(project, json!({"email": {key: port}}));
    }
    office.start().await;
    assert_answers(&office, "hello").await;
    office.appliance.project("added", "{}");
    office.appliance.reload().await;
    assert_eq!(office.resource("project/added").await["condition"], "Ready");
    for name in ["email/mute-smtp", "email/mute-imap"] {
        let condition = &office.resource(name).await["condition"];
        assert!(
            condition == "Reconciling" || condition == "Stalled",
            "{name} is {condition}"
        );
    }
}
