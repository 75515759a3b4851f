//! vornik, a self-hosted agent appliance. `docs/architecture.md` maps these modules.

pub mod agent;
pub mod api;
pub mod artifact;
pub mod backoff;
pub mod channel;
pub mod config;
pub mod conversation;
pub mod ctl;
pub mod daemon;
pub mod doctor;
pub mod media;
pub mod metrics;
pub mod model;
pub mod queue;
pub mod reconcile;
pub mod refusal;
pub mod sandbox;
pub mod schedule;
pub mod state_dir;
pub mod store;
pub mod syntax;
pub mod task;
pub mod tls;
pub mod tool;
pub mod workflow;
pub mod workspace;
