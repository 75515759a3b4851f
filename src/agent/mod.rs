//! The one agent loop, for chat turns and workflow steps. Knows no channel.

mod context;
mod instructions;
mod journal;
mod summary;
mod view;

use anyhow::{Result, bail};

use self::context::Context;
pub use self::journal::Journal;
use crate::{
    config::{Agent, Live, Tree},
    model::{
        BYTES_PER_TOKEN, ContextFill, Draft, Message, ModelError, Models, Payer, Reply, Request,
    },
    tool::{Caller, Gate, Place},
};

#[derive(Clone)]
pub struct AgentLoop {
    context: Context,
    gate: Gate,
    live: Live,
}

impl AgentLoop {
    pub fn new(models: Models, gate: Gate, live: Live) -> Self {
        Self {
            context: Context::new(models),
            gate,
            live,
        }
    }

    /// Carries the journal's turn on to the model's final answer, from wherever it stands.
    /// The answer is in the journal but not saved, so the caller can save it with its own outcome.
    pub async fn run(&self, caller: &Caller, journal: &mut Journal) -> Result<String> {
        self.run_watched(caller, journal, None).await
    }

    /// Like [`Self::run`], keeping `draft` equal to what the model has written of its next reply.
    pub async fn run_watched(
        &self,
        caller: &Caller,
        journal: &mut Journal,
        draft: Option<&Draft>,
    ) -> Result<String> {
        loop {
            while let Some((key, call)) = journal.next_open_call() {
                let answer = self
                    .gate
                    .call(caller, &key, &call.name, &call.arguments)
                    .await?;
                journal.push(Message::Tool {
                    call_id: call.id,
                    text: answer.text,
                });
            }
            if let Some(reply) = journal.final_reply() {
                return Ok(answer_text(reply));
            }

            let generation = self.live.now();
            let tree = &generation.tree;
            let agent = tree.agent(&caller.project, caller.role.as_deref())?;
            let reply = self.ask(tree, &agent, caller, journal, draft).await?;
            if reply.calls.is_empty() {
                journal.push(Message::Assistant(reply));
                continue;
            }
            let (limit, key) = match caller.place {
                Place::Chat { .. } => (tree.settings.chat.max_tool_rounds, "chat.max_tool_rounds"),
                Place::Step { .. } => {
                    (tree.settings.tasks.max_tool_rounds, "tasks.max_tool_rounds")
                }
            };
            if journal.tool_rounds() >= limit as usize {
                bail!("the model was still calling tools after {limit} rounds ({key})");
            }
            journal.push(Message::Assistant(reply));
            journal.save().await?;
        }
    }

    async fn ask(
        &self,
        tree: &Tree,
        agent: &Agent<'_>,
        caller: &Caller,
        journal: &mut Journal,
        draft: Option<&Draft>,
    ) -> Result<Reply> {
        let model = agent.model_name(&tree.settings);
        let system = instructions::system_prompt(tree, agent, &caller.place);
        let weight = journal.source().weight();
        let fill = ContextFill {
            window: model.and_then(|name| tree.settings.declared(name)?.context_window),
            used: ((system.len() + weight) / BYTES_PER_TOKEN) as u32,
        };
        let offer = self.gate.offer(agent, &caller.place, fill).await?;
        let request = Request {
            model,
            fallback: agent.role.model_fallback.as_deref(),
            max_tokens: agent.role.max_tokens,
            system: &system,
            messages: &[],
            tools: &offer.definitions(),
            draft,
        };
        let reply = (self.context)
            .ask(&tree.settings, payer(caller), request, journal)
            .await;
        // Less history did not help. If a found tool is the cause, it would fail every later turn.
        if let Err(error) = &reply
            && let Some(ModelError::ContextOverflow | ModelError::Invalid(_)) = error.downcast_ref()
        {
            self.gate.retract(&offer, caller).await?;
        }
        reply
    }
}

fn payer(caller: &Caller) -> Payer<'_> {
    let project = &caller.project;
    match &caller.place {
        Place::Chat {
            conversation,
            started_at,
            ..
        } => Payer {
            project,
            purpose: "chat",
            conversation_id: Some(&conversation.id),
            task_id: None,
            turn_started_at: Some(*started_at),
        },
        // A step queues for each call, or a few long tasks would keep every chat waiting.
        Place::Step { task, .. } => Payer {
            project,
            purpose: "step",
            conversation_id: task.conversation_id.as_deref(),
            task_id: Some(&task.id),
            turn_started_at: None,
        },
    }
}

fn answer_text(reply: &Reply) -> String {
    let text = reply.answer();
    match reply.cut_short {
        true => format!("{text}\n\n(The answer was cut short by the model's token limit.)"),
        false => text.to_owned(),
    }
}
