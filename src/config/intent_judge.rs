//! `intentjudge`: what follows from the verdict on a tool call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::syntax::Period;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    sqlx::Type,
    strum::Display,
    strum::EnumString,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[sqlx(type_name = "TEXT", rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Risk {
    Low,
    Medium,
    High,
    Critical,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct IntentJudge {
    /// A person must approve each call of this risk or higher. Unset, verdicts only inform.
    pub enforce: Option<Risk>,
    /// How long a call waits for approval. No answer means no.
    pub approval_timeout: Period,
    /// Whether a model adds a second opinion to the audit trail, in the background.
    pub refine: bool,
    /// The model that gives second opinions. Unset or empty, `chat.model`.
    pub refiner_model: Option<String>,
    /// The least risk that gets a second opinion. Unset, `low` if `refiner_model` is named, and
    /// otherwise `high`.
    pub refine_from: Option<Risk>,
}

impl Default for IntentJudge {
    fn default() -> Self {
        Self {
            enforce: None,
            approval_timeout: Period::seconds(3600),
            refine: true,
            refiner_model: None,
            refine_from: None,
        }
    }
}

impl IntentJudge {
    pub fn enforces(&self, risk: Risk) -> bool {
        self.enforce.is_some_and(|least| risk >= least)
    }

    pub(super) fn refiner(&self) -> Option<&str> {
        self.refiner_model
            .as_deref()
            .filter(|name| !name.is_empty())
    }

    /// The chat model may be costly, so by default it is asked only about what matters.
    pub fn refines(&self, risk: Risk) -> bool {
        let usual = self.refiner().map_or(Risk::High, |_| Risk::Low);
        self.refine && risk >= self.refine_from.unwrap_or(usual)
    }
}

impl super::Settings {
    /// The model that reviews a project's calls, if any does. Unless one is named for the purpose,
    /// the calls' arguments go to no other model than the project's own.
    pub fn refiner_of<'a>(&'a self, project: &'a super::Project) -> Option<&'a str> {
        (self.intentjudge.refiner())
            .or(project.chat.model.as_deref())
            .or(self.chat.model.as_deref())
            .filter(|_| self.intentjudge.refine)
    }
}
