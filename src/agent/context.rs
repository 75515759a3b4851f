//! Getting one reply over a thread of any length or content: fitting it to the model, and
//! recovering when the provider refuses it.

use std::{collections::HashSet, sync::Arc};

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};

use super::{Journal, summary::Summariser, view::View};
use crate::{
    config::Settings,
    model::{BYTES_PER_TOKEN, Message, ModelError, Models, Payer, Reply, Request},
};

/// Below this there is nothing worth taking out.
const LEAST_ROOM: usize = 512;
/// In tokens, for a model with no `max_tokens`.
const MOST_FOR_THE_REPLY: u32 = 8192;
const NO_NOTES: &str = "(The earlier conversation could not be kept.)";

#[derive(Clone)]
pub(super) struct Context {
    models: Models,
    /// The threads whose past is being summarised in the background.
    summarising: Arc<Mutex<HashSet<String>>>,
}

impl Context {
    pub(super) fn new(models: Models) -> Self {
        Self {
            models,
            summarising: Arc::default(),
        }
    }

    /// `request` has everything but its messages. A summary that is made on the way is stored
    /// only once the model has accepted it, so a failure with another cause loses no history.
    pub(super) async fn ask(
        &self,
        settings: &Settings,
        payer: Payer<'_>,
        request: Request<'_>,
        journal: &mut Journal,
    ) -> Result<Reply> {
        let declared_room = room(settings, &request, journal.question());
        let (mut plain, mut is_recovering) = (false, false);
        loop {
            let room = declared_room.min(journal.room);
            let summariser = Summariser {
                models: &self.models,
                payer,
                model: request.model,
                fallback: request.fallback,
                room,
            };
            let source = journal.source();
            let mut view = View::new(source, room, plain);
            if let Some(cut) = view.cut_to_fit() {
                let notes = summariser.fold(source.summary, view.before(cut)).await?;
                journal.summarise(cut, notes);
                view = View::new(journal.source(), room, plain);
            }
            let (weight, can_be_plainer) = (view.weight().min(room), view.can_be_plainer);
            let messages = &view.into_messages();
            let error = match self
                .models
                .ask(
                    payer,
                    Request {
                        messages,
                        ..request
                    },
                )
                .await
            {
                Ok(reply) => {
                    journal.save_summary().await?;
                    if reply.calls.is_empty() {
                        self.summarise_ahead(&summariser, journal, plain);
                    }
                    return Ok(Reply {
                        starts_afresh: plain,
                        ..reply
                    });
                }
                Err(error) => error,
            };
            // A summary that the context's size demanded is not paid for again after the outage.
            if error.as_outage().is_some() && !is_recovering {
                journal.save_summary().await?;
            }
            let source = journal.source();
            let (past_end, has_notes) = (
                source.turn_start,
                source.summary.is_some_and(|notes| notes != NO_NOTES),
            );
            let may_be_the_history = match error {
                ModelError::Invalid(_) => true,
                ModelError::Unavailable {
                    is_outage: true, ..
                } => false,
                // Some servers answer a history that they cannot take with 403 or 500.
                ModelError::Unavailable { .. } | ModelError::Refused(_) => source.keeps_failing(),
                _ => false,
            };
            is_recovering |= may_be_the_history;
            match error {
                ModelError::ContextOverflow if weight > LEAST_ROOM => journal.room = weight / 2,
                _ if !may_be_the_history => return Err(error.into()),
                _ if can_be_plainer => plain = true,
                _ if source.covered < past_end => {
                    let view = View::new(source, room, plain);
                    let notes = summariser
                        .fold(source.summary, view.before(past_end))
                        .await?;
                    journal.summarise(past_end, notes);
                }
                _ if source.covered == past_end && has_notes => {
                    journal.summarise(past_end, NO_NOTES.into());
                }
                error => return Err(error.into()),
            }
            log::warn!(project = payer.project; "{error}; asking again with less of the history");
        }
    }

    /// Summarises the earlier turns while the reply is on its way, so that no turn waits for it.
    fn summarise_ahead(&self, summariser: &Summariser<'_>, journal: &Journal, plain: bool) {
        let (source, room) = (journal.source(), summariser.room);
        let Some(cut) = source.cut_ahead(journal.most_past, room) else {
            return;
        };
        let (store, thread, row) = journal.summary_place(cut);
        if !self.busy().insert(thread.id.clone()) {
            return;
        }
        let messages = View::new(source, room, plain).before(cut).to_vec();
        let [notes, model, fallback] = [source.summary, summariser.model, summariser.fallback]
            .map(|text| text.map(String::from));
        let context = self.clone();
        tokio::spawn(async move {
            let summariser = Summariser {
                models: &context.models,
                payer: Payer {
                    project: &thread.project,
                    conversation_id: Some(&thread.id),
                    ..Payer::default()
                },
                model: model.as_deref(),
                fallback: fallback.as_deref(),
                room,
            };
            let work = async {
                let notes = summariser.fold(notes.as_deref(), &messages).await?;
                store.set_summary(row, &notes).await
            };
            if let Err(error) = work.await {
                log::warn!(project = thread.project; "cannot summarise {}: {error:#}", thread.id);
            }
            context.busy().remove(&thread.id);
        });
    }

    fn busy(&self) -> MutexGuard<'_, HashSet<String>> {
        self.summarising.lock()
    }
}

/// How many bytes the model's declared window leaves for the rest of a thread.
fn room(settings: &Settings, request: &Request<'_>, question: Option<&Message>) -> usize {
    let declared = request.model.and_then(|name| settings.declared(name));
    let Some((model, window)) = declared.and_then(|model| Some((model, model.context_window?)))
    else {
        return usize::MAX;
    };
    let limit = request
        .max_tokens
        .or(model.max_tokens)
        .or(settings.chat.max_tokens);
    let reply = limit
        .unwrap_or((window / 4).min(MOST_FOR_THE_REPLY))
        .min(window / 2);
    let tools: usize = request.tools.iter().map(|tool| tool.weight()).sum();
    let taken = request.system.len() + tools + question.map_or(0, Message::weight);
    let room = (window - reply) as usize * BYTES_PER_TOKEN;
    room.saturating_sub(taken).max(2 * LEAST_ROOM)
}
