//! Which node does what, and what passes between them.

use super::*;
use crate::harness::{Draft, FakeSlack, MailServers, http_client, run};

/// Takes a message such as `current_time {}` as a call, and answers with the call's result.
fn obey(request: &Request) -> Reply {
    let said = request.user_text();
    match (request.tool_results().pop(), said.split_once(" {")) {
        _ if said.contains("Hang") => Reply::text("Never.").behind(&Gate::default()),
        (Some(result), _) => Reply::text(result.content),
        (None, Some((tool, rest))) if !tool.contains(' ') => Reply::call(tool, format!("{{{rest}")),
        _ => Reply::text("Done."),
    }
}

#[tokio::test]
async fn work_that_is_asked_for_on_one_node_is_done_followed_approved_and_cancelled_on_another() {
    let model = FakeModel::start(obey);
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("p_bot");
    let mut cluster = Cluster::new(&model, 2, Database::fresh()).await;
    cluster.nodes[0].connect("p", &bot, &[PERSON]);
    cluster.nodes[0].project("p", "permissions: {requireApproval: [memory_save]}");
    let [front, worker] = &mut cluster.nodes[..] else {
        unreachable!()
    };
    front.env("VORNIK_ROLES", "channels");
    worker.env("VORNIK_ROLES", "workers");

    worker.start().await;
    worker.until_resource("telegram/p", "Ready").await;
    let listener = worker.until_resource("listener", "Ready").await;
    let get = async |path| {
        http_client()
            .get(format!("{listener}{path}"))
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!(
        [get("/readyz").await, get("/api/v1/status").await],
        [200, 404]
    );
    worker
        .ctl(&["doctor"])
        .await
        .exits(1)
        .says("no running node has the role `channels`");
    assert_eq!(bot.polls(), 0);
    front.start().await;

    let args = ["task", "submit", "-p", "p", "--prompt", "Work", "--wait"];
    front.ctl(&args).await.success().says("Done.");
    let awaited = r#"create_task {"prompt": "Work", "await_completion": true}"#;
    front
        .ctl(&["chat", "-p", "p", awaited])
        .await
        .success()
        .says("COMPLETED");

    bot.say(
        PERSON,
        r#"memory_save {"content": "The gate code is kept by the porter."}"#,
    );
    let question = bot.text_containing(PERSON, "Approval id: ").await.text;
    let id = question.rsplit(' ').next().unwrap();
    front.ctl(&["approval", "approve", id]).await.success();
    let search = ["memory", "search", "-p", "p", "-q", "porter"];
    eventually("the note", async || {
        front.ctl(&search).await.stdout.contains("gate code")
    })
    .await;

    // The worker has one slot, so the next task shows that the cancel has reached it.
    front.settings("tasks: {max_concurrent: 1}");
    let is_everywhere = |status: &Value| of_nodes(status, "generation") == json!([2, 2]);
    let status = front.status_where("the limit", is_everywhere).await;
    let hanging = submit(front, "p", "Hang").await;
    model
        .request_where(|it| it.user_text().contains("Hang"))
        .await;
    front.ctl(&["task", "cancel", &hanging]).await.success();
    front.ctl(&args).await.success();

    assert!(model.requests().iter().all(|it| node_of(it) == 1));
    assert_eq!(
        of_nodes(&status, "roles"),
        json!([["channels"], ["workers"]])
    );
    assert_eq!(
        of_nodes(&status, "owns"),
        json!([["schedules", "telegram/p"], []])
    );
    worker.ctl(&["status"]).await.says("schedules telegram/p");
}

#[tokio::test]
async fn a_node_that_stops_hands_on_its_channels_and_one_that_does_not_fit_is_refused() {
    let model = FakeModel::echo();
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("p_bot");
    let mut cluster = Cluster::new(&model, 2, Database::fresh()).await;
    cluster.nodes[0].connect("p", &bot, &[PERSON]);
    let (slack, mail) = (FakeSlack::start(), MailServers::start().await);
    slack.connect(&cluster.nodes[0], "p", &["U42"], &[]);
    mail.connect(&mut cluster.nodes[0], "p", &["pat@people.test"]);
    mail.trust(&mut cluster.nodes[1]);
    cluster.nodes[0].project("p", "chat: {messages_per_minute: 1}");
    cluster.nodes[0].start().await;
    bot.say(PERSON, "first");
    bot.text_containing(PERSON, "echo: first").await;
    let places = "SELECT COUNT(*) FROM leases WHERE name LIKE 'owner/%'";
    cluster.until_sql(places, 4).await;

    let mut twin = cluster.nodes[1].daemon_command();
    twin.args(["--node-name", "n0"]);
    run(twin)
        .await
        .exits(1)
        .says("a node named `n0` is already running");
    let mut apart = cluster.nodes[1].daemon_command();
    apart.env_remove("VORNIK_BLOBS");
    run(apart)
        .await
        .exits(1)
        .says("several nodes need the same --blobs");
    let mut alone = cluster.nodes[1].daemon_command();
    alone
        .env_remove("VORNIK_DATABASE_URL")
        .args(["--roles", "workers"]);
    run(alone)
        .await
        .exits(1)
        .says("--roles needs --database-url");

    let polls = bot.polls();
    cluster.nodes[1].start().await;
    cluster.until_sql(places, 8).await;
    assert_eq!(bot.polls(), polls);
    assert!(cluster.nodes[0].stop().await.success());
    let status = cluster.nodes[1].ctl_json(&["status"]).await;
    assert_eq!(of_nodes(&status, "state"), json!(["stopped", "up"]));
    assert_eq!(
        of_nodes(&status, "owns"),
        json!([[], ["email/p", "schedules", "slack/p", "telegram/p"]])
    );
    slack.say("D42", None, "U42", "by Slack");
    slack.post_containing("D42", "echo: by Slack").await;
    let letter = Draft::new("pat@people.test", "Hello", "by mail");
    mail.send(&letter).await;
    assert!(mail.reply_to(&letter).await.text().contains("by mail"));
    // The first message, on the other node, counts too.
    bot.say(PERSON, "second");
    bot.text_containing(PERSON, "more than 1 messages in a minute")
        .await;
}
