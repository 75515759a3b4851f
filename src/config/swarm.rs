//! `swarms/<id>.md`: a team of roles.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ID_PATTERN, RolePermissions, RuntimeOverride};

/// The swarm of a project that names none.
pub const BUNDLED_SWARM: &str = "default";

/// The front matter of a swarm file. Prompts go in the body, under `## Role prompts`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Swarm {
    /// The swarm's id. If given, it must equal the file's name.
    pub swarm_id: Option<String>,
    /// The role that chats, and that runs steps which name no role. Unset, the first.
    pub lead_role: Option<String>,
    /// Text put before every role's prompt.
    pub role_prelude: Option<String>,
    /// The team.
    #[schemars(length(min = 1))]
    pub roles: Vec<Role>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Role {
    /// The name that steps use.
    #[schemars(regex(pattern = ID_PATTERN))]
    pub name: String,
    /// What the role is for. It stands in for a missing prompt.
    pub description: Option<String>,
    /// The role's model, in place of its project's.
    #[schemars(length(min = 1))]
    pub model: Option<String>,
    /// The model to ask when the first one fails.
    #[schemars(length(min = 1))]
    pub model_fallback: Option<String>,
    /// The longest reply, in tokens.
    #[schemars(range(min = 1))]
    pub max_tokens: Option<u32>,
    /// A JSON Schema that the role's answer to a step must meet.
    pub output_schema: Option<serde_json::Map<String, Value>>,
    /// The role's own image and limits for containers.
    #[serde(default)]
    pub runtime: RuntimeOverride,
    /// Narrows the project's tools.
    #[serde(default)]
    pub permissions: RolePermissions,
    /// From the body's `### <name>`.
    #[serde(default, skip_deserializing)]
    #[schemars(skip)]
    pub prompt: String,
}

impl Swarm {
    pub fn role(&self, name: &str) -> Option<&Role> {
        self.roles.iter().find(|role| role.name == name)
    }

    pub fn role_names(&self) -> impl Iterator<Item = &str> {
        self.roles.iter().map(|role| role.name.as_str())
    }

    pub fn lead(&self) -> &Role {
        self.lead_role
            .as_deref()
            .and_then(|name| self.role(name))
            .unwrap_or(&self.roles[0])
    }
}

impl Role {
    /// Checks an answer against `outputSchema`. The error lists the faults for the model to correct.
    pub fn check_output(&self, answer: &Value) -> Result<(), String> {
        const MAX_FAULTS: usize = 10;
        let Some(validator) = self.output_validator()? else {
            return Ok(());
        };
        let faults: Vec<String> = (validator.iter_errors(answer).take(MAX_FAULTS))
            .map(|fault| match fault.instance_path().as_str() {
                "" => fault.masked_with("the answer").to_string(),
                path => format!("{path}: {}", fault.masked_with("the value")),
            })
            .collect();
        match faults.is_empty() {
            true => Ok(()),
            false => Err(faults.join("; ")),
        }
    }

    pub(super) fn output_validator(&self) -> Result<Option<jsonschema::Validator>, String> {
        let options = jsonschema::options()
            .offline()
            .should_validate_formats(true);
        (self.output_schema.clone())
            .map(|schema| {
                options
                    .build(&schema.into())
                    .map_err(|error| error.to_string())
            })
            .transpose()
    }
}
