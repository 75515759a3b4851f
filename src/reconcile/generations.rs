//! Decides which tree is live: accepts or refuses what the source holds, and numbers and stores it.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use tokio::task::spawn_blocking;

use super::{
    ConfigStatus, SourceStatus,
    announce::{self, listed},
    publishing::Find,
    source::{Reading, Snapshot, Source},
};
use crate::{
    config::{self, Files, Generation, Live, Loaded, Trust},
    refusal::Refusal,
    store::{GenerationRecord, Lease, Store, Time},
    syntax::Diagnostic,
};

pub struct Generations {
    pub(super) store: Store,
    trust: Trust,
    publisher: config::Publisher,
    /// The newest that is stored. It is live unless it no longer loads.
    newest: Option<GenerationRecord>,
    warnings: Vec<Diagnostic>,
    source: SourceStatus,
    /// Of the tree that `source.refused` is about.
    refused_hash: Option<String>,
    behind: Option<String>,
    /// Of the last valid tree in this node's source, and whether that was found since the start.
    last_source: Option<String>,
    has_found_a_tree: bool,
}

impl Generations {
    /// Starts from a folder as it is now, so that nothing runs on permissions that have since been
    /// tightened. Otherwise, and for a source that is slow to read, from the last good generation.
    pub async fn start(store: Store, source: &mut Source) -> Result<(Self, Live)> {
        let trust = source.trust();
        let newest = store.generations(i64::MAX, 1).await?.pop();
        let (number, Loaded { tree, warnings }, behind) =
            last_good(&store, newest.as_ref(), &trust).await?;
        let (publisher, live) = Live::new(Generation { number, tree });
        let status = SourceStatus {
            location: source.location(),
            ..SourceStatus::default()
        };
        let mut generations = Self {
            last_source: store.last_source().await?,
            has_found_a_tree: false,
            behind: behind.filter(|_| store.is_shared()),
            store,
            trust,
            publisher,
            newest,
            warnings,
            source: status,
            refused_hash: None,
        };
        if source.is_local() {
            generations.observe(source.read().await).await;
            if live.now().number == 0 {
                bail!(
                    "the tree in {} cannot be used, and there is no earlier one to run",
                    source.location()
                );
            }
        }
        Ok((generations, live))
    }

    pub(super) fn summary(&self) -> ConfigStatus {
        let live = self.live_record();
        ConfigStatus {
            generation: self.publisher.borrow().number,
            hash: live.map(|record| record.hash.clone()).unwrap_or_default(),
            commit: live.and_then(|record| record.commit.clone()),
            rollback_of: live
                .filter(|record| record.hash != record.source_hash)
                .and_then(|record| record.rollback_of),
            behind: self.behind.clone(),
            warnings: self.warnings.clone(),
            source: self.source.clone(),
        }
    }

    /// Returns whether storage failed, as on a full disk, so that the tree is worth reading again.
    pub(super) async fn observe(&mut self, reading: Reading) -> bool {
        let outcome = match reading {
            Ok(snapshot) => self.consider(snapshot).await,
            Err(error) => Err(error),
        };
        let is_outage = outcome.as_ref().is_err_and(crate::store::is_outage);
        let error = outcome.err().map(|error| format!("{error:#}"));
        if let Some(error) = error.as_ref().filter(|_| error != self.source.error) {
            log::error!("cannot follow {}: {error}", self.source.location);
        }
        self.source.error = error;
        is_outage
    }

    /// Makes live what another node has published.
    pub(super) async fn adopt_newest(&mut self) -> Result<()> {
        let known = self.newest.as_ref().map_or(0, |record| record.number);
        if !self.store.is_behind(known).await? {
            return Ok(());
        }
        let newest = self.store.generations(i64::MAX, 1).await?.pop();
        let number = newest.as_ref().map_or(0, |record| record.number);
        let files = self.store.generation_files(number).await?;
        match load_stored(files.unwrap_or_default(), &self.trust).await? {
            Ok(Loaded { tree, warnings }) => {
                (self.publisher).send_replace(Arc::new(Generation { number, tree }));
                log::info!(generation = number; "Generation {number}, from another node, is live.");
                (self.warnings, self.behind) = (warnings, None);
            }
            Err(errors) => log::error!("{}", self.behind.insert(does_not_load(number, &errors))),
        }
        self.newest = newest;
        self.note_whether_withheld();
        Ok(())
    }

    /// Whether a generation was published while a commit was being fetched. It may be from a later one.
    pub(super) async fn is_overtaken(&mut self, snapshot: &Snapshot, began: i64) -> bool {
        self.store.is_shared()
            && snapshot.commit.is_some()
            && self.adopt_newest().await.is_ok()
            && self.publisher.borrow().number != began
    }

    /// Generations are published one at a time, each after the newest.
    async fn take_turn(&mut self) -> Result<Lease> {
        let lease = self.store.lease("generations", "").await?;
        self.adopt_newest().await.map(|()| lease)
    }

    pub(super) async fn rollback(&mut self, number: i64) -> Result<()> {
        let _turn = self.take_turn().await?;
        let Some(files) = self.store.generation_files(number).await? else {
            bail!(Refusal::NotFound(format!(
                "there is no generation {number}"
            )));
        };
        let commit = self
            .store
            .generations(number, 1)
            .await?
            .pop()
            .and_then(|record| record.commit);
        let loaded = load_stored(files.clone(), &self.trust)
            .await?
            .map_err(|errors| {
                Refusal::Conflict(format!(
                    "generation {number} no longer loads:\n{}",
                    listed(&errors)
                ))
            })?;
        let source_hash = self
            .newest
            .as_ref()
            .map(|record| record.source_hash.clone())
            .unwrap_or_default();
        self.publish(&files, loaded, source_hash, commit, Some(number))
            .await
    }

    async fn consider(&mut self, snapshot: Snapshot) -> Result<()> {
        self.source.has_answered = true;
        let is_new_commit = self.source.commit != snapshot.commit;
        (self.source.commit, self.source.ancestors) = (snapshot.commit.clone(), snapshot.ancestors);
        let files = match snapshot.files {
            Ok(files) => files,
            Err(errors) => return self.refuse(None, errors, is_new_commit).await,
        };
        let hash = files.hash();
        if self.refused_hash.as_ref() == Some(&hash) && !is_new_commit {
            return Ok(());
        }
        // A source that leaves a refused tree has changed, so that ends a rollback too.
        let was_refused = self.refused_hash.is_some();
        let differs = |this: &Self| {
            (this.live_record())
                .is_none_or(|live| live.source_hash != hash || (was_refused && live.hash != hash))
        };
        self.adopt_newest().await?;
        if differs(self) {
            let loaded = match load(files.clone(), &self.trust).await? {
                Ok(loaded) => loaded,
                Err(errors) => return self.refuse(Some(hash), errors, is_new_commit).await,
            };
            let _turn = self.take_turn().await?;
            if differs(self) && self.is_news(&hash).await? {
                self.publish(&files, loaded, hash.clone(), snapshot.commit, None)
                    .await?;
            }
        }
        if self.last_source.as_ref() != Some(&hash) {
            self.store.set_last_source(&hash).await?;
        }
        (self.last_source, self.has_found_a_tree) = (Some(hash), true);
        (self.source.refused, self.refused_hash) = (Vec::new(), None);
        self.note_whether_withheld();
        Ok(())
    }

    async fn is_news(&self, hash: &str) -> Result<bool> {
        let Some(newest) = self.newest.as_ref().filter(|_| self.store.is_shared()) else {
            return Ok(true);
        };
        let ends_a_rollback = self.live_record().is_some() && newest.source_hash == hash;
        let is_past = |commit: &String| {
            self.source.commit.as_ref() != Some(commit) && self.source.ancestors.contains(commit)
        };
        let find = Find {
            history: self.store.source_history(hash).await?,
            is_later_commit: newest.commit.as_ref().is_some_and(is_past),
            has_changed: self.last_source.as_ref().map(|last| last != hash),
            is_first: !self.has_found_a_tree,
            is_stuck: self.behind.is_some(),
        };
        Ok(ends_a_rollback || find.is_news())
    }

    fn note_whether_withheld(&mut self) {
        let hashes = self.newest.as_ref().zip(self.last_source.as_ref());
        self.source.is_withheld = hashes.is_some_and(|(newest, own)| newest.source_hash != *own);
    }

    async fn refuse(
        &mut self,
        hash: Option<String>,
        errors: Vec<Diagnostic>,
        is_new_commit: bool,
    ) -> Result<()> {
        self.refused_hash = hash;
        if errors != self.source.refused || is_new_commit {
            let commit = self.source.commit.as_deref();
            announce::refused(&self.store, &self.live(), commit, &errors).await;
            self.source.refused = errors;
        }
        Ok(())
    }

    async fn publish(
        &mut self,
        files: &Files,
        loaded: Loaded,
        source_hash: String,
        commit: Option<String>,
        rollback_of: Option<i64>,
    ) -> Result<()> {
        let number = self.newest.as_ref().map_or(1, |record| record.number + 1);
        let changes = config::changes(&self.publisher.borrow().tree, &loaded.tree);
        let record = GenerationRecord {
            number,
            hash: files.hash(),
            source_hash,
            commit,
            rollback_of,
            created_at: Time::now(),
            changes,
        };
        self.store.add_generation(&record, files).await?;
        self.publisher.send_replace(Arc::new(Generation {
            number,
            tree: loaded.tree,
        }));
        announce::published(&self.store, &self.live(), &record, &loaded.warnings).await;
        (self.newest, self.warnings, self.behind) = (Some(record), loaded.warnings, None);
        self.store.flush().await
    }

    fn live(&self) -> Arc<Generation> {
        self.publisher.borrow().clone()
    }

    fn live_record(&self) -> Option<&GenerationRecord> {
        self.newest
            .as_ref()
            .filter(|record| record.number == self.publisher.borrow().number)
    }
}

/// The newest generation, or else the empty tree as number 0, with the reason if one was stored.
async fn last_good(
    store: &Store,
    newest: Option<&GenerationRecord>,
    trust: &Trust,
) -> Result<(i64, Loaded, Option<String>)> {
    let mut behind = None;
    if let Some(&GenerationRecord { number, .. }) = newest {
        let files = store.generation_files(number).await?;
        match load_stored(files.unwrap_or_default(), trust).await? {
            Ok(loaded) => return Ok((number, loaded, None)),
            Err(errors) => {
                log::error!("generation {number} no longer loads:\n{}", listed(&errors));
                behind = Some(does_not_load(number, &errors));
            }
        }
    }
    let empty = load(Files::default(), trust).await?;
    Ok((0, empty.map_err(|errors| anyhow!(listed(&errors)))?, behind))
}

async fn load(files: Files, trust: &Trust) -> Result<Result<Loaded, Vec<Diagnostic>>> {
    let trust = trust.clone();
    Ok(spawn_blocking(move || config::load(&files, &trust)).await?)
}

async fn load_stored(files: Files, trust: &Trust) -> Result<Result<Loaded, Vec<Diagnostic>>> {
    let trust = trust.clone();
    Ok(spawn_blocking(move || config::load_stored(&files, &trust)).await?)
}

fn does_not_load(number: i64, errors: &[Diagnostic]) -> String {
    format!(
        "generation {number} does not load on this node:\n{}",
        listed(errors)
    )
}
