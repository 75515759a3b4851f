//! Suspends a task that the live generation would fail, while that generation may still be reverted.

use anyhow::{Result, anyhow, ensure};

use super::{Pause, Run};
use crate::{
    config::{AnyTool, ToolName, Tree},
    model::ModelError,
    store::TaskStatus,
    tool::Caller,
};

impl Run<'_> {
    /// Fails with a wait during the newest generation's grace period. `cause` is logged.
    async fn suspend_during_grace_period(&self, cause: &anyhow::Error) -> Result<(), Pause> {
        let Some(until) = self.engine.store.get_grace_recheck_time().await? else {
            return Ok(());
        };
        let (project, task) = (&self.task.project, &self.task.id);
        log::info!(project, task; "the task waits in case the last change of the tree is reverted: {cause:#}");
        Err(Pause::Wait {
            status: TaskStatus::WaitingToRetry,
            until: Some(until),
        })
    }

    /// A wait if the tree is the cause of `error` and may be reverted, and otherwise the error.
    /// Each of these causes is detected before a model call, so a retry costs nothing.
    pub(super) async fn classify_agent_error(
        &self,
        caller: &Caller,
        error: anyhow::Error,
    ) -> Pause {
        let is_caused_by_config = matches!(
            error.downcast_ref(),
            Some(ModelError::NotConfigured | ModelError::OverBudget(_))
        ) || (self.engine.live.now().tree)
            .agent(&caller.project, caller.role.as_deref())
            .is_err();
        if is_caused_by_config && let Err(pause) = self.suspend_during_grace_period(&error).await {
            return pause;
        }
        error.into()
    }

    /// A wait if `runtime.workspace_size` was lowered and may be reverted, and otherwise the error.
    pub(super) async fn classify_staging_error(&self, error: anyhow::Error) -> Pause {
        let limit = self.engine.live.now().tree.settings.runtime.workspace_size;
        let was_larger = |tree: &Tree| (tree.settings.runtime.workspace_size > limit).then_some(());
        if self.engine.live.find_in_recent(was_larger).is_some()
            && let Err(pause) = self.suspend_during_grace_period(&error).await
        {
            return pause;
        }
        error.into()
    }

    /// A denial is recorded and replayed, so a tool step waits before it makes the call.
    pub(super) async fn wait_for_tool(&self, caller: &Caller, tool: &str) -> Result<(), Pause> {
        match check_tool(&self.engine.live.now().tree, caller, tool) {
            Ok(()) => Ok(()),
            Err(cause) => self.suspend_during_grace_period(&cause).await,
        }
    }

    /// The harvest drops what exceeds `runtime.workspace_size`, and the workspace is then deleted.
    pub(super) async fn wait_for_output_capacity(&self) -> Result<(), Pause> {
        if self.engine.store.get_grace_recheck_time().await?.is_none() {
            return Ok(());
        }
        // The harvest reports a workspace that cannot be listed.
        let size = self.engine.artifacts.measure_outputs(&self.workspace).await;
        let limit = self.engine.live.now().tree.settings.runtime.workspace_size;
        match size {
            Ok(size) if size > limit => {
                let cause = anyhow!("its files have {size}, over runtime.workspace_size ({limit})");
                self.suspend_during_grace_period(&cause).await
            }
            _ => Ok(()),
        }
    }
}

fn check_tool(tree: &Tree, caller: &Caller, tool: &str) -> Result<()> {
    let agent = tree.agent(&caller.project, caller.role.as_deref())?;
    let is_available = match tool.parse::<ToolName>() {
        Ok(name) => agent.may_call(name),
        Err(_) => {
            agent.project.mcp.server_of(tool).is_some() && agent.may_call(AnyTool::Mcp([tool; 2]))
        }
    };
    ensure!(is_available, "the tool `{tool}` is not allowed");
    Ok(())
}
