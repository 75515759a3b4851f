//! Starting tasks and sending reminders by the clock.
//!
//! A run is keyed by the time that it was due, and the schedule moves on only afterwards. A crash
//! between the two therefore repeats nothing.

mod declared;
mod firing;
mod timing;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::timing::{When, local_time};
use crate::{
    backoff::persist,
    config::Live,
    queue::Queue,
    refusal::Refusal,
    store::{Schedule, ScheduleKind, Scope, Store, Time, new_id},
};

/// Timers do not follow the wall clock, so this bounds how late a run is after a jump or a suspend.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// A clock set back by more than this had been wrong, and so had the plans made by it.
const LARGEST_SETBACK: Duration = Duration::from_hours(3);

#[derive(Clone)]
pub struct Scheduler {
    store: Store,
    live: Live,
    queue: Queue,
    /// The generation that the table follows. Held while acting, so that runs cannot overlap.
    followed: Arc<Mutex<Option<i64>>>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ListedSchedule")]
pub struct Listed {
    #[serde(flatten)]
    pub schedule: Schedule,
    /// Why it does not run at present.
    pub paused: Option<String>,
}

impl Scheduler {
    pub fn new(store: Store, live: Live, queue: Queue) -> Self {
        Self {
            store,
            live,
            queue,
            followed: Arc::default(),
        }
    }

    /// Fires them once this node is their owner, and until `stop`.
    pub async fn run(self, stop: CancellationToken) {
        let own = async {
            let apply = || self.store.apply_to_own("schedules");
            persist("take over the schedules", apply)
                .await
                .until_held()
                .await
        };
        let Some(_lease) = stop.run_until_cancelled(own).await else {
            return;
        };
        let (mut live, mut added) = (self.live.clone(), self.store.wakeups.schedules.subscribe());
        loop {
            let next = persist("run the schedules", || self.fire_due()).await;
            let sleep = next.map(|time| time.remaining().min(LONGEST_SLEEP));
            tokio::select! {
                () = tokio::time::sleep(sleep.unwrap_or_default()), if sleep.is_some() => {}
                _ = added.recv() => {}
                () = live.changed() => {}
                () = stop.cancelled() => return,
            }
        }
    }

    /// Returns when the next run is due.
    async fn fire_due(&self) -> Result<Option<Time>> {
        let _acting = self.follow_tree().await?;
        let now = Time::now();
        // Read first: a pause that ends during the loop must still be followed by another pass.
        let grace_deadline = self.store.get_grace_deadline().await?;
        let mut recheck_at = None;
        for mut schedule in self.store.due_schedules(now, now + LARGEST_SETBACK).await? {
            if self.why_paused(&schedule).await?.is_some()
                || (schedule.next_at <= now && !self.fire_on_time(&mut schedule).await?)
            {
                recheck_at = grace_deadline;
                continue;
            }
            // Counting from now is what makes any number of missed runs into one.
            match timing::next_run(&schedule, now) {
                Some(next) => {
                    (schedule.next_at, schedule.planned_at) = (next, now);
                    self.store.update_schedule(&schedule).await?;
                }
                None => self.store.delete_schedule(&schedule).await?,
            }
        }
        let next_at = self.store.next_schedule_after(now).await?;
        Ok(next_at.into_iter().chain(recheck_at).min())
    }

    pub async fn list(&self, scope: &Scope) -> Result<Vec<Listed>> {
        let _acting = self.follow_tree().await?;
        let mut listed = Vec::new();
        for schedule in self.store.schedules().await? {
            if scope.includes(&schedule.project) {
                let paused = self.why_paused(&schedule).await?;
                listed.push(Listed { schedule, paused });
            }
        }
        Ok(listed)
    }

    /// An extra run, which leaves the next one where it is.
    pub async fn run_now(&self, project: &str, id: &str) -> Result<Schedule> {
        let _acting = self.follow_tree().await?;
        let mut schedule = self.store.project(project).schedule(id).await?;
        if let Some(reason) = self.why_paused(&schedule).await? {
            return Err(Refusal::Conflict(format!("`{id}` is paused: {reason}")).into());
        }
        self.fire(&mut schedule, &new_id("extra")).await?;
        self.store.update_schedule(&schedule).await?;
        Ok(schedule)
    }

    pub async fn cancel(&self, project: &str, id: &str) -> Result<Schedule> {
        let _acting = self.follow_tree().await?;
        let schedule = self.store.project(project).schedule(id).await?;
        if schedule.kind == ScheduleKind::Declared {
            let message = format!("`{id}` is declared in projects/{project}.yaml; remove it there");
            return Err(Refusal::Conflict(message).into());
        }
        self.store.delete_schedule(&schedule).await?;
        Ok(schedule)
    }
}
