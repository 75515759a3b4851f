//! Work on people's files. All parsing happens in the sandbox, and there is no host fallback.

mod attached;
mod documents;
mod extract;
mod job;
mod kind;
mod pages;
mod render;
mod voice;

pub use attached::{Attached, Attachments};
pub use job::Workshop;
pub use render::{Format, Rendered, render};
