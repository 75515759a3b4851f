//! The gate: is the call allowed, how risky is it, must a person approve, has it run before;
//! then run it, screen its result and record it.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Call, Caller, Detailed, Place, Toolbox, approval,
    discovery::{self, Offer},
    target::Target,
};
use crate::{
    config::{Agent, Live, Settings},
    guard::Kind,
    judge::{self, Case, Intent, Refiner},
    metrics,
    model::ContextFill,
    store::{self, ApprovalRequest, AuditEntry, CallOutcome, NewCall},
};

/// The audit trail keeps the start of longer arguments, such as a whole document.
const LONGEST_AUDITED_ARGUMENTS: usize = 16 << 10;

const UNCERTAIN: &str = "the daemon stopped during this call, so its outcome is uncertain: \
    it may have run in full, in part or not at all. Check its effects before you repeat it";

pub struct Answer {
    pub text: String,
    pub succeeded: bool,
}

#[derive(Clone)]
pub struct Gate {
    toolbox: Toolbox,
    live: Live,
    refiner: Refiner,
}

impl Gate {
    pub fn new(toolbox: Toolbox, live: Live, refiner: Refiner) -> Self {
        Self {
            toolbox,
            live,
            refiner,
        }
    }

    /// The tools that a model is shown.
    pub async fn offer(
        &self,
        agent: &Agent<'_>,
        place: &Place,
        fill: ContextFill,
    ) -> Result<Offer> {
        discovery::offer(&self.toolbox, agent, place, fill).await
    }

    /// Takes back the tools that searches have added to `offer`.
    pub async fn retract(&self, offer: &Offer, caller: &Caller) -> Result<()> {
        discovery::retract(&self.toolbox, offer, caller).await
    }

    /// For a task's answer that reaches another agent without being a tool's result.
    pub fn screen(&self, text: &str) -> String {
        self.toolbox.guard.screen(text).text
    }

    /// Makes a call at most once for each `key`; asked again, it gives the recorded answer.
    /// A tool's failure is an answer. An error means that the caller cannot go on: if it is
    /// [`super::AwaitingApproval`], the caller lets go of what it holds and asks again when woken.
    pub async fn call(
        &self,
        caller: &Caller,
        key: &str,
        tool: &str,
        arguments: &str,
    ) -> Result<Answer> {
        let store = &self.toolbox.store;
        let server = Target::server(&self.toolbox, &self.live, caller, tool).await;
        let generation = self.live.now();
        let call = Call {
            toolbox: &self.toolbox,
            caller,
            agent: (generation.tree).agent(&caller.project, caller.role.as_deref())?,
            settings: &generation.tree.settings,
            key,
        };
        let arguments = if arguments.trim().is_empty() {
            "{}"
        } else {
            arguments
        };
        let target = Target::find(&call, tool, server);

        let mut was_cut_off = false;
        if let Some(mut recorded) = self
            .admit(&call, tool, arguments, target.as_ref().ok())
            .await?
        {
            if recorded.outcome == CallOutcome::Awaiting {
                recorded = store.expire_if_due(key).await?;
            }
            match recorded.outcome {
                CallOutcome::Awaiting => return Err(approval::ask(&call, &recorded).await?.into()),
                CallOutcome::Approved => store.start_approved_call(key).await?,
                CallOutcome::Started => was_cut_off = true,
                _ => return Ok(replay(recorded)),
            }
        }
        let began = std::time::Instant::now();
        let (outcome, text) = match &target {
            _ if was_cut_off && !Target::is_repeatable(tool) => {
                (CallOutcome::Uncertain, failure(UNCERTAIN))
            }
            Ok(target) => run(target, tool, arguments, &call).await?,
            Err(denial) => (CallOutcome::Denied, failure(denial)),
        };
        // Any other name is the model's own text, and stays out of metrics and the log.
        let known = Target::own_name(tool)
            .or(target.as_ref().ok().map(Target::name))
            .unwrap_or("unknown");
        metrics::TOOL_CALLS.record(began, &[("tool", known), ("outcome", &outcome.to_string())]);
        let screened = self.toolbox.guard.screen(&text);
        let end_call = || store.end_call(key, outcome, &screened.text, &screened.findings);
        store::retry_transient("record a tool call", end_call).await?;
        let project = caller.project.as_str();
        match screened.findings.footer() {
            Some(footer) => log::info!(project, tool = known, outcome:%; "{footer}"),
            None => log::debug!(project, tool = known, outcome:%; "tool call"),
        }
        Ok(Answer {
            text: screened.text,
            succeeded: outcome == CallOutcome::Ok,
        })
    }

    /// Judges and records a call. Returns its record, unless it is new and may go ahead at once.
    async fn admit(
        &self,
        call: &Call<'_>,
        tool: &str,
        arguments: &str,
        target: Option<&Target>,
    ) -> Result<Option<AuditEntry>> {
        let Toolbox { store, guard, .. } = &self.toolbox;
        let Settings {
            intentjudge,
            runtime,
            ..
        } = call.settings;
        let Agent { project, role, .. } = call.agent;
        let parsed: Value = serde_json::from_str(arguments).unwrap_or_default();
        let mut audited = guard.without_credentials(arguments);
        audited
            .text
            .truncate(audited.text.floor_char_boundary(LONGEST_AUDITED_ARGUMENTS));
        let tool = target.map_or_else(
            || guard.without_credentials(tool).text,
            |target| target.name().into(),
        );
        let verdict = judge::assess(&Intent {
            tool: &tool,
            arguments: &parsed,
            carries_credential: audited.findings.count(Kind::Credential) > 0,
            shell_has_network: runtime
                .shell_bounds(&project.runtime, &role.runtime)
                .container
                .network,
            marked_destructive: target.is_some_and(Target::is_marked_destructive),
        });
        let approval = target
            .filter(|target| {
                intentjudge.enforces(verdict.risk) || target.needs_approval(&project.permissions)
            })
            .map(|_| ApprovalRequest::new(intentjudge.approval_timeout.0));
        let (task_id, conversation_id, turn) = match &call.caller.place {
            Place::Chat {
                conversation, turn, ..
            } => (None, Some(conversation.id.as_str()), Some(*turn)),
            Place::Step { task, .. } => (Some(task.id.as_str()), None, None),
        };
        let new = NewCall {
            key: call.key,
            project: &call.caller.project,
            role: &role.name,
            task_id,
            conversation_id,
            turn,
            tool: &tool,
            arguments: &audited.text,
            verdict: &verdict,
            approval: approval.as_ref(),
        };
        if let Some(earlier) = store.begin_call(new).await? {
            return Ok(Some(earlier));
        }
        if target.is_some() && intentjudge.refines(verdict.risk) {
            self.refiner.review(Case {
                key: call.key.into(),
                project: call.caller.project.clone(),
                task_id: task_id.map(String::from),
                conversation_id: call.caller.place.chat_id().map(String::from),
                model: call.settings.refiner_of(project).map(String::from),
                tool,
                arguments: audited.text,
            });
        }
        match approval {
            Some(_) => store.recorded_call(call.key).await.map(Some),
            None => Ok(None),
        }
    }
}

async fn run(
    target: &Target,
    tool: &str,
    arguments: &str,
    call: &Call<'_>,
) -> Result<(CallOutcome, String)> {
    // The call is on record by now, so a backup that begins later knows that it may have run.
    if let Place::Step { .. } = call.caller.place {
        call.toolbox.artifacts.task_workspaces.released().await;
    }
    if !Target::is_repeatable(tool) {
        call.toolbox.store.flush().await?;
    }
    match target.run(arguments, call).await {
        Ok(text) => Ok((CallOutcome::Ok, text)),
        Err(error) if store::is_outage(&error) => Err(error),
        Err(error) if error.is::<Detailed>() => Ok((CallOutcome::Error, error.to_string())),
        Err(error) => Ok((CallOutcome::Error, failure(&format!("{error:#}")))),
    }
}

fn replay(recorded: AuditEntry) -> Answer {
    let text = match (recorded.outcome, recorded.decision) {
        (CallOutcome::Rejected, Some(decision)) => failure(&format!(
            "this call needs a person's approval, and was {decision}. It did not run; do not try it another way"
        )),
        _ => recorded.result,
    };
    Answer {
        text,
        succeeded: recorded.outcome == CallOutcome::Ok,
    }
}

fn failure(message: &str) -> String {
    json!({ "error": message }).to_string()
}
