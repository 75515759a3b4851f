//! The one integration-test binary. It drives the real programs.

pub mod harness;

mod api;
mod bounds;
mod bucket;
mod channels;
mod cluster;
mod config;
mod console;
mod containers;
mod controls;
mod databases;
mod doctor;
mod documents;
mod email;
mod fakes;
mod files;
mod fuzz;
mod gitops;
mod main_job;
mod manual;
mod mcp;
mod memory;
mod mishaps;
mod models;
mod promises;
mod reconcile;
mod rootless;
mod saved;
mod state_path;
mod systemd;
mod tasks;
mod tools;
mod upgrade;
mod upkeep;
mod url_secrets;
mod workflow_files;
