//! Keeps the session alive, on a connection of its own, and ends those that have expired.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use sqlx::PgConnection;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::{EXPIRY, Session, eviction};
use crate::store::{db, postgres::open_connection};

const BEAT: Duration = Duration::from_secs(1);
/// After a longer gap between its own renewals, a node cannot tell whether the others' silence is
/// their fault or the database's.
const LONGEST_GAP: Duration = Duration::from_secs(3);
pub(super) const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

/// When a renewal was asked for, by two clocks: one stands still while the machine sleeps, and the
/// other can be set back.
#[derive(Clone, Copy)]
pub(super) struct Renewal(Instant, SystemTime);

impl Renewal {
    pub(super) fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn age(&self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }

    /// Whether the session cannot have expired yet, with a beat to spare.
    pub(super) fn holds(&self) -> bool {
        self.age() < EXPIRY - BEAT
    }
}

impl Session {
    pub(super) async fn beat(&self, first: PgConnection) {
        let (mut connection, mut is_down) = (Some(first), false);
        let mut in_touch_since = Instant::now();
        loop {
            let due = self.renewed.borrow().0 + BEAT;
            tokio::select! {
                () = sleep_until(due) => {}
                () = self.held.changed() => {}
            }
            let pass = self.pass(connection.take(), due, &mut in_touch_since);
            match (timeout(LONGEST_GAP, pass).await).unwrap_or_else(|late| Err(late.into())) {
                Ok(kept) => {
                    connection = Some(kept);
                    let was_down = std::mem::take(&mut is_down);
                    if was_down {
                        log::info!("the database answers again");
                    }
                    if db::take_doubt() || was_down {
                        self.wakeups.catch_up();
                    }
                }
                Err(error) => {
                    if !std::mem::replace(&mut is_down, true) {
                        log::warn!("cannot renew this node's session: {error:#}");
                    }
                    sleep(RECONNECT_PAUSE).await;
                }
            }
        }
    }

    async fn pass(
        &self,
        connection: Option<PgConnection>,
        due: Instant,
        in_touch_since: &mut Instant,
    ) -> Result<PgConnection> {
        let mut connection = match connection {
            Some(connection) => connection,
            None => open_connection(&self.options).await?,
        };
        if Instant::now() >= due {
            if !self.renew(&mut connection, in_touch_since).await? {
                self.over.cancel();
                return Ok(connection);
            }
            // So a restart of the database ends no session.
            if in_touch_since.elapsed() >= EXPIRY {
                eviction::evict_expired(&mut connection).await?;
            }
        }
        self.release(&mut connection).await?;
        Ok(connection)
    }

    /// Returns false if the session has been ended.
    async fn renew(
        &self,
        connection: &mut PgConnection,
        in_touch_since: &mut Instant,
    ) -> Result<bool> {
        let renewal = Renewal::now();
        // Nothing on this connection waits for the disk: all that a crash could undo is done again.
        let renewed = sqlx::query(
            "UPDATE nodes SET seen_at = clock_ms() WHERE session = $1 AND state = 'up'
             RETURNING set_config('synchronous_commit', 'off', false)",
        )
        .bind(&self.id)
        .fetch_optional(connection)
        .await?;
        if renewed.is_some() && self.renewed.send_replace(renewal).age() > LONGEST_GAP {
            *in_touch_since = Instant::now();
        }
        Ok(renewed.is_some())
    }
}
