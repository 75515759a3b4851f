//! One project's long jobs and commands do not hold up another project's short ones.

use std::{fs, process::Stdio};

use serde_json::json;

use crate::{harness::*, reconcile::drift::podman};

async fn list_containers(appliance: &Appliance, mode: &str) -> Vec<String> {
    let state = format!("label=io.vornik.state={}", appliance.state().display());
    let mode = format!("label=io.vornik.mode={mode}");
    let listed = podman(&["ps", "--quiet", "--filter", &state, "--filter", &mode]).await;
    listed.lines().map(String::from).collect()
}

#[tokio::test]
async fn short_jobs_complete_while_a_long_job_holds_the_pool() {
    let model = FakeModel::echo();
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.settings("sandbox_tools: {timeouts: {render: 1h}}");
    appliance.project("a", "{}");
    appliance.project("b", "{}");
    appliance.start().await;
    appliance.wait().await;
    fs::write(appliance.work().join("long.md"), "word ".repeat(60_000)).unwrap();
    fs::write(appliance.work().join("short.md"), "One line.").unwrap();

    // The long job gets a stopped container, so it cannot complete.
    let stopped = list_containers(&appliance, "render").await.remove(0);
    podman(&["kill", "--signal=STOP", &stopped]).await;
    let mut command = appliance.ctl_command(&["render", "long.md", "--format", "html"]);
    command.stdout(Stdio::null());
    let mut command = tokio::process::Command::from(command);
    let mut long_job = command.kill_on_drop(true).spawn().unwrap();
    eventually("the long job to take its container", async || {
        list_containers(&appliance, "render").await.len() > 1
    })
    .await;

    let render = ["render", "short.md", "--format", "html"];
    appliance.ctl(&render).await.success();
    let submit = ["task", "submit", "-p", "b", "--prompt", "Read it."];
    let submit = [&submit[..], &["--attach", "short.md", "--wait"]].concat();
    appliance.ctl(&submit).await.success().says("> One line.");
    assert_eq!(long_job.try_wait().unwrap(), None);
    podman(&["kill", "--signal=CONT", &stopped]).await;
    assert!(
        within("the long job", long_job.wait())
            .await
            .unwrap()
            .success()
    );
}

#[tokio::test]
async fn one_project_cannot_take_every_shell() {
    let model = FakeModel::start(|request| match request.tool_results().first() {
        Some(result) => Reply::text(&result.content),
        None => Reply::call("run_shell", json!({"command": request.user_text()})),
    });
    let telegram = FakeTelegram::start();
    let [busy_bot, other_bot] = ["busy_bot", "other_bot"].map(|name| telegram.add_bot(name));
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.settings("runtime: {max_shells: 2}");
    for (project, bot) in [("busy", &busy_bot), ("other", &other_bot)] {
        appliance.connect(project, bot, &[1, 2]);
        appliance.project(project, "permissions: {allowedTools: [run_shell]}");
    }
    appliance.start().await;
    appliance.wait().await;

    busy_bot.say(1, "sleep 1000");
    busy_bot.say(2, "sleep 1000");
    model.request(1).await;
    eventually("a long command to start", async || {
        !list_containers(&appliance, "shell").await.is_empty()
    })
    .await;
    other_bot.say(1, "echo $((6 * 7))");
    other_bot.text_containing(1, r#""stdout":"42"#).await;
}
