//! Project memory: its tiers, its scripts, and embedding in the background.

use serde_json::{Value, json};

use crate::{
    harness::{Appliance, FakeEmbeddings, FakeModel, RealEmbeddings, eventually},
    tools::{call, obedient},
};

/// Model-labelled: a note, a question that shares its key words, and a paraphrase that does not.
const LABELLED: [[&str; 3]; 12] = [
    [
        "The boiler is serviced every October by the landlord's engineer.",
        "when is the boiler serviced",
        "annual heating maintenance",
    ],
    [
        "Invoices over 5,000 euros need a second signature.",
        "second signature on invoices",
        "who must approve large bills",
    ],
    [
        "The office dog is allergic to chicken.",
        "dog allergic",
        "which food makes our pet ill",
    ],
    [
        "Backups run nightly and are kept for ninety days.",
        "how long are backups kept",
        "retention period of saved data copies",
    ],
    [
        "Our flight to Lisbon leaves at 06:40 on Friday.",
        "Lisbon flight",
        "plane departure time for Portugal",
    ],
    [
        "Visitors park behind the warehouse, next to the bins.",
        "where do visitors park",
        "where should guests leave their cars",
    ],
    [
        "The lease ends in March 2029 and renews unless cancelled.",
        "lease ends",
        "rental contract expiry date",
    ],
    [
        "Tomatoes need watering twice a day in a heatwave.",
        "watering tomatoes",
        "irrigating vegetables during hot weather",
    ],
    [
        "New staff get a laptop and a badge on their first morning.",
        "new staff laptop",
        "equipment issued when employees join",
    ],
    [
        "The wifi password is changed after each conference.",
        "wifi password changed",
        "wireless network credentials rotation",
    ],
    [
        "Refunds are paid within fourteen days of a return.",
        "when are refunds paid",
        "how soon do customers get money back",
    ],
    [
        "The choir rehearses on Tuesdays in the school hall.",
        "choir rehearses",
        "singing group practice",
    ],
];

async fn save(appliance: &Appliance, project: &str, note: &str) -> Value {
    appliance
        .ctl_json(&["memory", "save", "-p", project, note])
        .await["id"]
        .clone()
}

async fn search(appliance: &Appliance, query: &str) -> Value {
    appliance
        .ctl_json(&["memory", "search", "-p", "a", "-q", query, "--limit", "3"])
        .await
}

async fn until_embedded(appliance: &Appliance) {
    eventually("memory to be embedded", async || {
        let found = search(appliance, "anything").await;
        found["tier"] == "semantic" && found["notice"].is_null()
    })
    .await;
}

/// How many keyword questions, and how many paraphrases, have their note among the first three.
async fn recall(appliance: &Appliance) -> [usize; 2] {
    let mut hits = [0, 0];
    for [note, questions @ ..] in LABELLED {
        for (hit, question) in hits.iter_mut().zip(questions) {
            let found = search(appliance, question).await;
            *hit += usize::from(
                found["results"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|passage| passage["text"] == note),
            );
        }
    }
    hits
}

#[tokio::test]
async fn a_paraphrase_finds_its_passage_and_each_lost_tier_gives_the_next() {
    let embeddings = RealEmbeddings::start();
    let mut appliance = Appliance::without_model();
    appliance.settings(json!({"memory": {"embedding_endpoint": embeddings.endpoint, "embedding_model": "all-MiniLM-L6-v2"}}));
    appliance.project("a", "{}");
    appliance.start().await;
    for [note, ..] in LABELLED {
        save(&appliance, "a", note).await;
    }
    until_embedded(&appliance).await;
    let semantic = recall(&appliance).await;

    drop(embeddings);
    let found = search(&appliance, "boiler").await;
    assert_eq!(found["tier"], "full_text");
    assert!(
        found["notice"]
            .as_str()
            .unwrap()
            .contains("cannot reach the embeddings server"),
        "{found}"
    );
    appliance
        .ctl(&["doctor"])
        .await
        .exits(1)
        .says("the embedding model fails");
    let full_text = recall(&appliance).await;

    appliance.execute("DROP TABLE chunk_terms").await;
    save(&appliance, "a", "Saved while the index was damaged.").await;
    let found = search(&appliance, "INDEX WAS").await;
    assert_eq!(
        (&found["tier"], &found["results"][0]["text"]),
        (
            &json!("substring"),
            &json!("Saved while the index was damaged.")
        )
    );
    appliance
        .ctl(&["doctor"])
        .await
        .exits(1)
        .says("vornikctl memory reindex");
    let substring = recall(&appliance).await;

    appliance.ctl(&["memory", "reindex"]).await.success();
    assert_eq!(
        search(&appliance, "damaged index").await["tier"],
        "full_text"
    );

    println!(
        "recall at 3, of 12, [keywords, paraphrases]: semantic {semantic:?}, full text {full_text:?}, substring {substring:?}"
    );
    assert_eq!([semantic[0], full_text[0]], [12, 12]);
    assert!(semantic[1] >= 9 && full_text[1] < semantic[1] && substring[0] > 0);
}

#[tokio::test]
async fn search_works_in_every_script_and_for_any_query_and_stays_in_its_project() {
    let mut appliance = Appliance::without_model();
    appliance.project("a", "{}");
    appliance.project("b", "{}");
    appliance.start().await;
    let notes = [
        ("会议定于星期五在东京举行。", "东京"),
        ("ประชุมวันศุกร์ที่กรุงเทพ", "กรุงเทพ"),
        ("회의는 서울에서 열립니다", "서울"),
        ("Встреча пройдёт в МОСКВЕ.", "москве"),
        ("الاجتماعُ في القَاهِرَة", "القاهرة"),
        ("बैठक दिल्ली में है", "दिल्ली"),
        ("Schůzka bude v Třeboni.", "trebONI"),
        ("The committees were meeting.", "committee meets"),
    ];
    for (note, _) in notes {
        save(&appliance, "a", note).await;
    }
    let foreign = save(&appliance, "b", "A zeppelin over 东京.").await;

    for (note, query) in notes {
        let found = search(&appliance, query).await;
        assert_eq!(
            (&found["tier"], &found["results"][0]["text"]),
            (&json!("full_text"), &json!(note)),
            "{query}"
        );
        assert!(
            found["notice"]
                .as_str()
                .unwrap()
                .contains("no embedding model is set")
        );
    }
    assert_eq!(
        search(&appliance, "mmitte").await["results"][0]["text"],
        "The committees were meeting."
    );
    for query in [
        "zeppelin",
        "",
        "%",
        "_",
        "\\",
        "\"",
        "NEAR(x y) AND * -z: ^",
        "'; --",
        "👍",
        &"z ".repeat(5000),
    ] {
        let found = search(&appliance, query).await;
        assert_eq!(found["results"], json!([]), "{query}");
        assert!(
            found["notice"]
                .as_str()
                .unwrap()
                .ends_with("found nothing."),
            "{found}"
        );
    }
    for command in ["read", "forget"] {
        appliance
            .ctl(&["memory", command, "-p", "a", foreign.as_str().unwrap()])
            .await
            .exits(1)
            .says("there is no document");
    }
}

#[tokio::test]
async fn an_agent_saves_finds_reads_in_pages_and_forgets() {
    let model = FakeModel::start(obedient);
    let mut appliance = Appliance::new(&model);
    appliance.project("a", "{}");
    appliance.start().await;
    let long = format!(
        "Harbour log\n\n{}The lighthouse is painted red.",
        "Nothing of note happened today. ".repeat(1500)
    );

    let saved = call(&appliance, "a", json!([["memory_save", {"content": long}]])).await;
    let id = serde_json::from_str::<Value>(&saved[0]).unwrap()["document_id"].clone();
    assert_eq!(
        save(&appliance, "a", &long).await,
        id,
        "the same note is kept once"
    );
    let results = call(
        &appliance,
        "a",
        json!([
            ["memory_search", {"query": "lighthouse colour"}],
            ["read_document", {"document_id": id}],
            ["read_document", {"document_id": id, "page": 3}],
            ["memory_forget", {"document_id": id}],
            ["memory_search", {"query": "lighthouse"}],
        ]),
    )
    .await;

    let passage = &serde_json::from_str::<Value>(&results[0]).unwrap()["results"][0];
    assert_eq!(
        (&passage["source"], &passage["page"]),
        (&json!("Note: Harbour log"), &json!(3))
    );
    assert!(
        results[1].starts_with("[page 1 of 3]\nHarbour log")
            && results[1].contains("read again with page")
    );
    assert!(results[2].contains("painted red") && !results[2].contains("read again"));
    assert!(results[4].contains(r#""results":[]"#), "{}", results[4]);
}

#[tokio::test]
async fn embedding_survives_a_crash_and_a_change_of_model_without_a_gap() {
    let embeddings = FakeEmbeddings::start();
    let mut appliance = Appliance::without_model();
    appliance.settings(
        json!({"memory": {"embedding_endpoint": embeddings.endpoint(), "embedding_model": "old"}}),
    );
    appliance.project("a", "{}");
    appliance.start().await;
    save(&appliance, "a", "first note").await;
    until_embedded(&appliance).await;

    embeddings.set_unavailable(&["old"]);
    save(
        &appliance,
        "a",
        &format!("an {} note", FakeEmbeddings::TOO_LONG),
    )
    .await;
    save(&appliance, "a", "second note").await;
    appliance.kill().await;
    embeddings.set_unavailable(&["new"]);
    appliance.start().await;
    until_embedded(&appliance).await;
    assert_eq!(
        ["first note", "second note"].map(|note| embeddings.times_embedded("old", note)),
        [1, 1]
    );

    appliance.settings("memory: {embedding_model: new}");
    appliance.reload().await;
    let found = search(&appliance, "second").await;
    assert_eq!(
        (&found["tier"], &found["results"][0]["text"]),
        (&json!("semantic"), &json!("second note"))
    );

    embeddings.set_unavailable(&["old"]);
    until_embedded(&appliance).await;
    assert_eq!(embeddings.times_embedded("new", "first note"), 1);
    assert_eq!(
        search(&appliance, "first").await["results"][0]["text"],
        "first note"
    );
}
