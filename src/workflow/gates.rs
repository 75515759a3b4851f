//! Refuses gates that are malformed or can never fire.

use super::{
    Action, Condition, Step, Workflow,
    condition::{Analysis, StepReference},
};
use crate::syntax::{At, Report};

const CHILD_SUMMARY: &str = "inputArtifactsSummary";
/// What a gate can read besides the keys of its step's JSON result.
const GIVEN: [&str; 6] = [
    "result",
    "steps",
    "context",
    "inputFiles",
    "inputArtifactIDs",
    CHILD_SUMMARY,
];
const NEVER_FIRES: &str = "gate-never-fires";

pub fn check(workflow: &Workflow, report: &Report) {
    for (id, step) in &workflow.steps {
        let mut earlier: Vec<Analysis> = Vec::new();
        for (index, gate) in step.gates.iter().enumerate() {
            let at = At::Value(&format!("/steps/{id}/gates/{index}/condition"));
            match gate.condition.analyse() {
                Ok(analysis) => {
                    if let Some((cause, hint)) = why_never(&analysis, &earlier, step) {
                        report.error(
                            NEVER_FIRES,
                            at,
                            format!("this gate can never fire: {cause}"),
                            hint,
                        );
                    }
                    if analysis.reads("steps") {
                        check_step_names(&gate.condition, workflow, at, report);
                    }
                    earlier.push(analysis);
                }
                Err(cause) => {
                    let hint = "write a CEL expression, such as `approved == true && score >= 7`";
                    report.error(
                        "gate-malformed",
                        at,
                        format!("this condition is malformed: {cause}"),
                        hint,
                    );
                }
            }
        }
    }
}

fn why_never(
    gate: &Analysis,
    earlier: &[Analysis],
    step: &Step,
) -> Option<(&'static str, &'static str)> {
    Some(if gate.constant == Some(false) {
        (
            "its condition is always false",
            "test the step's result, or remove the gate",
        )
    } else if earlier.iter().any(|other| other.constant == Some(true)) {
        (
            "an earlier gate always holds",
            "the first match wins: put the catch-all last",
        )
    } else if earlier.iter().any(|other| other.is_same_as(gate)) {
        (
            "an earlier gate has the same condition",
            "the first match wins: change or remove one",
        )
    } else if gate.reads(CHILD_SUMMARY) && !step.stage_child_artifacts {
        (
            "`inputArtifactsSummary` exists only on a step with `stage_child_artifacts`",
            "for attached files use `inputFiles`; for child tasks set `stage_child_artifacts: true`",
        )
    } else if gate.constant.is_some() || GIVEN.iter().any(|name| gate.reads(name)) {
        return None;
    } else if matches!(step.action, Action::Approval { .. }) {
        (
            "an approval has no JSON result",
            "use `on_success` for an approval and `on_fail` for a rejection",
        )
    } else if !step.branches().is_empty() && !step.branches().iter().any(|id| gate.reads(id)) {
        (
            "a parallel step's result has only its branches as keys",
            "name the branch, as in `steps['my-branch'].approved`",
        )
    } else {
        return None;
    })
}

/// Each `steps.<id>` must name a step, and one whose id CEL does not read as a subtraction.
fn check_step_names(condition: &Condition, workflow: &Workflow, at: At, report: &Report) {
    for StepReference { id, is_dotted } in condition.find_step_references() {
        if !workflow.steps.contains_key(id) {
            let message = format!("this gate can never fire: there is no step `{id}`");
            report.unknown(
                NEVER_FIRES,
                at,
                message,
                id,
                workflow.steps.keys().map(String::as_str),
            );
        } else if is_dotted && id.contains('-') {
            let message = format!("this gate can never fire: `steps.{id}` reads as a subtraction");
            report.error(NEVER_FIRES, at, message, format!("write `steps['{id}']`"));
        }
    }
}
