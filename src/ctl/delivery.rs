//! `delivery`: messages and files that could not be sent.

use std::process::ExitCode;

use anyhow::Result;

use super::{
    client::Client,
    output::{Output, glimpse},
};
use crate::store::{Content, FailedDelivery, Page, PageRequest};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List the deliveries that were given up
    List(PageRequest),
    /// Queue one again
    Retry {
        /// The delivery's id
        id: i64,
    },
    /// Drop one for good, with its file
    Discard {
        /// The delivery's id
        id: i64,
    },
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<ExitCode> {
    let (request, outcome) = match command {
        Command::List(page) => {
            let page: Page<FailedDelivery> = client
                .get(&["failed-deliveries"])
                .query(&page)
                .answer()
                .await?;
            return out.page(&page, ["ID", "QUEUED", "TO", "CONTENT", "ERROR"], row);
        }
        Command::Retry { id } => (
            client.post(&["failed-deliveries", &id.to_string(), "retry"]),
            "is queued again",
        ),
        Command::Discard { id } => (
            client.delete(&["failed-deliveries", &id.to_string()]),
            "is discarded",
        ),
    };
    let delivery: FailedDelivery = request.answer().await?;
    out.report(&delivery, |delivery| {
        format!("The delivery {} {outcome}.", delivery.id)
    })
}

fn row(failed: &FailedDelivery) -> [String; 5] {
    [
        failed.id.to_string(),
        failed.created_at.to_string(),
        format!("{}/{} {}", failed.channel, failed.project, failed.address),
        match &failed.content {
            Content::File { name, .. } => name.clone(),
            text => glimpse(&text.markdown().unwrap_or_default()),
        },
        failed.error.clone(),
    ]
}
