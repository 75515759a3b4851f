//! Mail answered through real servers on loopback: one at a time, and a backlog after downtime.

use crate::{
    harness::{Appliance, Draft, FakeModel, MailServers, eventually},
    measure::{Run, Samples, figure, memory_mib, time, timed},
};

const PAT: &str = "pat@people.test";

pub async fn run(run: &Run) {
    let (turns, backlog) = (run.size(20, 2), run.size(200, 5));
    let (model, mail) = (FakeModel::echo(), MailServers::start().await);
    let mut appliance = Appliance::new(&model);
    mail.connect(&mut appliance, "assistant", &[PAT]);
    let unlimited = "{chat: {messages_per_minute: 0}, email: {max_replies_per_hour: 10000}}";
    appliance.project("assistant", unlimited);
    appliance.start().await;
    let is_ready = async || appliance.log().contains("email/assistant is Ready");
    eventually("the mailbox", is_ready).await;

    let turn = Samples::of(turns, async || {
        let question = Draft::new(PAT, "Question", "hello");
        mail.send(&question).await;
        mail.reply_to(&question).await;
    });
    time(
        "mail sent to reply delivered, with the servers' own delays",
        turn.await.median(),
    );
    let memory = memory_mib(appliance.pid());
    figure(
        "memory while watching a mailbox",
        format_args!("{memory:.1} MiB"),
    );

    appliance.stop().await;
    for _ in 0..backlog {
        mail.send(&Draft::new(PAT, "Question", "hello")).await;
    }
    let took = timed(async {
        appliance.start().await;
        eventually("every reply", async || {
            mail.received().len() == turns + backlog
        })
        .await;
    });
    let rate = backlog as f64 / took.await.as_secs_f64();
    figure(
        &format!("a backlog of {backlog} mails"),
        format_args!("{rate:.0} replies/s"),
    );
}
