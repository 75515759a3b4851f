//! Agents' own lasting files.

mod nodes;
mod shell;

use std::fs;

use serde_json::{Value, json};

use crate::{
    harness::{Appliance, Database, FakeModel, http_client, on_postgres},
    tools::{assert_has, call, obedient},
};

const OWN: &str = "/_self/artifacts";

fn save(filename: &str, content: &str) -> Value {
    json!(["save_artifact", {"filename": filename, "content": content}])
}

fn read(path: &str) -> Value {
    json!(["file_read", {"path": path}])
}

fn shell(command: &str) -> Value {
    json!(["run_shell", {"command": command}])
}

/// A page of the saved files of project `a`'s lead.
async fn listed(appliance: &Appliance, options: &[&str]) -> Value {
    let list = ["artifact", "list", "-p", "a", "--agent", "lead"];
    appliance.ctl_json(&[&list, options].concat()).await
}

/// One key of each file on a page.
fn column(page: &Value, key: &str) -> Value {
    let files = page["items"].as_array().unwrap().iter();
    files.map(|file| file[key].clone()).collect()
}

fn workflow(appliance: &Appliance, name: &str, steps: Value) {
    let about = "description: A test.\nversion: 1.0\nauthor: Tests\nlicense: MIT";
    let file = format!("---\nname: {name}\n{about}\nsteps: {steps}\n---\n");
    appliance.write(&format!("workflows/{name}.md"), file);
}

#[tokio::test]
async fn saved_files_outlast_a_crash_and_are_listed_fetched_sent_deleted_and_purged() {
    let model = FakeModel::start(obedient);
    let mut appliance = Appliance::new(&model);
    // With local files on either database.
    if on_postgres() {
        appliance.use_database(&Database::fresh());
    }
    appliance.project("a", "permissions: {allowedTools: [send_artifact]}");
    appliance.start().await;
    let saves = json!([
        ["save_artifact", {"filename": "Čísla", "content": "a,b\n1,2\n", "mime_type": "text/csv"}],
        ["save_artifact", {"filename": "dot.png", "content": "iVBO\r\nRwA", "mode": "base64"}],
        ["file_write", {"path": "/_self/artifacts/notes/100%.md", "content": "# Plan for the week"}],
        save("../up", ""),
        save("..", ""),
        ["save_artifact", {"filename": "dot.png", "content": "not base64!", "mode": "base64"}],
        ["save_artifact", {"filename": "x", "content": "", "mime_type": "text/html\r\nA: b"}],
    ]);
    let results = call(&appliance, "a", saves).await;
    assert_has(&results[1], r#""mime_type":"image/png""#);
    let causes = ["separators", "cannot be", "not base64", "`mime_type`"];
    for (result, cause) in results[3..].iter().zip(causes) {
        assert_has(result, cause);
    }
    let folder = appliance.state().join("agents/a/lead/artifacts");
    assert_eq!(fs::read(folder.join("dot.png")).unwrap(), b"\x89PNG\0");

    appliance.kill().await;
    appliance.start().await;
    let uses = json!([
        ["file_edit", {"path": "/_self/artifacts/Čísla", "old_string": "2", "new_string": "23"}],
        ["file_list", {"path": OWN}],
        ["file_search", {"pattern": "Plan", "path": "/_self/artifacts/"}],
        read("/_self/artifacts/Čísla"),
        ["send_artifact", {"artifact_name": "/_self/artifacts/Čísla"}],
        ["send_artifact", {"artifact_name": "absent"}],
    ]);
    let results = call(&appliance, "a", uses).await;
    assert_has(&results[1], "/_self/artifacts/dot.png (5 bytes)");
    assert_has(&results[2], "/_self/artifacts/notes/100%.md:1: # Plan");
    assert_eq!(results[3], "a,b\n1,23\n");
    assert_eq!(
        fs::read(appliance.work().join("Čísla")).unwrap(),
        b"a,b\n1,23\n"
    );
    assert_has(&results[5], "no saved file `absent`");

    let first = listed(&appliance, &["--sort", "size", "--limit", "2"]).await;
    assert_eq!(column(&first, "name"), json!(["notes/100%.md", "Čísla"]));
    assert_eq!(
        column(&first, "mime_type"),
        json!(["text/markdown", "text/csv"])
    );
    let next = first["next"].to_string();
    let rest = listed(&appliance, &["--sort", "size", "--before", &next]).await;
    assert_eq!(
        (column(&rest, "name"), &rest["next"]),
        (json!(["dot.png"]), &Value::Null)
    );
    for (options, names) in [
        (["-q", "čÍS"], json!(["Čísla"])),
        (["-q", "%"], json!(["notes/100%.md"])),
        (
            ["--sort", "name"],
            json!(["dot.png", "notes/100%.md", "Čísla"]),
        ),
    ] {
        assert_eq!(column(&listed(&appliance, &options).await, "name"), names);
    }

    let listener = appliance.until_resource("listener", "Ready").await;
    let key = appliance
        .ctl(&["key", "create", "test"])
        .await
        .success()
        .stdout;
    let part = http_client()
        .get(format!(
            "{listener}/api/v1/projects/a/agents/lead/artifacts/content"
        ))
        .query(&[("name", "Čísla")])
        .bearer_auth(key.trim())
        .header("Range", "bytes=4-7");
    let part = part.send().await.unwrap();
    assert_eq!(part.headers()["content-type"], "text/csv");
    assert_eq!(part.text().await.unwrap(), "1,23");

    let artifact = async |verb: &str, agent: &str, rest: &[&str]| {
        let start = ["artifact", verb, "-p", "a", "--agent", agent];
        appliance.ctl(&[&start, rest].concat()).await
    };
    artifact("get", "lead", &["notes/100%.md"]).await.success();
    artifact("delete", "lead", &["notes/100%.md"])
        .await
        .success();
    let again = artifact("get", "lead", &["notes/100%.md", "-o", "100%.md"]).await;
    again.exits(1).says("no saved file");
    let copy = fs::read(appliance.work().join("100%.md")).unwrap();
    assert_eq!(copy, b"# Plan for the week");
    assert!(!folder.join("notes/100%.md").exists());
    let misspelt = artifact("list", "laed", &[]).await;
    misspelt.exits(1).says("did you mean `lead`?");

    fs::rename(folder.join("dot.png"), folder.join("by-hand.txt")).unwrap();
    appliance.remove("projects/a.yaml");
    appliance.reload().await;
    let left = listed(&appliance, &["--sort", "name"]).await;
    assert_eq!(column(&left, "name"), json!(["by-hand.txt", "Čísla"]));
    let purge = ["project", "purge", "a", "--yes"];
    appliance.ctl(&purge).await.success();
    assert!(!appliance.state().join("agents/a").exists());
    artifact("list", "lead", &[]).await.exits(1);
}
