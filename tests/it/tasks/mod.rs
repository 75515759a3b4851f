//! Workflows as they run: steps, the queue, delegation, schedules and crashes.

mod artifacts;
mod bundled;
mod crashes;
mod delegation;
mod earlier_results;
mod grace_period;
mod queue;
mod reminders;
mod roles;
mod schedules;
mod steps;
mod web_fetch;

use serde_json::{Value, json};

use crate::harness::{Appliance, FakeModel, Output, Reply, Request, eventually};

/// An appliance with one project, `p`. Not yet started.
fn appliance(model: &FakeModel, project: &str) -> Appliance {
    let appliance = Appliance::new(model);
    appliance.project("p", project);
    appliance
}

/// What follows `marker` on its line of a step's briefing.
fn briefed(request: &Request, marker: &str) -> String {
    let briefing = &request.texts("user")[0];
    let rest = briefing.rsplit_once(marker).map_or("", |(_, rest)| rest);
    rest.lines().next().unwrap_or_default().into()
}

fn step(request: &Request) -> String {
    briefed(request, "## YOUR STEP: ")
}

fn prompt(request: &Request) -> String {
    briefed(request, "## TASK\n")
}

/// The step of each request that began an attempt.
fn steps_begun(model: &FakeModel) -> Vec<String> {
    let requests = model.requests();
    let first = requests.iter().filter(|r| r.texts("assistant").is_empty());
    first.map(|request| step(request)).collect()
}

/// Makes the calls one after another, then answers.
fn act(request: &Request, calls: &[(&str, Value)], answer: &str) -> Reply {
    match calls.get(request.tool_results().len()) {
        Some((tool, arguments)) => Reply::call(tool, arguments),
        None => Reply::text(answer),
    }
}

fn write_out(name: &str, content: &str) -> (&'static str, Value) {
    let path = format!("artifacts/out/{name}");
    ("file_write", json!({"path": path, "content": content}))
}

fn delegate(workflow: &str, prompt: &str) -> (&'static str, Value) {
    (
        "delegate",
        json!({"workflow_id": workflow, "prompt": prompt}),
    )
}

/// Takes a message such as `current_time {}` as a call, and answers with the call's result.
fn obey(request: &Request) -> Reply {
    let said = request.user_text();
    match (request.tool_results().pop(), said.split_once(' ')) {
        (Some(result), _) => Reply::text(result.content),
        (None, Some((tool, arguments))) => Reply::call(tool, arguments),
        (None, None) => Reply::text(said),
    }
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
        .into()
}

/// One key of each object in a list.
fn column(list: &Value, key: &str) -> Vec<String> {
    let rows = list
        .as_array()
        .unwrap_or_else(|| panic!("{list} is not a list"));
    rows.iter().map(|row| text(&row[key])).collect()
}

trait Tasks {
    fn workflow(&self, name: &str, keys: &str);
    async fn submit_with(&self, args: &[&str]) -> String;
    async fn submit(&self, workflow: &str, prompt: &str) -> String;
    async fn task(&self, id: &str) -> Value;
    async fn tasks(&self) -> Vec<Value>;
    async fn until(&self, id: &str, status: &str) -> Value;
    async fn run_to(&self, status: &str, workflow: &str, prompt: &str) -> Value;
    async fn outputs(&self, report: &Value) -> Vec<(String, String)>;
    async fn call(&self, tool: &str, arguments: Value) -> Output;
    async fn schedules(&self) -> Vec<Value>;
    async fn edit_database(&self, statement: &'static str);
}

impl Tasks for Appliance {
    fn workflow(&self, name: &str, keys: &str) {
        let about = "description: A test.\nversion: 1.0\nauthor: Tests\nlicense: MIT";
        let file = format!("---\nname: {name}\n{about}\n{keys}\n---\n");
        self.write(&format!("workflows/{name}.md"), file);
    }

    async fn submit_with(&self, args: &[&str]) -> String {
        text(&self.ctl_json(&[&["task", "submit"], args].concat()).await["task_id"])
    }

    async fn submit(&self, workflow: &str, prompt: &str) -> String {
        self.submit_with(&["-p", "p", "--workflow", workflow, "--prompt", prompt])
            .await
    }

    async fn task(&self, id: &str) -> Value {
        self.ctl_json(&["task", "get", id]).await
    }

    /// Newest first.
    async fn tasks(&self) -> Vec<Value> {
        let page = self.ctl_json(&["task", "list", "--limit", "1000"]).await;
        page["items"].as_array().unwrap().clone()
    }

    async fn until(&self, id: &str, status: &str) -> Value {
        let mut report = Value::Null;
        eventually(status, async || {
            report = self.task(id).await;
            report["status"] == status || !report["finished_at"].is_null()
        })
        .await;
        assert_eq!(report["status"], status, "{report:#}");
        report
    }

    async fn run_to(&self, status: &str, workflow: &str, prompt: &str) -> Value {
        self.until(&self.submit(workflow, prompt).await, status)
            .await
    }

    /// Each output's original name and content, by name.
    async fn outputs(&self, report: &Value) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for file in report["outputs"].as_array().unwrap() {
            let get = ["artifact", "get", "-p", "p", &text(&file["id"]), "-o", "-"];
            files.push((
                text(&file["original_name"]),
                self.ctl(&get).await.success().stdout,
            ));
        }
        files.sort();
        files
    }

    /// Has a model that [`obey`]s make one call, in a new chat.
    async fn call(&self, tool: &str, arguments: Value) -> Output {
        self.ctl(&["chat", "-p", "p", &format!("{tool} {arguments}")])
            .await
            .success()
    }

    async fn schedules(&self) -> Vec<Value> {
        let page = self.ctl_json(&["schedule", "list"]).await;
        page["items"].as_array().unwrap().clone()
    }

    /// Moving the stored times, while the daemon is stopped, stands in for moving the clock.
    async fn edit_database(&self, statement: &'static str) {
        assert_ne!(self.execute(statement).await, 0);
    }
}

fn files<const N: usize>(files: [(&str, &str); N]) -> Vec<(String, String)> {
    files
        .map(|(name, content)| (name.into(), content.into()))
        .into()
}
