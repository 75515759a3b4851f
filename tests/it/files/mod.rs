//! Files going in, and voice: the real tools in the real image, on files that those tools make.

mod documents;
mod media;
mod staging;
mod voice;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{
    harness::{Appliance, FakeModel, Reply, Request},
    reconcile::drift::podman,
};

/// An appliance with one project, `p`, whose model lists `artifacts/in/` and answers with that.
struct Desk {
    model: FakeModel,
    appliance: Appliance,
}

/// What came of one task.
struct Seen {
    report: Value,
    briefing: String,
    /// The data URLs of the images that the model was sent.
    images: Vec<String>,
}

fn lister(request: &Request) -> Reply {
    match request.tool_results().first() {
        Some(listing) => Reply::text(format!("Staged: {}", listing.content)),
        None => Reply::call("file_list", json!({"path": "artifacts/in"})),
    }
}

impl Desk {
    async fn start(settings: Value) -> Self {
        Self::start_with(FakeModel::start(lister), settings).await
    }

    async fn start_with(model: FakeModel, settings: Value) -> Self {
        let mut appliance = Appliance::new(&model);
        appliance.use_agent_image();
        appliance.settings("models: {catalog: [{name: fake, vision: true}]}");
        appliance.settings(settings);
        appliance.project("p", "{}");
        appliance.start().await;
        Self { model, appliance }
    }

    async fn make(&self, script: &str) -> String {
        crate::harness::in_image(&self.appliance.work(), script).await
    }

    async fn set(&self, settings: Value) {
        self.appliance.settings(settings);
        self.appliance.reload().await;
    }

    async fn attach(&self, file: &str) -> Seen {
        self.submit(&["-p", "p", "--attach", file]).await
    }

    async fn submit(&self, options: &[&str]) -> Seen {
        let submit = ["task", "submit", "--prompt", "Look.", "--wait"];
        let report = self.appliance.ctl_json(&[&submit, options].concat()).await;
        let (briefing, images) = question(&self.last_request());
        Seen {
            report,
            briefing,
            images,
        }
    }

    fn last_request(&self) -> Arc<Request> {
        self.model.requests().pop().unwrap()
    }

    /// The ids of this daemon's containers for a feature.
    async fn containers(&self, feature: &str) -> Vec<String> {
        let state = format!("label=io.vornik.state={}", self.appliance.state().display());
        let mode = format!("label=io.vornik.mode={feature}");
        let listed = podman(&["ps", "--quiet", "--filter", &state, "--filter", &mode]).await;
        listed.lines().map(String::from).collect()
    }
}

impl Seen {
    #[track_caller]
    fn says(&self, text: &str) -> &Self {
        assert!(self.briefing.contains(text), "{text:?}: {}", self.briefing);
        self
    }

    fn has_staged(&self, name: &str) -> bool {
        self.report["result"].as_str().unwrap().contains(name)
    }

    fn document(&self) -> &str {
        let start = self.briefing.find("doc_").expect(&self.briefing);
        &self.briefing[start..start + 20]
    }

    /// Both the model and whoever submitted the task are told the cause, and the file is staged.
    #[track_caller]
    fn is_refused(&self, name: &str, cause: &str) {
        self.says("It could not be extracted: ").says(cause);
        let problem = self.report["context"]["inputProblems"][0].as_str().unwrap();
        assert!(problem.starts_with(name) && problem.contains(cause));
        assert!(self.has_staged(name), "{}", self.report);
    }
}

/// The text and the images of a request's last user message.
fn question(request: &Request) -> (String, Vec<String>) {
    let mut messages = request.messages().iter();
    let content = &messages.rfind(|it| it["role"] == "user").unwrap()["content"];
    let parts = |pointer| {
        let parts = content.as_array().into_iter().flatten();
        parts.filter_map(move |part| Some(part.pointer(pointer)?.as_str()?.to_owned()))
    };
    let text = content.as_str().map(String::from);
    let text = text.unwrap_or_else(|| parts("/text").collect());
    (text, parts("/image_url/url").collect())
}
