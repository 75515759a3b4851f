//! Whether the daemon keeps files where the database's are.

use super::{Check, Finding, Patient};

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let both = patient.store.as_ref().ok().zip(patient.blobs.as_ref());
    Vec::from_iter(both.map(|(store, blobs)| {
        Check::new("files", async move {
            let place = blobs.bucket().unwrap_or("the state folder");
            let open = async {
                match store.oldest_blob().await? {
                    Some(key) => blobs.open(&key).await.map(|_| "has the oldest artifact"),
                    None => Ok("need hold no artifact yet"),
                }
            };
            match open.await {
                Ok(proof) => Finding::ok(format!("{place} {proof}")),
                Err(error) => Finding::failed(
                    format!("the oldest artifact is not to be had from {place}: {error:#}"),
                    "start the daemon with the --blobs that it had before; \
                     changing that flag moves no files",
                ),
            }
        })
    }))
}
