//! Embedding servers on loopback: a real model, and a quick stand-in for a hosted one.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
};

use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::{Value, json};

use super::Loopback;

const DIMENSIONS: usize = 384;

/// all-MiniLM-L6-v2, which `checks/setup --tests` fetches.
pub struct RealEmbeddings {
    server: Child,
    pub endpoint: String,
}

impl RealEmbeddings {
    pub fn start() -> Self {
        let mut command = Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/checks/embeddings/serve"
        ));
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut endpoint = String::new();
        BufReader::new(server.stdout.take().unwrap())
            .read_line(&mut endpoint)
            .unwrap();
        assert!(
            endpoint.starts_with("http"),
            "the embedding server did not start: run checks/setup --tests"
        );
        Self {
            server,
            endpoint: endpoint.trim().into(),
        }
    }
}

impl Drop for RealEmbeddings {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

/// Texts that share words get close vectors, in a different space for each model.
pub struct FakeEmbeddings {
    server: Loopback,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    embedded: Vec<(String, String)>,
    unavailable: Vec<String>,
}

impl FakeEmbeddings {
    /// An input with this word is refused, as one over a model's length is.
    pub const TOO_LONG: &str = "interminable";

    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let embed = move |Json(request): Json<Value>| {
            std::future::ready(answer(&mut shared.lock().unwrap(), &request))
        };
        Self {
            server: Loopback::serve(Router::new().route("/v1/embeddings", post(embed))),
            state,
        }
    }

    pub fn endpoint(&self) -> String {
        format!("{}/v1", self.server.url())
    }

    /// These models answer 503 from now on.
    pub fn set_unavailable(&self, models: &[&str]) {
        self.state.lock().unwrap().unavailable = models.iter().map(ToString::to_string).collect();
    }

    pub fn times_embedded(&self, model: &str, text: &str) -> usize {
        self.state
            .lock()
            .unwrap()
            .embedded
            .iter()
            .filter(|(by, seen)| by == model && seen == text)
            .count()
    }
}

fn answer(state: &mut State, request: &Value) -> Result<Json<Value>, StatusCode> {
    let model = request["model"].as_str().unwrap();
    let inputs: Vec<&str> = request["input"]
        .as_array()
        .unwrap()
        .iter()
        .map(|text| text.as_str().unwrap())
        .collect();
    if state.unavailable.iter().any(|name| name == model) {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    if !(1..=2048).contains(&inputs.len())
        || inputs
            .iter()
            .any(|text| text.is_empty() || text.contains(FakeEmbeddings::TOO_LONG))
    {
        return Err(StatusCode::BAD_REQUEST);
    }
    state
        .embedded
        .extend(inputs.iter().map(|text| (model.into(), text.to_string())));
    let data = inputs.iter().enumerate().map(|(index, text)| {
        let mut vector = vec![0; DIMENSIONS];
        for word in text
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
        {
            let mut hasher = DefaultHasher::new();
            (model, word).hash(&mut hasher);
            vector[hasher.finish() as usize % DIMENSIONS] += 1;
        }
        json!({"index": index, "embedding": vector})
    });
    Ok(Json(json!({"data": data.rev().collect::<Value>()})))
}
