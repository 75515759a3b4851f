//! What goes out: replies with their files, and `send_email`.

use serde_json::{Value, json};

use super::{Office, PAT, SAM, obedient_model};
use crate::harness::{BOT, Draft, FakeModel, Gate, PASSWORD, Received, Reply, Trouble, eventually};

/// Delivers `NAME.md` for each line `file NAME BYTES`.
fn writer() -> FakeModel {
    FakeModel::start(|request| {
        let text = request.user_text();
        let mut files = text.lines().filter_map(|line| line.strip_prefix("file ")?.split_once(' ')).map(|(name, size)| {
            json!({"name": name, "content": "x".repeat(size.parse().unwrap()), "formats": ["md"]})
        });
        match request.messages().last().unwrap()["role"] == "tool" {
            true => Reply::text("Here you are.\n\n```\nan unclosed fence"),
            false => {
                let first = Reply::call("render_document", files.next().unwrap());
                files.fold(first, |reply, file| reply.and_call("render_document", file))
            }
        }
    })
}

async fn ask(office: &Office, text: &str) -> Received {
    let mail = Draft::new(PAT, "Request", text);
    office.mail.send(&mail).await;
    office.mail.reply_to(&mail).await
}

fn names(mail: &Received) -> Vec<&str> {
    mail.files().into_iter().map(|(name, _)| name).collect()
}

#[tokio::test]
async fn one_reply_carries_the_files_that_fit_and_lists_them_all() {
    let office = Office::open(writer()).await;
    office.set(json!({"attachment_size_cap_bytes": 1000})).await;
    let request = "file Životopis 600\nfile second 600\nfile third 400";
    let reply = ask(&office, request).await;
    assert!(reply.header("Content-Type").starts_with("multipart/mixed"));
    assert_eq!(names(&reply), ["Životopis.md", "third.md"]);
    assert_eq!(reply.files()[0].1, [b'x'; 600]);
    for body in [reply.text(), reply.html()] {
        assert!(
            body.contains("Here you are.") && body.contains("Životopis.md (600 B)"),
            "{body}"
        );
        assert!(
            body.contains(
                "second.md (600 B) is not attached: the limit for the files of one mail is 1000 B"
            ),
            "{body}"
        );
    }
    office.logged("skipped the attachment second.md").await;

    office.set(json!({"attachment_size_cap_bytes": 0})).await;
    assert_eq!(names(&ask(&office, request).await).len(), 3);

    // 80 kB is under the server's limit until it is encoded.
    office.mail.limit_size(100_000);
    let reply = ask(&office, "file large 80000\nfile small 50000").await;
    assert_eq!(names(&reply), ["small.md"]);
    assert!(reply.text().contains("is not attached: once encoded"));

    office.mail.trouble(Trouble::NoAttachments, true);
    let reply = ask(&office, "file banned 10").await;
    assert!(reply.files().is_empty());
    let notice = office.mail.containing("I could not send `banned.md`").await;
    assert!(notice.text().contains("attachments are not allowed"));
    assert_eq!(office.mail.received().len(), 5);
}

#[tokio::test]
async fn every_mail_ends_with_the_disclosure_and_a_models_text_stays_text() {
    let said = "**Bold** Pat <pat@example.com> <script>x()</script> ![a chart](https://example.test/t.png) \
        [here](javascript:x())\n.\nafter the dot";
    let office = Office::open(FakeModel::start(move |_| Reply::text(said))).await;
    let first = ask(&office, "hello").await;
    assert!(first.text().starts_with(said));
    assert!(
        first
            .text()
            .trim_end()
            .lines()
            .last()
            .unwrap()
            .contains("AI")
    );
    let html = first.html();
    assert!(
        html.contains("<strong>Bold</strong>") && html.contains("pat@example.com"),
        "{html}"
    );
    assert!(
        !["<script", "<img", "javascript:"]
            .iter()
            .any(|active| html.contains(active)),
        "{html}"
    );

    office.appliance.project(
        "assistant",
        json!({"chat": {"disclosure": "Written by an AI <system>."}}),
    );
    office.appliance.reload().await;
    let again = first.reply("again");
    office.mail.send(&again).await;
    let second = office.mail.reply_to(&again).await;
    assert!(
        second
            .text()
            .trim_end()
            .ends_with("Written by an AI <system>.")
    );
    assert!(
        second
            .html()
            .trim_end()
            .ends_with("Written by an AI &lt;system&gt;.</small></p>")
    );
}

async fn send_email(office: &Office, arguments: Value) -> String {
    let request = format!("call send_email {arguments}");
    office
        .appliance
        .ctl(&["chat", "-p", "assistant", &request])
        .await
        .success()
        .stdout
}

#[tokio::test]
async fn a_send_only_block_sends_fresh_mail_to_allowed_recipients_only() {
    let mut office = Office::new(obedient_model()).await;
    let block = format!(
        r#"email:
  smtp_host: "localhost"
  smtp_port: {}
  smtp_username: "{BOT}"
  smtp_password_env: "ASSISTANT_SMTP_PASSWORD"   # value read from this env var
  from_address: "{BOT}"
  # Per-message attachment cap in bytes; 0 = unlimited. 25 MiB shown.
  attachment_size_cap_bytes: 26214400
"#,
        office.mail.smtp.starttls
    );
    office.appliance.write("projects/assistant.yaml", block);
    office.appliance.env("ASSISTANT_SMTP_PASSWORD", PASSWORD);
    office.mail.stop_imap();
    office.start().await;
    let to = |address: &str| json!({"to": address, "subject": "News", "body": "Good news."});
    send_email(&office, to(PAT)).await;
    assert!(!office.model.request(0).await.offers("send_email"));

    office
        .appliance
        .project("assistant", "permissions: {allowedTools: [send_email]}");
    office.appliance.reload().await;
    assert!(
        send_email(&office, to(PAT))
            .await
            .contains("not an allowed recipient")
    );

    office.set(json!({"sender_allowlist": [PAT]})).await;
    let letter = json!({
        "to": "Pat <PAT@people.test>",
        "subject": format!("News\r\nBcc: {SAM}"),
        "body": "Good news.",
        "in_reply_to": "earlier@people.test",
    });
    let result = send_email(&office, letter).await;
    let mail = office.mail.containing("Good news.").await;
    assert_eq!(
        (mail.recipient().as_str(), mail.subject()),
        (PAT, &*format!("News Bcc: {SAM}"))
    );
    assert_eq!(mail.header("In-Reply-To"), "<earlier@people.test>");
    assert_eq!(mail.header("Auto-Submitted"), "auto-generated");
    assert!(mail.text().contains("AI") && mail.files().is_empty());
    assert!(result.contains(&mail.header("Message-ID")), "{result}");

    office.set(json!({"recipient_allowlist": [SAM]})).await;
    assert!(
        send_email(&office, to(PAT))
            .await
            .contains("not an allowed recipient")
    );
    assert!(
        send_email(&office, to(&format!("{SAM}, {PAT}")))
            .await
            .contains("one email address")
    );
    send_email(&office, to(SAM)).await;
    office
        .mail
        .received_where("Sam's mail", |mail| mail.recipient() == SAM)
        .await;
    assert_eq!(office.mail.received().len(), 2);
}

#[tokio::test]
async fn the_answer_to_a_fresh_mail_keeps_its_quote_since_the_conversation_lacks_it() {
    let office = Office::open(obedient_model()).await;
    office
        .appliance
        .project("assistant", "permissions: {allowedTools: [send_email]}");
    office.appliance.reload().await;
    send_email(
        &office,
        json!({"to": PAT, "subject": "Lunch", "body": "At noon?"}),
    )
    .await;
    let answer = (office.mail.containing("At noon?").await)
        .reply("Yes.\n\nOn 2 Jan 2027, Bot wrote:\n> At noon?");
    office.mail.send(&answer).await;
    assert!(
        office
            .mail
            .reply_to(&answer)
            .await
            .text()
            .contains("> At noon?")
    );
}

#[tokio::test]
async fn a_transient_refusal_is_tried_again_and_a_permanent_one_shows_in_status() {
    let gates = [(); 2].map(|()| Gate::default());
    let held = gates.clone();
    let model = FakeModel::start(move |request| Reply::text("answer").behind(&held[request.index]));
    let mut office = Office::open(model).await;

    let patient = Draft::new(PAT, "One", "first");
    office.mail.send(&patient).await;
    office.mail.trouble(Trouble::Busy, true);
    gates[0].open();
    office.logged("try again later").await;
    office.appliance.kill().await;
    office.mail.trouble(Trouble::Busy, false);
    office.start().await;
    office.mail.reply_to(&patient).await;

    office.mail.send(&Draft::new(PAT, "Two", "second")).await;
    office.mail.trouble(Trouble::Refusing, true);
    gates[1].open();
    let appliance = &office.appliance;
    let shows = async || appliance.ctl_json(&["status"]).await["failed_deliveries"] == 1;
    eventually("the failure in status", shows).await;
    let failed = &appliance.ctl_json(&["delivery", "list"]).await["items"][0];
    assert!(failed.to_string().contains("no such mailbox"), "{failed}");
    assert_eq!(office.mail.received().len(), 1);

    office.mail.trouble(Trouble::Refusing, false);
    appliance
        .ctl(&["delivery", "retry", &failed["id"].to_string()])
        .await
        .success();
    office
        .mail
        .received_where("the retried mail", |mail| mail.subject() == "Re: Two")
        .await;
}
