//! Telegram and Slack, and the suite that every channel passes.

pub mod conformance;
mod email;
mod endurance;
mod shared;
mod slack;
mod telegram;

use serde_json::Value;

use self::conformance::PROJECT;
use crate::harness::{Appliance, FakeBot, FakeModel, FakeTelegram, eventually};

const PERSON: i64 = 42;

/// A daemon with a Telegram bot that admits [`PERSON`]. It has not started.
fn with_bot(model: &FakeModel) -> (FakeTelegram, FakeBot, Appliance) {
    let telegram = FakeTelegram::start();
    let bot = telegram.add_bot("assistant_bot");
    let appliance = Appliance::new(model);
    appliance.connect(PROJECT, &bot, &[PERSON]);
    (telegram, bot, appliance)
}

/// Waits for a channel's line in `status` to give this reason, and returns the whole status.
async fn status_once(appliance: &Appliance, channel: &str, reason: &str) -> Value {
    let mut status = Value::Null;
    eventually(reason, async || {
        status = appliance.ctl_json(&["status"]).await;
        status["resources"][format!("{channel}/{PROJECT}")]["reason"] == reason
    })
    .await;
    status
}
