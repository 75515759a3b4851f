//! `audit` and `approval`: the tool calls that were made, and those that wait for a person.

use std::process::ExitCode;

use anyhow::Result;

use super::{
    client::Client,
    output::{Output, glimpse},
};
use crate::{
    api::{approvals::Remark, tasks::InProject},
    store::{AuditEntry, AuditFilter, CallOutcome, Page, PageRequest},
};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    project: InProject,
    #[command(flatten)]
    filter: AuditFilter,
    #[command(flatten)]
    page: PageRequest,
}

#[derive(clap::Subcommand)]
pub(super) enum ApprovalCommand {
    /// List the calls that wait for a person, with their arguments
    List {
        #[command(flatten)]
        project: InProject,
        #[command(flatten)]
        page: PageRequest,
    },
    /// Let a call run
    Approve(Answer),
    /// Refuse a call
    Reject(Answer),
}

#[derive(clap::Args)]
pub(super) struct Answer {
    /// The request's id, as `approval list` shows it
    id: String,
    #[command(flatten)]
    remark: Remark,
}

async fn fetch(args: &Args, client: &Client) -> Result<Page<AuditEntry>> {
    client
        .get(&["audit"])
        .query(&args.project)
        .query(&args.filter)
        .query(&args.page)
        .answer()
        .await
}

pub(super) async fn audit(args: Args, client: &Client, out: Output) -> Result<ExitCode> {
    let header = [
        "TIME",
        "AGENT",
        "IN",
        "TOOL",
        "RISK",
        "OUTCOME",
        "GUARD",
        "ARGUMENTS",
    ];
    out.page(&fetch(&args, client).await?, header, |entry| {
        let risk = entry.verdict.risk;
        [
            entry.started_at.to_string(),
            format!("{}/{}", entry.project, entry.role),
            place(entry),
            glimpse(&entry.tool),
            (entry.second_opinion.as_ref()).map_or(risk.to_string(), |second| {
                format!("{risk} (model: {})", second.risk)
            }),
            entry.outcome.to_string(),
            entry.findings.clone().unwrap_or_default().to_string(),
            glimpse(&entry.arguments),
        ]
    })
}

pub(super) async fn approval(
    command: ApprovalCommand,
    client: &Client,
    out: Output,
) -> Result<ExitCode> {
    let (verb, Answer { id, remark }) = match command {
        ApprovalCommand::Approve(answer) => ("approve", answer),
        ApprovalCommand::Reject(answer) => ("reject", answer),
        ApprovalCommand::List { project, page } => {
            let filter = AuditFilter {
                outcome: Some(CallOutcome::Awaiting),
                ..AuditFilter::default()
            };
            let args = Args {
                project,
                filter,
                page,
            };
            let header = [
                "ID",
                "PROJECT",
                "IN",
                "EXPIRES",
                "RISK",
                "TOOL",
                "ARGUMENTS",
            ];
            return out.page(&fetch(&args, client).await?, header, waiting_row);
        }
    };
    let call: AuditEntry = client
        .post(&["approvals", &id, verb])
        .query(&remark)
        .answer()
        .await?;
    out.report(&call, |call| {
        format!("The call of {} was {}.", call.tool, call.outcome)
    })
}

fn waiting_row(call: &AuditEntry) -> [String; 7] {
    let expires = call.expires_at.map(|time| time.to_string());
    [
        call.approval_id.clone().unwrap_or_default(),
        call.project.clone(),
        place(call),
        expires.unwrap_or_default(),
        call.verdict.risk.to_string(),
        call.tool.clone(),
        call.arguments.clone(),
    ]
}

fn place(entry: &AuditEntry) -> String {
    (entry.task_id.clone().or(entry.conversation_id.clone())).unwrap_or_default()
}
