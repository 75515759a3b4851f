//! Accepted messages and tasks survive outages, storage faults and mistaken trees.

mod attachments;
mod commands;
mod held_messages;
mod model_outages;
mod queueing;
mod storage_faults;

use serde_json::Value;

use crate::harness::{Appliance, FakeBot, FakeModel, FakeTelegram, eventually};

const PERSON: i64 = 42;

/// A daemon, not yet started, whose project `p` has a Telegram bot.
struct ChatFixture {
    appliance: Appliance,
    bot: FakeBot,
    _telegram: FakeTelegram,
}

impl ChatFixture {
    fn new(model: &FakeModel, people: &[i64]) -> Self {
        let telegram = FakeTelegram::start();
        let bot = telegram.add_bot("assistant_bot");
        let appliance = Appliance::new(model);
        appliance.connect("p", &bot, people);
        Self {
            appliance,
            bot,
            _telegram: telegram,
        }
    }

    async fn submit_task(&self, prompt: &str) {
        let arguments = ["task", "submit", "-p", "p", "--prompt", prompt];
        self.appliance.ctl(&arguments).await.success();
    }

    /// Newest first.
    async fn list_task_statuses(&self) -> Vec<String> {
        let page = self.appliance.ctl_json(&["task", "list"]).await;
        let get_status = |task: &Value| task["status"].as_str().unwrap().to_owned();
        page["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(get_status)
            .collect()
    }

    async fn wait_for_task_statuses(&self, expected: &[&str]) {
        let description = format!("task statuses {expected:?}");
        eventually(&description, async || {
            self.list_task_statuses().await == expected
        })
        .await;
    }

    async fn wait_for_log(&self, text: &str, count: usize) {
        eventually(text, async || {
            self.appliance.log().matches(text).count() >= count
        })
        .await;
    }
}
