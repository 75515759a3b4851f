//! An OpenAI-compatible `/embeddings`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use reqwest::StatusCode;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;

use super::vectors::quantise;
use crate::{
    config::{MemorySettings, SecretRef},
    http,
    syntax::Size,
};

const MOST_DIMENSIONS: usize = 16_384;
/// Twice what a request's vectors take with that many, even if the JSON is indented.
const LONGEST_ANSWER: Size = Size::mib(32);

/// A model, and where to reach it.
#[derive(Clone, PartialEq)]
pub(super) struct Target {
    pub(super) endpoint: String,
    pub(super) model: String,
    pub(super) key: Option<SecretRef>,
}

impl Target {
    pub(super) fn of(settings: &MemorySettings) -> Option<Self> {
        Some(Self {
            endpoint: settings.embedding_endpoint.as_ref()?.to_string(),
            model: settings.embedding_model.clone()?,
            key: settings.api_key(),
        })
    }
}

/// The body is left out, since servers quote keys and inputs in it.
#[derive(Debug, thiserror::Error)]
#[error("the embeddings server answered {0}")]
pub(super) struct Answered(StatusCode);

impl Answered {
    /// llama.cpp gives 500 for an input that is too long.
    pub(super) fn may_blame_the_input(&self) -> bool {
        matches!(self.0.as_u16(), 400 | 413 | 422 | 500)
    }
}

#[derive(Deserialize)]
struct Response {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Target {
    /// One quantised vector for each text, in order.
    pub(super) async fn embed(&self, texts: &[&str], limit: Duration) -> Result<Vec<Vec<u8>>> {
        let url = http::below(&self.endpoint.parse()?, "embeddings");
        let mut request = http::MODEL_SERVERS
            .get()?
            .post(url)
            .timeout(limit)
            .json(&json!({ "model": self.model, "input": texts }));
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.read()?.expose_secret());
        }
        let _permit = crate::open_files::TOOL_CALLS.acquire().await;
        let response = (request.send().await).map_err(|error| {
            anyhow!("cannot reach the embeddings server: {}", http::cause(error))
        })?;
        ensure!(response.status().is_success(), Answered(response.status()));
        let unreadable = "the embeddings server's answer is unreadable";
        let body = http::bounded(response.bytes_stream(), LONGEST_ANSWER).try_concat();
        let body = body.await.context(unreadable)?;
        let Response { mut data } = serde_json::from_slice(&body).context(unreadable)?;
        data.sort_by_key(|item| item.index);
        let dimensions = data.first().map_or(0, |item| item.embedding.len());
        ensure!(
            data.len() == texts.len()
                && (1..=MOST_DIMENSIONS).contains(&dimensions)
                && data.iter().all(|item| item.embedding.len() == dimensions),
            "the embeddings server did not give one vector for each text"
        );
        Ok(data.iter().map(|item| quantise(&item.embedding)).collect())
    }

    pub(super) async fn embed_one(&self, text: &str, limit: Duration) -> Result<Vec<u8>> {
        Ok(self.embed(&[text], limit).await?.remove(0))
    }
}
