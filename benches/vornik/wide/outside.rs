//! The servers that the project `outward` reaches: a web site, MCP tools, mail and Telegram.

use axum::{Router, response::Html, routing::get};
use serde_json::json;

use crate::harness::{Appliance, Catalogue, FakeBot, FakeTelegram, Loopback, MailServers};

pub const READER: &str = "pat@people.test";
pub const PERSON: i64 = 7;

pub struct Outside {
    /// Its page has 4 MB at ten times the usual size.
    pub site: Loopback,
    pub bot: FakeBot,
    _servers: (Catalogue, MailServers, FakeTelegram),
}

impl Outside {
    pub async fn connect(appliance: &mut Appliance, turns: usize) -> Self {
        let paragraph =
            "<p>The <b>northern warehouse</b> passed <a href='/audit'>its audit</a>.</p>\n";
        let page = Html(paragraph.repeat(50 * turns));
        let site = Loopback::serve(Router::new().route("/", get(page)));
        let catalogue = Catalogue::start();
        catalogue.fill(turns.max(30));
        let allowed = ["web_fetch", "send_email", "delegate", "mcp__*"];
        appliance.project(
            "outward",
            json!({
                "permissions": {"allowedTools": allowed},
                "mcp": {"servers": [{"name": "crm", "url": catalogue.url()}]},
                "web_fetch": {"allow_private_addresses": true},
                "chat": {"messages_per_minute": 0},
            }),
        );
        let (mail, telegram) = (MailServers::start().await, FakeTelegram::start());
        mail.connect(appliance, "outward", &[READER]);
        let bot = telegram.add_bot("outward_bot");
        appliance.connect("outward", &bot, &[PERSON]);
        Self {
            site,
            bot,
            _servers: (catalogue, mail, telegram),
        }
    }
}
