//! A running install, all of whose sizes follow from the length of its longest conversation.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};

use super::outside::Outside;
use crate::{
    harness::{Appliance, FakeModel, Reply, Request, run},
    render::report,
    tasks,
};

const ASK: &str = "---
name: ask
description: Waits for a person.
version: 1.0.0
author: vornik
license: Apache-2.0
entrypoint: ask
steps:
  ask: {type: approval, prompt: 'Go on?', on_success: done}
terminals: {done: {status: COMPLETED}}
---
";
const ANSWER: &str =
    "Here is **the answer**, with its reasons:\n\n- the first, which takes a line\n- the second";

pub struct Install {
    pub appliance: Appliance,
    pub model: FakeModel,
    pub outside: Outside,
    /// What the model answers to "Call".
    pub call: Arc<Mutex<Reply>>,
    /// The length of the conversation `console-long`. At 1,000, `report.md` has nearly 16 MiB.
    pub turns: usize,
    /// It has a tool call for every fifth turn, an output, and the report as its input.
    pub task: String,
    /// The report in the project's memory.
    pub document: String,
}

impl Install {
    pub async fn start(turns: usize) -> Self {
        let call = Arc::new(Mutex::new(Reply::text("")));
        let next_call = call.clone();
        let model = FakeModel::start(move |request| script(request, &next_call, turns / 5));
        let mut appliance = Appliance::new(&model);
        declare(&appliance, turns);
        let outside = Outside::connect(&mut appliance, turns).await;
        appliance.stay_local();
        appliance.start().await;
        appliance.wait().await;
        let mut install = Self {
            appliance,
            model,
            outside,
            call,
            turns,
            task: String::new(),
            document: String::new(),
        };
        install.fill().await;
        install
    }

    async fn fill(&mut self) {
        let (work, turns) = (self.appliance.work(), self.turns);
        self.ask("task submit -p p --prompt Go --wait", "/task_id")
            .await;
        self.appliance.stop().await;
        for statement in tasks::FILL {
            let statement = statement.replace("$1", &(100 * turns).to_string());
            self.appliance.execute(&statement).await;
        }
        let saved = self.appliance.state().join("agents/p/lead/artifacts");
        fs::create_dir_all(&saved).unwrap();
        for number in 0..turns {
            fs::write(saved.join(format!("note-{number}.md")), report(1)).unwrap();
        }
        fs::write(work.join("report.md"), report(11 * turns)).unwrap();
        fs::copy(work.join("report.md"), saved.join("report.md")).unwrap();
        self.appliance.start().await;
        self.appliance.wait().await;

        let submit = "task submit -p p --prompt Work --attach report.md --wait";
        self.task = self.ask(submit, "/task_id").await;
        self.document = self.ask("memory list -p p", "/items/0/id").await;
        fs::write(
            work.join("lines"),
            "What is the answer, and why?\n".repeat(turns),
        )
        .unwrap();
        let mut chat = self
            .appliance
            .ctl_command(&["chat", "-p", "p", "-c", "console-long"]);
        chat.stdin(fs::File::open(work.join("lines")).unwrap());
        run(chat).await.success();
    }

    /// One text from a command's JSON.
    pub async fn ask(&self, line: &str, pointer: &str) -> String {
        let words: Vec<&str> = line.split(' ').collect();
        let answer = self.appliance.ctl_json(&words).await;
        let found = answer.pointer(pointer).and_then(Value::as_str);
        found
            .unwrap_or_else(|| panic!("no {pointer} in {answer}"))
            .into()
    }
}

fn declare(appliance: &Appliance, turns: usize) {
    appliance.use_agent_image();
    let daily = json!([{"name": "daily", "cron": "0 8 * * *", "prompt": "Go"}]);
    for number in 0..turns {
        appliance.project(&format!("other-{number}"), json!({"schedules": daily}));
    }
    let allowed = ["run_shell", "send_artifact"];
    let (chat, permissions) = (
        json!({"messages_per_minute": 0}),
        json!({"allowedTools": allowed}),
    );
    appliance.project(
        "p",
        json!({"chat": chat, "permissions": permissions, "schedules": daily}),
    );
    appliance.project("careful", "permissions: {requireApproval: [current_time]}");
    appliance.write("workflows/ask.md", ASK);
}

fn script(request: &Request, call: &Mutex<Reply>, calls: usize) -> Reply {
    let said = request.user_text();
    if !request.tool_results().is_empty() {
        Reply::text(ANSWER)
    } else if said == "Call" {
        call.lock().unwrap().clone()
    } else if said.contains("Work") {
        let output = json!({"path": "artifacts/out/out.md", "content": report(5)});
        let first = Reply::call("file_write", output);
        (0..calls).fold(first, |reply, _| reply.and_call("current_time", "{}"))
    } else if said.contains("Delegate") && request.offers("delegate") {
        Reply::call(
            "delegate",
            json!({"prompt": "Go", "workflow_id": "quick-task"}),
        )
    } else if said.contains("Time") {
        Reply::call("current_time", "{}")
    } else {
        Reply::text(ANSWER)
    }
}
