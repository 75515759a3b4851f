//! The main job: ask in chat, and get a real file back in the same chat.

use std::fs;

use serde_json::json;

use crate::harness::{Appliance, FakeModel, FakeTelegram, Reply, Request, eventually, pdf_text};

const PERSON: i64 = 42;
const TOOLS: &str = "permissions: {allowedTools: [send_artifact, run_shell]}";

/// In a step it runs the task's prompt as a command. In chat it obeys the first word.
pub fn worker(request: &Request) -> Reply {
    let (said, results) = (request.user_text(), request.tool_results());
    if let Some(briefing) = said.strip_prefix("## TASK\n") {
        return match results.first() {
            None => Reply::call(
                "run_shell",
                json!({"command": briefing.split("\n\n").next()}),
            ),
            Some(result) => Reply::text(&result.content),
        };
    }
    match (said.split_once(' ').unwrap_or_default(), &results[..]) {
        (("await", command), []) => Reply::call(
            "create_task",
            json!({"prompt": command, "await_completion": true}),
        ),
        (("await", _), [task]) => {
            Reply::call("send_artifact", json!({"task_id": task.json()["task_id"]}))
        }
        (("start", command), []) => Reply::call("create_task", json!({"prompt": command})),
        (("render", markdown), []) => Reply::call(
            "render_document",
            json!({"name": "report", "content": markdown}),
        ),
        (_, results) => Reply::text(format!(
            "Finished: {}",
            results.last().map_or("", |result| &result.content)
        )),
    }
}

/// Also run by the rootless test, on its own daemon.
pub async fn ask_for_files(appliance: &Appliance, bot: &crate::harness::FakeBot) {
    let command = "mkdir -p locked/deep && touch locked/deep/x && chmod 000 locked/deep locked; \
        echo $((6 * 7)) $(id -u) > artifacts/out/customer-response.md; chmod 000 artifacts/out/*";
    bot.say(PERSON, &format!("await {command}"));
    let file = bot.next_document(PERSON).await;
    let content = String::from_utf8(file.bytes.to_vec()).unwrap();
    assert!(
        content.starts_with("42 ") && content != "42 0\n",
        "{content}"
    );
    let harvested = regex::Regex::new(r"^customer-response-\d{8}-[0-9a-f]{4}\.md$").unwrap();
    assert!(harvested.is_match(&file.name), "{file:?}");
    bot.text_containing(PERSON, "Finished").await;
    let workspaces = appliance.state().join("workspaces/tasks");
    eventually("the workspace to be deleted", async || {
        fs::read_dir(&workspaces).into_iter().flatten().count() == 0
    })
    .await;

    bot.say(
        PERSON,
        "render # Quarterly report\n\nRevenue **rose** by a tenth.",
    );
    let [md, html, pdf] = [
        bot.next_document(PERSON).await,
        bot.next_document(PERSON).await,
        bot.next_document(PERSON).await,
    ];
    assert_eq!(
        [&md.name, &html.name, &pdf.name],
        ["report.md", "report.html", "report.pdf"]
    );
    assert_eq!(
        md.bytes,
        "# Quarterly report\n\nRevenue **rose** by a tenth."
    );
    assert!(String::from_utf8_lossy(&html.bytes).contains("<strong>rose</strong>"));
    assert!(
        pdf_text(&pdf.bytes)
            .await
            .contains("Revenue rose by a tenth.")
    );
}

#[tokio::test]
async fn a_message_becomes_a_task_a_command_and_files_in_the_same_chat() {
    let (model, telegram) = (FakeModel::start(worker), FakeTelegram::start());
    let bot = telegram.add_bot("assistant_bot");
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.project("assistant", TOOLS);
    appliance.connect("assistant", &bot, &[PERSON]);
    appliance.start().await;

    ask_for_files(&appliance, &bot).await;

    let told = model
        .request_where(|request| {
            request
                .tool_results()
                .first()
                .is_some_and(|result| result.tool == "create_task")
        })
        .await;
    let status = told.tool_results()[0].json();
    let stored = appliance
        .ctl_json(&["artifact", "list", "-p", "assistant", "--class", "output"])
        .await;
    assert_eq!(status["status"], "COMPLETED");
    assert_eq!(
        status["outputs"],
        json!([{"name": stored["items"][0]["name"], "size": stored["items"][0]["size"]}])
    );
    eventually("rendered files to be dropped once sent", async || {
        appliance.count_blobs("assistant").await == 1
    })
    .await;
    assert!(
        !bot.texts(PERSON)
            .iter()
            .any(|text| text.contains("completed.")),
        "an awaited task is not announced again"
    );

    bot.say(PERSON, "start echo later > artifacts/out/later.txt");
    assert_eq!(bot.next_document(PERSON).await.bytes, "later\n");
    assert!(
        bot.text_containing(PERSON, "completed.")
            .await
            .text
            .contains("later-")
    );

    let audit = appliance.ctl_json(&["audit", "--tool", "run_shell"]).await;
    assert_eq!(audit["items"].as_array().unwrap().len(), 2);
    assert_eq!(audit["items"][0]["outcome"], "ok");
}

#[tokio::test]
async fn the_command_line_chats_submits_and_saves_what_is_delivered() {
    let model = FakeModel::start(worker);
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.project("assistant", TOOLS);
    appliance.start().await;

    fs::write(appliance.work().join("report.md"), "mine").unwrap();
    appliance
        .ctl(&["chat", "-p", "assistant", "render # Hello"])
        .await
        .success()
        .says("report.pdf");
    assert_eq!(
        fs::read_to_string(appliance.work().join("report.md")).unwrap(),
        "mine"
    );
    assert_eq!(
        fs::read_to_string(appliance.work().join("report-2.md")).unwrap(),
        "# Hello"
    );

    fs::write(appliance.work().join("server.log"), "mine").unwrap();
    let command = "tr a-z A-Z < artifacts/in/server.log > artifacts/out/loud.txt; ln -s /etc/passwd artifacts/out/leak.txt";
    let task = appliance
        .ctl_json(&[
            "task",
            "submit",
            "-p",
            "assistant",
            "--prompt",
            command,
            "--attach",
            "server.log",
            "--wait",
        ])
        .await;
    let [output] = &task["outputs"].as_array().unwrap()[..] else {
        panic!("{task}")
    };
    let fetched = appliance
        .ctl(&[
            "artifact",
            "get",
            "-p",
            "assistant",
            output["name"].as_str().unwrap(),
            "-o",
            "-",
        ])
        .await;
    assert_eq!(fetched.success().stdout, "MINE");

    appliance
        .ctl(&["chat", "-p", "asistant", "hi"])
        .await
        .exits(1)
        .says("did you mean `assistant`?");
    appliance
        .ctl(&["task", "submit", "-p", "assistant"])
        .await
        .exits(2);
}

#[tokio::test]
async fn without_podman_or_the_image_the_markdown_still_arrives_and_nothing_runs_on_the_host() {
    let model = FakeModel::start(worker);
    for has_podman in [true, false] {
        let mut appliance = Appliance::new(&model);
        appliance.project("assistant", TOOLS);
        if !has_podman {
            appliance.use_agent_image();
            appliance.env("PATH", appliance.work());
        }
        appliance.start().await;

        appliance
            .ctl(&["chat", "-p", "assistant", "render # Hello"])
            .await
            .says("rendering is not available");
        let saved: Vec<_> = fs::read_dir(appliance.work())
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        assert_eq!(saved, ["report.md"]);

        let witness = appliance.root().join("witness");
        let command = format!("echo > {}", witness.display());
        appliance
            .ctl(&[
                "task",
                "submit",
                "-p",
                "assistant",
                "--prompt",
                &command,
                "--wait",
            ])
            .await
            .says("not available");
        assert!(!witness.exists());
    }
}

#[tokio::test]
async fn containers_are_gone_after_a_crash_and_a_restart() {
    let model = FakeModel::start(worker);
    let mut appliance = Appliance::new(&model);
    appliance.use_agent_image();
    appliance.project("assistant", TOOLS);
    appliance.start().await;
    let task = appliance
        .ctl_json(&[
            "task",
            "submit",
            "-p",
            "assistant",
            "--prompt",
            "touch started; sleep 600",
        ])
        .await;
    let execution = task["execution"].as_str().unwrap();
    eventually("the command to start", async || {
        appliance.has_in_workspace(execution, "started")
    })
    .await;
    let filter = format!("label=io.vornik.state={}", appliance.state().display());
    let containers = async || {
        let mut list = std::process::Command::new("podman");
        list.args(["ps", "--all", "--quiet", "--filter", &filter]);
        crate::harness::run(list).await.success().stdout
    };
    let before = containers().await;
    assert!(!before.is_empty());

    appliance.kill().await;
    appliance.start().await;

    appliance
        .ctl(&["task", "tail", task["task_id"].as_str().unwrap()])
        .await
        .success()
        .says("uncertain");
    eventually("the old containers to go", async || {
        !containers().await.lines().any(|id| before.contains(id))
    })
    .await;
}
