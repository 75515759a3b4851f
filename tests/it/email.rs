//! Email, against real SMTP and IMAP servers with TLS.

mod connections;
mod reading;
mod senders;
mod sending;
mod settings;

use serde_json::Value;

use crate::harness::{Appliance, FakeModel, MailServers, Reply, eventually};

const PAT: &str = "pat@people.test";
const SAM: &str = "sam@people.test";

/// A project `assistant` that admits Pat and Sam.
struct Office {
    appliance: Appliance,
    model: FakeModel,
    mail: MailServers,
}

impl Office {
    async fn new(model: FakeModel) -> Self {
        let mail = MailServers::start().await;
        let mut appliance = Appliance::new(&model);
        mail.connect(&mut appliance, "assistant", &[PAT, "Sam@People.test"]);
        Self {
            appliance,
            model,
            mail,
        }
    }

    async fn open(model: FakeModel) -> Self {
        let mut office = Self::new(model).await;
        office.start().await;
        office
    }

    async fn start(&mut self) {
        self.appliance.start().await;
        self.ready().await;
    }

    /// Changes keys of the `email` block while the daemon runs.
    async fn set(&self, email: Value) {
        self.appliance
            .project("assistant", serde_json::json!({"email": email}));
        self.appliance.reload().await;
    }

    async fn resource(&self, name: &str) -> Value {
        self.appliance.ctl(&["status", "--json"]).await.json()["resources"][name].clone()
    }

    async fn ready(&self) {
        let is_ready = async || self.resource("email/assistant").await["condition"] == "Ready";
        eventually("email to be ready", is_ready).await;
    }

    /// Waits until email is not ready, for a reason that includes `words`.
    async fn fails_with(&self, words: &str) {
        eventually(words, async || {
            let email = self.resource("email/assistant").await;
            email["condition"] != "Ready" && email["message"].to_string().contains(words)
        })
        .await;
    }

    async fn logged(&self, words: &str) {
        eventually(words, async || self.appliance.log().contains(words)).await;
    }

    /// The person's latest message in each request to the model.
    fn heard(&self) -> Vec<String> {
        self.model
            .requests()
            .iter()
            .map(|request| request.user_text())
            .collect()
    }
}

/// Makes a call for each line `call TOOL JSON`, then answers with the results; else it echoes.
fn obedient_model() -> FakeModel {
    FakeModel::start(|request| {
        let text = request.user_text();
        if request.messages().last().unwrap()["role"] == "tool" {
            let results = Vec::from_iter(
                request
                    .tool_results()
                    .into_iter()
                    .map(|result| result.content),
            );
            return Reply::text(format!("done: {}", results.join("\n")));
        }
        let mut calls = text
            .lines()
            .filter_map(|line| line.strip_prefix("call ")?.split_once(' '));
        match calls.next() {
            Some((tool, arguments)) => calls
                .fold(Reply::call(tool, arguments), |reply, (tool, arguments)| {
                    reply.and_call(tool, arguments)
                }),
            None => Reply::text(format!("echo: {text}")),
        }
    })
}
