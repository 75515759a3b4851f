//! The commands that need no daemon. None reads a secret.

pub mod config;
mod findings;
pub mod init;
pub mod man_pages;
pub mod workflow;

pub use findings::report_findings;
