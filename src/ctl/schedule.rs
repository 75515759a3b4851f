//! `schedule`.

use std::process::ExitCode;

use anyhow::Result;

use super::{
    client::Client,
    output::{Output, glimpse},
};
use crate::{
    api::tasks::InProject,
    schedule::{Listed, local_time},
    store::{Page, PageRequest, Schedule},
};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
struct Listing {
    #[command(flatten)]
    project: InProject,
    #[command(flatten)]
    page: PageRequest,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List schedules and reminders, the soonest first (the default)
    List(Listing),
    /// Run one now, as well as at its times
    Run(Which),
    /// Cancel one that was set from chat
    Cancel(Which),
}

#[derive(clap::Args)]
struct Which {
    /// The project
    #[arg(short, long)]
    project: String,
    /// The schedule's name or the reminder's id
    id: String,
}

pub(super) async fn run(args: Args, client: &Client, out: Output) -> Result<ExitCode> {
    match args.command.unwrap_or(Command::List(args.listing)) {
        Command::List(Listing { project, page }) => {
            let request = client.get(&["schedules"]).query(&project).query(&page);
            let page: Page<Listed> = request.answer().await?;
            let header = ["ID", "PROJECT", "KIND", "REPEATS", "NEXT", "PROMPT", "NOTE"];
            out.page(&page, header, row)
        }
        Command::Run(Which { project, id }) => {
            let request = client.post(&["projects", &project, "schedules", &id, "run"]);
            out.report(&request.answer().await?, |schedule: &Schedule| {
                (schedule.last_task_id.clone()).unwrap_or_else(|| format!("Sent {id}."))
            })
        }
        Command::Cancel(Which { project, id }) => {
            let request = client.delete(&["projects", &project, "schedules", &id]);
            out.report(&request.answer().await?, |_: &Schedule| {
                format!("Cancelled {id}.")
            })
        }
    }
}

fn row(Listed { schedule, paused }: &Listed) -> [String; 7] {
    let note = match (paused, &schedule.problem) {
        (Some(reason), _) => format!("paused: {reason}"),
        (None, Some(reason)) => format!("last run skipped: {reason}"),
        (None, None) => String::new(),
    };
    [
        schedule.id.clone(),
        schedule.project.clone(),
        schedule.kind.to_string(),
        schedule.cron.clone().unwrap_or_else(|| "once".into()),
        local_time(schedule.next_at, &schedule.timezone),
        glimpse(&schedule.prompt),
        note,
    ]
}
