//! Prints a validator's findings and gives the exit status that they mean.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use crate::{
    ctl::output::{Output, exit},
    syntax::Diagnostic,
};

/// Ends with a verdict on `subject`. Warnings alone are a success.
pub fn report_findings(subject: &str, findings: &[Diagnostic], out: Output) -> Result<ExitCode> {
    report(subject, findings, false, out)
}

pub(super) fn report(
    subject: &str,
    findings: &[Diagnostic],
    with_fixes: bool,
    out: Output,
) -> Result<ExitCode> {
    let errors = findings.iter().filter(|finding| finding.is_error()).count();
    let warnings = findings.len() - errors;
    let valid = errors == 0;
    let report =
        json!({ "valid": valid, "errors": errors, "warnings": warnings, "findings": findings });
    out.print_value(&report, |_| {
        let texts = findings.iter().map(|finding| match &finding.fix {
            Some(fix) if with_fixes => {
                let fix = fix.replace('\n', "\n    ");
                format!("{finding}\nsuggested fix:\n    {fix}\n\n")
            }
            _ => format!("{finding}\n\n"),
        });
        texts.collect::<String>() + &verdict(subject, errors, warnings)
    })?;
    Ok(exit(valid))
}

fn verdict(subject: &str, errors: usize, warnings: usize) -> String {
    let (faults, doubts) = (count(errors, "error"), count(warnings, "warning"));
    match (errors, warnings) {
        (0, 0) => format!("{subject} is valid."),
        (0, _) => format!("{subject} is valid, with {doubts}."),
        (_, 0) => format!("{subject} is not valid: {faults}."),
        _ => format!("{subject} is not valid: {faults}, {doubts}."),
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
