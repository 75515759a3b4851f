//! What the agent gets from mail as people really send it.

use serde_json::json;

use super::{Office, PAT};
use crate::harness::{Draft, FakeModel};

fn typed(kind: &str, body: impl AsRef<[u8]>) -> Draft {
    Draft::new(PAT, "", body).header("Content-Type", kind)
}

#[tokio::test]
async fn html_and_other_charsets_are_read_and_a_bogus_one_stops_nothing() {
    let mut office = Office::open(FakeModel::echo()).await;
    let html = "<html><head><style>p{color:red}</style></head><body><table><tr><td>Tea &amp; \
        <a href=\"https://example.test/menu\">cake</a></td></tr></table><script>x()</script>\
        <div>On 2 Jan 2027, Bot wrote:</div><blockquote>earlier</blockquote></body></html>";
    let empty_plain = "--b\nContent-Type: text/plain\n\n\n--b\nContent-Type: text/html\n\n<p>only in HTML</p>\n--b--";
    let forward = "Summarise\n\nFrom: Sam\nSent: Monday\n\nthe news";
    let batch = [
        (
            typed("text/plain; charset=ISO-8859-2", b"\xbelu\xbbou\xe8k\xfd"),
            "žluťoučký".to_owned(),
        ),
        (
            typed("text/plain; charset=bogus", b"still read \xff"),
            "still read \u{fffd}".into(),
        ),
        (
            typed("text/plain; charset=shift_jis", b"\x93\xfa\x96\x7b"),
            "日本".into(),
        ),
        (
            typed("text/html; charset=utf-8", html),
            "Tea & cake (https://example.test/menu)".into(),
        ),
        (
            typed("multipart/alternative; boundary=b", empty_plain),
            "only in HTML".into(),
        ),
        (
            Draft::new(PAT, "FW: News", forward),
            format!("Subject: FW: News\n\n{forward}"),
        ),
    ];
    office.appliance.stop().await;
    for (mail, _) in &batch {
        office.mail.send(mail).await;
    }
    office.start().await;
    for (mail, expected) in &batch {
        office.mail.reply_to(mail).await;
        assert!(
            office.heard().contains(expected),
            "{expected:?} in {:?}",
            office.heard()
        );
    }
}

#[tokio::test]
async fn attachments_become_input_artifacts_byte_for_byte_under_safe_names() {
    let office = Office::open(FakeModel::echo()).await;
    let table = b"caf\xe9;1\r\n";
    let mail = Draft::new(PAT, "Data", "see the file").attach("../Přehled účtů.csv", table);
    office.mail.send(&mail).await;
    office.mail.reply_to(&mail).await;
    assert!(office.heard()[0].contains("Přehled účtů.csv"));

    let appliance = &office.appliance;
    let listed = appliance
        .ctl_json(&["artifact", "list", "-p", "assistant"])
        .await;
    let artifact = &listed["items"][0];
    assert_eq!(artifact["name"], "Přehled účtů.csv", "{listed}");
    let id = artifact["id"].as_str().unwrap();
    appliance
        .ctl(&["artifact", "get", "-p", "assistant", id])
        .await
        .success();
    assert_eq!(
        std::fs::read(appliance.work().join("Přehled účtů.csv")).unwrap(),
        table
    );
}

#[tokio::test]
async fn the_sender_of_a_mail_past_a_limit_is_told_which() {
    let office = Office::open(FakeModel::echo()).await;
    office.set(json!({"max_incoming_size": "200KiB"})).await;
    let nested = "Content-Type: message/rfc822\n\n".repeat(3000) + "deep";
    for (mail, reason) in [
        (
            Draft::new(PAT, "Big", "see").attach("big.bin", vec![7; 300_000]),
            "200 KiB",
        ),
        (typed("message/rfc822", nested), "more than 200 parts"),
        (
            typed("text/html", "<blockquote>\n".repeat(300) + "deep"),
            "nested too deeply",
        ),
    ] {
        office.mail.send(&mail).await;
        let text = office.mail.reply_to(&mail).await.text();
        assert!(
            text.contains("could not read") && text.contains(reason),
            "{text}"
        );
    }
    assert_eq!(office.heard(), [""; 0]);

    for long in [
        typed(
            "text/html",
            "start".to_owned() + &"<b></b>\n".repeat(20_000),
        ),
        typed("text/plain", "a long line\n".repeat(10_000)),
    ] {
        office.mail.send(&long).await;
        assert!(
            office
                .mail
                .reply_to(&long)
                .await
                .text()
                .contains("too long to read")
        );
    }
}
