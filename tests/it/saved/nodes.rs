//! With a bucket, folders are the same on every node, and outlast any of them.

use std::{collections::BTreeSet, os::unix::fs::symlink, path::PathBuf, sync::Arc};

use tempfile::TempDir;
use vornik::{
    artifact::{Folder, Folders, move_folders},
    config::{self, Files, Generation, Live, Trust},
    state_dir::StateDir,
    store::Store,
};

use super::*;
use crate::harness::{Bucket, Gate, Reply, eventually};

async fn in_chat(appliance: &Appliance, calls: Value) -> Vec<String> {
    let chat = ["chat", "-p", "a", "-c", "one", &calls.to_string()];
    let exchange = appliance.ctl_json(&chat).await;
    serde_json::from_str(exchange["replies"][0].as_str().unwrap()).unwrap()
}

/// Kills the daemon, and starts one that has none of its files.
async fn replace_node(appliance: &mut Appliance) {
    appliance.kill().await;
    fs::remove_dir_all(appliance.state().join("copies")).unwrap();
    appliance.start().await;
}

#[tokio::test]
async fn what_commands_and_tools_wrote_is_whole_after_their_node_is_lost() {
    let (bucket, gate) = (Bucket::start().await, Gate::default());
    let held = gate.clone();
    let model = FakeModel::start(move |request| {
        let is_second_step = request.user_text().contains("YOUR STEP: second");
        match (is_second_step, request.tool_results().len()) {
            (false, _) => obedient(request),
            (true, 0) => Reply::call(
                "run_shell",
                json!({"command": "cp draft artifacts/out/final"}),
            )
            .behind(&held),
            (true, _) => Reply::text("Done."),
        }
    });
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.use_bucket(&bucket);
    appliance.project(
        "a",
        "permissions: {allowedTools: [run_shell, send_artifact]}",
    );
    let steps = json!({
        "first": {"prompt": "Draft.", "on_success": "second"},
        "second": {"prompt": "Publish.", "produces": ["artifacts/out/final"]},
    });
    workflow(&appliance, "two-steps", steps);
    appliance.start().await;
    appliance.wait().await;

    let make = "mkdir -p empty d; echo 'echo ran' >d/run; chmod 750 d/run empty; echo x >gone; \
                ln -s d/run near; ln -s /etc/passwd far; touch -d @1000000000 d/run";
    let made = json!([
        shell(&format!("{make}; cd {OWN}; {make}")),
        shell(&format!("rm gone {OWN}/gone")),
        ["save_artifact", {"filename": "data", "content": "1,2", "mime_type": "text/csv"}],
    ]);
    in_chat(&appliance, made).await;
    let draft = json!([["file_write", {"path": "draft", "content": "from the first node"}]]);
    let submit = [
        "task",
        "submit",
        "-p",
        "a",
        "--workflow",
        "two-steps",
        "--prompt",
    ];
    let task = (appliance.ctl_json(&[&submit[..], &[&draft.to_string()]].concat())).await;
    (model.request_where(|request| request.user_text().contains("YOUR STEP: second"))).await;

    replace_node(&mut appliance).await;
    appliance.wait().await;
    gate.open();
    let tail = ["task", "tail", task["task_id"].as_str().unwrap()];
    appliance.ctl(&tail).await.success();
    let report = appliance.ctl_json(&["task", "get", tail[2]]).await;
    let output = report["outputs"][0]["id"].as_str().unwrap();
    let get = ["artifact", "get", "-p", "a", output, "-o", "-"];
    appliance
        .ctl(&get)
        .await
        .success()
        .says("from the first node");
    // Two scripts, the saved file and the output: the task's workspace has gone.
    eventually("needless blobs to go", async || {
        bucket.sizes().await.len() == 4
    })
    .await;

    let before = BTreeSet::from_iter(bucket.sizes().await.into_keys());
    let show = "./near; stat -c %a empty; stat -c '%a %Y' d/run; readlink far; ls gone";
    let seen = json!([
        read("/_self/artifacts/near"),
        read("/_self/artifacts/far"),
        shell(&format!("{show}; cd {OWN}; {show}; echo -n ,3 >>data")),
        ["send_artifact", {"artifact_name": "data"}],
    ]);
    let results = in_chat(&appliance, seen).await;
    assert_eq!(results[0], "echo ran\n");
    assert_has(&results[1], "leads outside");
    let shown: Value = serde_json::from_str(&results[2]).unwrap();
    assert_eq!(
        shown["stdout"],
        "ran\n750\n750 1000000000\n/etc/passwd\n".repeat(2)
    );
    assert_eq!(fs::read(appliance.work().join("data")).unwrap(), b"1,2,3");
    eventually("only the changed file to have moved", async || {
        let after = BTreeSet::from_iter(bucket.sizes().await.into_keys());
        after.len() == 4 && after.difference(&before).count() == 1
    })
    .await;
    let page = listed(&appliance, &["-q", "data"]).await;
    assert_eq!(column(&page, "mime_type"), json!(["text/csv"]));

    let delete = ["artifact", "delete", "-p", "a", "--agent", "lead", "data"];
    appliance.ctl(&delete).await.success();
    let results = in_chat(&appliance, json!([read("/_self/artifacts/data")])).await;
    assert_has(&results[0], "does not exist");

    appliance.settings("runtime: {idle_timeout: 1s}");
    appliance.restart().await;
    let results = in_chat(&appliance, json!([read("d/run")])).await;
    assert_eq!(results[0], "echo ran\n");
    eventually("the idle copy, and the last run's, to go", async || {
        let runs = Vec::from_iter(fs::read_dir(appliance.state().join("copies")).unwrap());
        let [Ok(run)] = &runs[..] else { return false };
        let chats = fs::read_dir(run.path().join("workspaces/chats/a"));
        chats.is_ok_and(|mut chats| chats.next().is_none())
    })
    .await;
}

#[tokio::test]
async fn two_daemons_on_one_database_and_bucket_take_turns_at_the_same_files() {
    let (bucket, database) = (Bucket::start().await, Database::fresh());
    let model = FakeModel::start(obedient);
    let mut nodes = [(); 2].map(|()| Appliance::new(&model));
    for (index, node) in nodes.iter_mut().enumerate() {
        node.use_database(&database);
        node.use_bucket(&bucket);
        node.env("VORNIK_NODE_NAME", format!("node-{index}"));
        node.project("a", "{}");
        node.start().await;
    }
    let paths = ["count", "/_self/artifacts/count"];
    let start = paths.map(|path| json!(["file_write", {"path": path, "content": "0"}]));
    in_chat(&nodes[0], json!(start)).await;
    for next in 1..=4 {
        let [old, new] = [next - 1, next].map(|number| number.to_string());
        let edit =
            |path| json!(["file_edit", {"path": path, "old_string": old, "new_string": new}]);
        for result in in_chat(&nodes[next % 2], json!(paths.map(edit))).await {
            assert_has(&result, "Replaced 1");
        }
    }
    nodes[0].stop().await;
    assert_eq!(in_chat(&nodes[1], json!(paths.map(read))).await, ["4", "4"]);
}

/// One node's way to the saved files of an agent. Daemons choose who runs what; this does not.
struct Node {
    folders: Folders,
    saved: Folder,
    state: TempDir,
}

impl Node {
    fn new(store: &Store, bucket: &Bucket) -> Self {
        let state = TempDir::new().unwrap();
        let tree = config::load(&Files::default(), &Trust::Local).unwrap().tree;
        let (_, live) = Live::new(Generation { number: 1, tree });
        let folders = Folders::new(
            store.clone(),
            bucket.blobs(),
            live,
            StateDir::new(state.path()),
        );
        let saved = folders.of_agent("a", "lead");
        Self {
            folders,
            saved,
            state,
        }
    }

    /// Where a command would find them.
    fn path(&self, name: &str) -> PathBuf {
        let mut runs = fs::read_dir(self.state.path().join("copies")).unwrap();
        let run = runs.next().unwrap().unwrap().path();
        run.join("agents/a/lead/artifacts").join(name)
    }

    async fn write(&self, path: &str, content: &'static str) {
        let owned = path.to_owned();
        let written = (self.folders).write(&self.saved, path, None, move |files, cap| {
            files.write(&owned, content.as_bytes(), cap)
        });
        written.await.unwrap();
    }

    /// Each file as `path=content`.
    async fn contents(&self) -> Vec<String> {
        let contents = self.folders.read(&self.saved, ".", |files| {
            let shown = |path: &str| {
                let content = std::io::read_to_string(files.open(path)?)?;
                anyhow::Ok(format!("{}={content}", &path[OWN.len() + 1..]))
            };
            files
                .files_under(".")?
                .iter()
                .map(|file| shown(&file.path))
                .collect()
        });
        contents.await.unwrap()
    }
}

#[tokio::test]
async fn of_two_nodes_that_write_at_once_the_later_wins_each_file_and_no_deletion_beats_a_write() {
    let (bucket, database) = (Bucket::start().await, Database::fresh());
    let store = database.store().await;
    let [one, two] = [(); 2].map(|()| Arc::new(Node::new(&store, &bucket)));
    for path in ["both", "edited", "deleted", "dir/old"] {
        one.write(path, "0").await;
    }

    let first = one.folders.lend_to_command(&one.saved).await.unwrap();
    let second = two.folders.lend_to_command(&two.saved).await.unwrap();
    for name in ["both", "edited", "dir/new", "clash", "first"] {
        fs::write(one.path(name), "1").unwrap();
    }
    fs::remove_file(one.path("deleted")).unwrap();
    fs::remove_file(two.path("edited")).unwrap();
    fs::remove_dir_all(two.path("dir")).unwrap();
    fs::create_dir(two.path("clash")).unwrap();
    for name in ["both", "deleted", "clash/inside", "second"] {
        fs::write(two.path(name), "2").unwrap();
    }
    first.settle(true).await.unwrap();
    second.settle(true).await.unwrap();
    let merged = [
        "both=2",
        "clash/inside=2",
        "deleted=2",
        "dir/new=1",
        "edited=1",
        "first=1",
        "second=2",
    ];
    for node in [&one, &two, &Arc::new(Node::new(&store, &bucket))] {
        assert_eq!(node.contents().await, merged);
    }
    assert_eq!(bucket.sizes().await.len(), merged.len());

    let cut_off = one.folders.lend_to_command(&one.saved).await.unwrap();
    fs::write(one.path("both"), "half").unwrap();
    fs::remove_dir_all(one.path("dir")).unwrap();
    drop(cut_off);
    assert_eq!(one.contents().await, merged);

    let writers = [("one", &one), ("two", &two)].map(|(name, node)| {
        let node = node.clone();
        tokio::spawn(async move {
            for index in 0..10 {
                node.write(&format!("race/{name}{index}"), "x").await;
            }
        })
    });
    futures_util::future::try_join_all(writers).await.unwrap();
    assert_eq!(one.contents().await.len(), merged.len() + 20);
    assert_eq!(one.contents().await, two.contents().await);
}

#[tokio::test]
async fn a_local_installs_folders_move_to_a_bucket_and_can_move_again() {
    let (bucket, local) = (Bucket::start().await, TempDir::new().unwrap());
    let store = Store::open(local.path()).await.unwrap();
    let saved = local.path().join("agents/a/lead/artifacts");
    let chat = local.path().join("workspaces/chats/a/chat_1");
    for folder in [&saved, &chat] {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("kept"), "kept").unwrap();
    }
    fs::write(saved.join("dropped"), "").unwrap();
    symlink(chat.join("kept"), saved.join("link")).unwrap();
    let (state, blobs) = (StateDir::new(local.path()), bucket.blobs());
    assert_eq!(move_folders(&state, &store, &blobs).await.unwrap(), 3);
    fs::remove_file(saved.join("dropped")).unwrap();
    assert_eq!(move_folders(&state, &store, &blobs).await.unwrap(), 2);

    let node = Node::new(&store, &bucket);
    assert_eq!(node.contents().await, ["kept=kept"]);
    let chat = node.folders.of_chat("a", "chat_1");
    assert!(node.folders.is_file(&chat, "kept").await.unwrap());
    assert_eq!(bucket.sizes().await.len(), 2);
}
