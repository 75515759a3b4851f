//! How many messages of one sender are answered in a minute.

use std::{collections::HashMap, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;

use crate::store::{Channel, Conversation, Store, Time};

const WINDOW: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Rates(Mutex<HashMap<(String, Channel, String), Window>>);

struct Window {
    opened: Time,
    /// The inbox items that were counted, up to the first over the limit.
    item_ids: Vec<i64>,
}

pub(super) enum Pace {
    Within,
    /// The first message over the limit, and how long the others will be refused for.
    JustOver(Duration),
    Over,
}

impl Rates {
    /// Goes by `sent_at`, so that a backlog is not mistaken for a flood. An item counts once,
    /// however often it is retried.
    pub(super) async fn count(
        &self,
        store: &Store,
        conversation: &Conversation,
        sender: &str,
        item_id: i64,
        sent_at: Time,
        limit: u32,
    ) -> Result<Pace> {
        if limit == 0 || conversation.channel == Channel::Api {
            return Ok(Pace::Within);
        }
        let capacity = limit as usize + 1;
        let shared = store.count_message(conversation, sender, item_id, sent_at, WINDOW, capacity);
        let (opened, position) = (shared.await?)
            .unwrap_or_else(|| self.count_here(conversation, sender, item_id, sent_at, capacity));
        Ok(match position - i64::from(limit) {
            ..=0 => Pace::Within,
            1 => Pace::JustOver((opened + WINDOW).remaining()),
            _ => Pace::Over,
        })
    }

    /// [`Store::count_message`] for a single node.
    fn count_here(
        &self,
        conversation: &Conversation,
        sender: &str,
        item_id: i64,
        sent_at: Time,
        capacity: usize,
    ) -> (Time, i64) {
        let open_window = || Window {
            opened: sent_at,
            item_ids: Vec::new(),
        };
        let mut windows = self.0.lock();
        let key = (
            conversation.project.clone(),
            conversation.channel,
            sender.to_owned(),
        );
        let window = windows.entry(key).or_insert_with(open_window);
        if sent_at.distance_to(window.opened) >= WINDOW {
            *window = open_window();
        }
        if !window.item_ids.contains(&item_id) && window.item_ids.len() < capacity {
            window.item_ids.push(item_id);
        }
        let index = window.item_ids.iter().position(|id| *id == item_id);
        (window.opened, index.unwrap_or(capacity) as i64 + 1)
    }
}
