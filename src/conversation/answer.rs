//! A turn that a model answers: the agent's work, its waits for approval, and the reply or apology.

use anyhow::Result;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::Turns;
use crate::{
    agent::Journal,
    channel,
    config::Settings,
    deadline,
    guard::Findings,
    metrics,
    model::ModelError,
    refusal::Refusal,
    store::{
        self, Channel, Content, Conversation, InboxEvent, InboxItem, Incoming, Thread,
        retry_transient,
    },
    syntax::Period,
    tool::{AwaitingApproval, Caller, Place},
};

impl Turns {
    pub(super) async fn answer(
        &self,
        settings: &Settings,
        conversation: &Conversation,
        item: &InboxItem,
        message: &Incoming,
    ) -> Result<()> {
        let turn = item.id;
        // Before the turn's time starts: each job in the sandbox has a limit of its own.
        let question = self.question(conversation, turn, message).await?;
        let began = Instant::now();
        let thread = Thread::of_turn(conversation, turn);
        let mut journal = Journal::open(&self.store, thread, settings.chat.max_history).await?;
        if journal.questions() == 0 {
            journal.push(question.message());
        }
        let limit = settings.chat.turn_timeout;
        let (mut outage_started_at, mut draft) = (None::<Instant>, item.draft.clone());
        let answer = loop {
            let answer = self
                .run_agent(conversation, item, &mut draft, &mut journal, limit, began)
                .await;
            let Err(error) = &answer else { break answer };
            let request = error.downcast_ref::<AwaitingApproval>();
            let waited = outage_started_at.map(|it| it.elapsed());
            let outage_delay = self.get_outage_delay(error, waited.unwrap_or_default());
            if request.is_none() && outage_delay.is_none() {
                break answer;
            }
            if request.is_some() || waited.is_none() {
                draft = None;
            }
            let wait = async {
                if let Some(request) = request {
                    return self.await_decision(conversation, turn, request).await;
                }
                if waited.is_none() {
                    outage_started_at = Some(Instant::now());
                    self.announce_delay(conversation, turn, error).await?;
                }
                sleep(outage_delay.unwrap_or_default()).await;
                Ok(())
            };
            tokio::select! {
                waited = wait => waited?,
                // The turn stays in the inbox, and waits on after the next start.
                () = self.stop.cancelled() => return Ok(()),
            }
            // The lane reads the item again, and holds it if its sender has left the allow-list.
            let generation = self.live.now();
            let project = generation.tree.projects.get(&conversation.project);
            if !project.is_some_and(|it| channel::admits_in(it, conversation, &message.sender)) {
                return Ok(());
            }
        };
        // From here on only the failed statement is retried: the answer is not in the store yet.
        let findings = match journal.tool_rounds() {
            0 => Findings::default(),
            _ => {
                retry_transient("finish a turn", || {
                    self.store.findings_of_turn(conversation, turn)
                })
                .await?
            }
        };
        let project = conversation.project.as_str();
        metrics::TURNS.record(
            began.into(),
            &[("project", project), metrics::outcome(&answer)],
        );
        let is_spoken =
            settings.voice.tts.is_some() && message.attachments.iter().any(|it| it.is_voice_note);
        let speech = (answer.as_ref().ok().filter(|_| is_spoken))
            .map(|text| InboxEvent::Speech { text: text.clone() });
        let reply = match answer {
            // The model's history holds none of what the daemon adds here.
            Ok(text) => {
                let text = match text.is_empty() {
                    true => "(The model gave no answer.)".into(),
                    false => text,
                };
                Content::text(question.with_footnotes(text, findings.footer()))
            }
            Err(error) if store::is_outage(&error) => return Err(error),
            Err(error) => {
                log::warn!(project, conversation = conversation.id; "a turn failed: {error:#}");
                let apology = apology(conversation.channel, &error);
                journal.abandon(&apology);
                self.store.unmark_reported(conversation, turn).await?;
                Content::Apology { text: apology }
            }
        };
        let (messages, replies) = (journal.unsaved(), [reply]);
        retry_transient("finish a turn", || {
            (self.store).finish_turn_with_event(
                conversation,
                turn,
                messages,
                &replies,
                speech.as_ref(),
            )
        })
        .await
    }

    /// Up to the model's answer, or to a call that needs approval.
    async fn run_agent(
        &self,
        conversation: &Conversation,
        item: &InboxItem,
        draft_id: &mut Option<String>,
        journal: &mut Journal,
        limit: Period,
        started_at: Instant,
    ) -> Result<String> {
        let caller = Caller {
            project: conversation.project.clone(),
            role: None,
            workspace: self.workspace(conversation),
            place: Place::Chat {
                conversation: conversation.clone(),
                turn: item.id,
                started_at,
            },
        };
        let (draft, written) = watch::channel(String::new());
        let work = deadline::run_with_timeout(
            limit.0,
            self.agent.run_watched(&caller, journal, Some(&draft)),
        );
        let late = || Refusal::TooLarge(format!("it took longer than {limit} (chat.turn_timeout)"));
        self.visibly(conversation, item, draft_id, written, work)
            .await
            .ok_or_else(late)?
    }
}

/// Only the holder of an API key is given the cause. Others' is in the log.
pub(super) fn apology(channel: Channel, error: &anyhow::Error) -> String {
    if channel == Channel::Api || error.is::<Refusal>() {
        return format!("Sorry, I could not finish this: {error:#}.");
    }
    let (cause, advice) = match error.downcast_ref() {
        Some(ModelError::Unavailable { .. }) => (
            "my language model is not answering just now",
            "Please try again in a few minutes",
        ),
        Some(ModelError::OverBudget(_)) => (
            "my budget is used up",
            "I can answer again when it renews, or when my admin raises it",
        ),
        Some(ModelError::ContextOverflow) => (
            "that is more than my language model can read at once",
            "Please send less, or attach it as a file",
        ),
        _ => (
            "I could not finish this",
            "My admin can find the cause in the log",
        ),
    };
    format!("Sorry, {cause}. {advice}.")
}
