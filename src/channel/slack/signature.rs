//! Proof that a request came from Slack, and lately.

use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::HeaderMap;
use sha2::Sha256;

const MOST_SKEW_SECONDS: u64 = 300;

pub fn is_signed(secret: &str, headers: &HeaderMap, body: &[u8]) -> bool {
    let header = |name| headers.get(name)?.to_str().ok();
    let check = || {
        let timestamp = header("x-slack-request-timestamp")?;
        let signature = hex::decode(header("x-slack-signature")?.strip_prefix("v0=")?).ok()?;
        let skew = jiff::Timestamp::now()
            .as_second()
            .abs_diff(timestamp.parse().ok()?);
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?;
        let mac = mac
            .chain_update(format!("v0:{timestamp}:"))
            .chain_update(body);
        Some(mac.verify_slice(&signature).is_ok() && skew <= MOST_SKEW_SECONDS)
    };
    check().unwrap_or(false)
}
