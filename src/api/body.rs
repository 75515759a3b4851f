//! Bounds the memory of request bodies in flight.
//!
//! A large body is spooled to disk while it arrives, and takes its part of the budget only once it
//! is complete. A slow or stalled upload therefore delays no other request.

use std::{
    collections::HashMap,
    io::Cursor,
    path::PathBuf,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    extract::{Request, State},
    http::StatusCode,
    middleware::Next,
    response::Response,
};
use futures_util::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::{
    fs::File,
    io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{ApiError, Principal, Shared};
use crate::{artifact::Reader, refusal::Refusal, syntax::Size};

/// A body up to this size stays in memory and never waits. The cap on connections bounds those.
const MAX_UNSPOOLED_BYTES: usize = 64 << 10;
/// The total size of the larger bodies that are in memory.
const TOTAL_BUDGET: Size = Size::mib(128);
/// One key's part of the total: the largest body, which leaves as much again for other keys.
const BUDGET_PER_KEY: Size = super::LARGEST_JSON;
const MAX_UNAUTHENTICATED_BODY: Size = Size::mib(2);
/// In total, so that a body that trickles in does not keep its spool file.
const UNAUTHENTICATED_BODY_TIMEOUT: Duration = Duration::from_secs(90);
/// Bounds the disk space that clients without a key can use.
const MAX_UNAUTHENTICATED_SPOOLS: usize = 32;

pub struct BodyBudget {
    spool_directory: PathBuf,
    /// One permit for each byte.
    total: Arc<Semaphore>,
    by_client: Mutex<HashMap<Client, Weak<Semaphore>>>,
    unauthenticated_spools: Arc<Semaphore>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Client {
    Unauthenticated,
    /// Has no `key_id` if its access comes from the control socket.
    Authenticated {
        key_id: Option<String>,
    },
}

/// One request's access to the budget. The permits are released when its last clone is dropped.
#[derive(Clone)]
pub(super) struct BodyReader {
    budget: Arc<BodyBudget>,
    client: Client,
    permits: Arc<Mutex<Vec<OwnedSemaphorePermit>>>,
}

/// A complete body, or a part of a multipart one.
pub(super) struct Spooled {
    pub size: Size,
    pub content: Reader,
}

impl BodyBudget {
    pub fn new(spool_directory: PathBuf) -> Self {
        Self {
            spool_directory,
            total: Arc::new(Semaphore::new(TOTAL_BUDGET.0 as usize)),
            by_client: Mutex::default(),
            unauthenticated_spools: Arc::new(Semaphore::new(MAX_UNAUTHENTICATED_SPOOLS)),
        }
    }

    fn get_client_budget(&self, client: &Client) -> Arc<Semaphore> {
        let mut by_client = self.by_client.lock();
        by_client.retain(|_, budget| budget.strong_count() > 0);
        let entry = by_client.entry(client.clone()).or_default();
        let new_budget = || Arc::new(Semaphore::new(BUDGET_PER_KEY.0 as usize));
        let budget = entry.upgrade().unwrap_or_else(new_budget);
        *entry = Arc::downgrade(&budget);
        budget
    }
}

/// Middleware that gives a request its [`BodyReader`], and keeps that until the handler returns.
pub(super) async fn attach_reader(
    State(api): Shared,
    mut request: Request,
    next: Next,
) -> Response {
    let client = match request.extensions().get::<Principal>() {
        Some(principal) => Client::Authenticated {
            key_id: principal.key_id.clone(),
        },
        None => Client::Unauthenticated,
    };
    let reader = BodyReader::new(api.body_budget.clone(), client);
    request.extensions_mut().insert(reader.clone());
    next.run(request).await
}

/// Reads a request's body into memory, within the budget. Returns the request and its body.
pub(super) async fn buffer_request(
    request: Request,
    max_size: Size,
) -> Result<(Request, Bytes), ApiError> {
    let reader = BodyReader::from_request(&request);
    let max_size = match reader.client {
        Client::Unauthenticated => max_size.min(MAX_UNAUTHENTICATED_BODY),
        Client::Authenticated { .. } => max_size,
    };
    let (parts, body) = request.into_parts();
    let chunks = limit_size(read_chunks(body), max_size, "the request's body");
    let spooled = match reader.client {
        Client::Authenticated { .. } => reader.spool(chunks).await,
        Client::Unauthenticated => (timeout(UNAUTHENTICATED_BODY_TIMEOUT, reader.spool(chunks))
            .await)
            .unwrap_or_else(|_| {
                let message =
                    format!("a body without a key took over {UNAUTHENTICATED_BODY_TIMEOUT:?}");
                Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, message))
            }),
    };
    let bytes = Bytes::from(reader.load(spooled?).await?);
    Ok((Request::from_parts(parts, bytes.clone().into()), bytes))
}

pub(super) fn read_chunks(body: Body) -> impl Stream<Item = Result<Bytes, Refusal>> + Unpin {
    (body.into_data_stream())
        .map_err(|error| Refusal::Invalid(format!("the upload broke off: {error}")))
}

/// Fails once the chunks add up to more than `max_size`. The error names `subject`.
pub(super) fn limit_size(
    chunks: impl Stream<Item = Result<Bytes, Refusal>> + Unpin,
    max_size: Size,
    subject: &'static str,
) -> impl Stream<Item = Result<Bytes, Refusal>> + Unpin {
    let mut size = 0;
    chunks.map(move |chunk| {
        let chunk = chunk?;
        size += chunk.len() as u64;
        match size <= max_size.0 {
            true => Ok(chunk),
            false => Err(Refusal::TooLarge(format!("{subject} is over {max_size}"))),
        }
    })
}

impl BodyReader {
    fn new(budget: Arc<BodyBudget>, client: Client) -> Self {
        Self {
            budget,
            client,
            permits: Arc::default(),
        }
    }

    pub fn from_request(request: &Request) -> Self {
        let reader = request.extensions().get().cloned();
        reader.expect("every route has the `attach_reader` layer")
    }

    /// Receives all of `chunks`, without using the budget.
    pub async fn spool(
        &self,
        chunks: impl Stream<Item = Result<Bytes, Refusal>>,
    ) -> Result<Spooled, ApiError> {
        let (mut chunks, mut prefix) = (pin!(chunks), Vec::new());
        while prefix.len() <= MAX_UNSPOOLED_BYTES {
            let Some(chunk) = chunks.try_next().await? else {
                return Ok(Spooled {
                    size: Size(prefix.len() as u64),
                    content: Box::new(Cursor::new(prefix)),
                });
            };
            prefix.extend_from_slice(&chunk);
        }
        let mut file = self.create_spool_file()?;
        file.write_all(&std::mem::take(&mut prefix)).await?;
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).await?;
        }
        // Reports the last write's error, which a seek would not.
        file.flush().await?;
        let size = Size(file.stream_position().await?);
        file.rewind().await?;
        Ok(Spooled {
            size,
            content: Box::new(file),
        })
    }

    /// The file has no name, so it is deleted when it is closed.
    fn create_spool_file(&self) -> Result<File, ApiError> {
        if self.client == Client::Unauthenticated {
            let spools = self.budget.unauthenticated_spools.clone();
            let permit = spools.try_acquire_owned().map_err(|_| {
                let message = "too many large requests without a key are in flight; try again";
                ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message)
            })?;
            self.permits.lock().push(permit);
        }
        Ok(tempfile::tempfile_in(&self.budget.spool_directory)?.into())
    }

    /// Waits for the budget, and reads `spooled` into memory. A request may call this only once,
    /// and while it holds no other reservation: it could otherwise wait for itself.
    pub async fn load(&self, mut spooled: Spooled) -> Result<Vec<u8>, ApiError> {
        let reservation = self.reserve(spooled.size).await?;
        self.permits.lock().extend(reservation);
        let mut bytes = vec![0; spooled.size.0 as usize];
        spooled.content.read_exact(&mut bytes).await?;
        Ok(bytes)
    }

    /// Waits until `size` bytes, at most [`BUDGET_PER_KEY`], may be in memory.
    pub async fn reserve(&self, size: Size) -> Result<Vec<OwnedSemaphorePermit>, ApiError> {
        if size.0 <= MAX_UNSPOOLED_BYTES as u64 {
            return Ok(Vec::new());
        }
        let byte_count = size.min(BUDGET_PER_KEY).0 as u32;
        // In this order, a key that is over its part does not queue ahead of other keys.
        let client_budget = self.budget.get_client_budget(&self.client);
        let total_budget = self.budget.total.clone();
        Ok(vec![
            client_budget.acquire_many_owned(byte_count).await?,
            total_budget.acquire_many_owned(byte_count).await?,
        ])
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};

    use super::*;

    fn create_budget() -> Arc<BodyBudget> {
        Arc::new(BodyBudget::new(std::env::temp_dir()))
    }

    fn create_reader(budget: &Arc<BodyBudget>, key_id: &str) -> BodyReader {
        let key_id = Some(key_id.into());
        BodyReader::new(budget.clone(), Client::Authenticated { key_id })
    }

    fn try_reserve(reader: BodyReader, size: Size) -> Option<Vec<OwnedSemaphorePermit>> {
        reader.reserve(size).now_or_never().map(Result::unwrap)
    }

    #[tokio::test]
    async fn a_body_of_any_size_is_loaded_unchanged() {
        let mut random = fastrand::Rng::with_seed(1);
        let threshold = MAX_UNSPOOLED_BYTES;
        for size in [0, 1, threshold, threshold + 1, 5 * threshold] {
            let mut body = vec![0; size];
            random.fill(&mut body);
            let chunks = body.chunks(random.usize(1000..100_000));
            let chunks = stream::iter(chunks.map(|chunk| Ok(Bytes::copy_from_slice(chunk))));
            let reader = create_reader(&create_budget(), "a");
            let spooled = reader.spool(chunks).await.unwrap();
            assert!(reader.load(spooled).await.unwrap() == body, "{size}");
        }
    }

    #[tokio::test]
    async fn a_key_that_is_at_its_limit_delays_only_itself() {
        let budget = create_budget();
        let _reservation = try_reserve(create_reader(&budget, "a"), BUDGET_PER_KEY).unwrap();
        let same_key = create_reader(&budget, "a");
        let mut queued = pin!(same_key.reserve(Size::mib(1)));
        assert!(queued.as_mut().now_or_never().is_none());
        assert!(try_reserve(create_reader(&budget, "b"), BUDGET_PER_KEY).is_some());
    }

    #[tokio::test]
    async fn only_large_bodies_wait_when_the_total_budget_is_used() {
        let budget = create_budget();
        let reserve = |key_id, size| try_reserve(create_reader(&budget, key_id), size);
        let reservations = ["a", "b"].map(|key_id| reserve(key_id, BUDGET_PER_KEY).unwrap());
        assert!(reserve("c", Size(1000)).is_some());
        assert!(reserve("c", Size::mib(1)).is_none());
        drop(reservations);
        assert!(reserve("c", Size::mib(1)).is_some());
    }

    #[tokio::test]
    async fn spool_files_of_clients_without_a_key_are_capped() {
        let budget = create_budget();
        let readers = (0..=MAX_UNAUTHENTICATED_SPOOLS)
            .map(|_| BodyReader::new(budget.clone(), Client::Unauthenticated));
        let readers = Vec::from_iter(readers);
        let spooling = readers.iter().filter(|it| it.create_spool_file().is_ok());
        assert_eq!(spooling.count(), MAX_UNAUTHENTICATED_SPOOLS);
        assert!(create_reader(&budget, "a").create_spool_file().is_ok());
    }
}
