//! Runs the real programs against loopback stand-ins for Telegram, Slack and a hosted model.
//!
//! ```ignore
//! let model = FakeModel::start(|request| Reply::text(format!("Re: {}", request.user_text())));
//! let telegram = FakeTelegram::start();
//! let bot = telegram.add_bot("assistant_bot");
//! let mut appliance = Appliance::new(&model);
//! appliance.connect("assistant", &bot, &[42]);
//! appliance.start().await;
//! bot.say(42, "hello");
//! bot.text_containing(42, "Re: hello").await;
//! ```

mod appliance;
mod browser;
mod bucket;
mod cluster;
mod conditions;
mod embeddings;
mod loopback;
mod mail;
mod mcp;
mod model;
mod podman;
mod postgres;
mod program;
mod slack;
mod storage;
mod telegram;
mod waiting;
mod workbench;

pub use appliance::{ABSENT_IMAGE, AGENT_IMAGE, Appliance};
pub use browser::Browser;
pub use bucket::Bucket;
pub use cluster::{Cluster, node_of};
pub use embeddings::{FakeEmbeddings, RealEmbeddings};
pub use loopback::{Loopback, http_client};
pub use mail::{BOT, Draft, MailServers, PASSWORD, Received, Trouble};
pub use mcp::{Catalogue, Everything};
pub use model::{FakeModel, Gate, Reply, Request, ToolResult};
pub use postgres::{Database, Postgres, on_postgres, server_program};
pub use program::{Output, pdf_text, run, vornik, vornikctl, wrap};
pub use rustix::process::Signal;
pub use slack::{FakeSlack, Posted};
pub use telegram::{Call, FakeBot, FakeTelegram, Fault, Offered, Sent, Upload};
pub use waiting::{PATIENCE, eventually, within};

/// What each chat gets first, unless its project rewords it.
pub const DISCLOSURE: &str =
    "This assistant is an AI system. Its messages and files are AI-generated.";
pub use workbench::{in_image, piper_voice, whisper_model};
