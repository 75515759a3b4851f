//! Several nodes on one PostgreSQL. On SQLite there is no session, and all of this is skipped.
//!
//! Each start of a node takes a session. Its leases and running tasks hang on that session, and
//! every connection that it opens bears the session's name and is refused once the session is over.
//! Whoever ends a session has the server close those connections before anything is handed on. So
//! no query, whoever wrote it, can outlast the leases that it relies on.

mod admission;
mod claims;
mod eviction;
mod heartbeat;
mod leases;
mod nodes;
mod rates;
mod relay;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::{
    PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

pub(super) use self::rates::forget_senders;
use self::{heartbeat::Renewal, leases::Held};
pub use self::{
    leases::{Ahead, Lease},
    nodes::{NodeRecord, NodeState, SourceHistory},
};
use super::{
    Store, Wakeups,
    db::Pool,
    new_id,
    postgres::{configure_connection, open_connection},
};

/// A session that has not been renewed for this long, by the database's clock, may be ended.
const EXPIRY: Duration = Duration::from_secs(5);

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum NodeRole {
    /// Runs tasks and chat turns
    Workers,
    /// Receives and sends on the channels, fires schedules, and serves the API
    Channels,
}

/// What a node says of itself when it joins.
#[derive(Debug, Clone)]
pub struct Identity {
    pub name: String,
    pub roles: Vec<NodeRole>,
    /// Where it keeps files. None for its own state folder, which no other node can read.
    pub blobs: Option<String>,
}

pub(super) struct Session {
    id: String,
    node: Identity,
    /// For connections that bear the session's name, but stay out of the pool and its check.
    options: PgConnectOptions,
    pool: PgPool,
    wakeups: Arc<Wakeups>,
    held: Held,
    renewed: watch::Sender<Renewal>,
    /// The node is stopping, and takes on nothing that lasts.
    retiring: CancellationToken,
    /// Stops the heartbeat and the relay.
    over: CancellationToken,
}

impl Store {
    /// Takes a session, if the database is one that several nodes can share.
    pub async fn join(self, node: Identity) -> Result<Self> {
        let Some(unfenced) = self.postgres() else {
            return Ok(self);
        };
        let id = new_id("vornik");
        let options = (*unfenced.connect_options()).clone().application_name(&id);
        let mut connection = open_connection(&options).await?;
        let renewal = admission::admit(&mut connection, &id, &node).await?;
        let pool = fenced(unfenced.options().clone()).connect_lazy_with(options.clone());
        unfenced.close().await;

        let (relay, notes) = mpsc::unbounded_channel();
        let session = Arc::new(Session {
            id,
            node,
            options,
            pool,
            wakeups: Arc::new(Wakeups::new(Some(&relay))),
            held: Held::default(),
            renewed: watch::Sender::new(renewal),
            retiring: CancellationToken::new(),
            over: CancellationToken::new(),
        });
        let own = session.clone();
        tokio::spawn(async move {
            let keep = async { tokio::join!(own.beat(connection), own.relay(notes)) };
            own.over.run_until_cancelled(keep).await;
        });
        Ok(Self {
            pool: Pool::Postgres(session.pool.clone()),
            wakeups: session.wakeups.clone(),
            session: Some(session),
            ..self
        })
    }

    /// Whether other nodes may be using the database too.
    pub fn is_shared(&self) -> bool {
        self.session.is_some()
    }

    pub fn has_role(&self, role: NodeRole) -> bool {
        (self.session.iter()).all(|session| session.node.roles.contains(&role))
    }

    /// Returns once this node is sure that no other has taken over its work. If one has, never.
    pub async fn confirm_session(&self) {
        if let Some(session) = &self.session {
            let _ = session.renewed.subscribe().wait_for(Renewal::holds).await;
        }
    }

    /// Resolves when another node has ended this one's session.
    pub async fn session_lost(&self) {
        match &self.session {
            Some(session) => session.over.cancelled().await,
            None => std::future::pending().await,
        }
    }

    /// Hands the channels that this node owns to the others, ahead of its stop.
    pub fn retire(&self) {
        if let Some(session) = &self.session {
            session.retiring.cancel();
        }
    }

    /// Resolves after [`Self::retire`].
    pub async fn retiring(&self) {
        match &self.session {
            Some(session) => session.retiring.cancelled().await,
            None => std::future::pending().await,
        }
    }

    /// Ends the session, so that the others need not wait for it to expire.
    pub async fn leave(&self) {
        let Some(session) = self.session.as_ref().filter(|it| !it.over.is_cancelled()) else {
            return;
        };
        session.over.cancel();
        let leave = async {
            let mut connection = open_connection(&session.options).await?;
            eviction::leave(&mut connection, &session.id).await
        };
        let left = tokio::time::timeout(EXPIRY, leave).await;
        if let Err(error) = left.unwrap_or_else(|late| Err(late.into())) {
            log::warn!("cannot end this node's session, so it will expire: {error:#}");
        }
    }
}

/// A connection shows its name to the server before this check. So either it is there to be closed
/// when its session ends, or it sees that the session has.
fn fenced(pool: PgPoolOptions) -> PgPoolOptions {
    pool.after_connect(|connection, _| {
        Box::pin(async move {
            configure_connection(connection).await?;
            let check = sqlx::query(
                "SELECT 1 FROM nodes WHERE session = current_setting('application_name') AND state = 'up'",
            );
            match check.fetch_optional(connection).await? {
                Some(_) => Ok(()),
                None => Err(sqlx::Error::Protocol("this node's session is over".into())),
            }
        })
    })
}
