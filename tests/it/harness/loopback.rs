//! HTTP on loopback, for the fakes and for tests that call a server themselves.

use std::{
    io,
    net::{SocketAddr, TcpListener},
};

use axum::{Router, extract::DefaultBodyLimit, serve::ListenerExt};
use tokio::runtime::{Builder, Runtime};

/// A server on its own thread, so it answers even while the test blocks. Dropping it closes
/// every connection.
pub struct Loopback {
    address: SocketAddr,
    runtime: Option<Runtime>,
}

impl Loopback {
    pub fn serve(router: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        runtime.spawn(async {
            let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| {
                // This fails only for a peer that has already left.
                let _ = stream.set_nodelay(true);
            });
            axum::serve(listener, router.layer(DefaultBodyLimit::disable())).await
        });
        Self {
            address,
            runtime: Some(runtime),
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Loopback {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// As an item of a response body, this breaks the connection.
pub(super) async fn hang_up() -> io::Result<String> {
    // The server sends what it has buffered only when the body is pending.
    tokio::task::yield_now().await;
    Err(io::ErrorKind::ConnectionReset.into())
}

#[expect(
    deprecated,
    reason = "ring is the one provider that the package builds"
)]
pub fn http_client() -> reqwest::Client {
    // An error means that another test installed it first.
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().build().unwrap()
}
