//! Getting in to a remote, and carrying on when it hangs.

use std::{fs, io::Write, net::TcpListener, path::PathBuf, process::Command};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse,
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Repository, executable, flag};
use crate::{harness::*, systemd::Datagrams};

const TOKEN: &str = "the-right-token";

/// Git's own smart HTTP service, behind basic authentication as a forge has it.
fn forge(remote: PathBuf) -> Loopback {
    let serve = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        let user = match uri.path().starts_with("/own/") {
            true => "pat@example.com",
            false => "x-access-token",
        };
        let login = BASE64_STANDARD.encode(format!("{user}:{TOKEN}"));
        if headers
            .get("authorization")
            .is_none_or(|it| *it != format!("Basic {login}"))
        {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response();
        }
        let mut request = tempfile::NamedTempFile::new().unwrap();
        request.write_all(&body).unwrap();
        let mut git = Command::new("git");
        git.args(["upload-pack", "--stateless-rpc"])
            .env("GIT_PROTOCOL", "version=2");
        let mut kind = "result";
        if uri.path().ends_with("/info/refs") {
            git.arg("--advertise-refs");
            kind = "advertisement";
        }
        let answer = git.arg(&remote).stdin(request.reopen().unwrap()).output();
        let kind = format!("application/x-git-upload-pack-{kind}");
        ([("content-type", kind)], answer.unwrap().stdout).into_response()
    };
    Loopback::serve(Router::new().fallback(serve))
}

/// Puts a script in front of a program, for the daemon alone.
fn shadow(appliance: &mut Appliance, program: &str, script: &str) {
    let folder = appliance.root().join("bin");
    let path = std::env::var("PATH").unwrap();
    let script = format!("#!/bin/sh\nPATH='{path}'\n{script}");
    executable(&folder.join(program), &script);
    appliance.env("PATH", format!("{}:{path}", folder.display()));
}

#[tokio::test]
async fn a_token_opens_the_remote_and_shows_in_no_argument_log_or_status() {
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    appliance.project("a", "displayName: Private");
    repository.push().await;
    let forge = forge(repository.remote.clone());
    let token = appliance.secret("token", "an-expired-token");
    flag(
        &mut appliance,
        "--git",
        format!("{}/config.git", forge.url()),
    );
    flag(&mut appliance, "--git-token-file", token);
    let script = r#"echo "$*" >>"$0.arguments"; exec git "$@""#;
    shadow(&mut appliance, "git", script);
    appliance.start().await;

    let denied = appliance.ctl(&["wait"]).await.exits(1);
    let denied = denied.says("Authentication failed").stdout;
    appliance.secret("token", &format!("{TOKEN}\r\n"));
    appliance.reload().await;
    let status = appliance.until_named("a", "Private").await;
    let arguments = fs::read_to_string(appliance.root().join("bin/git.arguments")).unwrap();
    assert!(arguments.contains("fetch"));
    for text in [denied, status.to_string(), arguments, appliance.log()] {
        assert!(
            !text.contains("expired-token") && !text.contains(TOKEN),
            "{text}"
        );
    }

    let with_user = forge.url().replace("://", "://pat%40example.com@");
    flag(&mut appliance, "--git", with_user + "/own/config.git");
    appliance.restart().await;
    appliance.project("a", "displayName: Own");
    repository.push().await;
    appliance.reload().await;
    appliance.until_named("a", "Own").await;
}

#[tokio::test]
async fn ssh_is_given_the_key_and_the_known_hosts_and_may_not_prompt() {
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    appliance.project("a", "displayName: Fetched");
    repository.push().await;
    let [key, hosts] = ["deploy key", "known hosts"].map(|name| appliance.secret(name, ""));
    let address = format!("git@127.0.0.1:{}", repository.remote.display());
    flag(&mut appliance, "--git", address);
    flag(&mut appliance, "--git-ssh-key", &key);
    flag(&mut appliance, "--git-known-hosts", &hosts);
    // ssh prints how it reads its arguments, and the remote command runs here.
    let script = r#"ssh -G "$@" >"$0.settings" && for last; do :; done && sh -c "$last""#;
    shadow(&mut appliance, "ssh", script);
    appliance.start().await;

    appliance.until_named("a", "Fetched").await;
    let settings = fs::read_to_string(appliance.root().join("bin/ssh.settings")).unwrap();
    for line in [
        "batchmode yes",
        "stricthostkeychecking true",
        "identitiesonly yes",
        &format!("identityfile {}", key.display()),
        &format!("userknownhostsfile {}", hosts.display()),
    ] {
        assert!(settings.contains(line), "no {line} in {settings}");
    }
}

#[tokio::test]
async fn a_hanging_remote_delays_no_start_reload_rotation_or_rollback() {
    let telegram = FakeTelegram::start();
    let [old, new] = ["old_bot", "new_bot"].map(|name| telegram.add_bot(name));
    let mut appliance = Appliance::without_model();
    let repository = Repository::new(&mut appliance).await;
    let secrets = appliance.root().join("secrets");
    flag(&mut appliance, "--secrets-dir", secrets);
    appliance.connect("a", &old, &[]);
    appliance.start().await;
    for name in ["One", "Two"] {
        appliance.project("a", format!("displayName: {name}"));
        repository.push().await;
        appliance.reload().await;
    }

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("git://{}/config.git", silent.local_addr().unwrap());
    flag(&mut appliance, "--git", address);
    let systemd = Datagrams::beside(&appliance);
    appliance.env("NOTIFY_SOCKET", &systemd.path);
    appliance.restart().await;
    systemd.next_with("READY=1").await;
    appliance.until_named("a", "Two").await;
    appliance.signal(Signal::HUP);
    systemd.next_with("READY=1").await;
    appliance.secret("a-bot-token", &new.token);
    new.first_poll().await;
    appliance.ctl(&["config", "rollback", "1"]).await.success();
    let source = &appliance.until_named("a", "One").await["source"];
    assert!(source["has_answered"] == false && source["error"].is_null());
    assert!(appliance.stop().await.success());
}

#[tokio::test]
async fn flags_that_cannot_work_are_refused_at_start() {
    let appliance = Appliance::without_model();
    for (args, status, says) in [
        ("", 2, "--config"),
        ("--config tree --git repo", 2, "cannot be used with"),
        ("--config tree --git-ref main", 2, "cannot be used with"),
        ("--git repo --git-path ../other", 1, "`..`"),
        ("--git repo --git-token-file token", 1, "https://"),
        (
            "--git http://me:hunter2@127.0.0.1/repo",
            1,
            "use --git-token-file",
        ),
    ] {
        let mut daemon = vornik();
        daemon.arg("--state").arg(appliance.state());
        daemon.args(args.split_whitespace());
        let output = run(daemon).await.exits(status).says(says);
        assert!(!output.stderr.contains("hunter2"));
    }
}
