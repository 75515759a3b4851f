//! Counts every call, and holds projects to their budgets.
//!
//! A call reserves the most that it is likely to cost, and settles when it ends. While the
//! reservations would reach a hard limit, further calls wait, so a limit is passed by one call
//! at most. Among several nodes a reservation is a place in the project's line of leases, and is
//! given up only once its call is in the store.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use futures_util::future::OptionFuture;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{self, Notify};

use super::{
    ModelError, Payer, Standing, Usage,
    account::{Account, Amount},
};
use crate::{
    config::{Live, Model, Price, Project, Unit},
    store::{Ahead, Lease, ModelCall, Store, Time, retry_transient},
};

/// Calls are written in batches after this long, which keeps their commit off a reply's path.
const WRITE_DELAY: Duration = Duration::from_millis(200);

pub struct Ledger {
    store: Store,
    live: Live,
    books: Mutex<Books>,
    /// While it is held, each call is either in the store or in `unsaved`.
    writing: sync::Mutex<()>,
    settled: Notify,
}

#[derive(Default)]
struct Books {
    unsaved: Vec<ModelCall>,
    is_write_planned: bool,
    /// Only of projects that have a budget.
    accounts: HashMap<String, Account>,
    reserved: HashMap<String, Amount>,
}

/// Settles when it is dropped, so that a cancelled call is counted too.
pub(super) struct Reservation<'a> {
    ledger: &'a Arc<Ledger>,
    payer: Payer<'a>,
    model: &'a Model,
    held: Amount,
    lease: Option<Lease>,
    pub used: Option<Usage>,
}

impl Ledger {
    pub(super) fn new(store: Store, live: Live) -> Self {
        Self {
            store,
            live,
            books: Mutex::default(),
            writing: sync::Mutex::default(),
            settled: Notify::new(),
        }
    }

    pub(super) async fn reserve<'a>(
        self: &'a Arc<Self>,
        payer: Payer<'a>,
        model: &'a Model,
        most: Usage,
    ) -> Result<Reservation<'a>, ModelError> {
        let price = model.declared.price;
        let held = amount(most, price);
        let mut live = self.live.clone();
        let mut lease = self
            .line_up(payer.project, held)
            .await
            .map_err(ModelError::Store)?;
        loop {
            let settled = self.settled.notified();
            // Before the account, so that a call which ends between the two is in one or both.
            let ahead = match &mut lease {
                Some(lease) => Some(lease.ahead().await.map_err(ModelError::Store)?),
                None => None,
            };
            let ahead = ahead.map(|Ahead { tokens, cost, .. }| Amount { tokens, cost });
            self.open(payer.project).await.map_err(ModelError::Store)?;
            if self.try_reserve(payer.project, model, held, ahead)? {
                return Ok(Reservation {
                    ledger: self,
                    payer,
                    model,
                    held,
                    lease,
                    used: None,
                });
            }
            tokio::select! {
                () = settled => {}
                Some(()) = OptionFuture::from(lease.as_mut().map(Lease::moved)) => {}
                () = live.changed() => {}
            }
        }
    }

    /// None unless the project has a budget that other nodes spend too.
    async fn line_up(&self, id: &str, held: Amount) -> Result<Option<Lease>> {
        self.store.confirm_session().await;
        let has_budget = |project: &Arc<Project>| project.budget.limits().next().is_some();
        if !self.store.is_shared()
            || !self
                .live
                .now()
                .tree
                .projects
                .get(id)
                .is_some_and(has_budget)
        {
            return Ok(None);
        }
        (self
            .store
            .line_up("budget", id, held.tokens, held.cost)
            .await)
            .map(Some)
    }

    /// `ahead` is what all nodes have reserved, in place of this one's own count.
    fn try_reserve(
        &self,
        project: &str,
        model: &Model,
        held: Amount,
        ahead: Option<Amount>,
    ) -> Result<bool, ModelError> {
        let books = &mut *self.books();
        let reserved = books.reserved.entry(project.into()).or_default();
        if let Some(account) = books.accounts.get(project) {
            if let Some(stop) = account.stop(Amount::default()) {
                return Err(ModelError::OverBudget(stop.to_string()));
            }
            let mut standings = account.standings(Amount::default());
            if model.declared.price.is_none() && standings.any(|one| one.limit.unit == Unit::Cost) {
                let name = &model.declared.name;
                let cause = format!("the project's budget is in money, and `{name}` has no price");
                return Err(ModelError::Refused(cause));
            }
            if account.stop(ahead.unwrap_or(*reserved)).is_some() {
                return Ok(false);
            }
        }
        reserved.add(held, 1);
        Ok(true)
    }

    /// Makes sure that the project has an account for today's budget, if and only if it has one.
    async fn open(&self, id: &str) -> Result<()> {
        let generation = self.live.now();
        let project = generation.tree.projects.get(id);
        let Some(project) = project.filter(|project| project.budget.limits().next().is_some())
        else {
            self.books().accounts.remove(id);
            return Ok(());
        };
        let is_current =
            |open: &Account| open.generation >= generation.number && open.covers(Time::now());
        // What other nodes have spent is known only to the store.
        let is_open =
            || !self.store.is_shared() && self.books().accounts.get(id).is_some_and(is_current);
        if is_open() {
            return Ok(());
        }
        let _writing = self.writing.lock().await;
        if is_open() {
            return Ok(());
        }
        let mut account = Account::new(id, project, generation.number, Timestamp::now())?;
        for tally in &mut account.tallies {
            let (tokens, cost) = self.store.project(id).spent_since(tally.from).await?;
            tally.spent = Amount { tokens, cost };
        }
        let mut books = self.books();
        for call in books.unsaved.iter().filter(|call| call.project == id) {
            account.charge(spent_by(call), call.ended_at);
        }
        match books.accounts.get_mut(id) {
            Some(open) if open.generation == account.generation && is_current(open) => {
                open.tallies = account.tallies
            }
            _ => _ = books.accounts.insert(id.into(), account),
        }
        Ok(())
    }

    /// How each limit of a project stands.
    pub async fn standings(&self, project: &str) -> Result<Vec<Standing>> {
        self.open(project).await?;
        let books = self.books();
        let account = books.accounts.get(project).into_iter();
        Ok((account.flat_map(|account| account.standings(Amount::default()))).collect())
    }

    /// The limits that the project has reached since this was last asked.
    pub(super) fn news(&self, project: &str) -> Vec<Standing> {
        let mut books = self.books();
        books
            .accounts
            .get_mut(project)
            .map(Account::news)
            .unwrap_or_default()
    }

    /// Returns once every call that has ended is in the store.
    pub async fn save(self: &Arc<Self>) -> Result<()> {
        let ledger = self.clone();
        // Apart from the caller, whose cancellation in mid-commit would have calls written twice.
        let write = tokio::spawn(async move {
            let _writing = ledger.writing.lock().await;
            let calls = ledger.books().unsaved.clone();
            if !calls.is_empty() {
                ledger.store.add_model_calls(&calls).await?;
                ledger.books().unsaved.drain(..calls.len());
            }
            Ok(())
        });
        write.await?
    }

    /// After a permanent error the calls stay in memory, where they still count against budgets.
    async fn save_with_retry(self: &Arc<Self>) {
        if let Err(error) = retry_transient("record the models' usage", || self.save()).await {
            log::error!("cannot record the models' usage: {error:#}");
        }
    }

    fn record(self: &Arc<Self>, books: &mut Books, call: ModelCall) {
        if let Some(account) = books.accounts.get_mut(&call.project) {
            account.charge(spent_by(&call), call.ended_at);
        }
        books.unsaved.push(call);
        if !std::mem::replace(&mut books.is_write_planned, true) {
            let ledger = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(WRITE_DELAY).await;
                ledger.books().is_write_planned = false;
                ledger.save_with_retry().await;
            });
        }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock()
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let (payer, declared) = (self.payer, &self.model.declared);
        let mut books = self.ledger.books();
        if let Some(reserved) = books.reserved.get_mut(payer.project) {
            reserved.add(self.held, -1);
        }
        if let Some(usage) = self.used {
            let call = ModelCall {
                project: payer.project.into(),
                purpose: payer.purpose.into(),
                conversation_id: payer.conversation_id.map(String::from),
                task_id: payer.task_id.map(String::from),
                model: declared.name.clone(),
                input_tokens: usage.input.into(),
                cache_read_tokens: usage.cache_read.into(),
                cache_write_tokens: usage.cache_write.into(),
                output_tokens: usage.output.into(),
                is_estimate: usage.is_estimate,
                cost: declared.price.map(|price| usage.cost(price)),
                ended_at: Time::now(),
            };
            self.ledger.record(&mut books, call);
        }
        if let Some(lease) = self.lease.take() {
            let ledger = self.ledger.clone();
            tokio::spawn(async move {
                ledger.save_with_retry().await;
                drop(lease);
            });
        }
        self.ledger.settled.notify_waiters();
    }
}

fn amount(usage: Usage, price: Option<Price>) -> Amount {
    Amount {
        tokens: usage.tokens(),
        cost: price.map(|price| usage.cost(price)).unwrap_or_default(),
    }
}

fn spent_by(call: &ModelCall) -> Amount {
    Amount {
        tokens: call.input_tokens + call.output_tokens,
        cost: call.cost.unwrap_or_default(),
    }
}
