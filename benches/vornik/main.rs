//! The benchmark. It drives the real programs, and compares only figures taken in the same run.
//!
//! `checks/bench [--quick] [SCENARIO...]` runs it. `--quick` shrinks each workload, to see that a
//! scenario works; its figures mean nothing. `soak` takes 20 minutes, so it runs only when named.

#[path = "../../tests/it/harness/mod.rs"]
pub mod harness;
pub mod measure;

mod api;
mod chat;
mod cluster;
mod delivery;
mod email;
mod files;
mod gate;
mod guard;
mod memory;
mod models;
mod peer;
mod reconcile;
mod render;
mod saved;
mod shell;
mod soak;
mod tasks;
mod upkeep;
mod wide;

use futures_util::future::LocalBoxFuture;
use measure::Run;

type Scenario = fn(&Run) -> LocalBoxFuture<'_, ()>;

const SCENARIOS: &[(&str, Scenario)] = &[
    ("api", |run| Box::pin(api::run(run))),
    ("chat", |run| Box::pin(chat::run(run))),
    ("cluster", |run| Box::pin(cluster::run(run))),
    ("delivery", |run| Box::pin(delivery::run(run))),
    ("gate", |run| Box::pin(gate::run(run))),
    ("guard", |run| Box::pin(guard::run(run))),
    ("memory", |run| Box::pin(memory::run(run))),
    ("files", |run| Box::pin(files::run(run))),
    ("models", |run| Box::pin(models::run(run))),
    ("email", |run| Box::pin(email::run(run))),
    ("reconcile", |run| Box::pin(reconcile::run(run))),
    ("render", |run| Box::pin(render::run(run))),
    ("saved", |run| Box::pin(saved::run(run))),
    ("shell", |run| Box::pin(shell::run(run))),
    ("soak", |run| Box::pin(soak::run(run))),
    ("tasks", |run| Box::pin(tasks::run(run))),
    ("upkeep", |run| Box::pin(upkeep::run(run))),
    ("wide", |run| Box::pin(wide::run(run))),
];

#[tokio::main]
async fn main() {
    let (flags, names): (Vec<String>, Vec<String>) = std::env::args()
        .skip(1)
        .partition(|arg| arg.starts_with("--"));
    let known: Vec<&str> = SCENARIOS.iter().map(|(name, _)| *name).collect();
    for name in &names {
        assert!(
            known.contains(&name.as_str()),
            "there is no scenario {name}; there are {known:?}"
        );
    }
    let run = Run {
        quick: flags.iter().any(|flag| flag == "--quick"),
    };
    for (name, scenario) in SCENARIOS {
        if (names.is_empty() && *name != "soak") || names.iter().any(|it| it == name) {
            println!("\n== {name}");
            scenario(&run).await;
        }
    }
}
