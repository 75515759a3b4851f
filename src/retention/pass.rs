//! One run through every project. Rows go first, then the files that they named.

use std::{collections::HashSet, time::Duration};

use anyhow::Result;

use super::{Deleted, Retention};
use crate::{
    config::{ProjectRetention, RetentionPolicy},
    store::{Attacher, Expiry, Store, StoredBlob, Time},
    syntax::Age,
};

/// The longest month in any time zone, so that no budget forgets what it has spent.
const USAGE_FOR_BUDGETS: Age = Age::Days(32);

pub(super) struct Pass<'a> {
    pub(super) store: &'a Store,
    /// With the policy by which the run began. None for a dry run.
    real: Option<(&'a Retention, &'a RetentionPolicy)>,
    pub(super) now: Time,
    pub(super) deleted: Deleted,
    /// The tasks and conversations that a dry run has left in place.
    as_if_gone: HashSet<String>,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        store: &'a Store,
        real: Option<(&'a Retention, &'a RetentionPolicy)>,
        now: Time,
    ) -> Self {
        Self {
            store,
            real,
            now,
            deleted: Deleted::default(),
            as_if_gone: HashSet::new(),
        }
    }

    pub(super) fn retention(&self) -> Option<&'a Retention> {
        self.real.map(|(retention, _)| retention)
    }

    /// Whoever takes a mistaken setting back keeps what has not yet been deleted.
    fn may_go_on(&self) -> bool {
        (self.real).is_none_or(|(retention, policy)| retention.policy() == *policy)
    }

    pub(super) async fn expire(&mut self, policy: &RetentionPolicy) -> Result<()> {
        for (project, ages) in &policy.projects {
            self.project(project, ages).await?;
        }
        self.inputs(policy).await?;
        if let Some(age) = duration(policy.generations).filter(|_| self.may_go_on()) {
            let expire = (self.store).expire_generations(self.now - age, self.real.is_none());
            self.deleted.generations += expire.await?;
        }
        Ok(())
    }

    fn expiry<'p>(&self, project: &'p str, age: Option<Age>) -> Option<Expiry<'p>>
    where
        'a: 'p,
    {
        Some(Expiry {
            store: self.store,
            project,
            before: self.now - duration(age)?,
            is_dry: self.real.is_none(),
        })
    }

    async fn project(&mut self, project: &str, ages: &ProjectRetention) -> Result<()> {
        if let Some(expiry) = self.expiry(project, ages.tasks) {
            let mut next = Some(0);
            while let Some(after) = next.filter(|_| self.may_go_on()) {
                let batch = expiry.tasks(after).await?;
                let (tasks, blobs) = batch.deleted;
                self.deleted.tasks += tasks.len() as u64;
                self.note_gone(tasks);
                self.remove_files(&blobs).await?;
                next = batch.next;
            }
        }
        if let Some(expiry) = self.expiry(project, ages.conversations) {
            self.conversations(expiry).await?;
        }
        if let Some(expiry) = self.expiry(project, ages.audit) {
            let mut next = Some(0);
            while let Some(after) = next.filter(|_| self.may_go_on()) {
                let batch = expiry.audit(after).await?;
                self.deleted.audit += batch.deleted;
                next = batch.next;
            }
        }
        let usage = ages.usage.map(|age| age.max(USAGE_FOR_BUDGETS));
        if let Some(expiry) = self.expiry(project, usage) {
            let mut has_more = true;
            while has_more && self.may_go_on() {
                let batch = expiry.usage().await?;
                self.deleted.usage += batch.deleted;
                has_more = batch.next.is_some();
            }
        }
        Ok(())
    }

    async fn conversations(&mut self, expiry: Expiry<'_>) -> Result<()> {
        let mut page = expiry.silent_conversations(None).await?;
        while !page.is_empty() && self.may_go_on() {
            let mut gone = Vec::new();
            for conversation in &page {
                if self.may_go_on() && expiry.conversation(&conversation.id).await? {
                    gone.push(conversation.id.clone());
                }
            }
            self.deleted.conversations += gone.len() as u64;
            self.remove_workspaces(expiry.project, &gone).await?;
            self.note_gone(gone);
            page = expiry.silent_conversations(page.last()).await?;
        }
        self.sweep_workspaces(expiry).await
    }

    /// An attached or delivered file goes with the last task or conversation that has it.
    async fn inputs(&mut self, policy: &RetentionPolicy) -> Result<()> {
        let mut attached: Option<HashSet<String>> = None;
        for (project, ages) in &policy.projects {
            let shortest = ages.tasks.into_iter().chain(ages.conversations).min();
            let Some(expiry) = self.expiry(project, shortest) else {
                continue;
            };
            let mut page = expiry.old_inputs(0).await?;
            while let Some(last) = page.last().map(|input| input.seq)
                && self.may_go_on()
            {
                let kept = match attached.take() {
                    Some(kept) => kept,
                    None => self.still_attached(self.store.attachers().await?),
                };
                page.retain(|input| !kept.contains(&input.id));
                attached = Some(kept);
                self.remove_files(&expiry.inputs(page).await?).await?;
                page = expiry.old_inputs(last).await?;
            }
        }
        Ok(())
    }

    fn still_attached(&self, mut attachers: Vec<Attacher>) -> HashSet<String> {
        attachers.retain(|attacher| !self.as_if_gone.contains(&attacher.id));
        (attachers
            .into_iter()
            .flat_map(|attacher| attacher.artifact_ids))
        .collect()
    }

    fn note_gone(&mut self, ids: Vec<String>) {
        if self.real.is_none() {
            self.as_if_gone.extend(ids);
        }
    }

    async fn remove_files(&mut self, files: &[StoredBlob]) -> Result<()> {
        self.deleted.files += files.len() as u64;
        self.deleted.bytes += files.iter().map(|file| file.size as u64).sum::<u64>();
        if let Some(Retention { blobs, .. }) = self.retention().filter(|_| !files.is_empty()) {
            self.store.flush().await?;
            // Or else a long backup would have every removal wait in memory.
            blobs.removals.released().await;
            let keys = Vec::from_iter(files.iter().map(|file| file.blob.clone()));
            blobs.remove_all(keys).await;
        }
        Ok(())
    }

    pub(super) async fn remove_workspaces(&self, project: &str, chats: &[String]) -> Result<()> {
        let Some(Retention {
            folders, sandbox, ..
        }) = self.retention()
        else {
            return Ok(());
        };
        for chat in chats {
            sandbox.release_shells(&folders.of_chat(project, chat).files);
            folders.remove_chat(project, chat).await?;
        }
        Ok(())
    }
}

fn duration(age: Option<Age>) -> Option<Duration> {
    age?.duration()
}
