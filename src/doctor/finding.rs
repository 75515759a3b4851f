//! What a check found. No warning or failure can be made without its fix.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    #[strum(to_string = "OK")]
    Ok,
    Warning,
    Failed,
    /// The check could not run, so nothing is known.
    Skipped,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub outcome: Outcome,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    pub name: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "DoctorReport")]
pub struct Report {
    /// No check failed.
    pub healthy: bool,
    pub checks: Vec<Checked>,
}

impl Finding {
    pub fn ok(proof: impl Display) -> Self {
        Self::new(Outcome::Ok, proof, None)
    }

    pub fn warning(problem: impl Display, fix: impl Into<String>) -> Self {
        Self::new(Outcome::Warning, problem, Some(fix.into()))
    }

    pub fn failed(problem: impl Display, fix: impl Into<String>) -> Self {
        Self::new(Outcome::Failed, problem, Some(fix.into()))
    }

    pub fn skipped(reason: impl Display) -> Self {
        Self::new(Outcome::Skipped, reason, None)
    }

    fn new(outcome: Outcome, message: impl Display, fix: Option<String>) -> Self {
        Self {
            outcome,
            // The alternate form of an error has its causes.
            message: format!("{message:#}"),
            fix,
        }
    }
}

impl Report {
    pub(super) fn new(checks: Vec<Checked>) -> Self {
        Self {
            healthy: (checks.iter()).all(|check| check.finding.outcome != Outcome::Failed),
            checks,
        }
    }
}
