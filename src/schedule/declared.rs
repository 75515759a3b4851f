//! Keeps the table's declared schedules equal to the tree's.

use std::collections::HashMap;

use anyhow::Result;
use tokio::sync::MutexGuard;

use super::{Scheduler, timing};
use crate::store::{Lease, Schedule, ScheduleKind, Time};

impl Scheduler {
    /// Nobody else, on any node, acts on schedules until the guard is dropped.
    pub(super) async fn follow_tree(&self) -> Result<(MutexGuard<'_, Option<i64>>, Lease)> {
        let mut followed = self.followed.lock().await;
        let lease = self.store.lease("schedules", "").await?;
        let generation = self.live.now();
        // A node with an older tree would undo what one with the newest has written.
        if *followed == Some(generation.number) || self.store.is_behind(generation.number).await? {
            return Ok((followed, lease));
        }
        let projects = &generation.tree.projects;
        // Those of a project that is out of the tree are kept for its return.
        let mut stored: HashMap<_, _> = (self.store.schedules().await?.into_iter())
            .filter(|row| row.kind == ScheduleKind::Declared && projects.contains_key(&row.project))
            .map(|row| ((row.project.clone(), row.id.clone()), row))
            .collect();
        let now = Time::now();
        for (id, project) in projects {
            for declared in &project.schedules {
                let mut wanted = Schedule {
                    project: id.clone(),
                    id: declared.name.clone(),
                    kind: ScheduleKind::Declared,
                    cron: Some(declared.cron.clone()),
                    timezone: (declared.timezone.as_ref())
                        .unwrap_or(&project.timezone)
                        .clone(),
                    prompt: declared.prompt.clone(),
                    workflow: declared.workflow.clone(),
                    conversation_id: None,
                    requester: None,
                    next_at: now,
                    planned_at: now,
                    last_task_id: None,
                    problem: None,
                };
                match stored.remove(&(id.clone(), declared.name.clone())) {
                    Some(row) if (&row.cron, &row.timezone) == (&wanted.cron, &wanted.timezone) => {
                        if (&row.prompt, &row.workflow) == (&wanted.prompt, &wanted.workflow) {
                            continue;
                        }
                        (wanted.next_at, wanted.planned_at) = (row.next_at, row.planned_at);
                    }
                    replaced => {
                        if !self.plan_next_run(&mut wanted, replaced.as_ref()).await? {
                            continue;
                        }
                    }
                }
                self.store.put_schedule(&wanted).await?;
            }
        }
        for removed in stored.values() {
            self.store.save_removed_schedule(removed).await?;
            self.store.delete_schedule(removed).await?;
        }
        *followed = Some(generation.number);
        Ok((followed, lease))
    }

    /// Sets the next run of a schedule that is new, or whose timing differs from `replaced`. One that
    /// returns to an earlier timing resumes, so a run that fell due meanwhile is not lost.
    /// Returns false if it never runs.
    async fn plan_next_run(
        &self,
        schedule: &mut Schedule,
        replaced: Option<&Schedule>,
    ) -> Result<bool> {
        if let Some(replaced) = replaced {
            self.store.save_removed_schedule(replaced).await?;
        }
        // A run under the other timing counts as the missed one.
        let saved = (self.store.get_removed_schedule(schedule).await?)
            .filter(|saved| replaced.is_none_or(|row| row.last_task_id == saved.last_task_id));
        if let Some(saved) = saved {
            (schedule.next_at, schedule.planned_at) = (saved.next_at, saved.planned_at);
            schedule.last_task_id = saved.last_task_id;
            return Ok(true);
        }
        let Some(next) = timing::next_run(schedule, schedule.planned_at) else {
            return Ok(false);
        };
        schedule.next_at = next;
        Ok(true)
    }
}
