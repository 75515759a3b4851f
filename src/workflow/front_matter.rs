//! A workflow's front matter as it is written. Doc comments here are the schema's descriptions.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::{
    Retry, Terminal,
    metadata::{MAX_DESCRIPTION, MAX_NAME, NAME, VERSION},
};
use crate::syntax::Period;

/// The front matter of a workflow file. Prompts go in the body, under `## Prompts`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Workflow", extend("required" = ["description", "version"]))]
pub struct FrontMatter {
    /// The name that tasks use, in lower case with hyphens. It need not match the file's name.
    #[schemars(regex(pattern = NAME), length(max = MAX_NAME))]
    pub name: Option<String>,
    /// Another spelling of `name`.
    #[serde(rename = "workflowId")]
    #[schemars(regex(pattern = NAME), length(max = MAX_NAME))]
    pub workflow_id: Option<String>,
    /// A title for people.
    #[serde(rename = "displayName")]
    pub display_name: Option<String>,
    /// What the workflow does. Agents read it when they choose one.
    #[schemars(length(max = MAX_DESCRIPTION))]
    pub description: Option<String>,
    /// Two or three numbers, such as `1.0` or `1.2.3`.
    #[schemars(regex(pattern = VERSION), extend("type" = ["string", "number"]))]
    pub version: Option<String>,
    /// Who wrote it: one name, or a list.
    #[serde(default, deserialize_with = "one_or_several")]
    #[schemars(extend("type" = ["string", "array"], "items" = { "type": "string" }))]
    pub author: Option<String>,
    /// The terms on which it is shared, such as `MIT`.
    pub license: Option<String>,
    /// The first step. Unset, the first that is listed.
    pub entrypoint: Option<String>,
    /// How often one step may be entered.
    #[serde(rename = "maxStepVisits", default = "default_step_visits")]
    #[schemars(range(min = 1, max = 1000))]
    pub max_step_visits: u32,
    /// How many steps may be entered in all. Unset, `maxStepVisits` for each step.
    #[serde(rename = "maxIterations")]
    #[schemars(range(min = 1))]
    pub max_iterations: Option<u32>,
    /// The longest that a task may take from its first start, waits included.
    #[serde(rename = "maxWallClock")]
    pub max_wall_clock: Option<Period>,
    /// Patterns, relative to the workspace, of files in `artifacts/out/` that are not outputs.
    #[serde(default)]
    pub cleanup_artifacts: Vec<String>,
    /// Stages attached documents of up to 8 MiB as files too, and not only as extracted text.
    #[serde(default)]
    pub require_input_artifacts: bool,
    /// Waits for child tasks after the step that started them, instead of at the end.
    #[serde(default)]
    pub resume_after_children: bool,
    /// The steps, by id. Unset, each `###` under `## Prompts` is a step, in order.
    #[serde(default)]
    pub steps: IndexMap<String, WrittenStep>,
    /// The ways in which a task can end, by id.
    #[serde(default)]
    pub terminals: IndexMap<String, Terminal>,
}

fn one_or_several<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Names {
        One(String),
        Several(Vec<String>),
    }
    Ok(Some(match Names::deserialize(deserializer)? {
        Names::One(name) => name,
        Names::Several(names) => names.join(", "),
    }))
}

fn default_step_visits() -> u32 {
    3
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WrittenStep {
    /// What the step does. Unset, `agent`.
    #[serde(rename = "type")]
    pub kind: StepKind,
    /// The swarm's role whose prompt, model, tools and sandbox apply. Unset, the lead.
    pub role: Option<String>,
    /// For an agent or approval step. Unset, the body's `### <id>`.
    pub prompt: Option<String>,
    /// The tool that a tool step calls.
    pub tool: Option<String>,
    /// The arguments of that call.
    pub arguments: Option<Map<String, Value>>,
    /// The agent or tool steps that a parallel step runs side by side.
    pub branches: Vec<String>,
    /// The limit for one attempt. Unset, 30 minutes for an agent or tool step.
    pub timeout: Option<Period>,
    /// Tries a failed step again.
    pub retry: Option<Retry>,
    /// Files, relative to the workspace, that must exist after the step.
    pub produces: Vec<String>,
    /// Gives the step its child tasks' outputs, and `inputArtifactsSummary`.
    pub stage_child_artifacts: bool,
    /// Tried in order after success; the first that holds wins.
    pub gates: Vec<WrittenGate>,
    /// The step or terminal to go to when no gate holds.
    pub on_success: Option<String>,
    /// The step or terminal to go to when the step fails. Unset, the task fails.
    pub on_fail: Option<String>,
}

impl WrittenStep {
    pub fn has_edges(&self) -> bool {
        self.on_success.is_some() || self.on_fail.is_some() || !self.gates.is_empty()
    }
}

#[derive(Default, Clone, Copy, PartialEq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StepKind {
    #[default]
    Agent,
    Gate,
    Approval,
    Parallel,
    Tool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenGate {
    /// A CEL expression over the step's JSON result, such as `approved == true`.
    pub condition: String,
    /// The step or terminal to go to.
    pub target: String,
}
