//! The HTTP listener. Moving it lets the requests in hand finish.

use std::{io, net::SocketAddr};

use axum::{Router, serve::ListenerExt};
use futures_util::future::BoxFuture;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Failure, Resource, Spec};
use crate::{http::server::Server, open_files};

pub(super) struct Listener {
    server: Server,
    serving: Option<Serving>,
}

struct Serving {
    declared: SocketAddr,
    /// Differs from `declared` when that has port 0.
    bound: SocketAddr,
    /// Dropping it stops the server.
    _stop: DropGuard,
}

impl Listener {
    pub(super) fn new(router: Router) -> Self {
        Self {
            server: Server::new(router, open_files::LISTENER.get_max_connections()),
            serving: None,
        }
    }

    async fn listen(&mut self, address: SocketAddr) -> io::Result<()> {
        let same_port = self.serving.take_if(|old| overlap(old.bound, address));
        let Some(Serving {
            declared,
            bound,
            _stop: stop,
        }) = same_port
        else {
            return self.serve(address, TcpListener::bind(address).await?);
        };
        // The two cannot be bound at once, so the old one makes way, and returns if that was in vain.
        drop(stop);
        match bind_once_free(address).await {
            Ok(socket) => self.serve(address, socket),
            Err(error) => self
                .serve(declared, bind_once_free(bound).await?)
                .and(Err(error)),
        }
    }

    fn serve(&mut self, declared: SocketAddr, socket: TcpListener) -> io::Result<()> {
        let bound = socket.local_addr()?;
        let stop = CancellationToken::new();
        let socket = socket.tap_io(|stream| _ = stream.set_nodelay(true));
        tokio::spawn(self.server.clone().serve(socket, stop.clone()));
        self.serving = Some(Serving {
            declared,
            bound,
            _stop: stop.drop_guard(),
        });
        Ok(())
    }
}

impl Resource for Listener {
    fn reconcile<'a>(&'a mut self, spec: &'a Spec) -> BoxFuture<'a, Result<String, Failure>> {
        let &Spec::Listener(address) = spec else {
            unreachable!("the listener is given its own spec")
        };
        Box::pin(async move {
            let is_current = self
                .serving
                .as_ref()
                .is_some_and(|serving| serving.declared == address);
            let outcome = if is_current {
                Ok(())
            } else {
                self.listen(address).await
            };
            let url = self
                .serving
                .as_ref()
                .map(|serving| format!("http://{}", serving.bound));
            match outcome {
                Ok(()) => Ok(url.unwrap_or_default()),
                Err(error) => Err(Failure::stall(
                    "BindFailed",
                    format!("cannot listen on {address}: {error}"),
                )
                .keeping(url)),
            }
        })
    }

    fn disturbed(&mut self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }
}

fn overlap(old: SocketAddr, new: SocketAddr) -> bool {
    old.port() == new.port()
        && (old.ip() == new.ip() || old.ip().is_unspecified() || new.ip().is_unspecified())
}

/// A server that was told to stop takes a moment to close its socket.
async fn bind_once_free(address: SocketAddr) -> io::Result<TcpListener> {
    use backon::{ConstantBuilder, Retryable};

    (|| TcpListener::bind(address))
        .retry(
            ConstantBuilder::new()
                .with_delay(std::time::Duration::from_millis(10))
                .with_max_times(50),
        )
        .when(|error| error.kind() == io::ErrorKind::AddrInUse)
        .await
}
