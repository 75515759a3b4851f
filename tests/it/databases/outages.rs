//! PostgreSQL goes away, and comes back.

use crate::harness::{Appliance, FakeModel, FakeTelegram, Gate, Postgres, Reply, eventually};

#[tokio::test]
async fn a_crash_of_postgresql_loses_no_message_or_task() {
    let gate = Gate::default();
    let held = gate.clone();
    let model = FakeModel::start(move |request| {
        Reply::text(format!("Re: {}", request.user_text())).behind(&held)
    });
    let (server, telegram) = (Postgres::start(), FakeTelegram::start());
    let (database, bot) = (server.database(), telegram.add_bot("steady_bot"));
    let mut appliance = Appliance::new(&model);
    appliance.use_database(&database);
    appliance.connect("a", &bot, &[42]);
    appliance.start().await;
    bot.say(42, "before");
    let submit = ["task", "submit", "-p", "a", "--prompt", "work"];
    appliance.ctl(&submit).await.success();
    model.request(1).await;

    server.crash();
    gate.open();
    bot.say(42, "during");
    server.resume();
    bot.text_containing(42, "Re: during").await;
    eventually("the task", async || {
        database.sql("SELECT status FROM tasks") == "COMPLETED"
    })
    .await;

    server.restart();
    appliance.ctl(&["task", "list"]).await.success();
    bot.say(42, "after");
    bot.text_containing(42, "Re: after").await;
    let mut replies = bot.texts(42);
    replies.retain(|text| text.starts_with("Re: "));
    assert_eq!(replies, ["Re: before", "Re: during", "Re: after"]);
    assert_eq!(database.sql("SELECT COUNT(*) FROM step_runs"), "1");
}

#[tokio::test]
async fn a_task_whose_commit_loses_its_answer_keeps_its_attachment_and_runs() {
    // A commit that asks for this standby is made, and then waits with its answer.
    let settings = [
        "synchronous_standby_names=absent",
        "synchronous_commit=local",
    ];
    let database = Postgres::start_with(5432, &settings).database();
    database.sql(
        "CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN PERFORM set_config('synchronous_commit', 'on', true); RETURN NEW; END $$;
         CREATE TRIGGER hang BEFORE INSERT ON tasks FOR EACH ROW EXECUTE FUNCTION hang()",
    );
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    appliance.use_database(&database);
    appliance.project("a", "{}");
    std::fs::write(appliance.work().join("a.txt"), "attached").unwrap();
    appliance.start().await;

    let submit = [
        "task", "submit", "-p", "a", "--prompt", "Go", "--attach", "a.txt",
    ];
    let cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    let (submitted, ()) = tokio::join!(
        appliance.ctl(&submit),
        eventually("the commit", async || database.sql(cut) == "t")
    );
    submitted.exits(1);
    let ended = "SELECT status FROM tasks WHERE finished_at IS NOT NULL";
    eventually("the task", async || !database.sql(ended).is_empty()).await;
    assert_eq!(database.sql(ended), "COMPLETED");
    let get = ["artifact", "get", "-p", "a", "a.txt", "-o", "-"];
    assert_eq!(appliance.ctl(&get).await.success().stdout, "attached");
}
