//! The bucket takes a file, gives it back and deletes it.

use super::{Check, Finding, Patient};

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let bucket = (patient.blobs.as_ref()).and_then(|blobs| Some((blobs, blobs.bucket()?)));
    Vec::from_iter(bucket.map(|(blobs, url)| {
        Check::new("bucket", async move {
            match blobs.probe().await {
                Ok(()) => Finding::ok(format!("{url} stores, reads, lists and deletes a file")),
                Err(error) => Finding::failed(
                    format!("{url}: {error:#}"),
                    "create the bucket, and check AWS_ENDPOINT_URL, AWS_REGION and the credentials",
                ),
            }
        })
    }))
}
