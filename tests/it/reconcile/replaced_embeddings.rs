//! A short-lived change of the embedding settings costs no vectors.

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use crate::harness::*;

const NOTE: &str = "The heron nests in May.";

async fn start_with_embedded_note(embeddings: &FakeEmbeddings) -> Appliance {
    let mut appliance = Appliance::without_model();
    appliance.settings(json!({"memory": {"embedding_endpoint": embeddings.endpoint()}}));
    appliance.settings("memory: {embedding_model: first}");
    appliance.project("p", "{}");
    appliance.start().await;
    save_note(&appliance, NOTE).await;
    wait_for_model(&appliance, "first").await;
    appliance
}

async fn save_note(appliance: &Appliance, text: &str) {
    (appliance.ctl(&["memory", "save", "-p", "p", text]).await).success();
}

async fn wait_for_model(appliance: &Appliance, model: &str) {
    let sql = format!(
        "SELECT COUNT(*) FROM embedding_spaces WHERE model = '{model}' AND is_established = 1"
    );
    eventually(model, async || appliance.number(&sql).await == 1).await;
}

async fn switch_model(appliance: &Appliance, model: &str) {
    appliance.settings(json!({"memory": {"embedding_model": model}}));
    wait_for_model(appliance, model).await;
}

#[tokio::test]
async fn a_return_to_the_previous_model_embeds_nothing_again() {
    let embeddings = FakeEmbeddings::start();
    let appliance = start_with_embedded_note(&embeddings).await;
    switch_model(&appliance, "second").await;
    switch_model(&appliance, "first").await;
    assert_eq!(embeddings.times_embedded("first", NOTE), 1);
}

#[tokio::test]
async fn the_vectors_of_a_replaced_model_are_deleted_after_a_day() {
    let embeddings = FakeEmbeddings::start();
    let mut appliance = start_with_embedded_note(&embeddings).await;
    switch_model(&appliance, "second").await;
    appliance.kill().await;
    (appliance.execute("UPDATE embedding_spaces SET replaced_at = replaced_at - 86400000")).await;
    appliance.start().await;
    let count_vectors = async || appliance.number("SELECT COUNT(*) FROM embeddings").await;
    eventually("the deletion", async || count_vectors().await == 1).await;
    wait_for_model(&appliance, "second").await;
}

#[tokio::test]
async fn a_short_lived_endpoint_with_another_vector_size_deletes_no_vectors() {
    let embeddings = FakeEmbeddings::start();
    let appliance = start_with_embedded_note(&embeddings).await;
    let embed = async |Json(request): Json<Value>| {
        let inputs = request["input"].as_array().unwrap().iter();
        Json(json!({"data": Value::from_iter(inputs.map(|_| json!({"embedding": [1, 0]})))}))
    };
    let other = Loopback::serve(Router::new().route("/embeddings", post(embed)));
    appliance.settings(json!({"memory": {"embedding_endpoint": other.url()}}));
    appliance.reload().await;
    save_note(&appliance, "A second note.").await;
    eventually("the size mismatch", async || {
        appliance.log().contains("vectors of another size")
    })
    .await;

    appliance.settings(json!({"memory": {"embedding_endpoint": embeddings.endpoint()}}));
    appliance.reload().await;
    save_note(&appliance, "A third note.").await;
    eventually("the new note's vector", async || {
        embeddings.times_embedded("first", "A third note.") == 1
    })
    .await;
    let sql = "SELECT MIN(dimensions) FROM embedding_spaces";
    assert_eq!(appliance.number(sql).await, 384);
    assert_eq!(embeddings.times_embedded("first", NOTE), 1);
}
