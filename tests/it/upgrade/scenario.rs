//! The tree, the services and the content that the generator and the verifier share.

use serde_json::{Value, json};

use crate::harness::{
    Appliance, FakeBot, FakeEmbeddings, FakeModel, FakeTelegram, Gate, Reply, Request, eventually,
};

/// The Telegram user whose conversation has a history, a running turn and a waiting message.
pub const CHAT_USER: i64 = 1;
/// The Telegram user whose turn waits for an approval.
pub const APPROVING_USER: i64 = 2;

pub const FIRST_MESSAGE: &str = "The code word is žluťoučký 🌼.";
pub const RUNNING_MESSAGE: &str = "This turn was running.";
pub const WAITING_MESSAGE: &str = "This message was waiting.";
pub const MEMORY_NOTE: &str = "The heron nests in May.";
pub const SAVED_TEXT: &str = "Text of the saved file.";
pub const WORKSPACE_TEXT: &str = "Text in the chat's workspace.";
pub const REMINDER_TEXT: &str = "Renew the lease.";

/// Task prompts.
pub const COMPLETED_TASK: &str = "completed task";
pub const RUNNING_TASK: &str = "running task";
pub const AWAITING_TASK: &str = "task awaiting approval";

pub struct Scenario {
    pub appliance: Appliance,
    pub model: FakeModel,
    pub embeddings: FakeEmbeddings,
    pub bot: FakeBot,
    _telegram: FakeTelegram,
}

impl Scenario {
    /// Starts the services. The model never finishes [`RUNNING_MESSAGE`] or [`RUNNING_TASK`].
    pub fn start_blocked() -> Self {
        Self::start(Gate::default())
    }

    /// Starts the services with a model that answers everything.
    pub fn start_resumed() -> Self {
        let gate = Gate::default();
        gate.open();
        Self::start(gate)
    }

    fn start(gate: Gate) -> Self {
        let model = FakeModel::start(move |request| build_reply(request, &gate));
        let (embeddings, telegram) = (FakeEmbeddings::start(), FakeTelegram::start());
        let bot = telegram.add_bot("fixture_bot");
        let mut appliance = Appliance::new(&model);
        appliance.stay_local();
        appliance.settings(json!({
            "memory": {"embedding_endpoint": embeddings.endpoint(), "embedding_model": "small"},
        }));
        appliance.env("BOT_TOKEN", &bot.token);
        let users = [CHAT_USER, APPROVING_USER];
        users.into_iter().for_each(|user| bot.open_chat(user));
        let project = json!({
            "telegram": {"bot_token_env": "BOT_TOKEN", "api_url": bot.api_url, "sender_allowlist": users},
            "permissions": {"requireApproval": ["current_time"]},
            "schedules": [{"name": "digest", "cron": "0 0 29 2 *", "prompt": "scheduled task"}],
        });
        appliance.project("p", project);
        for (name, second_step) in [
            ("two-steps", "{prompt: Write.}"),
            ("approved", "{type: approval, prompt: Publish it?}"),
        ] {
            let workflow = format!(
                "---\nname: {name}\ndescription: A fixture.\nversion: 1.0.0\nsteps:\n  \
                 first: {{prompt: Write.}}\n  second: {second_step}\n---\n"
            );
            appliance.write(&format!("workflows/{name}.md"), workflow);
        }
        Self {
            appliance,
            model,
            embeddings,
            bot,
            _telegram: telegram,
        }
    }

    /// Waits until the task with `prompt` has `status`, and returns its report.
    pub async fn wait_for_task(&self, prompt: &str, status: &str) -> Value {
        let page = self.appliance.ctl_json(&["task", "list"]).await;
        let mut tasks = page["items"].as_array().unwrap().iter();
        let task = tasks.find(|task| task["prompt"] == prompt);
        let id = task.unwrap_or_else(|| panic!("no `{prompt}` in {page:#}"))["task_id"].as_str();
        let mut report = Value::Null;
        eventually(&format!("`{prompt}` to be {status}"), async || {
            report = self.appliance.ctl_json(&["task", "get", id.unwrap()]).await;
            report["status"] == status || !report["finished_at"].is_null()
        })
        .await;
        assert_eq!(report["status"], status, "{report:#}");
        report
    }
}

/// Returns the task's prompt and the step's name. None for a chat request.
pub fn parse_step(request: &Request) -> Option<(String, String)> {
    let briefing = request.texts("user").into_iter().next()?;
    let get_line = |marker| Some(briefing.rsplit_once(marker)?.1.lines().next()?.to_owned());
    get_line("## TASK\n").zip(get_line("## YOUR STEP: "))
}

/// A step writes `<step>.md` and ends. A chat message such as `file_read {…}` is a tool call, whose
/// result is the reply. Any other message is echoed.
fn build_reply(request: &Request, gate: &Gate) -> Reply {
    let (text, result) = (request.user_text(), request.tool_results().pop());
    match (parse_step(request), result, text.split_once(" {")) {
        (Some((prompt, step)), None, _) => {
            let path = format!("artifacts/out/{step}.md");
            let content = format!("{step} step of the {prompt}");
            Reply::call("file_write", json!({"path": path, "content": content}))
        }
        (Some((prompt, step)), ..) if prompt == RUNNING_TASK && step == "second" => {
            Reply::text("Done.").behind(gate)
        }
        (Some(_), ..) => Reply::text("Done."),
        (None, Some(result), _) => Reply::text(format!("{} gave {}", result.tool, result.content)),
        (None, None, Some((tool, arguments))) => Reply::call(tool, format!("{{{arguments}")),
        _ if text.contains(RUNNING_MESSAGE) => Reply::text(format!("echo: {text}")).behind(gate),
        _ => Reply::text(format!("echo: {text}")),
    }
}
