//! Wrappers for a connection's socket and bodies, which time out when the client stalls and keep
//! the connection's phase up to date.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::BoxError;
use hyper::body::{Body, Bytes, Frame, Incoming, SizeHint};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Sleep, sleep},
};

use super::connections::{Connection, Phase};

/// The longest that a client may send none of a request's body, or read none of a response.
pub(super) const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Runs while an operation is pending.
#[derive(Default)]
struct StallTimer(Option<Pin<Box<Sleep>>>);

impl StallTimer {
    /// Passes `poll` through, or fails once it has been pending for [`STALL_TIMEOUT`].
    fn check_timeout<T>(
        &mut self,
        context: &mut Context<'_>,
        poll: Poll<T>,
    ) -> Poll<io::Result<T>> {
        if poll.is_ready() {
            self.0 = None;
            return poll.map(Ok);
        }
        let timer = self.0.get_or_insert_with(|| Box::pin(sleep(STALL_TIMEOUT)));
        ready!(timer.as_mut().poll(context));
        let message = format!("the client transferred no data for {STALL_TIMEOUT:?}");
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, message)))
    }
}

/// A socket whose writes time out. Reads do not, since a client is silent while it waits.
pub(super) struct Socket<S> {
    stream: S,
    connection: Connection,
    /// None if writes may wait without limit.
    timer: Option<StallTimer>,
}

impl<S> Socket<S> {
    pub fn new(stream: S, connection: Connection, has_write_timeout: bool) -> Self {
        Self {
            stream,
            connection,
            timer: has_write_timeout.then(StallTimer::default),
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Socket<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Socket<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(buffer)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffers: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write_vectored(context, buffers);
        match &mut self.timer {
            Some(timer) => timer.check_timeout(context, poll)?,
            None => poll,
        }
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    /// hyper calls this only when its own write buffer is empty.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.connection.end_flush();
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

/// A request's body, whose reads time out.
pub(super) struct RequestBody {
    body: Incoming,
    connection: Connection,
    timer: StallTimer,
}

impl RequestBody {
    pub fn new(body: Incoming, connection: Connection) -> Self {
        Self {
            body,
            connection,
            timer: StallTimer::default(),
        }
    }
}

impl Body for RequestBody {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let poll = Pin::new(&mut self.body).poll_frame(context);
        self.connection.set_phase(match poll {
            Poll::Pending => Phase::ReadingBody,
            Poll::Ready(_) => Phase::Handling,
        });
        let frame = ready!(self.timer.check_timeout(context, poll))?;
        Poll::Ready(frame).map_err(Into::into)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A response's body. hyper drops it when the last frame is in the write buffer.
pub(super) struct ResponseBody {
    body: axum::body::Body,
    connection: Connection,
}

impl ResponseBody {
    pub fn new(body: axum::body::Body, connection: Connection) -> Self {
        connection.set_phase(Phase::Responding);
        Self { body, connection }
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        self.connection.set_phase(Phase::Flushing);
    }
}

impl Body for ResponseBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
