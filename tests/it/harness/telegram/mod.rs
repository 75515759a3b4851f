//! A loopback Telegram Bot API that refuses what the real one refuses.

mod bot;
mod html;
mod methods;
mod polling;
mod server;
mod state;

use std::sync::Arc;

pub use bot::{FakeBot, Offered};
pub use state::{Call, Fault, Sent, Upload};

use super::Loopback;

/// Keep it alive for as long as its bots are in use.
pub struct FakeTelegram {
    server: Loopback,
    bots: server::Bots,
}

impl FakeTelegram {
    pub fn start() -> Self {
        let bots = server::Bots::default();
        Self {
            server: Loopback::serve(server::router(bots.clone())),
            bots,
        }
    }

    pub fn add_bot(&self, username: &str) -> FakeBot {
        let mut bots = self.bots.lock().unwrap();
        let id = 7_000_000_000 + bots.len() as i64;
        let bot = FakeBot {
            id,
            username: username.to_owned(),
            token: format!("{id}:{id:A>35}"),
            api_url: self.server.url(),
            state: Arc::default(),
        };
        bots.insert(bot.token.clone(), bot.clone());
        bot
    }
}
