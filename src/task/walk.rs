//! The path through a workflow's graph. Given the same recorded outcomes, it is always the same.

use std::collections::HashMap;

use anyhow::anyhow;
use serde_json::{Value, json};

use super::{
    Outcome, Pause, Run,
    results::{Results, StepResult},
    step::Visit,
};
use crate::{
    store::{StepRun, Task, TaskStatus, Time},
    workflow::{Action, Step, TerminalStatus},
};

impl Run<'_> {
    pub(super) async fn walk(&self) -> Result<Outcome, Pause> {
        let outcome = self.follow_graph().await?;
        self.wait_for_output_capacity().await?;
        Ok(outcome)
    }

    /// The attempts that earlier stretches recorded for one visit. They are ordered by visit.
    pub(super) fn get_recorded_runs(&self, visit: i64) -> &[StepRun] {
        let start = self.recorded.partition_point(|run| run.visit < visit);
        let end = self.recorded.partition_point(|run| run.visit <= visit);
        &self.recorded[start..end]
    }

    async fn follow_graph(&self) -> Result<Outcome, Pause> {
        let workflow = self.workflow;
        let mut results = Results::default();
        let mut visits: HashMap<&str, u32> = HashMap::new();
        let mut at = workflow.entrypoint.as_str();
        let mut last_failure = None;
        for visit in 1.. {
            if let Some(terminal) = workflow.terminals.get(at) {
                if terminal.status == TerminalStatus::Completed {
                    return self.complete(&results, terminal.message.as_deref()).await;
                }
                let reasons: Vec<String> = terminal
                    .message
                    .iter()
                    .cloned()
                    .chain(last_failure)
                    .collect();
                return Ok(Err(if reasons.is_empty() {
                    format!("the workflow ended at `{at}`")
                } else {
                    reasons.join(": ")
                }));
            }
            let step = &workflow.steps[at];
            let entered = visits.entry(at).or_default();
            *entered += 1;
            if *entered > workflow.max_step_visits {
                return Ok(Err(format!(
                    "the step `{at}` was entered more than {} times (maxStepVisits)",
                    workflow.max_step_visits
                )));
            }
            if visit > i64::from(workflow.max_iterations) {
                return Ok(Err(format!(
                    "the workflow took more than {} steps (maxIterations)",
                    workflow.max_iterations
                )));
            }

            let entered_at = (self.get_recorded_runs(visit).first()).map(|run| run.started_at);
            let children = self.children_before(step, entered_at).await?;
            let outcome = self.visit(visit, at, &results, &children).await?;
            let failure = outcome
                .as_ref()
                .err()
                .map(|reason| format!("the step `{at}` failed: {reason}"));
            self.record_result(&mut results, visit, at, outcome).await?;
            let routed = match failure {
                Some(reason) => Err(reason),
                None => self.route(at, step, &results, None, &children).await?,
            };
            last_failure = routed.as_ref().err().cloned();
            at = match (routed, &step.on_fail) {
                (Ok(Some(next)), _) => next,
                (Ok(None), _) => break,
                (Err(_), Some(next)) => next,
                (Err(reason), None) => return Ok(Err(reason)),
            };
        }
        self.complete(&results, None).await
    }

    async fn record_result(
        &self,
        results: &mut Results,
        visit: i64,
        id: &str,
        outcome: Outcome,
    ) -> Result<(), Pause> {
        let step = &self.workflow.steps[id];
        if step.action == Action::Gate {
            return Ok(());
        }
        let is_aggregate = outcome.is_ok() && !step.branches().is_empty();
        if is_aggregate {
            let mut answers = self
                .engine
                .store
                .list_visit_answers(&self.task, visit)
                .await?;
            for (step, answer) in (step.branches().iter()).filter_map(|id| answers.remove_entry(id))
            {
                results.record(StepResult {
                    step,
                    visit,
                    outcome: Ok(answer),
                    is_aggregate: false,
                });
            }
        }
        results.record(StepResult {
            step: id.into(),
            visit,
            outcome,
            is_aggregate,
        });
        Ok(())
    }

    /// The children that a step may see. A step not yet entered waits for them first.
    async fn children_before(
        &self,
        step: &Step,
        entered_at: Option<Time>,
    ) -> Result<Vec<Task>, Pause> {
        if !self.workflow.resume_after_children && !step.stage_child_artifacts {
            return Ok(Vec::new());
        }
        let Some(entered_at) = entered_at else {
            return self.ended_children().await;
        };
        let mut children = self.engine.store.children(&self.task).await?;
        children.retain(|child| child.finished_at.is_some_and(|ended| ended <= entered_at));
        Ok(children)
    }

    async fn ended_children(&self) -> Result<Vec<Task>, Pause> {
        let children = self.engine.store.children(&self.task).await?;
        if children.iter().all(|child| child.status.has_ended()) {
            return Ok(children);
        }
        Err(Pause::Wait {
            status: TaskStatus::WaitingForChildren,
            until: None,
        })
    }

    /// Where to go after a step succeeded. With nowhere to go, the task completes.
    async fn route<'s>(
        &self,
        id: &str,
        step: &'s Step,
        results: &Results,
        unrecorded_answer: Option<&str>,
        children: &[Task],
    ) -> Result<Result<Option<&'s str>, String>, Pause> {
        if step.gates.is_empty() {
            return Ok(Ok(step.on_success.as_deref()));
        }
        let candidate = unrecorded_answer.map(|answer| (id, answer));
        let mut scope = results.build_gate_scope(&step.gates, candidate);
        let files: Value = self.inputs.iter().map(|(_, path)| path.as_str()).collect();
        let ids = json!(self.task.input_ids);
        scope.insert(
            "context".into(),
            json!({ "prompt": self.task.prompt, "inputFiles": files, "inputArtifactIDs": ids }),
        );
        scope.insert("inputFiles".into(), files);
        scope.insert("inputArtifactIDs".into(), ids);
        scope.swap_remove("inputArtifactsSummary");
        if step.stage_child_artifacts {
            scope.insert(
                "inputArtifactsSummary".into(),
                self.hand_off_summary(children).await?,
            );
        }
        let target = step
            .gates
            .iter()
            .find(|gate| gate.condition.holds(&scope))
            .map(|gate| gate.target.as_str());
        Ok(match target.or(step.on_success.as_deref()) {
            Some(next) => Ok(Some(next)),
            None => {
                let conditions: Vec<&str> = (step.gates.iter())
                    .map(|gate| gate.condition.source.as_str())
                    .collect();
                Err(format!(
                    "no gate of the step `{id}` matched its result; they are `{}`",
                    conditions.join("`, `")
                ))
            }
        })
    }

    /// Fails an attempt whose answer leads nowhere, so that the step's `retry` covers it.
    pub(super) async fn check_route(&self, visit: Visit<'_>, answer: &str) -> Result<(), Pause> {
        let routed = self
            .route(
                visit.id,
                visit.step,
                visit.results,
                Some(answer),
                visit.children,
            )
            .await?;
        routed.map(drop).map_err(|reason| anyhow!(reason).into())
    }

    async fn complete(&self, results: &Results, message: Option<&str>) -> Result<Outcome, Pause> {
        let children = self.ended_children().await?;
        let handed_off = if self.workflow.resume_after_children {
            &[][..]
        } else {
            &children
        };
        if let Some(child) = handed_off
            .iter()
            .find(|child| child.status != TaskStatus::Completed)
        {
            let reason = child.error.as_deref().unwrap_or("it was cancelled");
            return Ok(Err(format!(
                "the child task {} did not complete: {reason}",
                child.id
            )));
        }
        let is_work = |step: &str| {
            !matches!(
                self.workflow.steps[step].action,
                Action::Approval { .. } | Action::Parallel { .. }
            )
        };
        let answer = results
            .iter()
            .rev()
            .find(|result| is_work(&result.step))
            .and_then(|result| result.outcome.as_deref().ok());
        let parts = message.into_iter().chain(answer).chain(
            handed_off
                .iter()
                .filter_map(|child| child.result.as_deref()),
        );
        Ok(Ok(parts.collect::<Vec<_>>().join("\n\n")))
    }
}
