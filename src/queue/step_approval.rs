//! Naming one wait of one task for approval, so that a late answer cannot approve a later step.

use anyhow::Result;

use super::Queue;
use crate::{
    refusal::Refusal,
    store::{Decision, StepRun, StepStatus, Task},
};

pub fn approval_id(task: &Task, run: &StepRun) -> String {
    format!("{}-{}", task.id, run.seq)
}

/// None if the id is not an approval step's.
pub fn task_of_approval(id: &str) -> Option<&str> {
    Some(id.split_once('-')?.0)
}

impl Queue {
    /// Answers the approval step that has this id.
    pub async fn decide_step(
        &self,
        project: &str,
        id: &str,
        approved: bool,
        by: &str,
        comment: Option<&str>,
    ) -> Result<()> {
        let unknown = || Refusal::NotFound(format!("nothing is waiting for the approval `{id}`"));
        let task_id = task_of_approval(id).ok_or_else(unknown)?;
        let task = self.store.project(project).task(task_id).await?;
        let is_asked = |run: &StepRun| {
            run.status == StepStatus::AwaitingApproval && approval_id(&task, run) == id
        };
        if !self.store.step_runs(&task).await?.iter().any(is_asked) {
            return Err(unknown().into());
        }
        self.decide(
            &task,
            &Decision {
                approved,
                by,
                comment,
            },
        )
        .await
    }
}
