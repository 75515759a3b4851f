//! A workflow as the engine runs it. The sequential form is lowered to the same graph.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Condition;
use crate::syntax::Period;

/// Every target in it names a step or a terminal.
#[derive(Debug, Clone, PartialEq)]
pub struct Workflow {
    pub name: String,
    pub display_name: Option<String>,
    pub description: String,
    pub version: String,
    pub author: Option<String>,
    pub license: Option<String>,
    /// The file's text, which a task keeps so that later edits do not reach it.
    pub source: String,
    pub entrypoint: String,
    pub steps: IndexMap<String, Step>,
    pub terminals: IndexMap<String, Terminal>,
    /// How often one step may be entered.
    pub max_step_visits: u32,
    /// How many steps may be entered in all.
    pub max_iterations: u32,
    /// Counted from the task's first start, waits included.
    pub max_wall_clock: Option<Period>,
    /// Patterns, relative to the workspace, of files in `artifacts/out/` that are not outputs.
    pub cleanup_artifacts: Vec<String>,
    /// Stages attached documents as files too, and not only as extracted text.
    pub require_input_artifacts: bool,
    /// Waits for children after the step that started them, and lets the graph judge them.
    /// Otherwise the task waits at its end, and fails if a child did.
    pub resume_after_children: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Step {
    pub action: Action,
    /// Whose prompt, model, tools and sandbox apply. Unset, the lead's.
    pub role: Option<String>,
    /// For one attempt. Unset: 30 minutes for an agent or tool step, no limit for the others.
    pub timeout: Option<Period>,
    pub retry: Retry,
    /// Files, relative to the workspace, that must exist afterwards.
    pub produces: Vec<String>,
    pub stage_child_artifacts: bool,
    /// Tried in order after success; the first that holds wins.
    pub gates: Vec<Gate>,
    /// Where to go when no gate holds. Unset: with gates the step fails, without them the task completes.
    pub on_success: Option<String>,
    /// Unset, the task fails.
    pub on_fail: Option<String>,
}

impl Step {
    pub fn branches(&self) -> &[String] {
        match &self.action {
            Action::Parallel { branches } => branches,
            _ => &[],
        }
    }

    /// Each step or terminal that this one names, with the JSON pointer to that name within it.
    pub(super) fn edges(&self) -> impl Iterator<Item = (String, &str)> {
        let gates = (self.gates.iter().enumerate())
            .map(|(index, gate)| (format!("gates/{index}/target"), gate.target.as_str()));
        let plain = [("on_success", &self.on_success), ("on_fail", &self.on_fail)];
        gates.chain((plain.into_iter()).filter_map(|(key, to)| Some((key.into(), to.as_deref()?))))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Agent {
        prompt: String,
    },
    /// Only routes, on the previous step's result.
    Gate,
    /// Waits for a person. A rejection or a timeout fails the step.
    Approval {
        prompt: String,
    },
    /// Runs agent or tool steps side by side in one workspace, and fails if one does.
    /// A branch has no edges of its own.
    Parallel {
        branches: Vec<String>,
    },
    Tool {
        tool: String,
        arguments: Map<String, Value>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Gate {
    pub condition: Condition,
    pub target: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    /// Attempts in all, the first included.
    #[schemars(range(min = 1, max = 20))]
    pub max_attempts: u32,
    /// The wait before the second attempt.
    pub initial_delay: Period,
    /// How the wait grows after that.
    pub backoff: Backoff,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            max_attempts: 1,
            initial_delay: Period::seconds(5),
            backoff: Backoff::Exponential,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backoff {
    Fixed,
    Exponential,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Terminal {
    /// How the task ends.
    pub status: TerminalStatus,
    /// Shown in the task's final status.
    pub message: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum TerminalStatus {
    Completed,
    Failed,
}
