//! The source can be read, its tree was accepted, and the live system equals it.

use super::{Check, Finding, Patient};
use crate::{
    reconcile::{Condition, ConfigStatus, Status},
    syntax::Diagnostic,
};

const MOST_LISTED: usize = 10;

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    match &patient.status {
        Some(status) => vec![
            Check::known("config", source(&status.config)),
            Check::known("convergence", convergence(status)),
        ],
        None => vec![Check::known(
            "convergence",
            Finding::skipped("the daemon is down"),
        )],
    }
}

/// Judges the loader's findings on a tree, which is called `subject`.
pub(super) fn tree(subject: &str, findings: &[Diagnostic]) -> Finding {
    let Some(first) = findings.first() else {
        return Finding::ok(format!("{subject} is valid"));
    };
    let problems = listed(findings.iter().map(|finding| match finding.line {
        0 => format!("{}: {}", finding.file, finding.message),
        line => format!("{}:{line}: {}", finding.file, finding.message),
    }));
    match first.is_error() {
        true => Finding::failed(format!("{subject} is refused:{problems}"), &first.hint),
        false => Finding::warning(format!("{subject} has warnings:{problems}"), &first.hint),
    }
}

fn source(config: &ConfigStatus) -> Finding {
    let source = &config.source;
    let subject = format!("the tree in {}", source.location);
    match (&source.error, config.rollback_of) {
        (Some(error), _) => Finding::failed(
            format!("{} cannot be followed: {error}", source.location),
            "check the source's address and credentials, then run `vornikctl config reload`",
        ),
        _ if !source.refused.is_empty() => tree(&subject, &source.refused),
        _ if !source.has_answered => Finding::failed(
            format!("{} has not answered yet", source.location),
            "check that it can be reached from this machine",
        ),
        (_, Some(number)) => Finding::warning(
            format!("a rollback to generation {number} holds in place of {subject}"),
            "mend the source; its next change ends the rollback",
        ),
        _ => tree(&subject, &config.warnings),
    }
}

fn convergence(status: &Status) -> Finding {
    let those = |condition| {
        let resources = status.resources.iter();
        let resources = resources.filter(move |(_, resource)| resource.condition == condition);
        listed(resources.map(|(name, it)| format!("{name}: {} {}", it.reason, it.message)))
    };
    let (stalled, reconciling) = (those(Condition::Stalled), those(Condition::Reconciling));
    match status.config.generation {
        0 => Finding::skipped("no tree has been accepted yet"),
        _ if !stalled.is_empty() => Finding::failed(
            format!("these have stalled:{stalled}"),
            "mend each cause, then run `vornikctl config reload`",
        ),
        _ if !reconciling.is_empty() => Finding::warning(
            format!("these are not ready yet:{reconciling}"),
            "run `vornikctl wait`",
        ),
        number => Finding::ok(format!("every resource is ready at generation {number}")),
    }
}

/// Each on a line of its own.
fn listed(mut lines: impl Iterator<Item = String>) -> String {
    let shown = lines.by_ref().take(MOST_LISTED);
    let shown: String = shown.map(|line| format!("\n{line}")).collect();
    match lines.count() {
        0 => shown,
        more => format!("{shown}\nand {more} more"),
    }
}
