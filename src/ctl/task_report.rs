//! A task's report as text.

use super::output::{glimpse, table};
use crate::{queue::Report, syntax::Size};

pub(super) fn report_text(report: &Report) -> String {
    let task = &report.task;
    let mut heading = format!(
        "Task {} of {} is {} (workflow {}).",
        task.id, task.project, task.status, task.workflow
    );
    if let Some(parent) = &task.parent_id {
        heading += &format!("\nParent: {parent}");
    }
    for call in &report.awaiting_calls {
        heading += &format!(
            "\nIt is waiting for `vornikctl task approve` or `reject`: {} {} (risk {}: {})",
            call.tool, call.arguments, call.verdict.risk, call.verdict.reason
        );
    }
    if !report.children.is_empty() {
        heading += &format!("\nChildren: {}", report.children.join(", "));
    }
    if !report.awaiting_approval.is_empty() {
        heading += &format!(
            "\nAwaiting approval: {}",
            report.awaiting_approval.join(", ")
        );
    }
    for problem in &report.context.problems {
        heading += &format!("\nNot read in full: {problem}");
    }
    let steps = report.steps.iter().map(|run| {
        let took = run
            .finished_at
            .map(|end| format!("{:.1?}", end.since(run.started_at)))
            .unwrap_or_default();
        [
            run.step.clone(),
            run.status.to_string(),
            took,
            glimpse(&run.text),
        ]
    });
    let outputs = report.outputs.iter().map(|file| {
        [
            file.name.clone(),
            Size(file.size as u64).to_string(),
            file.id.clone(),
        ]
    });
    let sections = [
        Some(heading),
        (!report.steps.is_empty()).then(|| table(["STEP", "STATUS", "TOOK", "ANSWER"], steps)),
        task.result.clone().filter(|result| !result.is_empty()),
        task.error.as_ref().map(|error| format!("Error: {error}")),
        (!report.outputs.is_empty()).then(|| table(["OUTPUT", "SIZE", "ID"], outputs)),
    ];
    sections
        .iter()
        .flatten()
        .map(|section| section.trim_end())
        .collect::<Vec<_>>()
        .join("\n\n")
}
