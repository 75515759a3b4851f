//! A daemon whose project `a` holds one of everything, beside an empty project `b`.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Listener, key};
use crate::harness::*;

/// In everything that `a` holds.
pub const PRIVATE: &str = "marmalade";
pub const PAGE: &str = "<script>alert('marmalade')</script>";
const SAVED: &str = "kept.txt";

pub struct Stocked {
    pub appliance: Appliance,
    pub url: String,
    pub admin: String,
    pub document: Value,
    /// Completed, with the outputs `page.html` and `long.txt`.
    pub task: String,
    pub output: String,
    /// Waits for the approval.
    pub waiting_task: String,
    pub upload: String,
    approval: String,
    note: String,
    spare_key: String,
    delivery: String,
    /// Building one for each request would take most of a test's time.
    client: reqwest::Client,
    _model: FakeModel,
}

/// Longer than one piece of the companion's `result`, which ends within a character.
pub fn long_text() -> String {
    "€".repeat(100_000)
}

fn script(request: &Request) -> Reply {
    let write = |name: &str, content: &str| {
        let path = format!("artifacts/out/{name}");
        Reply::call("file_write", json!({"path": path, "content": content}))
    };
    let (said, results) = (request.user_text(), request.tool_results());
    match results.len() {
        0 if said.contains("Publish") => write("page.html", PAGE),
        1 if said.contains("Publish") => write("long.txt", &long_text()),
        0 if said.contains("Hoard") => Reply::call(
            "save_artifact",
            json!({"filename": SAVED, "content": PRIVATE}),
        ),
        0 if said.contains("Ask first") => Reply::call("current_time", json!({})),
        0 if said.contains("Copy") => {
            Reply::call("file_read", json!({"path": "artifacts/in/n.txt"}))
        }
        1 if said.contains("Copy") => write("copy.txt", &results[0].content),
        _ => Reply::text(format!("Done with {PRIVATE}.")),
    }
}

pub fn text(value: &Value) -> String {
    (value.as_str().map(str::to_owned)).unwrap_or_else(|| panic!("{value} is not text"))
}

impl Stocked {
    pub async fn start() -> Self {
        let model = FakeModel::start(script);
        let mut appliance = Appliance::new(&model);
        let schedule = json!({"name": "yearly", "cron": "0 0 29 2 *", "prompt": PRIVATE});
        let permissions = json!({"requireApproval": ["current_time"]});
        appliance.project(
            "a",
            json!({"schedules": [schedule], "permissions": permissions}),
        );
        appliance.project("b", "{}");
        appliance.start().await;
        let mut stocked = Self {
            url: Listener::of(&appliance).await.0,
            admin: key(&appliance, &["--access", "admin"]).await,
            spare_key: text(&appliance.ctl_json(&["key", "create", PRIVATE]).await["id"]),
            document: Value::Null,
            task: String::new(),
            output: String::new(),
            waiting_task: String::new(),
            upload: String::new(),
            approval: String::new(),
            note: String::new(),
            delivery: String::new(),
            appliance,
            client: http_client(),
            _model: model,
        };
        stocked.stock().await;
        stocked
    }

    async fn stock(&mut self) {
        self.document = self.get("/openapi.json").await;
        self.task = self.submit("a", &format!("Publish {PRIVATE}")).await;
        self.appliance
            .ctl(&["task", "tail", &self.task])
            .await
            .success();
        let report = self.get(&format!("/tasks/{}", self.task)).await;
        let mut outputs = report["outputs"].as_array().unwrap().iter();
        self.output = text(
            &outputs
                .find(|it| it["original_name"] == "page.html")
                .unwrap()["id"],
        );

        self.waiting_task = self
            .submit("a", &format!("Ask first about {PRIVATE}"))
            .await;
        let mut waiting = Value::Null;
        eventually("a request for approval", async || {
            waiting = self.get("/audit?outcome=awaiting").await["items"][0].clone();
            !waiting.is_null()
        })
        .await;
        self.approval = text(&waiting["approval_id"]);

        let note = json!({"content": PRIVATE});
        self.note = text(&self.post("/projects/a/memory/documents", note).await["id"]);
        let upload = "/api/v1/projects/a/artifacts?name=in.bin";
        let upload = self
            .request(&self.admin, Method::POST, upload)
            .body(PRIVATE);
        self.upload = text(&succeed(upload).await["id"]);
        let message = json!({"text": format!("Hoard {PRIVATE}")});
        self.post("/projects/a/chats/talk/messages", message).await;
        self.delivery = self.get("/projects/a/chats/talk/next").await["id"].to_string();
    }

    pub async fn submit(&self, project: &str, prompt: &str) -> String {
        let task = json!({"context": {"prompt": prompt}});
        text(&self.post(&format!("/projects/{project}/tasks"), task).await["task_id"])
    }

    pub fn request(&self, key: &str, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        match key {
            "" => request,
            key => request.bearer_auth(key),
        }
    }

    pub async fn get(&self, path: &str) -> Value {
        succeed(self.request(&self.admin, Method::GET, &format!("/api/v1{path}"))).await
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let request = self.request(&self.admin, Method::POST, &format!("/api/v1{path}"));
        succeed(request.json(&body)).await
    }

    /// Something real for a parameter of a route.
    pub fn real(&self, path: &str, parameter: &str) -> Option<String> {
        if parameter == "name" && path.ends_with("/artifacts/content") {
            return Some(SAVED.into());
        }
        let before = path.split_once(&format!("/{{{parameter}}}"))?.0;
        let value = match before.rsplit('/').next()? {
            "projects" | "slack" => "a",
            "tasks" if path.ends_with("/{id}") => &self.task,
            "tasks" => &self.waiting_task,
            "artifacts" => &self.output,
            "approvals" => &self.approval,
            "documents" => &self.note,
            "keys" => &self.spare_key,
            "deliveries" | "failed-deliveries" => &self.delivery,
            "chats" => "talk",
            "schedules" => "yearly",
            "agents" => "lead",
            "workflows" => "quick-task",
            "generations" | "pages" => "1",
            _ => return None,
        };
        Some(value.into())
    }
}

async fn succeed(request: RequestBuilder) -> Value {
    let response = within("an answer", request.send()).await.unwrap();
    let (status, body) = (response.status(), response.text().await.unwrap());
    assert!(status.is_success(), "{status}: {body}");
    body.parse().unwrap_or_default()
}
