//! What each kind of step does in one attempt.

use anyhow::{Result, anyhow, bail, ensure};
use futures_util::future::join_all;
use serde_json::{Map, Value};

use super::{Pause, Run, results::json_in, step::Visit};
use crate::{
    agent::Journal,
    channel,
    model::Message,
    queue,
    store::{Content, StepRun, Task, TaskStatus, Thread, Time},
    syntax::Size,
    tool::{Caller, Place},
    workflow::Step,
};

impl Run<'_> {
    /// The answer is in the journal, but not yet saved.
    pub(super) async fn ask_agent(
        &self,
        visit: Visit<'_>,
        run: &StepRun,
        prompt: &str,
        last_failure: Option<&str>,
    ) -> Result<(String, Journal), Pause> {
        let caller = self.caller(visit);
        match self
            .run_agent(visit, run, &caller, prompt, last_failure)
            .await
        {
            Ok(answer) => Ok(answer),
            Err(error) => Err(self.classify_agent_error(&caller, error).await),
        }
    }

    async fn run_agent(
        &self,
        visit: Visit<'_>,
        run: &StepRun,
        caller: &Caller,
        prompt: &str,
        last_failure: Option<&str>,
    ) -> Result<(String, Journal)> {
        let mut journal = Journal::open(&self.engine.store, self.thread(run), Size(0)).await?;
        if journal.questions() == 0 {
            journal.push(self.briefing(visit, caller, prompt, last_failure).await?);
        }
        loop {
            let answer = self.engine.agent.run(caller, &mut journal).await?;
            let Err(problem) = self.check_output(caller, &answer)? else {
                return Ok((answer, journal));
            };
            journal.save().await?;
            if journal.questions() > 1 {
                bail!("its answer does not meet the role's outputSchema: {problem}");
            }
            journal.push(Message::user(format!(
                "Your answer does not meet the required JSON Schema: {problem}\n\
                 Answer again, with only the corrected JSON."
            )));
        }
    }

    fn check_output(&self, caller: &Caller, answer: &str) -> Result<Result<(), String>> {
        let generation = self.engine.live.now();
        let role = generation
            .tree
            .agent(&caller.project, caller.role.as_deref())?
            .role;
        if role.output_schema.is_none() {
            return Ok(Ok(()));
        }
        Ok(json_in(answer)
            .ok_or_else(|| "it is not JSON".to_owned())
            .and_then(|value| role.check_output(&value)))
    }

    pub(super) async fn call_tool(
        &self,
        visit: Visit<'_>,
        run: &StepRun,
        tool: &str,
        arguments: &Map<String, Value>,
    ) -> Result<String, Pause> {
        let (caller, arguments) = (self.caller(visit), serde_json::to_string(arguments)?);
        self.wait_for_tool(&caller, tool).await?;
        let answer = self
            .engine
            .gate
            .call(&caller, &self.thread(run).id, tool, &arguments)
            .await?;
        if answer.succeeded {
            Ok(answer.text)
        } else {
            Err(anyhow!(answer.text).into())
        }
    }

    /// Answers with a JSON object that holds each branch's JSON result, for gates. Later steps get
    /// the branches' whole answers from the branches' own records.
    pub(super) async fn run_branches(
        &self,
        visit: Visit<'_>,
        run: &StepRun,
        branches: &[String],
    ) -> Result<String, Pause> {
        // A branch that succeeded in an earlier attempt is not run again.
        let earlier = self
            .engine
            .store
            .list_visit_answers(&self.task, visit.number)
            .await?;
        let outcomes = join_all(branches.iter().map(async |id| {
            match earlier.get(id) {
                Some(answer) => Ok(Ok(answer.clone())),
                None => {
                    self.attempts(
                        Visit {
                            id,
                            step: &self.workflow.steps[id],
                            ..visit
                        },
                        Some(run),
                    )
                    .await
                }
            }
        }));
        let mut answers = Map::new();
        for (id, outcome) in branches.iter().zip(outcomes.await) {
            let answer =
                outcome?.map_err(|reason| anyhow!("its branch `{id}` failed: {reason}"))?;
            answers.insert(id.clone(), json_in(&answer).unwrap_or(answer.into()));
        }
        Ok(Value::from(answers).to_string())
    }

    /// A decision ends the step from outside, so this only ever waits or times out.
    pub(super) async fn await_approval(
        &self,
        visit: Visit<'_>,
        run: &StepRun,
        question: &str,
    ) -> Pause {
        let until = visit.step.timeout.map(|limit| run.started_at + limit.0);
        if until.is_some_and(|time| time.remaining().is_zero()) {
            return anyhow!("nobody approved it in time").into();
        }
        match self.ask_in_chat(run, question).await {
            Ok(recheck_at) => Pause::Wait {
                status: TaskStatus::AwaitingApproval,
                until: until.into_iter().chain(recheck_at).min(),
            },
            Err(error) => error.into(),
        }
    }

    /// Returns when to try again, if the requester may be about to return to the allow-list.
    async fn ask_in_chat(&self, run: &StepRun, question: &str) -> Result<Option<Time>> {
        let Task {
            id,
            project,
            conversation_id: Some(chat),
            ..
        } = &*self.task
        else {
            return Ok(None);
        };
        let chat = self
            .engine
            .store
            .project(project)
            .conversation(chat)
            .await?;
        let (generation, requester) = (self.engine.live.now(), self.task.requester.as_deref());
        let project = generation.tree.projects.get(project);
        if !project.is_some_and(|project| channel::may_tell(project, &chat, requester)) {
            return self.engine.store.get_grace_recheck_time().await;
        }
        let approval = Content::Approval {
            id: queue::approval_id(&self.task, run),
            text: format!("Task `{id}` needs approval.\n\n{question}"),
        };
        self.engine
            .store
            .post(&chat, Some(&self.thread(run).id), &approval)
            .await
            .map(|_| None)
    }

    pub(super) async fn check_promised_files(&self, step: &Step) -> Result<()> {
        let mut missing = Vec::new();
        for path in &step.produces {
            if !self
                .engine
                .artifacts
                .folders
                .is_file(&self.workspace, path)
                .await?
            {
                missing.push(path.as_str());
            }
        }
        ensure!(
            missing.is_empty(),
            "it did not produce {}",
            missing.join(", ")
        );
        Ok(())
    }

    fn caller(&self, visit: Visit<'_>) -> Caller {
        let generation = self.engine.live.now();
        // Bundled workflows name roles that a project's own swarm need not have.
        let lead_stands_in = |role: &String| {
            self.workflow.is_bundled()
                && (generation.tree.agent(&self.task.project, None))
                    .is_ok_and(|lead| lead.swarm.role(role).is_none())
        };
        Caller {
            project: self.task.project.clone(),
            role: visit.step.role.clone().filter(|role| !lead_stands_in(role)),
            workspace: self.workspace.clone(),
            place: Place::Step {
                task: self.task.clone(),
                has_omitted_results: visit.results.select_for_prompt().1.is_some(),
            },
        }
    }

    pub(super) fn thread(&self, run: &StepRun) -> Thread {
        Thread {
            project: self.task.project.clone(),
            id: format!("{}/{}", self.task.execution, run.seq),
            turn: 0,
        }
    }
}
