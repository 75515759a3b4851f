//! The clock is set wrong by years, and then right again; or time passes with no answer.

use serde_json::{Value, json};

use super::{Clock, PERSON};
use crate::harness::{Appliance, Database, FakeModel, FakeTelegram, Fault, eventually};

const NINE_YEARS: u64 = 9 * 366 * 24 * 3600;

async fn next_run(appliance: &Appliance) -> Value {
    appliance.ctl_json(&["schedule", "list"]).await["items"][0]["next_at"].take()
}

/// A new generation spares the minute in which the scheduler would notice by itself.
async fn nudge(appliance: &Appliance, name: &str) {
    appliance.project("p", json!({"displayName": name}));
    appliance.reload().await;
}

#[tokio::test]
async fn a_clock_that_jumps_both_ways_runs_a_schedule_once_and_loses_nothing() {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("a_bot");
    let mut appliance = Appliance::new(&model);
    let clock = Clock::of_day(&mut appliance);
    appliance.connect("p", &bot, &[PERSON]);
    let leap_days = json!({"name": "leap", "cron": "0 0 29 2 *", "prompt": "Leap"});
    appliance.project("p", json!({"schedules": [leap_days]}));
    appliance.settings("retention: {generations: 30d}");
    appliance.start().await;
    nudge(&appliance, "Before").await;
    let planned = next_run(&appliance).await;

    clock.set_ahead(NINE_YEARS);
    (appliance.ctl(&["retention"]).await.success()).says("Nothing was deleted");
    assert!(appliance.log().contains("the clock has jumped forward"));
    nudge(&appliance, "Ahead").await;
    eventually("the missed run", async || {
        next_run(&appliance).await != planned
    })
    .await;
    bot.say(PERSON, "ahead");
    bot.text_containing(PERSON, "echo: ahead").await;

    bot.fail("sendMessage", 1, Fault::RateLimited(3));
    bot.say(PERSON, "paused");
    let postponed = "SELECT COUNT(*) FROM outbox WHERE attempts > 0";
    eventually("the pause", async || appliance.number(postponed).await > 0).await;
    clock.set_ahead(0);
    bot.say(PERSON, "back");
    bot.text_containing(PERSON, "echo: back").await;
    assert_eq!(
        bot.texts(PERSON),
        ["echo: ahead", "echo: paused", "echo: back"]
    );

    nudge(&appliance, "Back").await;
    eventually("the first plan to hold again", async || {
        next_run(&appliance).await == planned
    })
    .await;
    assert_eq!(appliance.number("SELECT COUNT(*) FROM tasks").await, 1);
}

#[tokio::test]
async fn a_query_that_postgresql_never_answers_is_given_up() {
    let database = Database::fresh();
    let mut appliance = Appliance::without_model();
    let clock = Clock::with_timers(&mut appliance);
    appliance.use_database(&database);
    appliance.start().await;
    let store = database.store().await;
    let mut blocker = store.postgres().unwrap().begin().await.unwrap();
    let lock = sqlx::raw_sql("LOCK TABLE api_keys").execute(&mut *blocker);
    lock.await.unwrap();

    let waiting = "SELECT COUNT(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event = 'relation'";
    let (listed, ()) = tokio::join!(appliance.ctl(&["key", "list"]), async {
        eventually("the query", async || database.sql(waiting) != "0").await;
        clock.set_ahead(600);
    });
    listed.exits(1).says("PostgreSQL did not answer in time");
    blocker.rollback().await.unwrap();
    appliance.ctl(&["key", "list"]).await.success();
}
