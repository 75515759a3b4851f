//! Reads a provider's answer within a limit of size, and in time linear in it.

use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::{Stream, StreamExt, TryStreamExt};

use super::ModelError;
use crate::{
    http::{BodyError, bounded},
    syntax::Size,
};

/// Far above any model's output, with room for a 16 MiB document and the chunks' own framing.
const LONGEST: Size = Size::mib(128);

pub(super) async fn text(response: reqwest::Response) -> Result<String, ModelError> {
    let bytes = bounded(response.bytes_stream(), LONGEST)
        .try_concat()
        .await?;
    Ok(decode(&bytes))
}

/// The data of each server-sent event.
pub(super) fn events(
    response: reqwest::Response,
) -> impl Stream<Item = Result<String, ModelError>> {
    events_in(bounded(response.bytes_stream(), LONGEST))
}

/// The parser gets only whole lines: it would read an unfinished one again at every chunk. It also
/// panics on a byte order mark, and stops at a byte that is not UTF-8.
fn events_in(
    chunks: impl Stream<Item = Result<Vec<u8>, BodyError>>,
) -> impl Stream<Item = Result<String, ModelError>> {
    let mut held = Vec::new();
    let lines = chunks.map_ok(move |mut chunk| {
        let Some(end) = chunk.iter().rposition(|byte| matches!(byte, b'\r' | b'\n')) else {
            held.append(&mut chunk);
            return String::new();
        };
        let mut lines = std::mem::replace(&mut held, chunk.split_off(end + 1));
        lines.append(&mut chunk);
        decode(&lines)
    });
    lines.eventsource().map(|event| match event {
        Ok(event) => Ok(event.data),
        Err(EventStreamError::Transport(error)) => Err(error.into()),
        Err(_) => Err(ModelError::unavailable("its reply is not an event stream")),
    })
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode_with_bom_removal(bytes).0.into()
}

#[cfg(test)]
mod tests {
    use futures_util::stream;

    use super::*;

    #[tokio::test]
    async fn events_are_the_same_however_the_stream_is_cut() {
        let body = b"\xef\xbb\xbfdata: \xc3\xa9\xff\r\n\r\n: alive\n\ndata: a\ndata: b\n\n";
        for size in 1..=body.len() {
            let chunks = stream::iter(body.chunks(size).map(|chunk| Ok(chunk.to_vec())));
            let events: Vec<String> = events_in(chunks).try_collect().await.unwrap();
            assert_eq!(events, ["é\u{fffd}", "a\nb"], "in chunks of {size}");
        }
    }

    #[tokio::test]
    async fn a_line_that_never_ends_is_refused() {
        let endless = stream::repeat_with(|| Ok([b'x'; 1024]));
        let mut events = events_in(bounded(endless, Size::mib(1)));
        let error = events.next().await.unwrap().unwrap_err();
        assert!(error.to_string().contains("its reply is over 1"), "{error}");
    }
}
