//! From a workflow file's text to its graph.

use std::{collections::HashMap, sync::LazyLock};

use serde_json::Value;

use super::{
    Action, Condition, Gate, Step, Workflow, check,
    front_matter::{FrontMatter, StepKind, WrittenStep},
    gates, metadata,
};
use crate::syntax::{Diagnostic, Document, Report, Section, Shape, parse_yaml, schema_of};

pub(super) const PROMPTS: &str = "Prompts";

/// The JSON Schema of the front matter.
pub fn schema() -> Value {
    schema_of::<FrontMatter>()
}

/// There is a workflow exactly when no finding is an error.
pub fn parse(file: &str, text: &str) -> (Option<Workflow>, Vec<Diagnostic>) {
    let report = Report::new(file, text);
    let workflow = read(&report).filter(|_| !report.has_errors());
    (workflow, report.finish())
}

/// As much of the workflow as could be read, for a caller with checks of its own.
/// It is fit to run only if the report has no errors.
pub fn read(report: &Report) -> Option<Workflow> {
    static SHAPE: LazyLock<Shape<FrontMatter>> = LazyLock::new(Shape::compile);
    if !metadata::check_size(report) {
        return None;
    }
    let document = Document::read(report)?;
    let value = parse_yaml(document.front_matter, &["/version"], report)?;
    metadata::check(&value, report);
    let front = SHAPE.read(value, report)?;
    let sections = document.sections(PROMPTS);
    check::steps(&front, sections.as_deref(), report);
    let workflow = lower(front, &sections.unwrap_or_default(), report.text());
    gates::check(&workflow, report);
    check::graph(&workflow, report);
    Some(workflow)
}

pub(super) fn lower(mut front: FrontMatter, sections: &[Section], source: &str) -> Workflow {
    if front.steps.is_empty() {
        let ids = sections.iter().map(|section| section.name.clone());
        front
            .steps
            .extend(ids.map(|id| (id, WrittenStep::default())));
    }
    let is_wired = |step: &WrittenStep| step.has_edges() || !step.branches.is_empty();
    if !front.steps.values().any(is_wired) {
        let following: Vec<String> = front.steps.keys().skip(1).cloned().collect();
        for (step, next) in front.steps.values_mut().zip(following) {
            step.on_success = Some(next);
        }
    }
    let prompts: HashMap<&str, &str> = sections.iter().map(|s| (s.name.as_str(), s.text)).collect();
    let every_visit = front
        .max_step_visits
        .saturating_mul(front.steps.len() as u32);
    Workflow {
        name: front.name.or(front.workflow_id).unwrap_or_default(),
        display_name: front.display_name,
        description: front.description.unwrap_or_default().trim().into(),
        version: front.version.unwrap_or_default(),
        author: front.author,
        license: front.license,
        source: source.into(),
        entrypoint: (front
            .entrypoint
            .or_else(|| front.steps.keys().next().cloned()))
        .unwrap_or_default(),
        steps: (front.steps.into_iter())
            .map(|(id, step)| {
                let step = lower_step(step, prompts.get(id.as_str()).copied());
                (id, step)
            })
            .collect(),
        terminals: front.terminals,
        max_step_visits: front.max_step_visits,
        max_iterations: front.max_iterations.unwrap_or(every_visit),
        max_wall_clock: front.max_wall_clock,
        cleanup_artifacts: front.cleanup_artifacts,
        require_input_artifacts: front.require_input_artifacts,
        resume_after_children: front.resume_after_children,
    }
}

fn lower_step(step: WrittenStep, section: Option<&str>) -> Step {
    let prompt = step
        .prompt
        .as_deref()
        .or(section)
        .unwrap_or_default()
        .trim_end()
        .into();
    Step {
        action: match step.kind {
            StepKind::Agent => Action::Agent { prompt },
            StepKind::Gate => Action::Gate,
            StepKind::Approval => Action::Approval { prompt },
            StepKind::Parallel => Action::Parallel {
                branches: step.branches,
            },
            StepKind::Tool => Action::Tool {
                tool: step.tool.unwrap_or_default(),
                arguments: step.arguments.unwrap_or_default(),
            },
        },
        role: step.role,
        timeout: step.timeout,
        retry: step.retry.unwrap_or_default(),
        produces: step.produces,
        stage_child_artifacts: step.stage_child_artifacts,
        gates: (step.gates.into_iter())
            .map(|gate| Gate {
                condition: Condition {
                    source: gate.condition,
                },
                target: gate.target,
            })
            .collect(),
        on_success: step.on_success,
        on_fail: step.on_fail,
    }
}
