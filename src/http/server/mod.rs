//! An HTTP/1 server with timeouts and a cap on connections.

mod connections;
mod streams;
#[cfg(test)]
mod tests;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use axum::{Router, body::Body, extract::Request, serve::Listener};
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

pub use self::connections::Connection;
use self::{
    connections::{ConnectionTable, Slot},
    streams::{RequestBody, ResponseBody, Socket},
};

/// The time for a request's headers to arrive, from the start of the connection or the end of the
/// previous response. It is therefore also the idle timeout.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// Bounds a request's headers, and each of a connection's two buffers.
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// Bounds the memory of all buffers, however high the limit on open files is.
const MAX_CONNECTIONS: usize = 2048;

/// Clones share one cap on connections.
#[derive(Clone)]
pub struct Server {
    router: Router,
    connections: Arc<ConnectionTable>,
    has_write_timeout: bool,
}

impl Server {
    /// Each request to `router` has its [`Connection`] as an extension.
    pub fn new(router: Router, max_connections: usize) -> Self {
        Self {
            // Builds the routes' services now, and not for each request.
            router: router.with_state(()),
            connections: Arc::new(ConnectionTable::new(max_connections.min(MAX_CONNECTIONS))),
            has_write_timeout: true,
        }
    }

    /// For trusted clients, whose output may be piped to a pager.
    pub fn without_write_timeout(self) -> Self {
        Self {
            has_write_timeout: false,
            ..self
        }
    }

    /// Accepts connections until `stop` is cancelled. Requests in flight then run to completion.
    pub async fn serve(self, mut listener: impl Listener, stop: CancellationToken) {
        let accept_loop = async {
            loop {
                let (stream, _) = listener.accept().await;
                let slot = self.connections.acquire_slot().await;
                tokio::spawn(serve_connection(stream, slot, self.clone(), stop.clone()));
            }
        };
        stop.run_until_cancelled(accept_loop).await;
    }
}

async fn serve_connection(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    slot: Slot,
    server: Server,
    stop: CancellationToken,
) {
    let router = TowerToHyperService::new(server.router);
    let service = service_fn(|request: Request<Incoming>| {
        let connection = slot.connection.clone();
        connection.begin_request();
        let mut request = request.map(|body| Body::new(RequestBody::new(body, connection.clone())));
        request.extensions_mut().insert(connection.clone());
        let response = router.call(request);
        async move {
            let response = response.await?;
            Ok::<_, Infallible>(response.map(|body| ResponseBody::new(body, connection)))
        }
    });
    let socket = TokioIo::new(Socket::new(
        stream,
        slot.connection.clone(),
        server.has_write_timeout,
    ));
    let mut protocol = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(socket, service)
    );
    let until_closed = async {
        if stop.run_until_cancelled(protocol.as_mut()).await.is_none() {
            protocol.as_mut().graceful_shutdown();
            // An error concerns only this client, whose connection it has closed.
            let _ = protocol.await;
        }
    };
    slot.connection.run_until_evicted(until_closed).await;
}
