//! `config` and `workflow`, where they need to know what is live.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, anyhow};
use serde_json::json;

use super::{
    client::{Client, Target},
    offline,
    output::{Output, exit},
    status::config_text,
};
use crate::{
    config::{self, Change, Files, Tree, Trust},
    reconcile::{Status, Verdict},
    store::{GenerationRecord, Page, PageRequest},
    syntax::Diagnostic,
};

const MOST_CHANGES_SHOWN: usize = 20;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    #[command(flatten)]
    Offline(offline::config::Command),
    /// Show what would change if a tree went live
    Plan {
        /// The tree's root
        dir: PathBuf,
        /// Compare with the tree in this folder, and not with the daemon's
        #[arg(long, value_name = "DIR")]
        against: Option<PathBuf>,
    },
    /// Read the source now, and check every resource
    Reload,
    /// List generations, newest first
    History(PageRequest),
    /// Return to an earlier generation, until the source next changes
    Rollback {
        /// The generation's number
        number: u32,
    },
}

#[derive(clap::Args)]
pub(super) struct WorkflowArgs {
    /// Take the workflows from this tree, and not from the daemon
    #[arg(long, global = true, env = "VORNIK_CONFIG", value_name = "DIR")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: offline::workflow::Command,
}

pub(super) async fn run(command: Command, target: &Target, out: Output) -> Result<ExitCode> {
    match command {
        Command::Offline(command) => offline::config::run(command, out),
        Command::Plan { dir, against } => plan(&dir, against.as_deref(), target, out).await,
        Command::Reload => {
            let client = target.connect()?;
            let status: Status = client.post(&["config", "reload"]).answer().await?;
            out.print_value(&status, |status| config_text(&status.config))?;
            Ok(exit(!matches!(
                status.verdict(None),
                Some(Verdict::Refused | Verdict::SourceUnavailable)
            )))
        }
        Command::History(page) => {
            let client = target.connect()?;
            let page: Page<GenerationRecord> = client
                .get(&["config", "generations"])
                .query(&page)
                .answer()
                .await?;
            out.report(&page, |page| {
                page.items
                    .iter()
                    .map(generation_text)
                    .collect::<Vec<_>>()
                    .join("\n")
            })
        }
        Command::Rollback { number } => {
            let client = target.connect()?;
            let status: Status = client
                .post(&["config", "generations", &number.to_string(), "rollback"])
                .answer()
                .await?;
            out.report(&status, |status| config_text(&status.config))
        }
    }
}

/// With neither a tree nor a daemon to ask, the workflows are the bundled ones.
pub(super) async fn workflow(args: WorkflowArgs, target: &Target, out: Output) -> Result<ExitCode> {
    let has_daemon = target.api_url.is_some()
        || target
            .state
            .as_ref()
            .is_some_and(|state| crate::state_dir::StateDir::new(state).socket().exists());
    let files = match (&args.command, &args.config) {
        (offline::workflow::Command::Validate { .. }, _) => Ok(Files::default()),
        (_, Some(dir)) => Files::read(dir, false),
        _ if has_daemon => Ok(live_files(&target.connect()?).await?),
        _ => Ok(Files::default()),
    };
    offline::workflow::run(args.command, || must_load(files), out)
}

async fn plan(
    dir: &Path,
    against: Option<&Path>,
    target: &Target,
    out: Output,
) -> Result<ExitCode> {
    let proposed =
        match Files::read(dir, false).and_then(|files| config::load(&files, &Trust::Local)) {
            Ok(loaded) => loaded.tree,
            Err(findings) => {
                return offline::report_findings(&dir.display().to_string(), &findings, out);
            }
        };
    let current = must_load(match against {
        Some(dir) => Files::read(dir, false),
        None => Ok(live_files(&target.connect()?).await?),
    })?;
    let changes = config::changes(&current, &proposed);
    let widenings = changes.iter().filter(|change| change.widens).count();
    let shortenings = changes.iter().filter(|it| it.shortens_retention).count();
    let warning = match shortenings {
        0 => String::new(),
        _ => format!(
            "\nRetention gets shorter, a day after this goes live. To count what it would delete: \
             vornikctl retention --dry-run --tree {}",
            dir.display()
        ),
    };
    out.report(
        &json!({ "changes": changes, "widenings": widenings, "shortenings": shortenings }),
        |_| match changes.len() {
            0 => "Nothing would change.".into(),
            count => format!(
                "{}\nChanges: {count}. Widenings of permissions: {widenings}.{warning}",
                lines(&changes, "")
            ),
        },
    )
}

async fn live_files(client: &Client) -> Result<Files> {
    client.get(&["config", "files"]).answer().await
}

pub(super) fn must_load(files: Result<Files, Vec<Diagnostic>>) -> Result<Tree> {
    let loaded = files.and_then(|files| config::load_stored(&files, &Trust::Local));
    loaded
        .map(|loaded| loaded.tree)
        .map_err(|findings| anyhow!("the tree is not valid:\n{}", lines(&findings, "")))
}

fn generation_text(record: &GenerationRecord) -> String {
    let commit = record
        .commit
        .as_ref()
        .map(|commit| format!("  commit {commit:.12}"))
        .unwrap_or_default();
    let rollback = record
        .rollback_of
        .map(|number| format!("  rollback to {number}"))
        .unwrap_or_default();
    let (shown, hidden): (&[Change], _) = record
        .changes
        .split_at(record.changes.len().min(MOST_CHANGES_SHOWN));
    let more = if hidden.is_empty() {
        String::new()
    } else {
        format!("  and {} more, shown by --json\n", hidden.len())
    };
    format!(
        "Generation {}  {}  content {:.12}{commit}{rollback}\n{}{more}",
        record.number,
        record.created_at,
        record.hash,
        lines(shown, "  ")
    )
}

fn lines(items: &[impl std::fmt::Display], indent: &str) -> String {
    items
        .iter()
        .map(|item| format!("{indent}{item}\n"))
        .collect()
}
