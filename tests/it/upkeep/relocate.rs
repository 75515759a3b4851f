//! The move to PostgreSQL and a bucket, with the real servers.

use std::{collections::BTreeMap, path::PathBuf};

use super::*;

const NOTE: &str = "The heron nests in May.";
const AWKWARD: &str = "tab\t, back\\slash \\N and é";

/// Every file's bytes. SQLite's index of its log is shared memory, which readers write to as well.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in names_in(folder).iter().map(|name| folder.join(name)) {
        if path.is_dir() {
            files.extend(contents(&path));
        } else if path.is_file() && !path.ends_with("vornik.db-shm") {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    files
}

async fn move_to(source: &Appliance, database: &Database, bucket: &Bucket) -> Output {
    let mut command = source.ctl_command(&["move", "--json", "--database-url", &database.url()]);
    command.envs(bucket.variables());
    run(command).await
}

#[tokio::test]
async fn an_install_moves_whole_is_left_untouched_and_carries_on_after_a_failed_attempt() {
    let (gate, embeddings) = (Gate::default(), FakeEmbeddings::start());
    let (model, telegram) = (obliging_model(&gate), FakeTelegram::start());
    let bot = telegram.add_bot("moving_bot");
    let memory = json!({"memory": {"embedding_endpoint": embeddings.endpoint(), "embedding_model": "small"}});
    let mut old = local_appliance(&model);
    old.settings(&memory);
    old.connect("p", &bot, &[1]);
    old.start().await;
    for said in [
        format!("memory_save {}", json!({"content": NOTE})),
        r#"file_write {"path": "notes.txt", "content": "in the chat's workspace"}"#.into(),
        r#"save_artifact {"filename": "kept.md", "content": "saved for good"}"#.into(),
        "last".into(),
    ] {
        bot.say(1, &said);
    }
    bot.text_containing(1, "echo: last").await;
    let done = submit(&old, "p", AWKWARD, &[]).await;
    output_of(&old, &done).await;
    let unfinished = submit(&old, "p", "linger", &[]).await;
    let lingers = |it: &Request| it.user_text().contains("linger") && it.tool_results().len() == 1;
    model.request_where(lingers).await;
    let search = ["memory", "search", "-p", "p", "-q", "heron"];
    let is_embedded = "SELECT COUNT(*) FROM embedding_spaces WHERE is_established = 1";
    eventually("a vector", async || old.number(is_embedded).await == 1).await;

    let (database, bucket) = (Database::blank(""), Bucket::start().await);
    (move_to(&old, &database, &bucket).await.exits(1)).says("already running");
    // Its last commits are then only in the log.
    old.kill().await;
    let before = contents(&old.state());
    let (used, mut other) = (Database::fresh(), Appliance::new(&model));
    other.use_database(&used);
    other
        .execute("INSERT INTO spent_keys VALUES ('a', 'p')")
        .await;
    (move_to(&old, &used, &bucket).await.exits(1)).says("database is not empty");
    assert_eq!(contents(&old.state()), before);

    // A table that PostgreSQL's schema lacks stops the move, and is not left behind.
    old.execute("CREATE TABLE stray (a TEXT)").await;
    (move_to(&old, &database, &bucket).await.exits(1))
        .says("stray")
        .says("run again");
    let mut new = Appliance::new(&model);
    new.settings(&memory);
    new.connect("p", &bot, &[1]);
    new.use_database(&database);
    new.use_bucket(&bucket);
    (run(new.daemon_command()).await.exits(1)).says("run `vornikctl move` again");
    let mend = "DROP TABLE stray; UPDATE sqlite_sequence SET seq = 500 WHERE name = 'inbox';
                UPDATE tasks SET result = 'a' || char(0, 13, 10) WHERE result IS NOT NULL";
    old.execute(mend).await;
    let mut before = contents(&old.state());
    let moved = move_to(&old, &database, &bucket).await.success().json();
    // A reader makes an empty one.
    before.entry(old.state().join("vornik.db-wal")).or_default();
    assert_eq!(contents(&old.state()), before);
    assert_eq!(
        [&moved["blobs"], &moved["files"], &moved["rows"]["tasks"]],
        [1, 3, 2]
    );
    assert_eq!(new.number("SELECT COUNT(*) FROM chunk_terms").await, 1);
    (move_to(&old, &database, &bucket).await.exits(1)).says("database is not empty");
    (move_to(&old, &Database::blank(""), &bucket).await.exits(1)).says("bucket is not empty");

    gate.open();
    new.start().await;
    assert_eq!(output_of(&new, &done).await.1, AWKWARD);
    assert_eq!(
        new.ctl_json(&["task", "get", &done]).await["result"],
        "a\u{fffd}\r\n"
    );
    assert_eq!(output_of(&new, &unfinished).await.1, "linger");
    let found = new.ctl_json(&search).await;
    assert_eq!(
        [&found["tier"], &found["results"][0]["text"]],
        ["semantic", NOTE]
    );
    assert_eq!(embeddings.times_embedded("small", NOTE), 1);
    for (path, content) in [
        ("notes.txt", "in the chat"),
        ("/_self/artifacts/kept.md", "saved for good"),
    ] {
        bot.say(1, &format!("file_read {}", json!({"path": path})));
        bot.text_containing(1, content).await;
    }
    assert_eq!(new.number("SELECT MAX(id) FROM inbox").await, 502);
    (new.ctl(&["backup", "all.tar"]).await.exits(1)).says("pg_dump");
    assert!(names_in(&new.work()).is_empty());
}
