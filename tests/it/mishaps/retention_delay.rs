//! A shorter retention deletes nothing by itself until the daemon has run with it for a day.

use super::Clock;
use crate::harness::{Appliance, FakeModel, eventually};

const HOUR_SECONDS: u64 = 3600;
const SHORTER_RETENTION: &str = "retention: {tasks: 30d}";

async fn count_tasks(appliance: &Appliance) -> i64 {
    appliance.number("SELECT COUNT(*) FROM tasks").await
}

/// Starts the daemon, stores a task that ended 40 days ago, and then shortens retention.
async fn shorten_retention(appliance: &mut Appliance) {
    appliance.project("p", "{}");
    appliance.start().await;
    let submit = ["task", "submit", "-p", "p", "--prompt", "Old"];
    appliance.ctl(&submit).await.success();
    let backdate = "UPDATE tasks SET created_at = created_at - 3456000000,
                    finished_at = finished_at - 3456000000 WHERE finished_at IS NOT NULL";
    eventually("the task to end", async || {
        appliance.execute(backdate).await == 1
    })
    .await;
    appliance.settings(SHORTER_RETENTION);
    wait_for_retention_update(appliance, 1).await;
}

/// Waits until the log has reported on retention `count` times.
async fn wait_for_retention_update(appliance: &Appliance, count: usize) {
    eventually("a log line on retention", async || {
        let log = appliance.log();
        log.matches("starts to delete at").count() >= count || log.contains("retention deleted")
    })
    .await;
}

#[tokio::test]
async fn a_pending_limit_deletes_nothing_and_is_shown_with_its_date() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    shorten_retention(&mut appliance).await;
    assert_eq!(count_tasks(&appliance).await, 1);
    let notice = "retention.tasks: 30d of the project `p` starts to delete at 20";
    let doctor = appliance.ctl(&["doctor"]).await;
    doctor.says(notice).says("expired by then are tasks: 1");
    (appliance.ctl(&["retention", "--dry-run"]).await).says(notice);
    assert_eq!(count_tasks(&appliance).await, 1);
}

#[tokio::test]
async fn the_retention_command_applies_a_pending_limit_at_once() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    shorten_retention(&mut appliance).await;
    assert_eq!(appliance.ctl_json(&["retention"]).await["tasks"], 1);
}

#[tokio::test]
async fn a_restart_with_the_clock_ahead_does_not_end_the_delay() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    let clock = Clock::of_day(&mut appliance);
    shorten_retention(&mut appliance).await;
    clock.set_ahead(1000 * HOUR_SECONDS);
    appliance.restart().await;
    wait_for_retention_update(&appliance, 2).await;
    assert_eq!(count_tasks(&appliance).await, 1);
}

#[tokio::test]
async fn the_delay_ends_after_a_day_of_running_time_across_a_restart() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    let clock = Clock::with_timers(&mut appliance);
    shorten_retention(&mut appliance).await;
    // A request wakes the runtime, which then finds its timers expired.
    let wait_until_count = async |appliance: &Appliance, sql: &str, expected: i64| {
        eventually(sql, async || {
            appliance.ctl(&["status"]).await;
            appliance.number(sql).await == expected
        })
        .await;
    };
    clock.set_ahead(13 * HOUR_SECONDS);
    let checkpointed = "SELECT COUNT(*) FROM retention_limits WHERE remaining_ms < 43200000";
    wait_until_count(&appliance, checkpointed, 1).await;
    appliance.restart().await;
    wait_for_retention_update(&appliance, 2).await;
    assert_eq!(count_tasks(&appliance).await, 1);

    clock.set_ahead(26 * HOUR_SECONDS);
    wait_until_count(&appliance, "SELECT COUNT(*) FROM tasks", 0).await;
}
