//! Leases. Those who want one stand in line for it, and it is held by whoever is at the front.
//!
//! A place is given up by being dropped, or with its session. On SQLite each is at the front at once,
//! so a lease orders nodes, and is no substitute for a lock between the tasks of one.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use parking_lot::Mutex;
use sqlx::PgConnection;
use tokio::sync::Notify;

use super::{Session, heartbeat::RECONNECT_PAUSE};
use crate::store::{Money, Receiver, Store, db::unless_silent, woken};

/// This node's places. Any other row of its session is deleted at the next heartbeat, which also
/// clears up after a query that was cut off.
#[derive(Default)]
pub(super) struct Held {
    tickets: Mutex<Tickets>,
    dropped: Notify,
}

#[derive(Default)]
struct Tickets {
    last: i64,
    held: BTreeSet<i64>,
}

#[must_use]
pub struct Lease(Option<Box<Place>>);

struct Place {
    session: Arc<Session>,
    name: String,
    ticket: i64,
    releases: Receiver<String>,
}

/// Those who are further up a line, and what they have set aside between them.
#[derive(Debug, Default, sqlx::FromRow)]
pub struct Ahead {
    pub count: i64,
    pub tokens: i64,
    pub cost: Money,
}

impl Store {
    /// Waits until no other node holds the lease.
    pub async fn lease(&self, kind: &str, subject: &str) -> Result<Lease> {
        let mut lease = self.line_up(kind, subject, 0, Money(0)).await?;
        lease.front().await?;
        Ok(lease)
    }

    /// Joins a line, setting an amount aside.
    pub async fn line_up(
        &self,
        kind: &str,
        subject: &str,
        tokens: i64,
        cost: Money,
    ) -> Result<Lease> {
        let Some(session) = &self.session else {
            return Ok(Lease(None));
        };
        let place = Box::new(Place {
            session: session.clone(),
            name: format!("{kind}/{subject}"),
            ticket: session.held.take(),
            releases: self.wakeups.leases.subscribe(),
        });
        // The lock lasts until this one statement commits, so places appear in the order of `seq`.
        let insert = sqlx::query(
            "INSERT INTO leases (name, session, ticket, tokens, cost)
             SELECT $1, $2, $3, $4, $5 FROM pg_advisory_xact_lock(hashtext('vornik leases'), hashtext($1))",
        )
        .bind(&place.name)
        .bind(&session.id)
        .bind(place.ticket)
        .bind(tokens)
        .bind(cost.0);
        Box::pin(unless_silent(insert.execute(&session.pool))).await?;
        Ok(Lease(Some(place)))
    }
}

impl Lease {
    pub async fn ahead(&mut self) -> Result<Ahead> {
        let Some(place) = &mut self.0 else {
            return Ok(Ahead::default());
        };
        place.releases = place.releases.resubscribe();
        let ahead = sqlx::query_as(
            "SELECT COUNT(*), COALESCE(SUM(tokens), 0)::BIGINT AS tokens, COALESCE(SUM(cost), 0)::BIGINT AS cost
             FROM leases WHERE name = $1
             AND seq < (SELECT seq FROM leases WHERE name = $1 AND session = $2 AND ticket = $3)",
        )
        .bind(&place.name)
        .bind(&place.session.id)
        .bind(place.ticket);
        Ok(Box::pin(unless_silent(ahead.fetch_one(&place.session.pool))).await?)
    }

    /// Resolves when someone may have left the line since the last [`Self::ahead`].
    pub async fn moved(&mut self) {
        match self.0.as_deref_mut() {
            Some(Place { name, releases, .. }) => woken(releases, |left| left == name).await,
            None => std::future::pending().await,
        }
    }

    /// Keeps its place through an outage.
    pub async fn until_held(mut self) -> Self {
        while let Err(error) = self.front().await {
            log::debug!("cannot see who holds a lease: {error:#}");
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
        self
    }

    async fn front(&mut self) -> Result<()> {
        while self.ahead().await?.count > 0 {
            self.moved().await;
        }
        Ok(())
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.session.held.tickets.lock().held.remove(&self.ticket);
        self.session.held.dropped.notify_one();
    }
}

impl Held {
    fn take(&self) -> i64 {
        let Tickets { last, held } = &mut *self.tickets.lock();
        *last += 1;
        held.insert(*last);
        *last
    }

    pub(super) async fn changed(&self) {
        self.dropped.notified().await;
    }
}

impl Session {
    pub(super) async fn release(&self, connection: &mut PgConnection) -> Result<()> {
        let (last, held) = {
            let tickets = self.held.tickets.lock();
            (tickets.last, Vec::from_iter(tickets.held.iter().copied()))
        };
        let released: Vec<String> = sqlx::query_scalar(
            "DELETE FROM leases WHERE session = $1 AND ticket <= $2 AND ticket <> ALL ($3) RETURNING name",
        )
        .bind(&self.id)
        .bind(last)
        .bind(held)
        .fetch_all(connection)
        .await?;
        for name in released {
            self.wakeups.leases.send(name);
        }
        Ok(())
    }
}
