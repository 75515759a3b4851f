//! `memory`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::{
    client::Client,
    output::{Output, glimpse},
};
use crate::{
    api::memory::{DocumentPage, Note, SearchRequest},
    memory::Found,
    store::{Document, Page, PageRequest},
};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Find passages
    Search {
        /// The project
        #[arg(short, long)]
        project: String,
        #[command(flatten)]
        request: SearchRequest,
    },
    /// Save a note
    Save {
        /// The project
        #[arg(short, long)]
        project: String,
        /// The note's text
        content: String,
    },
    /// List documents and notes, newest first
    List {
        /// The project
        #[arg(short, long)]
        project: String,
        #[command(flatten)]
        page: PageRequest,
    },
    /// Print a document's text
    Read {
        #[command(flatten)]
        which: Which,
        /// Only this page
        #[arg(long)]
        page: Option<i64>,
    },
    /// Delete a document or note from memory; the file that it came from stays an artifact
    Forget(Which),
    /// Build the full-text index again, for every project
    Reindex,
}

#[derive(clap::Args)]
pub(super) struct Which {
    /// The project
    #[arg(short, long)]
    project: String,
    /// The document's id
    document: String,
}

impl Which {
    fn path(&self) -> [&str; 5] {
        [
            "projects",
            &self.project,
            "memory",
            "documents",
            &self.document,
        ]
    }
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<ExitCode> {
    match command {
        Command::Search { project, request } => {
            let search = client.get(&["projects", &project, "memory", "search"]);
            out.report(&search.query(&request).answer().await?, found_text)
        }
        Command::Save { project, content } => {
            let note: Document = client
                .post(&["projects", &project, "memory", "documents"])
                .json(&Note { content })
                .answer()
                .await?;
            out.report(&note, |note| note.id.clone())
        }
        Command::List { project, page } => {
            let page: Page<Document> = client
                .get(&["projects", &project, "memory", "documents"])
                .query(&page)
                .answer()
                .await?;
            out.page(&page, ["ID", "KIND", "PAGES", "ADDED", "NAME"], row)
        }
        Command::Read { which, page } => {
            let document: Document = client.get(&which.path()).answer().await?;
            let mut pages: Vec<DocumentPage> = Vec::new();
            for number in page.map_or(1..=document.page_count, |only| only..=only) {
                let number = number.to_string();
                let path = [&which.path()[..], &["pages", &number]].concat();
                pages.push(client.get(&path).answer().await?);
            }
            out.report(&pages, |pages| {
                pages
                    .iter()
                    .map(|page| format!("[page {}]\n{}\n\n", page.page, page.text))
                    .collect()
            })
        }
        Command::Forget(which) => {
            let document: Document = client.delete(&which.path()).answer().await?;
            out.report(&document, |document| format!("Forgot {}.", document.name))
        }
        Command::Reindex => {
            client.post(&["memory", "reindex"]).send().await?;
            out.report(&json!({ "reindexed": true }), |_| {
                "The full-text index is rebuilt.".into()
            })
        }
    }
}

fn row(document: &Document) -> [String; 5] {
    [
        document.id.clone(),
        document.kind.to_string(),
        document.page_count.to_string(),
        document.created_at.to_string(),
        glimpse(&document.name),
    ]
}

fn found_text(found: &Found) -> String {
    let passages = found.results.iter().map(|passage| {
        format!(
            "{}, page {} ({})\n    {}",
            passage.source,
            passage.page,
            passage.document_id,
            passage.text.replace('\n', "\n    ")
        )
    });
    let nothing = found
        .results
        .is_empty()
        .then(|| "Nothing was found.".into());
    found
        .notice
        .iter()
        .cloned()
        .chain(passages)
        .chain(nothing)
        .collect::<Vec<_>>()
        .join("\n\n")
}
