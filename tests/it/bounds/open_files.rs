//! Many chats at once under a low limit on open files.

use std::{collections::HashSet, fs};

use super::start_with_file_limit;
use crate::harness::*;

const EXHAUSTED: &str = "Too many open files";

/// Chats whose model calls stay open until `gate` opens.
struct Burst {
    appliance: Appliance,
    model: FakeModel,
    gate: Gate,
    bot: FakeBot,
    chats: Vec<i64>,
    _telegram: FakeTelegram,
}

impl Burst {
    async fn start(chat_count: i64, soft_limit: u32, hard_limit: u32) -> Self {
        let gate = Gate::default();
        let reply = Reply::text("answered").behind(&gate);
        let model = FakeModel::start(move |_| reply.clone());
        let telegram = FakeTelegram::start();
        let bot = telegram.add_bot("assistant_bot");
        let chats = Vec::from_iter(1..=chat_count);
        let mut appliance = Appliance::new(&model);
        appliance.connect("a", &bot, &chats);
        start_with_file_limit(&mut appliance, soft_limit, hard_limit).await;
        for chat in &chats {
            bot.say(*chat, "hello");
        }
        Self {
            appliance,
            model,
            gate,
            bot,
            chats,
            _telegram: telegram,
        }
    }

    /// Waits for `condition`, and fails as soon as the daemon runs out of file descriptors.
    async fn wait_until(&self, description: &str, condition: impl Fn() -> bool) {
        eventually(description, async || {
            assert!(!self.appliance.log().contains(EXHAUSTED));
            condition()
        })
        .await;
    }

    async fn wait_for_open_model_calls(&self, call_count: usize) {
        for index in 0..call_count {
            let has_arrived = || self.model.requests().len() > index;
            if !has_arrived() {
                self.wait_until("a model call", has_arrived).await;
            }
        }
    }

    async fn answer_every_chat(&self) {
        self.gate.open();
        for chat in &self.chats {
            self.bot.text_containing(*chat, "answered").await;
        }
        assert!(!self.appliance.log().contains(EXHAUSTED));
    }
}

#[tokio::test]
async fn more_chats_than_the_soft_limit_are_answered_at_once() {
    let burst = Burst::start(1200, 1024, 8192).await;
    burst.wait_for_open_model_calls(1200).await;
    burst.answer_every_chat().await;
}

#[tokio::test]
async fn chats_wait_under_a_low_hard_limit() {
    let burst = Burst::start(300, 256, 256).await;
    let is_typing_everywhere = || {
        let calls = burst.bot.calls("sendChatAction");
        let chats = calls.iter().map(|call| call.params["chat_id"].to_string());
        chats.collect::<HashSet<_>>().len() == burst.chats.len()
    };
    burst.wait_until("every turn", is_typing_everywhere).await;
    burst.answer_every_chat().await;
}

#[tokio::test]
async fn a_burst_leaves_few_idle_connections() {
    let burst = Burst::start(150, 4096, 4096).await;
    burst.wait_for_open_model_calls(150).await;
    burst.answer_every_chat().await;
    // Counted at once, since any client's idle connections expire in the end.
    let descriptors = format!("/proc/{}/fd", burst.appliance.pid());
    let descriptor_count = fs::read_dir(descriptors).unwrap().count();
    assert!(descriptor_count < 150, "{descriptor_count}");
}

#[tokio::test]
async fn the_doctor_names_a_low_hard_limit() {
    let mut appliance = Appliance::without_model();
    start_with_file_limit(&mut appliance, 256, 1024).await;
    let report = appliance.ctl(&["doctor"]).await;
    report
        .says("the limit on open files is 1024, so work waits")
        .says("LimitNOFILE");
}
