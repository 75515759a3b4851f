//! Checks that each step is complete and that the steps join into a graph which can run.

use std::collections::{HashMap, HashSet};

use super::{
    TerminalStatus, Workflow,
    front_matter::{FrontMatter, StepKind, WrittenStep},
    metadata::slug,
    paths::{check_cleanup, check_produces},
};
use crate::syntax::{At, Report, Section};

pub fn steps(front: &FrontMatter, sections: Option<&[Section]>, report: &Report) {
    check_cleanup(&front.cleanup_artifacts, report);
    if front.steps.is_empty() {
        return check_sequence(sections.unwrap_or_default(), report);
    }
    let by_name: HashMap<&str, &Section> = sections
        .into_iter()
        .flatten()
        .map(|s| (s.name.as_str(), s))
        .collect();
    for section in sections.into_iter().flatten() {
        if !front.steps.contains_key(&section.name) && !was_dropped(&section.name, report) {
            let message = format!("`### {}` belongs to no step", section.name);
            let ids = front.steps.keys().map(String::as_str);
            report.unknown(
                "prompt-without-step",
                section.at,
                message,
                &section.name,
                ids,
            );
        }
    }
    for (id, step) in &front.steps {
        let pointer = format!("/steps/{id}");
        check_id(id, At::Key(&pointer), report);
        check_produces(&format!("{pointer}/produces"), &step.produces, report);
        // A key at fault was dropped, so the step may only seem incomplete.
        if !report.has_errors_under(&pointer) {
            check_keys(id, step, report);
            check_prompt(
                id,
                step,
                by_name.get(id.as_str()).copied(),
                sections.is_some(),
                report,
            );
            check_branches(id, step, front, report);
        }
    }
    for id in front.terminals.keys() {
        let at = At::Key(&format!("/terminals/{id}"));
        check_id(id, at, report);
        if front.steps.contains_key(id) {
            let message = format!("`{id}` is both a step and a terminal");
            report.error("duplicate-id", at, message, "rename one");
        }
    }
}

fn check_sequence(sections: &[Section], report: &Report) {
    if report.has_errors_under("/steps") {
        return;
    }
    if sections.is_empty() {
        let message = "the workflow has no steps";
        let hint = "add a `## Prompts` section with a `### <step-id>` for each step";
        (report.error("prompts-missing", At::Position(1, 1), message, hint))
            .fix("## Prompts\n\n### first-step\nSay here what the step must do.");
    }
    for section in sections {
        check_id(&section.name, section.at, report);
        if section.text.is_empty() {
            let message = format!("the step `{}` has no prompt", section.name);
            report.error(
                "prompt-missing",
                section.at,
                message,
                "write it below the heading",
            );
        }
    }
}

fn check_id(id: &str, at: At, report: &Report) {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if id.is_empty() || id.len() > 64 || !id.chars().all(is_allowed) {
        let hint = format!(
            "use up to 64 letters, digits, `-` and `_`, such as `{}`; \
             a heading inside a prompt needs `####`",
            slug(id)
        );
        report.error("id-invalid", at, format!("`{id}` cannot be an id"), hint);
    }
}

fn check_keys(id: &str, step: &WrittenStep, report: &Report) {
    use StepKind::{Agent, Approval, Gate, Parallel, Tool};
    let kind = step.kind;
    let keys: [(&str, bool, &[StepKind], bool); 9] = [
        // The key, whether it is given, the types that use it, and whether this type needs it.
        ("role", step.role.is_some(), &[Agent, Tool], false),
        ("prompt", step.prompt.is_some(), &[Agent, Approval], false),
        ("tool", step.tool.is_some(), &[Tool], kind == Tool),
        ("arguments", step.arguments.is_some(), &[Tool], false),
        (
            "branches",
            !step.branches.is_empty(),
            &[Parallel],
            kind == Parallel,
        ),
        (
            "timeout",
            step.timeout.is_some(),
            &[Agent, Approval, Parallel, Tool],
            false,
        ),
        (
            "retry",
            step.retry.is_some(),
            &[Agent, Parallel, Tool],
            false,
        ),
        (
            "produces",
            !step.produces.is_empty(),
            &[Agent, Parallel, Tool],
            false,
        ),
        (
            "gates",
            !step.gates.is_empty(),
            &[Agent, Approval, Gate, Parallel, Tool],
            kind == Gate,
        ),
    ];
    for (key, is_given, kinds, is_needed) in keys {
        let at = At::Key(&format!("/steps/{id}/{key}"));
        if is_given && !kinds.contains(&kind) {
            let message = format!("`{key}` has no effect on a step of type `{kind}`");
            let hint = format!("remove it, or set `type: {}`", kinds[0]);
            report.error("key-without-effect", at, message, hint);
        } else if is_needed && !is_given {
            let message = format!("the {kind} step `{id}` has no `{key}`");
            report.error(
                "missing-key",
                at,
                message,
                format!("add `{key}` to the step"),
            );
        }
    }
}

fn check_prompt(
    id: &str,
    step: &WrittenStep,
    section: Option<&Section>,
    has_prompts: bool,
    report: &Report,
) {
    let takes_prompt = matches!(step.kind, StepKind::Agent | StepKind::Approval);
    if let Some(section) = section
        && (!takes_prompt || step.prompt.is_some())
    {
        let cause = match takes_prompt {
            true => "the step has its own `prompt`".into(),
            false => format!("a {} step takes no prompt", step.kind),
        };
        let message = format!("`### {id}` is not used, since {cause}");
        report.warning("prompt-unused", section.at, message, "remove it");
    }
    let prompt = step
        .prompt
        .as_deref()
        .or(section.map(|section| section.text));
    if step.kind == StepKind::Agent && prompt.is_none_or(|text| text.trim().is_empty()) {
        let (code, heading) = match has_prompts || step.prompt.is_some() {
            true => ("prompt-missing", ""),
            false => ("prompts-missing", "## Prompts\n\n"),
        };
        let message = format!("the step `{id}` has no prompt");
        let hint = format!("give it a `prompt`, or write `### {id}` under `## Prompts`");
        (report.error(code, At::Key(&format!("/steps/{id}")), message, hint)).fix(format!(
            "{heading}### {id}\nSay here what the step must do."
        ));
    }
}

fn check_branches(id: &str, step: &WrittenStep, front: &FrontMatter, report: &Report) {
    let mut seen = HashSet::new();
    for (index, name) in step.branches.iter().enumerate() {
        let at = At::Value(&format!("/steps/{id}/branches/{index}"));
        let Some(branch) = front.steps.get(name) else {
            let ids = front.steps.keys().map(String::as_str);
            report.no_such("unknown-target", at, "step", name, ids);
            continue;
        };
        let (fault, hint) = if !matches!(branch.kind, StepKind::Agent | StepKind::Tool) {
            (
                "is not an agent or tool step",
                "run it before or after the parallel step",
            )
        } else if branch.has_edges() {
            (
                "has edges of its own",
                "move its `gates`, `on_success` and `on_fail` to the parallel step",
            )
        } else if !seen.insert(name) {
            ("is listed twice", "remove one")
        } else {
            continue;
        };
        report.error(
            "branch-invalid",
            at,
            format!("the branch `{name}` {fault}"),
            hint,
        );
    }
}

pub fn graph(workflow: &Workflow, report: &Report) {
    let (steps, terminals) = (&workflow.steps, &workflow.terminals);
    let entrypoint = &workflow.entrypoint;
    if steps.is_empty() {
        return;
    }
    if !steps.contains_key(entrypoint) && !was_dropped(entrypoint, report) {
        let (at, ids) = (At::Value("/entrypoint"), steps.keys().map(String::as_str));
        report.no_such("unknown-target", at, "step", entrypoint, ids);
    }
    for (id, step) in steps {
        for (key, target) in step.edges() {
            if !steps.contains_key(target)
                && !terminals.contains_key(target)
                && !was_dropped(target, report)
            {
                let at = At::Value(&format!("/steps/{id}/{key}"));
                let ids = steps.keys().chain(terminals.keys()).map(String::as_str);
                report.no_such("unknown-target", at, "step or terminal", target, ids);
            }
        }
    }
    // One broken edge would make everything beyond it seem unreachable.
    if !["/steps", "/entrypoint", "/terminals"]
        .iter()
        .any(|key| report.has_errors_under(key))
    {
        check_reach(workflow, report);
    }
}

/// Whether a step or terminal is absent only because of an error of its own.
fn was_dropped(id: &str, report: &Report) -> bool {
    ["steps", "terminals"]
        .iter()
        .any(|map| report.has_errors_under(&format!("/{map}/{id}")))
}

fn check_reach(workflow: &Workflow, report: &Report) {
    let mut entered = HashSet::new();
    let mut branches = HashSet::new();
    let mut pending = vec![workflow.entrypoint.as_str()];
    while let Some(id) = pending.pop() {
        if entered.insert(id)
            && let Some(step) = workflow.steps.get(id)
        {
            pending.extend(step.edges().map(|(_, target)| target));
            branches.extend(step.branches().iter().map(String::as_str));
        }
    }
    let hint = "name it in an `on_success`, `on_fail` or gate, or remove it";
    for id in workflow.steps.keys().map(String::as_str) {
        if !entered.contains(id) && !branches.contains(id) {
            let message = format!("nothing leads to the step `{id}`");
            report.error(
                "unreachable-step",
                At::Key(&format!("/steps/{id}")),
                message,
                hint,
            );
        }
    }
    for id in workflow
        .terminals
        .keys()
        .filter(|id| !entered.contains(id.as_str()))
    {
        let message = format!("nothing leads to the terminal `{id}`");
        report.warning(
            "unreachable-terminal",
            At::Key(&format!("/terminals/{id}")),
            message,
            hint,
        );
    }
    let completes = |id: &&str| match workflow.steps.get(*id) {
        Some(step) => step.on_success.is_none() && step.gates.is_empty(),
        None => {
            (workflow.terminals.get(*id)).is_some_and(|end| end.status == TerminalStatus::Completed)
        }
    };
    if !entered.iter().any(completes) {
        let hint = "lead to a terminal with `status: COMPLETED`";
        report.warning(
            "never-completes",
            At::Key("/steps"),
            "no path completes the task",
            hint,
        );
    }
}
