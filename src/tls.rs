//! The one TLS provider, which every client in the process uses.

#[expect(
    deprecated,
    reason = "teloxide brings ring, and a second provider would double the code"
)]
pub fn install() {
    // An error means that it is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
