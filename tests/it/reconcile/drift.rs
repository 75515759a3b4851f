//! Image pins, and repairs of what changed behind the daemon's back.

use std::process::Command;

use serde_json::json;

use crate::harness::*;

pub async fn podman(args: &[&str]) -> String {
    let mut command = Command::new("podman");
    command.args(args);
    run(command).await.success().stdout.trim().into()
}

/// The agent image with one more label, and so with an ID of its own, for a test to spoil.
pub struct Derived {
    pub tag: String,
    label: String,
}

impl Derived {
    pub async fn new(purpose: &str, label: &str) -> Self {
        let tag = format!("localhost/vornik-test-{purpose}:{}", std::process::id());
        let label = label.into();
        let image = Self { tag, label };
        image.load().await;
        image
    }

    /// Returns its ID.
    async fn load(&self) -> String {
        let base = podman(&["create", "--pull=never", AGENT_IMAGE, "true"]).await;
        let label = format!("--change=LABEL {}", self.label);
        let id = podman(&["commit", "--quiet", &label, &base, &self.tag]).await;
        podman(&["rm", &base]).await;
        id
    }
}

impl Drop for Derived {
    fn drop(&mut self) {
        let _ = Command::new("podman")
            .args(["rmi", "--force", &self.tag])
            .output();
    }
}

async fn id_of(image: &str) -> String {
    podman(&["image", "inspect", "--format={{.Id}}", image]).await
}

#[tokio::test]
async fn a_bad_pin_is_never_run_and_the_old_image_stays_in_service() {
    let unlabelled = Derived::new("unlabelled", "io.vornik.sandbox-tools=bash").await;
    let mut appliance = Appliance::without_model();
    appliance.use_agent_image();
    appliance.start().await;
    let resource = format!("image/{AGENT_IMAGE}");
    let id = appliance.until_resource(&resource, "Ready").await;
    assert_eq!(id, id_of(AGENT_IMAGE).await);

    let wrong_digest = format!("localhost/vornik-agent@sha256:{}", "0".repeat(64));
    for pin in [&wrong_digest, &"f".repeat(64), &unlabelled.tag] {
        appliance.settings(json!({"runtime": {"image": pin}}));
        let stall = appliance
            .until_resource(&format!("image/{pin}"), "Stalled")
            .await;
        assert!(stall.ends_with(&format!("still using {id}")), "{stall}");
    }
    std::fs::write(appliance.work().join("note.md"), "# Still here").unwrap();
    let render = ["render", "note.md", "--format", "html", "--out", "."];
    appliance.ctl(&render).await.success();
    assert!(appliance.work().join("note.html").exists());
}

#[tokio::test]
async fn containers_and_images_are_repaired_with_no_change_to_the_tree() {
    let image = Derived::new("drift", "io.vornik.test=drift").await;
    let mut appliance = Appliance::without_model();
    appliance.settings(json!({"runtime": {"image": image.tag}}));
    appliance.settings("reconcile: {resync_interval: 1h}");
    appliance.start().await;
    let pool_of = async |size: usize, without: &[String]| {
        let mut running = Vec::new();
        eventually("the pool", async || {
            running = appliance.labelled_containers().await;
            running.len() == size && !running.iter().any(|id| without.contains(id))
        })
        .await;
        running
    };

    appliance.wait().await;
    let waiting = pool_of(1, &[]).await;
    podman(&["kill", &waiting[0]]).await;
    pool_of(1, &waiting).await;
    appliance.settings("sandbox_tools: {max_concurrent: 3}");
    pool_of(2, &[]).await;
    appliance.settings("sandbox_tools: {max_concurrent: 2}");
    appliance.wait().await;

    let label = format!("--label=io.vornik.state={}", appliance.state().display());
    #[rustfmt::skip]
    let stray = podman(&[
        "run", "--detach", "--rm", "--network=none", "--ulimit=nofile=256:256",
        "--ulimit=nproc=256:256", "--entrypoint=sleep", &label, AGENT_IMAGE, "300",
    ]).await;
    appliance.settings("reconcile: {resync_interval: 2s}");
    pool_of(1, &[stray]).await;

    let resource = format!("image/{}", image.tag);
    podman(&["untag", &image.tag]).await;
    let old = appliance.until_resource(&resource, "Stalled").await;
    let old = old.rsplit(' ').next().unwrap();
    let new = image.load().await;
    assert_eq!(appliance.until_resource(&resource, "Ready").await, new);
    eventually("the old image to be out of use", async || {
        let mut remove = Command::new("podman");
        remove.args(["rmi", old]);
        run(remove).await.status == Some(0)
    })
    .await;
    pool_of(1, &[]).await;
}

#[tokio::test]
async fn a_channel_whose_worker_dies_backs_off_shows_in_status_and_recovers() {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("flaky_bot");
    // The listener dies at the second failure in a row, so this kills it three times.
    bot.fail("getUpdates", 6, Fault::Dropped);
    let mut appliance = Appliance::new(&model);
    appliance.connect("a", &bot, &[42]);
    appliance.start().await;

    bot.say(42, "anyone?");
    bot.text_containing(42, "echo: anyone?").await;
    appliance.until_resource("telegram/a", "Ready").await;
    let log = appliance.log();
    assert!(log.contains("telegram/a is Reconciling"), "{log}");
    assert!(log.contains("telegram/a is Stalled"), "{log}");
    // Load can only lengthen a pause.
    let polls = bot.calls("getUpdates");
    assert!((polls[6].at - polls[5].at).as_secs() >= 4);
}

#[tokio::test]
async fn a_resync_does_not_cut_short_the_pause_that_a_service_asked_for() {
    let (model, telegram) = (FakeModel::echo(), FakeTelegram::start());
    let bot = telegram.add_bot("busy_bot");
    bot.fail("getMe", 1, Fault::RateLimited(3));
    let mut appliance = Appliance::new(&model);
    appliance.connect("a", &bot, &[42]);
    appliance.start().await;
    let refused = bot.call("getMe", 0).await;
    appliance.reload().await;
    // Load can only lengthen a pause.
    assert!((bot.call("getMe", 1).await.at - refused.at).as_secs() >= 3);
    appliance.until_resource("telegram/a", "Ready").await;
}
