//! Who is answered, and in which thread.

use futures_util::future::join_all;
use serde_json::json;

use super::{Office, PAT, SAM};
use crate::harness::{BOT, Draft, FakeModel, Gate, Reply};

#[tokio::test]
async fn a_thread_is_one_conversation_that_outlasts_a_restart() {
    let mut office = Office::open(FakeModel::echo()).await;
    let question = Draft::new(PAT, "=?utf-8?q?P=C5=99ehled?=", "first question");
    office.mail.send(&question).await;
    let answer = office.mail.reply_to(&question).await;
    assert_eq!(answer.subject(), "Re: Přehled");
    assert_eq!(answer.header("References"), format!("<{}>", question.id));
    assert_eq!(answer.header("Auto-Submitted"), "auto-replied");
    assert!(answer.header("Content-Type").starts_with("multipart/mixed"));
    assert_eq!(office.heard(), ["Subject: Přehled\n\nfirst question"]);

    office.appliance.stop().await;
    let quoted =
        "second question\n\nOn Sat, 2 Jan 2027, Bot <bot@example.test> wrote:\n> echo: first\n";
    let follow_up = answer.reply(quoted);
    office.mail.send(&follow_up).await;
    office.start().await;
    let second = office.mail.reply_to(&follow_up).await;
    assert_eq!(second.subject(), "Re: Přehled");
    let chain = format!(
        "<{}> {} <{}>",
        question.id,
        answer.header("Message-ID"),
        follow_up.id
    );
    assert_eq!(second.header("References"), chain);
    assert_eq!(office.heard()[1], "second question");

    // Some programs send no References.
    let bare = second.reply("third question").without("References");
    office.mail.send(&bare).await;
    office.mail.reply_to(&bare).await;
    assert_eq!(office.model.request(2).await.texts("user").len(), 3);
    assert!(!office.mail.has_read_mail());
}

#[tokio::test]
async fn threads_begun_before_any_is_answered_each_get_their_own_reply() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |request| Reply::text(request.user_text()).behind(&held));
    let office = Office::open(model).await;
    // More than three sessions carry, so that they are both shared and renewed.
    let fruits = (0..32).map(|number| format!("apple {number}."));
    let threads =
        Vec::from_iter(fruits.map(|fruit| (fruit.clone(), Draft::new(PAT, "Fruit", &fruit))));
    join_all(threads.iter().map(|(_, mail)| office.mail.send(mail))).await;
    let last = office.model.request(threads.len() - 1).await;
    assert_eq!(last.texts("user").len(), 1);
    gate.open();
    for (fruit, mail) in &threads {
        let reply = office.mail.reply_to(mail).await;
        assert!(reply.text().contains(fruit));
        assert_eq!(reply.header("References"), format!("<{}>", mail.id));
    }
}

#[tokio::test]
async fn headers_neither_redirect_a_reply_nor_open_another_persons_conversation() {
    let office = Office::open(FakeModel::echo()).await;
    let private = (Draft::new(PAT, "Salary", "my secret"))
        .header("Reply-To", SAM)
        .header("Cc", SAM);
    office.mail.send(&private).await;
    let answer = office.mail.reply_to(&private).await;
    assert_eq!(
        (answer.recipient(), answer.header("To")),
        (PAT.into(), PAT.into())
    );

    let prying = Draft::new(SAM, "Re: Salary", "what was said?")
        .header("In-Reply-To", &answer.header("Message-ID"))
        .header(
            "References",
            &format!("<{}> {}", private.id, answer.header("Message-ID")),
        );
    office.mail.send(&prying).await;
    assert_eq!(office.mail.reply_to(&prying).await.recipient(), SAM);
    assert!(
        !json!(office.model.request(1).await.messages())
            .to_string()
            .contains("my secret")
    );
}

/// Mail is read in order, so once a later mail is answered the earlier ones have been judged.
async fn assert_all_ignored(office: &Office, count: usize) {
    let genuine = Draft::new(PAT, "Hello", "genuine").header("Auto-Submitted", "No (a person)");
    office.mail.send(&genuine).await;
    office.mail.reply_to(&genuine).await;
    assert_eq!(
        office.appliance.log().matches("ignored a mail").count(),
        count
    );
    assert_eq!((office.heard().len(), office.mail.received().len()), (1, 1));
}

#[tokio::test]
async fn our_own_mail_a_bounce_a_list_and_an_auto_reply_get_no_reply() {
    let office = Office::open(FakeModel::echo()).await;
    office.set(json!({"sender_allowlist": [PAT, BOT]})).await;
    let marks = [
        ("Auto-Submitted", "auto-replied"),
        ("auto-submitted", "Auto-Generated; type=x"),
        ("X-Autoreply", "yes"),
        ("Precedence", "Bulk"),
        ("List-Id", "<news.people.test>"),
        (
            "Content-Type",
            "multipart/report; report-type=delivery-status; boundary=b",
        ),
    ];
    for (name, value) in marks {
        office
            .mail
            .send(&Draft::new(PAT, "Away", "robot").header(name, value))
            .await;
    }
    office
        .mail
        .send(&Draft::new(BOT, "Echo", "ourselves"))
        .await;
    office
        .mail
        .send_as_bounce(&Draft::new(PAT, "Undeliverable", "bounce"))
        .await;
    assert_all_ignored(&office, marks.len() + 2).await;
}

#[tokio::test]
async fn a_stranger_and_a_forged_sender_are_not_accepted() {
    let office = Office::open(FakeModel::echo()).await;
    let mail = &office.mail;
    let forged = || Draft::new(PAT, "Urgent", "forged");
    let pass = "mx.example.test; dmarc=pass header.from=people.test";
    mail.send_forged(&forged()).await;
    mail.send_forged(&forged().also("Authentication-Results", pass))
        .await;
    let stranger = || Draft::new("stranger@people.test", "Hello", "unknown");
    mail.send(&stranger()).await;
    mail.send(&stranger().header("From", &format!("\"{PAT}\" <stranger@people.test>")))
        .await;
    mail.send(&stranger().also("From", PAT)).await;
    mail.send(&stranger().header("From", &format!("{PAT}, stranger@people.test")))
        .await;
    mail.send(&Draft::new(PAT, "Sent on", "for another").header("To", SAM))
        .await;
    assert_all_ignored(&office, 7).await;
    assert!(
        office
            .appliance
            .log()
            .contains("no DMARC pass for people.test")
    );

    office.set(json!({"authserv_id": "another.test"})).await;
    mail.send(&Draft::new(PAT, "Hello", "vouched for by the wrong server"))
        .await;
    office
        .logged("no Authentication-Results header from `another.test`")
        .await;

    office
        .set(json!({"authserv_id": null, "allow_unauthenticated_senders": true}))
        .await;
    let believed = forged().header("To", "Bot+Notes@example.test");
    mail.send_forged(&believed).await;
    mail.reply_to(&believed).await;
}

#[tokio::test]
async fn a_robot_that_does_not_declare_itself_runs_out_of_replies() {
    let office = Office::open(FakeModel::echo()).await;
    office.set(json!({"max_replies_per_hour": 2})).await;
    let mut next = Draft::new(PAT, "Ping", "ping");
    for _ in 0..2 {
        office.mail.send(&next).await;
        next = office.mail.reply_to(&next).await.reply("I am away");
    }
    office.mail.send(&next).await;
    let notice = office.mail.reply_to(&next).await;
    assert!(notice.text().contains("more than 2 mails in an hour"));
    office.mail.send(&notice.reply("I am away")).await;
    let other = Draft::new(SAM, "Hello", "someone else");
    office.mail.send(&other).await;
    office.mail.reply_to(&other).await;
    assert!(office.appliance.log().contains("past max_replies_per_hour"));
    assert_eq!(office.mail.received().len(), 4);
}

#[tokio::test]
async fn the_hourly_limit_goes_by_the_time_at_which_each_mail_was_received() {
    let mut office = Office::open(FakeModel::echo()).await;
    office.set(json!({"max_replies_per_hour": 1})).await;
    office.appliance.stop().await;
    let mails = ["one", "two", "three"].map(|text| Draft::new(PAT, text, text));
    for mail in &mails {
        office.mail.send(mail).await;
    }
    office
        .mail
        .backdate_new_mail(std::time::Duration::from_hours(2));
    office.start().await;

    for mail in &mails {
        assert!(office.mail.reply_to(mail).await.text().contains("echo:"));
    }
}

#[tokio::test]
async fn a_mail_that_arrives_while_its_sender_is_delisted_is_held() {
    let office = Office::open(FakeModel::echo()).await;
    office.set(json!({"sender_allowlist": [SAM]})).await;
    let mail = Draft::new(PAT, "Hello", "hello");
    office.mail.send(&mail).await;
    let is_held = async || office.appliance.log().contains("holding inbox item");
    crate::harness::eventually("the mail to be held", is_held).await;
    assert!(office.model.requests().is_empty());

    office.set(json!({"sender_allowlist": [PAT]})).await;
    assert!(office.mail.reply_to(&mail).await.text().contains("echo:"));
}
