//! Search over a large memory, through `vornikctl`, with an embedding server that answers at once.

use std::time::Duration;

use serde_json::json;

use crate::{
    harness::{Appliance, FakeEmbeddings},
    measure::{Run, Samples, figure, memory_mib, time, timed},
};

const VOCABULARY: f64 = 50_000.0;
const PASSAGES_IN_A_NOTE: usize = 100;

pub async fn run(run: &Run) {
    let embeddings = FakeEmbeddings::start();
    let mut appliance = Appliance::without_model();
    appliance.settings(
        json!({"memory": {"embedding_endpoint": embeddings.endpoint(), "embedding_model": "fake"}}),
    );
    appliance.project("a", "{}");
    appliance.start().await;
    let mut random = fastrand::Rng::with_seed(1);
    // Words by Zipf's law, so that queries hold both very common and rare ones.
    let mut phrase = |words| {
        (0..words)
            .map(|_| format!("w{}", VOCABULARY.powf(random.f64()) as u32))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let search = async |query: &str| {
        appliance
            .ctl_json(&["memory", "search", "-p", "a", "-q", query])
            .await
    };

    let passages = run.size(100_000, 200);
    let fill = async {
        for _ in 0..passages / PASSAGES_IN_A_NOTE {
            let note: Vec<String> = (0..PASSAGES_IN_A_NOTE).map(|_| phrase(130)).collect();
            appliance
                .ctl(&["memory", "save", "-p", "a", &note.join("\n\n")])
                .await
                .success();
        }
        while !search("w1").await["notice"].is_null() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    time(
        &format!("saving, indexing and embedding {passages} passages"),
        timed(fill).await,
    );

    for (tier, model) in [("semantic", json!("fake")), ("full_text", json!(null))] {
        if model.is_null() {
            appliance.settings(json!({"memory": null}));
            appliance.reload().await;
        }
        assert_eq!(search("w1").await["tier"], tier);
        let mut length = (1..=8).cycle();
        let mut samples = Samples::default();
        for _ in 0..run.size(200, 5) {
            let query = phrase(length.next().unwrap());
            samples.0.push(timed(search(&query)).await);
        }
        figure(
            &format!("search, {tier}"),
            format_args!(
                "p50 {:.1?}; p95 {:.1?}",
                samples.median(),
                samples.percentile(95)
            ),
        );
    }
    time(
        "search that falls through to substring",
        timed(search("absent")).await,
    );
    figure(
        "the daemon's memory meanwhile",
        format_args!("{:.0} MiB", memory_mib(appliance.pid())),
    );
}
