//! Deletes finished work that is older than the tree's `retention`, and what crashes left behind.

mod clock;
mod delay;
mod orphans;
mod pass;

use std::time::Duration;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

pub use self::delay::PendingLimit;
use self::pass::Pass;
use crate::{
    artifact::{Blobs, Folders},
    backoff::persist,
    config::{Live, RetentionPolicy},
    sandbox::Sandbox,
    state_dir::StateDir,
    store::{RetentionLimit, Store, Time},
};

const INTERVAL: Duration = Duration::from_hours(6);
const INTERVAL_AFTER_FAILURE: Duration = Duration::from_mins(10);
/// How often the remaining delay of a pending limit is stored. A restart loses at most this much.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Retention {
    pub store: Store,
    pub live: Live,
    pub blobs: Blobs,
    pub folders: Folders,
    pub sandbox: Sandbox,
    pub state: StateDir,
}

/// What a run deleted, or a dry run would.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Deleted {
    pub tasks: u64,
    pub conversations: u64,
    /// Tasks' files, and attached or delivered ones.
    pub files: u64,
    pub audit: u64,
    pub usage: u64,
    pub generations: u64,
    /// Files that a crash left behind.
    pub orphans: u64,
    /// The size of the files and orphans.
    pub bytes: u64,
    /// The limits that the periodic runs do not yet enforce.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<PendingLimit>,
}

impl Deleted {
    /// Those that are not zero.
    pub fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counts = [
            ("tasks", self.tasks),
            ("conversations", self.conversations),
            ("files", self.files),
            ("audit entries", self.audit),
            ("usage records", self.usage),
            ("generations", self.generations),
            ("orphaned files", self.orphans),
        ];
        counts.into_iter().filter(|(_, count)| *count > 0)
    }

    /// None if there was nothing.
    pub fn summary(&self) -> Option<String> {
        let counts = self
            .counts()
            .map(|(what, count)| format!("{what}: {count}"));
        Some(counts.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
    }
}

/// The part of a declared policy that the periodic runs enforce, and the part that is pending.
pub struct Enforcement {
    pub enforced: RetentionPolicy,
    pub pending: Vec<PendingLimit>,
}

pub async fn get_enforcement(store: &Store, declared: &RetentionPolicy) -> Result<Enforcement> {
    let stored = store.list_retention_limits().await?;
    let limits = delay::advance_limits(&stored, declared, &[], Duration::ZERO);
    Ok(Enforcement {
        enforced: delay::to_enforced_policy(&limits),
        pending: delay::list_pending(&limits, Time::now()),
    })
}

/// What should have gone a day ago, by when several runs have had their turn.
pub async fn overdue(store: &Store, policy: &RetentionPolicy) -> Result<Deleted> {
    count_expired(store, policy, Time::now() - 4 * INTERVAL).await
}

/// What a run at the time `now` would delete, apart from orphans.
pub async fn count_expired(store: &Store, policy: &RetentionPolicy, now: Time) -> Result<Deleted> {
    let mut pass = Pass::new(store, None, now);
    pass.expire(policy).await?;
    Ok(pass.deleted)
}

/// A change of `declared` stops a run, so a change of either starts one.
#[derive(Default, PartialEq)]
struct Policies {
    declared: RetentionPolicy,
    enforced: RetentionPolicy,
}

#[derive(Clone, Copy)]
enum Trigger {
    /// Applies only the limits whose delay has passed.
    Periodic,
    /// An admin's request, which applies the tree's limits at once.
    Manual,
}

impl Retention {
    /// Has no timer while nothing is to be deleted.
    pub async fn run(self) {
        clock::start();
        let (sender, receiver) = watch::channel(Default::default());
        tokio::join!(self.track_limits(sender), self.apply_periodically(receiver));
    }

    /// Keeps the stored limits current, and publishes each change of the declared or enforced policy.
    async fn track_limits(&self, policies: watch::Sender<Policies>) {
        let (mut observed, mut observed_at) = (Vec::new(), Instant::now());
        loop {
            let update = || self.update_limits(&observed, observed_at.elapsed());
            let (declared, limits) = persist("update the retention limits", update).await;
            (observed, observed_at) = (limits, Instant::now());
            let pending = delay::list_pending(&observed, Time::now());
            let current = Policies {
                declared: declared.clone(),
                enforced: delay::to_enforced_policy(&observed),
            };
            if *policies.borrow() != current {
                policies.send_replace(current);
                if let Some(summary) = summarize_pending(&pending) {
                    log::info!("{summary}");
                }
            }
            let changed = self.wait_for_policy_change(&declared);
            if declared.is_off() {
                changed.await;
            } else if pending.is_empty() {
                // Another node may restart a delay, for a generation that this node never adopts.
                let _ = timeout(INTERVAL, changed).await;
            } else {
                let _ = timeout(CHECKPOINT_INTERVAL, changed).await;
            }
        }
    }

    async fn update_limits(
        &self,
        observed: &[RetentionLimit],
        elapsed: Duration,
    ) -> Result<(RetentionPolicy, Vec<RetentionLimit>)> {
        let generation = self.live.now();
        let declared = RetentionPolicy::of(&generation.tree);
        // A node with an older tree would undo what one with the newest has stored.
        let limits = match self.store.is_behind(generation.number).await? {
            true => self.store.list_retention_limits().await?,
            false => {
                let advance =
                    |stored: &[_]| delay::advance_limits(stored, &declared, observed, elapsed);
                self.store.update_retention_limits(advance).await?
            }
        };
        Ok((declared, limits))
    }

    async fn wait_for_policy_change(&self, policy: &RetentionPolicy) {
        let mut live = self.live.clone();
        while self.policy() == *policy {
            live.changed().await;
        }
    }

    async fn apply_periodically(&self, mut policies: watch::Receiver<Policies>) {
        loop {
            if policies.borrow_and_update().enforced.is_off() {
                let _ = policies.changed().await;
                continue;
            }
            let outcome = self.spawn_pass(Trigger::Periodic).await;
            if let Err(error) = &outcome {
                log::error!("cannot apply retention: {error:#}");
            }
            let interval = outcome.map_or(INTERVAL_AFTER_FAILURE, |_| INTERVAL);
            let _ = timeout(interval, policies.changed()).await;
        }
    }

    /// A dry run.
    pub async fn count(&self, policy: &RetentionPolicy) -> Result<Deleted> {
        let mut pass = Pass::new(&self.store, None, clock::now());
        pass.expire(policy).await?;
        pass.sweep_blobs(self).await?;
        if *policy == self.policy() {
            pass.deleted.pending = get_enforcement(&self.store, policy).await?.pending;
        }
        Ok(pass.deleted)
    }

    /// Applies the tree's limits, pending ones included. Stops early if they change meanwhile.
    pub async fn apply(&self) -> Result<Deleted> {
        self.spawn_pass(Trigger::Manual).await
    }

    async fn spawn_pass(&self, trigger: Trigger) -> Result<Deleted> {
        let retention = self.clone();
        // Apart from the caller, whose cancellation would leave files without their rows.
        tokio::spawn(async move { retention.apply_alone(trigger).await }).await?
    }

    async fn apply_alone(&self, trigger: Trigger) -> Result<Deleted> {
        let _alone = self.store.lease("retention", "").await?;
        ensure!(
            !self.store.is_behind(self.live.now().number).await?,
            "this node is not at the newest generation, which may keep more"
        );
        let declared = self.policy();
        let Enforcement { enforced, pending } = get_enforcement(&self.store, &declared).await?;
        let mut pass = Pass::new(&self.store, Some((self, &declared)), clock::now());
        pass.deleted.pending = pending;
        pass.expire(match trigger {
            Trigger::Periodic => &enforced,
            Trigger::Manual => &declared,
        })
        .await?;
        pass.sweep_blobs(self).await?;
        if let Some(summary) = pass.deleted.summary() {
            log::info!("retention deleted {summary}");
        }
        Ok(pass.deleted)
    }

    pub fn policy(&self) -> RetentionPolicy {
        RetentionPolicy::of(&self.live.now().tree)
    }
}

/// The first of the pending limits, and the number of others. None if there is none.
pub fn summarize_pending(pending: &[PendingLimit]) -> Option<String> {
    Some(match pending.split_first()? {
        (first, []) => first.to_string(),
        (first, others) => format!("{first} (other pending limits: {})", others.len()),
    })
}
