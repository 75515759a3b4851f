//! `getUpdates`: acknowledgement by offset, long polls, and one poller at a time.

use std::time::Duration;

use serde_json::{Value, json};

use super::{FakeBot, server::Refusal, state::BotState};

const CONFLICT: &str = "Conflict: terminated by other getUpdates request; \
                        make sure that only one bot instance is running";

pub(super) async fn get_updates(bot: &FakeBot, params: &Value) -> Result<Value, Refusal> {
    let limit = params["limit"].as_u64().unwrap_or(100).clamp(1, 100) as usize;
    let timeout = Duration::from_secs(params["timeout"].as_u64().unwrap_or(0));
    let this_poll = bot.state.update(|state| {
        acknowledge(state, params["offset"].as_i64().unwrap_or(0));
        if let Some(kinds) = params["allowed_updates"].as_array() {
            state.allowed_updates.clone_from(kinds);
        }
        state.newest_poll += 1;
        state.newest_poll
    });
    let mut poll = OpenPoll {
        bot,
        answered: false,
    };
    let batch = bot.state.until(|state| {
        if state.newest_poll != this_poll {
            return Some(Err(Refusal::new(409, CONFLICT)));
        }
        let batch = state.updates.iter().take(limit).cloned();
        (!state.updates.is_empty()).then(|| Ok(batch.collect()))
    });
    let answer = tokio::time::timeout(timeout, batch).await;
    poll.answered = true;
    answer.unwrap_or(Ok(json!([])))
}

fn acknowledge(state: &mut BotState, offset: i64) {
    let updates = &mut state.updates;
    if offset < 0 {
        let kept = offset.unsigned_abs() as usize;
        updates.drain(..updates.len().saturating_sub(kept));
    } else {
        updates.retain(|update| update["update_id"].as_i64() >= Some(offset));
    }
}

/// The server drops a handler whose client has left; this counts those.
struct OpenPoll<'a> {
    bot: &'a FakeBot,
    answered: bool,
}

impl Drop for OpenPoll<'_> {
    fn drop(&mut self) {
        if !self.answered {
            self.bot.state.update(|state| state.dropped_polls += 1);
        }
    }
}
