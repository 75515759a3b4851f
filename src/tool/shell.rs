//! Commands, run in the caller's shell container.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Detailed, catalogue::Tool};
use crate::{config::ToolName, guard, sandbox::ShellRequest};

const MOST_NAMED: usize = 5;

/// Run a bash command in a sandbox, in the workspace. Files there and in /_self/artifacts/
/// persist between commands; processes, variables and the current folder do not.
#[derive(Deserialize, JsonSchema)]
pub(super) struct RunShell {
    command: String,
}

impl Tool for RunShell {
    const NAME: ToolName = ToolName::RunShell;
    const REPEATABLE: bool = false;

    async fn run(self, call: &Call<'_>) -> Result<String> {
        // Which files a command writes is unknown.
        guard::check_replacement("", &self.command)?;
        let bounds = call
            .settings
            .runtime
            .shell_bounds(&call.agent.project.runtime, &call.agent.role.runtime);
        let (workspace, saved) = (&call.caller.workspace, call.saved());
        let (lent_workspace, lent_saved) = tokio::try_join!(
            call.folders().lend_to_command(workspace),
            call.folders().lend_to_command(&saved),
        )?;
        let request = ShellRequest {
            project: &call.caller.project,
            workspace: &workspace.files,
            saved: &saved.files,
            slot: &call.agent.shell_image(),
            bounds,
            command: &self.command,
        };
        let ran = tokio::select! {
            ran = call.toolbox.sandbox.run_shell(request) => ran.map_err(anyhow::Error::from),
            () = lent_saved.overrun() => {
                Err(anyhow!("the command was killed for passing the quota of saved files"))
            }
        };
        let (in_workspace, in_saved) = tokio::join!(
            lent_workspace.settle(ran.is_ok()),
            lent_saved.settle(ran.is_ok()),
        );
        let (in_workspace, in_saved) = (in_workspace?, in_saved?);
        let cut = [
            (
                named(&in_workspace.cut),
                "the workspace passed runtime.workspace_size",
            ),
            (named(&in_saved.cut), "the saved files passed their quota"),
        ];
        let losses = cut.into_iter().filter_map(|(paths, cause)| {
            Some(format!(
                "{cause}, so new files were removed and grown ones cut back: {}",
                paths?
            ))
        });
        let losses = Vec::from_iter(losses).join("; ");
        let outcome = match ran {
            Err(error) if !losses.is_empty() => return Err(anyhow!("{error:#}; {losses}")),
            ran => ran?,
        };
        let mut answer = json!({
            "exit_code": outcome.exit_code,
            "stdout": outcome.stdout,
            "stderr": outcome.stderr,
        });
        if let Some(paths) = named(&[in_workspace.unkept, in_saved.unkept].concat()) {
            answer["note"] = format!(
                "special files, and paths that are too long or not UTF-8, may not last: {paths}"
            )
            .into();
        }
        answer["error"] = match outcome.exit_code {
            _ if !losses.is_empty() => losses.into(),
            _ if outcome.timed_out => {
                format!("the command timed out after {}", bounds.command_timeout).into()
            }
            0 => return Ok(answer.to_string()),
            code => format!("the command exited with status {code}").into(),
        };
        Err(Detailed(answer).into())
    }
}

fn named(paths: &[PathBuf]) -> Option<String> {
    match paths.split_at_checked(MOST_NAMED) {
        Some((shown, more @ [_, ..])) => Some(format!("{shown:?} and {} more", more.len())),
        _ => (!paths.is_empty()).then(|| format!("{paths:?}")),
    }
}
