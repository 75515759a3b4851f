//! The tree: its types, its schema and the one loader. Starts nothing and reads no secret.

mod applied;
mod budget;
mod change;
mod check;
mod email;
mod files;
mod host_file;
mod intent_judge;
mod kind;
mod load;
mod mcp;
mod media;
mod memory;
mod model_rules;
mod models;
mod permissions;
mod project;
mod references;
mod retention;
mod sandbox;
mod secret;
mod settings;
mod slack;
mod superseded;
mod swarm;
mod swarm_file;
mod tree;
mod url_secrets;
mod widening;

pub use applied::Applied;
pub use budget::*;
pub use change::{Change, ChangeKind, changes};
pub use check::is_id;
pub use email::{Email, MailTls};
pub use files::{Files, TreePaths, read_text};
pub use intent_judge::*;
pub use kind::FileKind;
pub use load::{Loaded, Trust, load, load_stored, validate_workflows};
pub use mcp::*;
pub use media::*;
pub use memory::MemorySettings;
pub use models::*;
pub use permissions::*;
pub use project::*;
pub use retention::{ProjectRetention, RetentionPolicy, RetentionSettings};
pub use sandbox::*;
pub use secret::*;
pub use settings::*;
pub use slack::Slack;
pub use superseded::GRACE_PERIOD;
pub use swarm::*;
pub use tree::*;

/// For the names of providers, roles and schedules.
const ID_PATTERN: &str = r"^[a-z0-9][a-z0-9_-]{0,63}$";
