//! A backup of a busy daemon holds one moment of it, whole.

use std::{
    ffi::OsStr,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt, symlink},
    },
};

use rustix::fs::{CWD, FileType, Mode, mknodat};

use super::*;

const EDITS: usize = 12;
const ALICE: i64 = 42;

/// Each edit works only on what the one before it left, so a workspace that is ahead of the
/// database, or behind it, shows. Only an edit that is reported as uncertain may be made twice.
fn count_up(request: &Request, last_word: &Gate) -> Reply {
    let path = "artifacts/out/count";
    let results = request.tool_results();
    if results.is_empty() {
        return Reply::call("file_write", json!({"path": path, "content": "<0>"}));
    }
    let (mut done, mut is_in_doubt) = (0, false);
    for result in &results[1..] {
        if result.content.contains("\"error\"") && !is_in_doubt {
            is_in_doubt = result.content.contains("uncertain");
            if !is_in_doubt {
                return Reply::error(400, &result.content);
            }
        } else {
            (done, is_in_doubt) = (done + 1, false);
        }
    }
    let (old, new) = (format!("<{done}>"), format!("{done},<{}>", done + 1));
    match done {
        EDITS => Reply::text("Counted.").behind(last_word),
        _ => Reply::call(
            "file_edit",
            json!({"path": path, "old_string": old, "new_string": new}),
        ),
    }
}

#[tokio::test]
async fn a_backup_taken_under_load_restores_whole_and_its_tasks_resume() {
    let last_word = Gate::default();
    let gate = last_word.clone();
    let model = FakeModel::start(move |request| match request.user_text() {
        said if said.starts_with("## TASK") => count_up(request, &gate),
        said if said == "the first words" && request.tool_results().is_empty() => {
            let file = json!({"filename": "words", "content": said, "mime_type": "text/csv"});
            Reply::call("save_artifact", file)
        }
        said => Reply::text(format!("echo: {said}")),
    });
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("busy_bot");
    let mut busy = local_appliance(&model);
    busy.project("p", "maxConcurrentTasks: 8");
    busy.connect("p", &bot, &[ALICE]);
    busy.start().await;
    let url = busy.until_resource("listener", "Ready").await;
    let key = ["key", "create", "backups", "--access", "admin"];
    let key = text(&busy.ctl_json(&key).await["key"]);
    bot.say(ALICE, "the first words");
    bot.text_containing(ALICE, "echo: the first words").await;

    let tasks = futures_util::future::join_all((0..6).map(|_| submit(&busy, "p", "Count", &[])));
    let tasks = tasks.await;
    let mut remote = busy.ctl_command(&["backup", "all.tar", "--api-url", &url]);
    remote.env("VORNIK_API_KEY", &key);
    let chat = async {
        for turn in 0..u32::MAX {
            bot.say(ALICE, &format!("turn {turn}."));
            (bot.text_containing(ALICE, &format!("echo: turn {turn}."))).await;
        }
    };
    tokio::select! {
        taken = run(remote) => drop(taken.success().says("Wrote all.tar")),
        () = chat => unreachable!(),
    }
    let file = busy.work().join("all.tar");
    assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o600);
    assert_eq!(names_in(&busy.work()), ["all.tar"]);
    (busy.ctl(&["backup", "all.tar"]).await.exits(1)).says("--force");
    busy.kill().await;
    last_word.open();

    let mut fresh = local_appliance(&model);
    fresh.connect("p", &bot, &[ALICE]);
    (fresh.ctl(&["restore", file.to_str().unwrap()]).await).success();
    fresh.start().await;
    let counted: String = (0..EDITS).map(|number| format!("{number},")).collect();
    for task in &tasks {
        assert_eq!(
            output_of(&fresh, task).await.1,
            format!("{counted}<{EDITS}>")
        );
    }
    let saved = ["-p", "p", "--agent", "lead"];
    let list = [&["artifact", "list"], &saved[..]].concat();
    let listed = fresh.ctl_json(&list).await;
    assert_eq!(listed["items"][0]["mime_type"], "text/csv");
    let get = [&["artifact", "get", "words", "-o", "-"], &saved[..]].concat();
    assert_eq!(fresh.ctl(&get).await.success().stdout, "the first words");
    bot.say(ALICE, "still there?");
    let asked = model.request_where(|request| request.user_text() == "still there?");
    assert_eq!(asked.await.texts("user")[0], "the first words");
    assert_eq!(
        fresh.ctl_json(&["key", "list"]).await["items"][0]["name"],
        "backups"
    );
}

#[tokio::test]
async fn a_backup_keeps_what_is_deleted_meanwhile_and_follows_no_link() {
    let model = obliging_model(&Gate::default());
    let mut appliance = local_appliance(&model);
    appliance.start().await;
    let task = submit(&appliance, "p", "precious", &[]).await;
    let (artifact, _) = output_of(&appliance, &task).await;

    // What a command in the sandbox could leave.
    let secret = appliance.secret("token", "the host's own secret");
    let chat = Path::new("workspaces/chats/p/chat_1");
    let made = appliance.state().join(chat);
    let odd = Path::new(OsStr::from_bytes(b"odd\n\xff")).join("long".repeat(60));
    fs::create_dir_all(made.join(odd.parent().unwrap())).unwrap();
    fs::write(made.join(&odd), "run me").unwrap();
    fs::set_permissions(made.join(&odd), fs::Permissions::from_mode(0o750)).unwrap();
    symlink(&secret, made.join("file")).unwrap();
    symlink(secret.parent().unwrap(), made.join("folder")).unwrap();
    mknodat(CWD, made.join("pipe"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    let hollow = fs::File::create(made.join("hollow")).unwrap();
    hollow.set_len(1 << 40).unwrap();
    // More than the connection holds, so the backup cannot reach the blobs before it is read.
    fs::write(made.join("large"), vec![7; 4 << 20]).unwrap();
    let saved = Path::new("agents/p/lead/artifacts/note.md");
    fs::create_dir_all(appliance.state().join(saved.parent().unwrap())).unwrap();
    fs::write(appliance.state().join(saved), "saved").unwrap();

    vornik::tls::install();
    let client = reqwest::Client::builder().unix_socket(appliance.socket());
    let request = client.build().unwrap().post("http://vornik/api/v1/backup");
    let begun = request.send().await.unwrap().error_for_status().unwrap();
    let delete = ["artifact", "delete", "-p", "p", &artifact];
    appliance.ctl(&delete).await.success();
    (appliance.ctl(&["chat", "-p", "p", "hello"]).await).says("echo: hello");
    (appliance.ctl(&["backup", "second.tar"]).await.exits(1)).says("under way");
    let bytes = begun.bytes().await.unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("own secret"));
    let blobs = appliance.state().join("blobs/p");
    eventually("the blob to go", async || names_in(&blobs).is_empty()).await;
    assert!(names_in(&appliance.work()).is_empty());

    let mut fresh = local_appliance(&model);
    fs::write(fresh.work().join("all.tar"), bytes).unwrap();
    fresh.ctl(&["restore", "all.tar"]).await.success();
    let restored = fresh.state().join(chat);
    assert_eq!(
        names_in(&restored),
        ["file", "folder", "large", "odd\n\u{fffd}"]
    );
    assert_eq!(fs::read_link(restored.join("file")).unwrap(), secret);
    assert_eq!(fs::read(restored.join(&odd)).unwrap(), b"run me");
    assert_eq!(
        fs::metadata(restored.join(&odd)).unwrap().mode() & 0o777,
        0o750
    );
    assert_eq!(fs::read(fresh.state().join(saved)).unwrap(), b"saved");
    fresh.start().await;
    assert_eq!(output_of(&fresh, &task).await.1, "precious");
}
