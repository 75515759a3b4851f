//! One streamed call over HTTP, whatever the protocol.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::timeout;

use super::{
    Draft, ModelError, Reply, Usage, body, draft,
    protocol::{Anthropic, Completion, Flow, Prompt, Responses, Wire},
};
use crate::{config::Protocol, deadline, http, open_files, syntax::Period};

pub(super) struct Call<'a> {
    pub prompt: &'a Prompt<'a>,
    pub stall: Period,
    pub draft: Option<&'a Draft>,
}

impl Call<'_> {
    /// Keeps `used` up to date from the moment the provider starts work, since a call that is cut
    /// off is billed too.
    pub(super) async fn make(&self, used: &mut Option<Usage>) -> Result<Reply, ModelError> {
        let key = self.prompt.model.provider.api_key().map(|key| key.read());
        let key = (key.transpose()).map_err(|error| ModelError::Refused(format!("{error:#}")))?;
        let outcome = match self.prompt.model.provider.protocol {
            Protocol::Openai => self.exchange::<Completion>(key.as_ref(), used).await,
            Protocol::OpenaiResponses => self.exchange::<Responses>(key.as_ref(), used).await,
            Protocol::Anthropic => self.exchange::<Anthropic>(key.as_ref(), used).await,
        };
        outcome.map_err(|error| error.tidied(key.as_ref().map(ExposeSecret::expose_secret)))
    }

    async fn exchange<W: Wire>(
        &self,
        key: Option<&SecretString>,
        used: &mut Option<Usage>,
    ) -> Result<Reply, ModelError> {
        let client =
            (http::MODEL_SERVERS.get()).map_err(|error| ModelError::Refused(http::cause(error)))?;
        let url = http::below(&self.prompt.model.provider.endpoint, W::PATH);
        let (mut post, mut wire) = W::start(self.prompt, client.post(url));
        if let Some(key) = key {
            let (name, scheme) = W::KEY_HEADER;
            let mut value = HeaderValue::try_from(format!("{scheme}{}", key.expose_secret()))
                .map_err(|_| ModelError::Refused("the API key is not one line of text".into()))?;
            value.set_sensitive(true);
            post = post.header(name, value);
        }
        let _permit = deadline::pause_during(open_files::MODEL_CALLS.acquire()).await;
        let response = self.in_time(post.send()).await??;
        let status = response.status();
        if !status.is_success() {
            let headers = response.headers().clone();
            let body = self.in_time(body::text(response)).await??;
            return Err(ModelError::from_response(status, &headers, &body));
        }

        let estimate = Usage::estimate(self.prompt.weight(), 0);
        *used = Some(estimate);
        let is_whole = (response.headers().get(CONTENT_TYPE))
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if is_whole {
            wire.add(&self.in_time(body::text(response)).await??)?;
        } else {
            let mut events = body::events(response);
            let mut writer = draft::Writer::default();
            while let Some(data) = self.in_time(events.next()).await? {
                let flow = wire.add(&data?)?;
                *used = Some(Usage::estimate(0, wire.text().len()) + estimate);
                if let Some(draft) = self.draft {
                    writer.show(wire.text(), draft);
                }
                if flow == Flow::Ended {
                    // A body that is read to its end leaves the connection open for the next call.
                    let rest = timeout(Duration::from_secs(1), events.count());
                    tokio::spawn(rest);
                    break;
                }
            }
        }
        let (mut reply, reported) = wire.finish()?;
        reply.name_calls();
        let reported = reported.filter(|usage| usage.tokens() > 0);
        *used = reported.or(Some(Usage::estimate(0, reply.weight()) + estimate));
        Ok(reply)
    }

    async fn in_time<T>(&self, wait: impl Future<Output = T>) -> Result<T, ModelError> {
        let silent = |_| ModelError::unavailable(format!("it was silent for {}", self.stall));
        timeout(self.stall.0, wait).await.map_err(silent)
    }
}
