//! Socket Mode: a URL that is good for one link, and envelopes that are resent until acknowledged.

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::{Message, Result};

use super::Shared;

pub(super) async fn open(state: Shared) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!(
        "ws://{}/link/?ticket=one-use",
        listener.local_addr().unwrap()
    );
    tokio::spawn(serve(listener, state));
    url
}

async fn serve(listener: TcpListener, state: Shared) -> Result<()> {
    let (stream, _) = listener.accept().await?;
    drop(listener);
    stream.set_nodelay(true)?;
    let mut socket = tokio_tungstenite::accept_async(stream).await?;
    let link = state.update(|state| {
        state.newest_link += 1;
        state.newest_link
    });
    socket
        .send(Message::text(json!({"type": "hello"}).to_string()))
        .await?;
    let mut last_sent = 0;
    loop {
        let due = state.until(|state| {
            if state.newest_link != link {
                return None;
            }
            if let Some(reason) = state.disconnect.take() {
                return Some((None, json!({"type": "disconnect", "reason": reason})));
            }
            let (id, envelope) = state.envelopes.iter().find(|(id, _)| *id > last_sent)?;
            Some((Some(*id), envelope.clone()))
        });
        tokio::select! {
            (id, frame) = due => {
                socket.send(Message::text(frame.to_string())).await?;
                let Some(id) = id else { return socket.close(None).await };
                last_sent = id;
            }
            frame = socket.next() => {
                let Some(frame) = frame.transpose()? else { return Ok(()) };
                let ack: Value = serde_json::from_slice(&frame.into_data()).unwrap_or_default();
                state.update(|state| state.envelopes.retain(|(_, sent)| sent["envelope_id"] != ack["envelope_id"]));
            }
        }
    }
}
