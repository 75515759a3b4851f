//! Workflow files: their shape, parsing and checks. Does no I/O and runs nothing.

mod bundled;
mod check;
mod condition;
mod front_matter;
mod gates;
mod graph;
mod mermaid;
mod metadata;
mod parse;
mod paths;

pub use bundled::bundled;
pub use condition::Condition;
pub use graph::*;
pub use parse::{parse, read, schema};
pub use paths::is_scratch;
