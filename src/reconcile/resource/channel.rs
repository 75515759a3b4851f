//! One project's connection to one chat service. Every node can send, and its owner receives.

use std::{pin::pin, time::Duration};

use futures_util::future::BoxFuture;
use tokio_util::task::AbortOnDropHandle;

use super::{Environment, Failure, Resource, Spec, ended};
use crate::{
    backoff::persist,
    channel::{self, ChannelError, Intake, Login, Outbox},
    store::{Channel, NodeRole},
};

/// A listener that was lost must last this long to count as back, so that status does not flap.
const PROBATION: Duration = Duration::from_secs(2);
/// After a longer wait, a listener's connection or its ticket for one may be stale.
const FRESH: Duration = Duration::from_secs(2);

pub(super) struct Link {
    channel: Channel,
    intake: Intake,
    outbox: Outbox,
    connected: Option<Connected>,
    /// Why the listener stopped, until that has been reported.
    lost: Option<ChannelError>,
    on_probation: bool,
}

struct Connected {
    login: Login,
    identity: String,
    listener: AbortOnDropHandle<ChannelError>,
}

impl Link {
    pub(super) fn new(channel: Channel, project: &str, environment: &Environment) -> Self {
        let intake = environment.outbox.intake(project);
        Self {
            channel,
            intake,
            outbox: environment.outbox.clone(),
            connected: None,
            lost: None,
            on_probation: false,
        }
    }

    async fn connect(&mut self, login: &Result<Login, String>) -> Result<String, Failure> {
        let login = login
            .as_ref()
            .map_err(|error| Failure::stall(Failure::SECRET, error))?;
        if let Some(error) = self.lost.take() {
            return Err(failure(error));
        }
        if let Some(connected) = self
            .connected
            .as_ref()
            .filter(|connected| connected.login == *login)
        {
            return Ok(connected.identity.clone());
        }
        let connection = channel::connect(login, self.intake.clone())
            .await
            .map_err(failure)?;
        if let Some(bookmark) = connection.bookmark {
            bookmark.await;
        }
        // The old listener goes first: two of them on one account would push each other out.
        self.connected = None;
        self.outbox
            .set_courier(&self.intake.project, self.channel, Some(connection.courier));
        self.connected = Some(Connected {
            login: login.clone(),
            identity: connection.identity.clone(),
            listener: AbortOnDropHandle::new(tokio::spawn(listen_as_owner(
                format!("{}/{}", self.channel, self.intake.project),
                login.clone(),
                self.intake.clone(),
                connection.listener,
            ))),
        });
        if self.on_probation {
            let _ = tokio::time::timeout(PROBATION, self.disturbed()).await;
            if let Some(error) = self.lost.take() {
                return Err(failure(error));
            }
            self.on_probation = false;
        }
        Ok(connection.identity)
    }
}

impl Resource for Link {
    fn reconcile<'a>(&'a mut self, spec: &'a Spec) -> BoxFuture<'a, Result<String, Failure>> {
        let Spec::Channel(login) = spec else {
            unreachable!("a channel is given a channel's spec")
        };
        Box::pin(async move {
            let outcome = self.connect(login).await;
            outcome.map_err(|failure| {
                failure.keeping(
                    self.connected
                        .as_ref()
                        .map(|old| format!("the earlier login as {}", old.identity)),
                )
            })
        })
    }

    fn disturbed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            let stopped = ended(
                self.connected
                    .as_mut()
                    .map(|connected| &mut connected.listener),
            )
            .await;
            self.lost = Some(
                stopped.unwrap_or_else(|_| ChannelError::Unreachable("its worker died".into())),
            );
            self.connected = None;
            self.on_probation = true;
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.outbox
            .set_courier(&self.intake.project, self.channel, None);
    }
}

/// Receives while this node owns the channel. Until then, and after it has retired, it only waits.
async fn listen_as_owner(
    name: String,
    login: Login,
    intake: Intake,
    listener: BoxFuture<'static, ChannelError>,
) -> ChannelError {
    let store = intake.store.clone();
    let receive = async {
        let lease = persist("take over a channel", || store.apply_to_own(&name)).await;
        let mut held = pin!(lease.until_held());
        if let Ok(_lease) = tokio::time::timeout(FRESH, &mut held).await {
            return listener.await;
        }
        drop(listener);
        let _lease = held.await;
        log::info!("this node now receives on {name}");
        match channel::connect(&login, intake).await {
            Ok(connection) => connection.listener.await,
            Err(error) => error,
        }
    };
    if store.has_role(NodeRole::Channels) {
        tokio::select! {
            error = receive => return error,
            () = store.retiring() => {}
        }
    } else {
        drop(receive);
    }
    std::future::pending().await
}

fn failure(error: ChannelError) -> Failure {
    match error {
        ChannelError::SlowDown(pause) => Failure {
            may_pass: true,
            pause,
            ..Failure::stall("RateLimited", error)
        },
        ChannelError::Unreachable(_) => Failure {
            may_pass: true,
            ..Failure::stall("Unreachable", error)
        },
        ChannelError::Conflict(_) => Failure {
            may_pass: true,
            ..Failure::stall("Conflict", error)
        },
        ChannelError::Unauthorised(_) | ChannelError::Rejected(_) => {
            Failure::stall("LoginRefused", error)
        }
    }
}
