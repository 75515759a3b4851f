//! Real git repositories as the source.

mod access;

use std::{
    ffi::OsString,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::harness::*;

/// The appliance's tree as a clone, and the bare repository that it pushes to.
struct Repository {
    clone: PathBuf,
    remote: PathBuf,
}

impl Repository {
    /// Has the appliance follow it. Polling is slow, so that each test shows what wakes the daemon.
    async fn new(appliance: &mut Appliance) -> Self {
        let (clone, remote) = (appliance.tree(), appliance.root().join("remote.git"));
        let repository = Self { clone, remote };
        let remote = repository.remote.to_str().unwrap();
        for place in [&["."][..], &["--bare", remote]] {
            let init = [&["init", "--initial-branch=main"], place].concat();
            repository.git(&init).await.success();
        }
        repository
            .git(&["remote", "add", "origin", remote])
            .await
            .success();
        appliance.args.splice(..2, ["--git".into(), remote.into()]);
        appliance
            .args
            .extend(["--git-interval".into(), "1h".into()]);
        repository
    }

    async fn git(&self, args: &[&str]) -> Output {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=Admin",
            "-c",
            "user.email=admin@example.com",
        ]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(args).current_dir(&self.clone);
        run(git).await
    }

    /// Commits everything, signed with the SSH key if one is given.
    async fn commit(&self, key: Option<&Path>) -> String {
        self.git(&["add", "--all"]).await.success();
        let sign = key.map_or("--no-gpg-sign".into(), |key| format!("-S{}", key.display()));
        let commit = [
            "-c",
            "gpg.format=ssh",
            "commit",
            "--allow-empty",
            "-mEdit",
            &sign,
        ];
        self.git(&commit).await.success();
        self.git(&["rev-parse", "HEAD"]).await.stdout.trim().into()
    }

    async fn push_signed(&self, key: Option<&Path>) -> String {
        let commit = self.commit(key).await;
        self.git(&["push", "origin", "HEAD"]).await.success();
        commit
    }

    async fn push(&self) -> String {
        self.push_signed(None).await
    }
}

fn flag(appliance: &mut Appliance, name: &str, value: impl Into<OsString>) {
    match appliance.args.iter().position(|arg| arg == name) {
        Some(index) => appliance.args[index + 1] = value.into(),
        None => appliance.args.extend([name.into(), value.into()]),
    }
}

fn executable(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, script).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// The first finding on a commit that must be refused.
async fn refusal(appliance: &Appliance, commit: &str) -> Value {
    let wait = ["wait", "--json", "--timeout", "1h", "--commit", commit];
    let mut waited = appliance.ctl(&wait).await.exits(1).json();
    assert_eq!(waited["verdict"], "refused", "{waited:#}");
    waited["source"]["refused"][0].take()
}

#[tokio::test]
async fn good_and_bad_pushes_gate_a_pipeline_and_are_told_to_the_admin() {
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("admin_bot");
    bot.open_chat(42);
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    let secrets = appliance.root().join("secrets");
    flag(&mut appliance, "--secrets-dir", secrets);
    appliance.use_agent_image();
    appliance.connect("a", &bot, &[42]);
    appliance.settings("reconcile: {notify: {project: a, destination: {telegram: 42}}}");
    let first = repository.push().await;
    appliance.start().await;
    appliance.ctl(&["wait", "--commit", &first]).await.success();

    appliance.project("a", "colour: red");
    let bad = repository.push().await;
    assert_eq!(refusal(&appliance, &bad).await["file"], "projects/a.yaml");
    assert_eq!(appliance.ctl_json(&["status"]).await["commit"], *first);
    bot.text_containing(42, &format!("commit {bad:.12} was refused"))
        .await;

    appliance.project("a", "{colour: null, displayName: Mended}");
    let passed_over = repository.push().await;
    let last = repository.push().await;
    appliance
        .ctl(&["wait", "--commit", &passed_over[..8]])
        .await
        .success();
    let notice = bot
        .text_containing(42, &format!("commit {last:.12} is live"))
        .await;
    assert!(notice.text.contains("Mended"));
    let history = appliance.ctl_json(&["config", "history"]).await;
    assert_eq!(history["items"][0]["commit"], *last);

    let unknown = ["wait", "--commit", "0123456789", "--timeout", "1"];
    appliance.ctl(&unknown).await.exits(1).says("timed out");
    appliance.ctl(&["config", "rollback", "1"]).await.success();
    let wait = appliance.ctl(&["wait", "--commit", &last]).await;
    wait.exits(1).says("a rollback holds");
}

#[tokio::test]
async fn polling_follows_a_folder_of_a_branch_through_rewrites_and_outages() {
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    repository
        .git(&["switch", "--create", "live"])
        .await
        .success();
    let settings = fs::read(appliance.tree().join("vornik.yaml")).unwrap();
    appliance.write("vornik.yaml", "outside: the folder");
    appliance.write("sites/one/vornik.yaml", settings);
    appliance.write("sites/one/projects/a.yaml", "displayName: One");
    repository.push().await;
    flag(&mut appliance, "--git-ref", "live");
    flag(&mut appliance, "--git-path", "./sites/one/");
    flag(&mut appliance, "--git-interval", "200ms");
    appliance.start().await;
    appliance.until_named("a", "One").await;

    appliance.write("sites/one/projects/a.yaml", "displayName: Rewritten");
    repository
        .git(&["commit", "--all", "--amend", "-mAgain"])
        .await
        .success();
    repository
        .git(&["push", "--force", "origin", "HEAD"])
        .await
        .success();
    appliance.until_named("a", "Rewritten").await;

    let away = appliance.root().join("away");
    fs::rename(&repository.remote, &away).unwrap();
    appliance.restart().await;
    appliance
        .ctl(&["wait"])
        .await
        .exits(1)
        .says("cannot be followed");
    appliance.until_named("a", "Rewritten").await;
    fs::rename(away, &repository.remote).unwrap();
    appliance.write("sites/one/projects/a.yaml", "displayName: Back");
    repository.push().await;
    assert!(appliance.until_named("a", "Back").await["source"]["error"].is_null());
}

#[tokio::test]
async fn a_pushed_tree_reaches_nothing_of_the_host() {
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    let outside = appliance.secret("vornik.yaml", "private: words");
    let inside = appliance.tree().join("site");
    symlink(outside.parent().unwrap(), &inside).unwrap();
    flag(&mut appliance, "--git-path", "site");
    let commit = repository.push().await;
    appliance.start().await;
    assert_eq!(refusal(&appliance, &commit).await["code"], "tree-missing");

    fs::remove_file(&inside).unwrap();
    fs::create_dir(&inside).unwrap();
    symlink(&outside, inside.join("vornik.yaml")).unwrap();
    let refused = async || refusal(&appliance, &repository.push().await).await["code"].take();
    assert_eq!(refused().await, "symlink-escapes");

    appliance.write(
        "site/vornik.yaml",
        json!({"chat": {"api_key_file": outside}}).to_string(),
    );
    assert_eq!(refused().await, "secret-path");

    fs::create_dir(inside.join("projects")).unwrap();
    let submodule = format!("160000,{commit},site/projects");
    repository
        .git(&["update-index", "--add", "--cacheinfo", &submodule])
        .await
        .success();
    assert_eq!(refused().await, "submodule");
    assert!(!appliance.log().contains("private"));
}

#[tokio::test]
async fn only_a_commit_signed_by_an_allowed_key_goes_live() {
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    let [admin, stranger] = ["admin", "stranger"].map(|name| appliance.root().join(name));
    for key in [&admin, &stranger] {
        let mut generate = Command::new("ssh-keygen");
        generate.args(["-t", "ed25519", "-N", "", "-f"]).arg(key);
        run(generate).await.success();
    }
    let line = |key: &Path| {
        let public = fs::read_to_string(key.with_extension("pub")).unwrap();
        format!("admin@example.com {public}")
    };
    let signers = appliance.secret("signers", &line(&admin));
    flag(&mut appliance, "--git-allowed-signers", signers);
    appliance.project("a", "displayName: Signed");
    repository.push_signed(Some(&admin)).await;
    appliance.start().await;
    appliance.until_named("a", "Signed").await;

    appliance.project("a", "displayName: Doubtful");
    for (key, says) in [
        (None, "no SSH signature"),
        (Some(&*stranger), "allowed signer"),
    ] {
        let refusal = refusal(&appliance, &repository.push_signed(key).await).await;
        assert!(refusal["message"].to_string().contains(says), "{refusal}");
        appliance.until_named("a", "Signed").await;
    }
    appliance.secret("signers", &line(&stranger));
    appliance.reload().await;
    appliance.until_named("a", "Doubtful").await;
}

#[tokio::test]
async fn a_webhook_from_each_forge_brings_a_push_in_and_a_wrong_one_is_refused() {
    const BODY: &str = r#"{"ref": "refs/heads/main"}"#;
    let sign = |secret: &str| {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
        hex::encode(mac.chain_update(BODY).finalize().into_bytes())
    };
    let proofs = |secret: &str| {
        [
            ("X-Hub-Signature-256", format!("sha256={}", sign(secret))),
            ("X-Gitea-Signature", sign(secret)),
            ("X-Forgejo-Signature", sign(secret)),
            ("X-Gitlab-Token", secret.into()),
        ]
    };
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    let secret = appliance.secret("webhook", "shared\n");
    flag(&mut appliance, "--git-webhook-secret-file", secret);
    repository.push().await;
    appliance.start().await;
    let url = appliance.until_resource("listener", "Ready").await;
    let deliver = async |(header, value): (&str, String)| {
        let request = http_client().post(format!("{url}/webhooks/git"));
        request
            .header(header, value)
            .body(BODY)
            .send()
            .await
            .unwrap()
            .status()
    };

    assert_eq!(
        deliver(("X-Hub-Signature-256", "sha256=".into())).await,
        401
    );
    assert_eq!(deliver(("X-Unsigned", "yes".into())).await, 401);
    for (right, wrong) in proofs("shared").into_iter().zip(proofs("guessed")) {
        let name = right.0;
        appliance.project("a", json!({"displayName": name}));
        repository.push().await;
        assert_eq!(deliver(wrong).await, 401);
        assert_eq!(deliver(right).await, 202);
        appliance.until_named("a", name).await;
    }
}

#[tokio::test]
async fn the_documented_pre_receive_hook_turns_a_bad_push_away() {
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    let mut blocks = include_str!("../../docs/gitops.md").split("```");
    let hook = blocks
        .find_map(|block| block.strip_prefix("sh\n#!"))
        .unwrap();
    let hook = hook.replace("vornikctl", env!("CARGO_BIN_EXE_vornikctl"));
    executable(
        &repository.remote.join("hooks/pre-receive"),
        &format!("#!{hook}"),
    );
    repository.push().await;

    appliance.project("a", "permissions: {alowedTools: []}");
    repository.commit(None).await;
    let push = repository.git(&["push", "origin", "main"]).await;
    push.exits(1).says("`allowedTools`");
    repository
        .git(&["push", "origin", "main:draft"])
        .await
        .success();
}

#[tokio::test]
async fn nodes_on_one_branch_publish_each_commit_once_even_one_that_came_while_all_were_down() {
    let model = FakeModel::echo();
    let mut cluster = Cluster::new(&model, 2, Database::fresh()).await;
    let [first, second] = &mut cluster.nodes[..] else {
        unreachable!()
    };
    let repository = Repository::new(first).await;
    second.args.splice(..2, first.args[..2].to_vec());
    flag(second, "--git-interval", "1h");
    first.project("p", "displayName: one");
    repository.push().await;
    tokio::join!(first.start(), second.start());
    tokio::join!(first.reload(), second.reload());

    first.project("p", "displayName: two");
    let commit = repository.push().await;
    first.reload().await;
    assert_eq!(second.until_named("p", "two").await["commit"], *commit);
    tokio::join!(first.stop(), second.stop());

    // The second node's source holds the tree that it last saw there, but at a later commit.
    first.project("p", "displayName: one");
    repository.push().await;
    second.start().await;
    assert_eq!(second.until_named("p", "one").await["generation"], 3);
}
