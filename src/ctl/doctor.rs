//! `doctor`: asks the daemon to examine itself, or examines what it can without it.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::Result;

use super::{
    client::{Rejected, Target},
    output::{Output, exit},
};
use crate::{
    doctor::{self, Finding, Outcome, Report},
    state_dir::StateDir,
    store::DatabaseOptions,
};

/// A daemon that is silent for this long counts as down.
const TIME_TO_ANSWER: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The tree to examine if the daemon is down [default: the last one that was live]
    #[arg(long, env = "VORNIK_CONFIG", value_name = "DIR")]
    config: Option<PathBuf>,
    #[command(flatten, next_help_heading = "If the daemon is down")]
    database: DatabaseOptions,
}

pub(super) async fn run(args: Args, target: &Target, out: Output) -> Result<ExitCode> {
    let report = match ask_daemon(target).await? {
        Ok(report) => report,
        Err(daemon) => {
            let state = target.state.as_ref().map(StateDir::new);
            doctor::examine_offline(daemon, state, &args.database, args.config.as_deref()).await?
        }
    };
    out.print_value(&report, text)?;
    Ok(exit(report.healthy))
}

/// The daemon's report, or what is wrong with the daemon.
async fn ask_daemon(target: &Target) -> Result<Result<Report, Finding>> {
    let client = match target.connect() {
        Ok(client) => client,
        Err(error) if target.api_url.is_none() => return Ok(Err(Finding::skipped(error))),
        Err(error) => return Err(error),
    };
    let greeting = client.get(&["status"]).timeout(TIME_TO_ANSWER);
    match greeting.send().await {
        Ok(_) => client.post(&["doctor"]).answer().await.map(Ok),
        Err(error) if error.is::<Rejected>() => Err(error),
        Err(error) => Ok(Err(Finding::failed(
            error,
            "start it, and read its log if it stops; run this as a user who may open its socket",
        ))),
    }
}

fn text(report: &Report) -> String {
    const INDENT: &str = "\n         ";
    let mut text = String::new();
    for check in &report.checks {
        let Finding {
            outcome,
            message,
            fix,
        } = &check.finding;
        let message = message.replace('\n', INDENT);
        let fix = fix.as_ref().map(|fix| format!("{INDENT}fix: {fix}"));
        let fix = fix.unwrap_or_default();
        text += &format!("{outcome:<8} {}: {message}{fix}\n", check.name);
    }
    let outcomes = [
        Outcome::Ok,
        Outcome::Warning,
        Outcome::Failed,
        Outcome::Skipped,
    ];
    let counts = outcomes.map(|outcome| {
        let checks = report.checks.iter();
        let count = checks.filter(|it| it.finding.outcome == outcome).count();
        format!("{count} {outcome}")
    });
    format!("{text}\n{}.", counts.join(", "))
}
