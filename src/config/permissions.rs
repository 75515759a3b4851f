//! The tools that exist, and which of them a project or role may call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum ToolName {
    RenderDocument,
    FileRead,
    FileWrite,
    FileEdit,
    FileList,
    FileSearch,
    ToolSearch,
    CurrentTime,
    CreateTask,
    GetTaskStatus,
    ListTasks,
    CancelTask,
    ListArtifacts,
    ReadArtifact,
    SetReminder,
    ListReminders,
    CancelReminder,
    MemorySearch,
    MemorySave,
    MemoryForget,
    ReadDocument,
    SendArtifact,
    SendEmail,
    RunShell,
    WebFetch,
    Delegate,
    SaveArtifact,
    ReadStepResult,
}

impl ToolName {
    /// A built-in tool needs no entry in `allowedTools`.
    pub fn is_built_in(self) -> bool {
        !matches!(
            self,
            Self::SendArtifact | Self::SendEmail | Self::RunShell | Self::WebFetch | Self::Delegate
        )
    }

    pub fn works_in_chat(self) -> bool {
        !matches!(self, Self::Delegate | Self::ReadStepResult)
    }

    pub fn works_in_steps(self) -> bool {
        !matches!(
            self,
            Self::CreateTask
                | Self::GetTaskStatus
                | Self::ListTasks
                | Self::CancelTask
                | Self::ListArtifacts
                | Self::ReadArtifact
                | Self::SendArtifact
                | Self::SetReminder
                | Self::ListReminders
                | Self::CancelReminder
        )
    }

    /// Whether an entry of a tool list, which may hold `*`, covers this tool.
    pub fn matches(self, pattern: &str) -> bool {
        covers(pattern, self.into())
    }
}

pub(super) fn covers(pattern: &str, name: &str) -> bool {
    pattern == name || (pattern.contains('*') && WildMatch::new(pattern).matches(name))
}

#[derive(Debug, Clone, Copy)]
pub enum AnyTool<'a> {
    Own(ToolName),
    /// As models are shown it, and as its server spells it. A list may use either.
    Mcp([&'a str; 2]),
}

impl From<ToolName> for AnyTool<'_> {
    fn from(tool: ToolName) -> Self {
        Self::Own(tool)
    }
}

impl AnyTool<'_> {
    pub fn matches(self, pattern: &str) -> bool {
        match self {
            Self::Own(tool) => tool.matches(pattern),
            Self::Mcp(names) => names.iter().any(|name| covers(pattern, name)),
        }
    }

    fn is_in(self, patterns: &[String]) -> bool {
        patterns.iter().any(|pattern| self.matches(pattern))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Permissions {
    /// Tools granted beyond the built-in ones. `*` matches any run of characters.
    pub allowed_tools: Vec<String>,
    /// Tools taken away, built-in ones too. A denial wins over a grant.
    pub denied_tools: Vec<String>,
    /// Tools whose every call a person must approve. It grants nothing.
    pub require_approval: Vec<String>,
}

impl Permissions {
    pub fn allows<'a>(&self, tool: impl Into<AnyTool<'a>>) -> bool {
        let tool = tool.into();
        self.grants(tool) && !self.denies(tool)
    }

    pub fn needs_approval(&self, tool: AnyTool<'_>) -> bool {
        tool.is_in(&self.require_approval)
    }

    /// Each list of tools, with its key.
    pub fn lists(&self) -> [(&'static str, &[String]); 3] {
        [
            ("allowedTools", &self.allowed_tools),
            ("deniedTools", &self.denied_tools),
            ("requireApproval", &self.require_approval),
        ]
    }

    pub(super) fn grants<'a>(&self, tool: impl Into<AnyTool<'a>>) -> bool {
        let tool = tool.into();
        matches!(tool, AnyTool::Own(own) if own.is_built_in()) || tool.is_in(&self.allowed_tools)
    }

    pub(super) fn denies<'a>(&self, tool: impl Into<AnyTool<'a>>) -> bool {
        tool.into().is_in(&self.denied_tools)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct RolePermissions {
    /// The only tools that the role may call, out of those its project allows. Unset, all of those.
    pub allowed_tools: Option<Vec<String>>,
}

impl RolePermissions {
    pub fn allows<'a>(&self, tool: impl Into<AnyTool<'a>>) -> bool {
        self.allowed_tools
            .as_ref()
            .is_none_or(|patterns| tool.into().is_in(patterns))
    }
}
