//! Carries wake-ups between nodes, by `NOTIFY` and `LISTEN`.

use std::convert::Infallible;

use anyhow::{Context, Result};
use sqlx::postgres::PgListener;
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{sleep, timeout},
};

use super::{EXPIRY, Session, heartbeat::RECONNECT_PAUSE};
use crate::store::postgres::create_pool_options;

pub(super) const CHANNEL: &str = "vornik";
const MOST_AT_ONCE: usize = 256;

impl Session {
    pub(super) async fn relay(&self, mut notes: UnboundedReceiver<String>) {
        loop {
            let Err(error) = self.exchange(&mut notes).await;
            log::debug!("lost the line to the other nodes: {error:#}");
            sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn exchange(&self, notes: &mut UnboundedReceiver<String>) -> Result<Infallible> {
        let pool = create_pool_options()
            .max_connections(1)
            .acquire_timeout(EXPIRY)
            .connect_lazy_with(self.options.clone());
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);
        timeout(EXPIRY, listener.listen(CHANNEL)).await??;
        // Wake-ups may have been lost in both directions.
        self.wakeups.catch_up();
        loop {
            let mut batch = Vec::new();
            tokio::select! {
                heard = listener.try_recv() => {
                    let heard = heard?.context("the connection was closed")?;
                    match heard.payload().split_once(' ') {
                        Some((sender, note)) if sender != self.id => self.wakeups.hear(note),
                        _ => {}
                    }
                    continue;
                }
                _ = notes.recv_many(&mut batch, MOST_AT_ONCE) => {}
                // An empty batch shows whether a silent connection is still there.
                () = sleep(EXPIRY) => {}
            }
            let send =
                sqlx::query("SELECT pg_notify($1, $2 || ' ' || note) FROM unnest($3) AS note")
                    .bind(CHANNEL)
                    .bind(&self.id)
                    .bind(&batch);
            timeout(EXPIRY, send.execute(&mut listener)).await??;
        }
    }
}
