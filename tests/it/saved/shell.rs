//! Saved files as commands see them.

use super::*;

async fn with_shell(model: &FakeModel, settings: &str) -> Appliance {
    let mut appliance = Appliance::new(model);
    appliance.use_agent_image();
    appliance.settings(settings);
    for project in ["a", "b"] {
        appliance.project(project, "permissions: {allowedTools: [run_shell]}");
    }
    let steps = json!({"look": {"role": "writer", "prompt": "Look."}});
    workflow(&appliance, "as-writer", steps);
    appliance.start().await;
    appliance.wait().await;
    appliance
}

#[tokio::test]
async fn the_shell_shares_an_agents_files_and_no_other_agent_reaches_them() {
    let model = FakeModel::start(obedient);
    let appliance = with_shell(&model, "{}").await;
    let outside = appliance.state().join("vornik.lock");
    let work = json!([
        save("secret.txt", "the lead's"),
        save("old.txt", ""),
        shell(&format!(
            "cd {OWN}; cat secret.txt; rm old.txt; mkdir d; echo made >d/new; ln -s '{}' out; mkfifo pipe",
            outside.display()
        )),
        read("/_self/artifacts/d/new"),
        read("/_self/artifacts/out"),
    ]);
    let results = call(&appliance, "a", work).await;
    assert_has(&results[2], r#""exit_code":0,"stdout":"the lead's""#);
    assert_has(&results[2], r#"may not last: [\"pipe\"]"#);
    assert_eq!(results[3], "made\n");
    assert_has(&results[4], "leads outside");
    let page = listed(&appliance, &["--sort", "name"]).await;
    assert_eq!(column(&page, "name"), json!(["d/new", "secret.txt"]));
    for name in ["out", "../../../../vornik.lock"] {
        let get = ["artifact", "get", "-p", "a", "--agent", "lead", name];
        appliance.ctl(&get).await.exits(1).says("no saved file");
    }

    let theirs = "../../../a/lead/artifacts/secret.txt";
    let look = json!([
        shell(&format!(
            "ln -s {theirs} {OWN}/link; cat {OWN}/link; find /_self"
        )),
        read("/_self/artifacts/secret.txt"),
        read("/_self/artifacts/link"),
        read(&format!("{OWN}/{theirs}")),
        read(
            appliance
                .state()
                .join("agents/a/lead/artifacts/secret.txt")
                .to_str()
                .unwrap()
        ),
    ]);
    let submit = [
        "task",
        "submit",
        "-p",
        "a",
        "--workflow",
        "as-writer",
        "--wait",
    ];
    let task =
        (appliance.ctl_json(&[&submit[..], &["--prompt", &look.to_string()]].concat())).await;
    let of_other_role = serde_json::from_str(task["result"].as_str().unwrap()).unwrap();
    for results in [call(&appliance, "b", look).await, of_other_role] {
        assert_has(
            &results[0],
            r#""/_self\n/_self/artifacts\n/_self/artifacts/link\n""#,
        );
        for result in &results[1..] {
            assert_has(result, "\"error\"");
        }
    }
}

#[tokio::test]
async fn neither_a_tool_nor_a_command_leaves_saved_files_over_their_quota() {
    let model = FakeModel::start(obedient);
    let appliance = with_shell(&model, "runtime: {artifact_quota: 2MiB}").await;
    let own = |command: &str| shell(&format!("cd {OWN}; {command}"));
    // With this many files, only the ones that the kernel reports are looked at.
    let work = json!([
        own("mkdir many; touch many/{1..400}; head -c 200K /dev/zero >kept; echo log >many/log"),
        own("mv kept moved; echo small >small; truncate -s 5M huge"),
        own("ln many/log other; head -c 1M /dev/zero >>other; rm other"),
        own("touch many/new{1..200}"),
        save("one-more", "x"),
        own("rm many/new*; head -c 1M /dev/zero >>many/log; sleep 600"),
        own("echo more >>many/7; echo more >>many/log"),
        save("one-more", "x"),
    ]);
    let results = call(&appliance, "a", work).await;
    assert!(!results[0].contains("error"), "{}", results[0]);
    assert_has(&results[1], r#"cut back: [\"huge\"]"#);
    assert_has(&results[2], "many/log");
    assert_has(&results[3], "passed their quota");
    assert_has(&results[4], "quota of 2 MiB");
    assert_has(&results[5], "was killed");
    assert!(!results[6].contains("error"), "{}", results[6]);
    assert_has(&results[7], "saved");
    let largest = listed(&appliance, &["--sort", "size", "--limit", "6"]).await;
    assert_eq!(column(&largest, "size"), json!([204_800, 9, 6, 5, 1, 0]));
    let log = [
        "artifact", "get", "-p", "a", "--agent", "lead", "many/log", "-o", "-",
    ];
    assert_eq!(appliance.ctl(&log).await.success().stdout, "log\nmore\n");
}
