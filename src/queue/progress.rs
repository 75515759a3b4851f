//! Following a task, and the tasks below it, as they work.

use std::collections::HashMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Queue, Report};
use crate::store::{Receiver, StepRun, Task, TaskCall, TaskChange, woken};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    #[serde(flatten)]
    pub report: Report,
    /// The task's own, then that of each task below it.
    pub activity: Vec<Activity>,
}

/// What is new, or was still under way, since the last look.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Activity {
    pub task_id: String,
    pub steps: Vec<StepRun>,
    pub calls: Vec<TaskCall>,
}

/// Sees every change made after it was created.
pub struct Watcher {
    queue: Queue,
    project: String,
    task_id: String,
    family: HashMap<String, Cursor>,
    changes: Receiver<TaskChange>,
    calls: Receiver<String>,
}

/// The first step and call of a task that have not been seen to end.
#[derive(Default)]
struct Cursor {
    step: i64,
    call: i64,
}

impl Queue {
    pub fn watch(&self, task: &Task) -> Watcher {
        Watcher {
            queue: self.clone(),
            project: task.project.clone(),
            task_id: task.id.clone(),
            family: HashMap::new(),
            changes: self.store.wakeups.tasks.subscribe(),
            calls: self.store.wakeups.task_calls.subscribe(),
        }
    }

    async fn activity(&self, task: &Task, cursor: &mut Cursor) -> Result<Activity> {
        let mut steps = self.store.step_runs(task).await?;
        steps.retain(|run| run.seq >= cursor.step);
        let calls = self.store.task_calls(task, cursor.call).await?;
        let ended_steps = steps.iter().take_while(|run| run.finished_at.is_some());
        let ended_calls = calls.iter().take_while(|call| call.finished_at.is_some());
        cursor.step = ended_steps.last().map_or(cursor.step, |run| run.seq + 1);
        cursor.call = ended_calls.last().map_or(cursor.call, |call| call.seq + 1);
        Ok(Activity {
            task_id: task.id.clone(),
            steps,
            calls,
        })
    }
}

impl Watcher {
    /// How things stand: at once the first time, and then after each change.
    pub async fn next(&mut self) -> Result<Progress> {
        // A new child is found because the call that starts it ends afterwards.
        if !self.family.is_empty() {
            tokio::select! {
                () = woken(&mut self.changes, |change| self.family.contains_key(&change.id)) => {}
                () = woken(&mut self.calls, |id| self.family.contains_key(id)) => {}
            }
            // This one look covers all the wake-ups so far.
            (self.changes, self.calls) = (self.changes.resubscribe(), self.calls.resubscribe());
        }
        let store = &self.queue.store;
        let task = store.project(&self.project).task(&self.task_id).await?;
        let below = store.descendants(&task).await?;
        let mut activity = Vec::new();
        for member in std::iter::once(&task).chain(&below) {
            let cursor = self.family.entry(member.id.clone()).or_default();
            activity.push(self.queue.activity(member, cursor).await?);
        }
        Ok(Progress {
            report: self.queue.report_with(task, &below).await?,
            activity,
        })
    }
}
