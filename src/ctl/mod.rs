//! The `vornikctl` program. Whatever needs the daemon goes through its API.

mod admin;
mod artifact;
mod audit;
mod backup;
mod chat;
mod client;
mod config;
mod delivery;
mod doctor;
mod memory;
mod offline;
mod output;
mod relocate;
mod render;
mod retention;
mod saved;
mod schedule;
mod status;
mod task;
mod task_report;
mod task_tail;
mod ui;
mod usage;

use std::{io, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use serde_json::json;

use self::{client::Target, output::Output};
use crate::api::config::WaitRequest;

/// Check, steer and talk to a vornik daemon
#[derive(Parser)]
#[command(name = "vornikctl", version)]
pub struct Cli {
    #[command(flatten)]
    target: Target,
    /// Print JSON instead of text
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Write a small, valid, commented tree
    Init(offline::init::Args),
    /// Check, preview, apply and roll back the tree
    #[command(subcommand)]
    Config(config::Command),
    /// Show what is declared against what is live
    Status,
    /// Block until the tree is live and every resource is ready
    Wait(WaitRequest),
    /// Prove that each part works, and name the fix for each that does not
    Doctor(doctor::Args),
    /// List, show and check workflows
    Workflow(config::WorkflowArgs),
    /// Submit, follow and steer tasks
    #[command(subcommand)]
    Task(task::Command),
    /// List, run and cancel schedules and reminders
    Schedule(schedule::Args),
    /// List, fetch and delete stored files
    #[command(subcommand)]
    Artifact(artifact::Command),
    /// Talk to a project's agent; delivered files land in the current folder
    Chat(chat::Args),
    /// List, retry and discard messages and files that could not be sent
    #[command(subcommand)]
    Delivery(delivery::Command),
    /// Turn a markdown file into documents, without a model
    Render(render::Args),
    /// List tool calls, with their verdicts
    Audit(audit::Args),
    /// List and answer the tool calls that wait for a person
    #[command(subcommand)]
    Approval(audit::ApprovalCommand),
    /// Search and manage a project's memory
    #[command(subcommand)]
    Memory(memory::Command),
    /// Show the tokens and cost of model calls, and how budgets stand
    Usage(crate::api::usage::UsageRequest),
    /// Create, list and revoke API keys
    #[command(subcommand)]
    Key(admin::KeyCommand),
    /// Manage what is stored for projects
    #[command(subcommand)]
    Project(admin::ProjectCommand),
    /// Write all that the running daemon has stored to one file
    Backup(backup::BackupArgs),
    /// Unpack a backup into an empty state folder, with the daemon stopped
    Restore(backup::RestoreArgs),
    /// Copy a stopped install from SQLite and local files to PostgreSQL and a bucket
    Move(relocate::Args),
    /// Delete now what is older than the tree's `retention`, and files that a crash left behind
    Retention(retention::Args),
    /// Print a one-time link that signs a browser in to the console
    Ui(ui::Args),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages of both programs
    #[command(hide = true)]
    ManPages(offline::man_pages::Args),
}

pub fn main() -> ExitCode {
    let Cli {
        target,
        json,
        command,
    } = Cli::parse();
    crate::tls::install();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let outcome = runtime
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(run(command, &target, Output { json })));
    outcome.unwrap_or_else(|error| {
        // The reader of a pipe has seen all that it wanted.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        let message = format!("{error:#}");
        if json {
            let code = error
                .downcast_ref::<client::Rejected>()
                .map_or("failed", |rejected| &rejected.0.error.code);
            let _ = output::print(format_args!(
                "{:#}",
                json!({ "error": { "code": code, "message": message } })
            ));
        }
        output::note(format_args!("error: {message}"));
        ExitCode::FAILURE
    })
}

async fn run(command: Command, target: &Target, out: Output) -> Result<ExitCode> {
    match command {
        Command::Init(args) => offline::init::run(args, out),
        Command::Config(command) => config::run(command, target, out).await,
        Command::Status => status::show(&target.connect()?, out).await,
        Command::Wait(request) => status::wait(request, &target.connect()?, out).await,
        Command::Doctor(args) => doctor::run(args, target, out).await,
        Command::Workflow(args) => config::workflow(args, target, out).await,
        Command::Task(command) => task::run(command, &target.connect()?, out).await,
        Command::Schedule(args) => schedule::run(args, &target.connect()?, out).await,
        Command::Artifact(command) => artifact::run(command, &target.connect()?, out).await,
        Command::Chat(args) => chat::run(args, &target.connect()?, out).await,
        Command::Delivery(command) => delivery::run(command, &target.connect()?, out).await,
        Command::Render(args) => render::run(args, &target.connect()?, out).await,
        Command::Audit(args) => audit::audit(args, &target.connect()?, out).await,
        Command::Approval(command) => audit::approval(command, &target.connect()?, out).await,
        Command::Memory(command) => memory::run(command, &target.connect()?, out).await,
        Command::Usage(request) => usage::show(request, &target.connect()?, out).await,
        Command::Key(command) => admin::key(command, &target.connect()?, out).await,
        Command::Project(command) => admin::project(command, &target.connect()?, out).await,
        Command::Backup(args) => backup::take(args, &target.connect()?, out).await,
        Command::Restore(args) => backup::restore(args, target, out),
        Command::Move(args) => relocate::run(args, target, out).await,
        Command::Retention(args) => retention::run(args, &target.connect()?, out).await,
        Command::Ui(args) => ui::run(args, &target.connect()?, out).await,
        Command::ManPages(args) => offline::man_pages::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "vornikctl", &mut script);
            io::Write::write_all(&mut io::stdout(), &script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
