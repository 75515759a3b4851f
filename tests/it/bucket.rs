//! Files kept in an S3-compatible bucket.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{Router, http::StatusCode};
use serde_json::{Value, json};

use crate::{
    harness::{Appliance, Bucket, FakeModel, FakeTelegram, Loopback, eventually, run},
    tools::obedient,
};

/// The doctor's finding on the bucket.
async fn examined(appliance: &Appliance) -> Value {
    let report = appliance.ctl(&["doctor", "--json"]).await.json();
    let mut checks = report["checks"].as_array().unwrap().iter();
    checks.find(|it| it["name"] == "bucket").unwrap().clone()
}

#[tokio::test]
async fn artifacts_go_to_the_bucket_and_come_back_whole_until_they_are_deleted() {
    let (model, bucket) = (FakeModel::start(obedient), Bucket::start().await);
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("a_bot");
    let mut appliance = Appliance::new(&model);
    appliance.use_bucket(&bucket);
    appliance.connect("a", &bot, &[42]);
    appliance.project("a", "permissions: {allowedTools: [send_artifact]}");
    appliance.start().await;

    // Two parts, the second of them short.
    let mut large = vec![0; (8 << 20) + 12_345];
    fastrand::Rng::with_seed(1).fill(&mut large[1..]);
    fs::write(appliance.work().join("large.bin"), &large).unwrap();
    let work = json!([["file_write", {"path": "artifacts/out/r.txt", "content": "report"}]]);
    let submit = [
        "task",
        "submit",
        "-p",
        "a",
        "--wait",
        "--attach",
        "large.bin",
    ];
    let task = appliance
        .ctl_json(&[&submit[..], &["--prompt", &work.to_string()]].concat())
        .await;
    let get = ["artifact", "get", "-p", "a", "large.bin", "-o", "copy"];
    appliance.ctl(&get).await.success();
    assert!(fs::read(appliance.work().join("copy")).unwrap() == large);

    let send = json!([["send_artifact", {"task_id": task["task_id"]}]]);
    bot.say(42, &send.to_string());
    assert_eq!(bot.next_document(42).await.bytes, "report");
    assert!(!appliance.state().join("blobs").exists());

    appliance.env("VORNIK_BLOBS", format!("{}-misspelt", bucket.url()));
    appliance.restart().await;
    (appliance.ctl(&["doctor"]).await).says("the oldest artifact is not to be had");
    appliance.use_bucket(&bucket);
    appliance.restart().await;
    (appliance.ctl(&["doctor"]).await).says("has the oldest artifact");

    let delete = ["artifact", "delete", "-p", "a", "large.bin"];
    appliance.ctl(&delete).await.success();
    eventually("only the output to be left", async || {
        bucket.sizes().await.into_values().eq([6])
    })
    .await;
    appliance.remove("projects/a.yaml");
    appliance.reload().await;
    let purge = ["project", "purge", "a", "--yes"];
    appliance.ctl(&purge).await.success();
    assert!(bucket.sizes().await.is_empty());
}

#[tokio::test]
async fn credentials_come_from_a_file_that_may_change_and_never_unasked_from_the_instance() {
    let bucket = Bucket::start().await;
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let metadata = Loopback::serve(Router::new().fallback(move || {
        count.fetch_add(1, SeqCst);
        async { StatusCode::NOT_FOUND }
    }));
    let mut appliance = Appliance::without_model();
    appliance.env("AWS_METADATA_ENDPOINT", metadata.url());
    appliance.env("AWS_ENDPOINT_URL", Bucket::endpoint());
    appliance.env("VORNIK_BLOBS", "https://pat:hunter2@127.0.0.1/files");
    let refused = run(appliance.daemon_command()).await.exits(1);
    assert!(!refused.says("s3://BUCKET").stderr.contains("hunter2"));
    appliance.env("VORNIK_BLOBS", bucket.url());
    let refused = run(appliance.daemon_command()).await.exits(1);
    refused.says("there are no credentials");

    let file = |secret: &str| {
        let id = Bucket::KEY_ID;
        format!(
            "\u{feff}[default]\r\nAWS_ACCESS_KEY_ID={id}\r\n\r\naws_secret_access_key = {secret}\r\n\
             [other]\r\naws_secret_access_key = other\r\n"
        )
    };
    let path = appliance.secret("aws", &file("outdated-secret"));
    let mut with_file = appliance.daemon_command();
    with_file.arg("--blobs-credentials-file").arg(path);
    appliance.start_command(with_file).await;
    let finding = examined(&appliance).await.to_string();
    assert!(finding.contains("SignatureDoesNotMatch"), "{finding}");
    assert!(!finding.contains("outdated-secret"), "{finding}");
    appliance.secret("aws", &file(Bucket::SECRET));
    assert_eq!(examined(&appliance).await["outcome"], "ok");
    assert!(bucket.sizes().await.is_empty());
    assert_eq!(asked.load(SeqCst), 0);

    appliance.args.push("--blobs-instance-role".into());
    appliance.restart().await;
    assert_eq!(examined(&appliance).await["outcome"], "failed");
    assert_ne!(asked.load(SeqCst), 0);
}
