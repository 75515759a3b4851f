//! Asking a model. Knows no tool or task.

mod account;
mod body;
mod call;
mod draft;
mod error;
mod images;
mod ledger;
mod message;
mod notice;
mod outage;
mod protocol;
mod slots;
mod usage;

use std::{
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};

pub use self::{
    account::Standing, draft::Draft, error::ModelError, images::LARGEST_IMAGE, ledger::Ledger,
    message::*, outage::OutagePolicy,
};
use self::{
    call::Call, images::Images, outage::KnownOutages, protocol::Prompt, slots::Slots, usage::Usage,
};
use crate::{
    artifact::Blobs,
    config::{Live, Model, Settings},
    deadline, metrics,
    store::Store,
};

const RETRIES: usize = 3;
/// A server that asks for a longer wait than this is treated as down.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// In tokens. What a budget sets aside for a reply that has no limit.
const LONG_REPLY: u32 = 8192;

/// On whose behalf a model is asked.
#[derive(Debug, Clone, Copy, Default)]
pub struct Payer<'a> {
    pub project: &'a str,
    /// One word for `vornikctl usage`, such as `chat`, `step` or `judge`.
    pub purpose: &'a str,
    /// Is told if this call reaches a budget.
    pub conversation_id: Option<&'a str>,
    pub task_id: Option<&'a str>,
    /// Orders the call in the provider's queue. Unset, the time of the call does.
    pub turn_started_at: Option<tokio::time::Instant>,
}

#[derive(Clone, Copy, Default)]
pub struct Request<'a> {
    /// A name from the catalog, or a model at the `chat` endpoint. Unset, `chat.model`.
    pub model: Option<&'a str>,
    /// Asked after the model and its declared fallbacks have failed.
    pub fallback: Option<&'a str>,
    /// In place of the model's own limit.
    pub max_tokens: Option<u32>,
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [&'a ToolDefinition],
    pub draft: Option<&'a Draft>,
}

/// How much of a model's context a thread takes up, in tokens.
#[derive(Debug, Clone, Copy)]
pub struct ContextFill {
    /// As declared in the catalog.
    pub window: Option<u32>,
    /// An estimate for the system prompt and the messages, without tool definitions.
    pub used: u32,
}

/// The one way to a model: every call is counted, and held to its budget and its provider's limit.
#[derive(Clone)]
pub struct Models {
    pub ledger: Arc<Ledger>,
    slots: Arc<Slots>,
    outages: Arc<KnownOutages>,
    store: Store,
    live: Live,
    blobs: Blobs,
}

impl Models {
    pub fn new(store: Store, live: Live, blobs: Blobs) -> Self {
        Self {
            ledger: Arc::new(Ledger::new(store.clone(), live.clone())),
            slots: Arc::new(Slots::new(store.clone())),
            outages: Arc::default(),
            store,
            live,
            blobs,
        }
    }

    /// One reply, with retries and fallbacks. If every model fails, the error is the first one's.
    pub async fn ask(&self, payer: Payer<'_>, request: Request<'_>) -> Result<Reply, ModelError> {
        let generation = self.live.now();
        let settings = &generation.tree.settings;
        let first = request.model.or(settings.chat.model.as_deref());
        request.draft.inspect(|draft| draft::clear(draft));
        let mut failure = None;
        let names = settings.with_fallbacks(first.into_iter().chain(request.fallback));
        for (index, &name) in names.iter().enumerate() {
            // The monitor's probe detects the recovery, so no call waits for a hung server.
            if index + 1 < names.len() && self.outages.contains(name) {
                failure.get_or_insert(ModelError::Unavailable {
                    cause: format!("`{name}` has an outage; see `vornikctl status`"),
                    retry_after: None,
                    is_outage: true,
                });
                continue;
            }
            if let Some(error) = &failure {
                log::warn!(project = payer.project; "{error}; asking {name} instead");
            }
            let model = settings.model(name).ok_or(ModelError::NotConfigured)?;
            let began = Instant::now();
            let reply = self.with_retries(settings, payer, &model, request).await;
            let reply = self.detect_outage(settings, payer, &model, reply).await;
            metrics::MODEL_CALLS.record(began, &[("model", name), metrics::outcome(&reply)]);
            match reply {
                Ok(reply) => return Ok(reply),
                Err(
                    error @ (ModelError::ContextOverflow
                    | ModelError::OverBudget(_)
                    | ModelError::Store(_)),
                ) => return Err(error),
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        Err(failure.unwrap_or(ModelError::NotConfigured))
    }

    /// Records what `outcome` shows about the model. After a failure that the request alone may
    /// have caused, such as a 500 or a broken stream, a probe decides.
    async fn detect_outage(
        &self,
        settings: &Settings,
        payer: Payer<'_>,
        model: &Model,
        mut outcome: Result<Reply, ModelError>,
    ) -> Result<Reply, ModelError> {
        let name = &model.declared.name;
        match &mut outcome {
            Ok(_) => self.record_recovery(name).await,
            Err(ModelError::Unavailable {
                cause, is_outage, ..
            }) => {
                *is_outage |= self.outages.contains(name);
                if !*is_outage {
                    let call = Call {
                        prompt: &build_probe_prompt(model),
                        stall: settings.chat.stall_timeout,
                        draft: None,
                    };
                    let payer = Payer {
                        purpose: "probe",
                        ..payer
                    };
                    let probed = deadline::pause_during(Box::pin(self.attempt(payer, &call))).await;
                    *is_outage = matches!(probed, Err(ModelError::Unavailable { .. }));
                }
                if *is_outage {
                    self.record_outage(name, cause).await;
                }
            }
            Err(_) => {}
        }
        outcome
    }

    async fn with_retries(
        &self,
        settings: &Settings,
        payer: Payer<'_>,
        model: &Model,
        request: Request<'_>,
    ) -> Result<Reply, ModelError> {
        let prompt = Prompt {
            model,
            max_tokens: request.max_tokens.or(model.declared.max_tokens),
            system: request.system,
            tools: request.tools,
            messages: request.messages,
            images: match model.declared.vision {
                true => Images::read(&self.blobs, request.messages).await,
                false => Images::default(),
            },
        };
        let call = Call {
            prompt: &prompt,
            stall: settings.chat.stall_timeout,
            draft: request.draft,
        };
        // During a known outage the caller's own backoff applies.
        let is_known_outage = self.outages.contains(&model.declared.name);
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(400))
            .with_max_times(if is_known_outage { 0 } else { RETRIES })
            .with_jitter();
        (|| async {
            let outcome = self.attempt(payer, &call).await;
            if let (Err(_), Some(draft)) = (&outcome, call.draft) {
                draft::clear(draft);
            }
            self.announce_limits(payer).await;
            outcome
        })
        .retry(backoff)
        .adjust(|error, planned| match error {
            ModelError::Unavailable {
                retry_after: Some(wait),
                ..
            } => planned
                .and(Some(*wait))
                .filter(|wait| *wait <= LONGEST_WAIT),
            ModelError::Unavailable { .. } => planned,
            _ => None,
        })
        .notify(|error, wait| log::warn!("{error}; trying again in {wait:.1?}"))
        .await
    }

    async fn attempt(&self, payer: Payer<'_>, call: &Call<'_>) -> Result<Reply, ModelError> {
        let model = call.prompt.model;
        let most = Usage {
            output: call.prompt.max_tokens.unwrap_or(LONG_REPLY),
            ..Usage::estimate(call.prompt.weight(), 0)
        };
        // In this order, a project that waits for its budget holds up no other.
        let (mut reservation, _slot) = deadline::pause_during(async {
            let reservation = self.ledger.reserve(payer, model, most).await?;
            let slot = self.slots.acquire(&model.provider.name, payer, &self.live);
            Ok::<_, ModelError>((reservation, slot.await.map_err(ModelError::Store)?))
        })
        .await?;
        call.make(&mut reservation.used).await
    }
}

/// Proves that this very model answers. It is one short call, on no project's behalf.
pub async fn probe(settings: &Settings, model: &Model) -> Result<(), ModelError> {
    let call = Call {
        prompt: &build_probe_prompt(model),
        stall: settings.chat.stall_timeout,
        draft: None,
    };
    call.make(&mut None).await.map(drop)
}

fn build_probe_prompt(model: &Model) -> Prompt<'_> {
    static MESSAGES: LazyLock<[Message; 1]> =
        LazyLock::new(|| [Message::user("Reply with the one word OK.")]);
    Prompt {
        model,
        max_tokens: model.declared.max_tokens,
        system: "This is a health check.",
        tools: &[],
        messages: &*MESSAGES,
        images: Images::default(),
    }
}
