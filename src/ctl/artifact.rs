//! `artifact`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use serde_json::json;

use super::{
    client::{Client, copy_body},
    output::Output,
    saved,
};
use crate::{
    api::artifacts::ArtifactFilter,
    artifact::SavedFile,
    store::{Artifact, Page, PageRequest},
    syntax::Size,
};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// List a project's stored files, or an agent's saved ones, newest first
    List {
        /// The project
        #[arg(short, long)]
        project: String,
        #[command(flatten)]
        filter: ArtifactFilter,
        #[command(flatten)]
        saved: saved::Listing,
        #[command(flatten)]
        page: PageRequest,
    },
    /// Download a file
    Get {
        #[command(flatten)]
        which: Which,
        /// A file, a folder, or - for standard output [default: the current folder]
        #[arg(short, long, value_name = "PATH")]
        out: Option<PathBuf>,
    },
    /// Delete a file for good
    Delete(Which),
}

#[derive(clap::Args)]
pub(super) struct Which {
    /// The project
    #[arg(short, long)]
    project: String,
    /// The file is one that this agent has saved, by its role's name
    #[arg(long, value_name = "ROLE")]
    agent: Option<String>,
    /// The artifact's id or name
    artifact: String,
}

pub(super) async fn run(command: Command, client: &Client, out: Output) -> Result<ExitCode> {
    match command {
        Command::List {
            project,
            filter,
            saved,
            page,
        } => {
            if let Some(agent) = &saved.agent {
                return saved::list([&project, agent], &saved, page, client, out).await;
            }
            let page: Page<Artifact> = client
                .get(&["projects", &project, "artifacts"])
                .query(&filter)
                .query(&page)
                .answer()
                .await?;
            let header = ["ID", "NAME", "CLASS", "SIZE", "TASK", "CREATED"];
            out.page(&page, header, row)
        }
        Command::Get { which, out: to } => get(which, to.unwrap_or(".".into()), client, out).await,
        Command::Delete(Which {
            project,
            agent: Some(agent),
            artifact,
        }) => {
            let request = client.delete(&saved::content_path(&project, &agent));
            let deleted: SavedFile = request.query(&[("name", artifact)]).answer().await?;
            out.report(&deleted, |deleted| format!("Deleted {}.", deleted.name))
        }
        Command::Delete(Which {
            project, artifact, ..
        }) => {
            let deleted: Artifact = client
                .delete(&["projects", &project, "artifacts", &artifact])
                .answer()
                .await?;
            out.report(&deleted, |deleted| format!("Deleted {}.", deleted.name))
        }
    }
}

fn row(artifact: &Artifact) -> [String; 6] {
    [
        artifact.id.clone(),
        artifact.name.clone(),
        artifact.class.to_string(),
        Size(artifact.size as u64).to_string(),
        artifact.task_id.clone().unwrap_or_default(),
        artifact.created_at.to_string(),
    ]
}

async fn get(
    Which {
        project,
        agent,
        artifact,
    }: Which,
    destination: PathBuf,
    client: &Client,
    out: Output,
) -> Result<ExitCode> {
    let (content, name, about) = match agent {
        Some(agent) => {
            let content = client.get(&saved::content_path(&project, &agent));
            let name = artifact.rsplit('/').next().unwrap_or(&artifact).to_owned();
            (
                content.query(&[("name", &artifact)]),
                name,
                json!({ "name": artifact }),
            )
        }
        None => {
            let found: Artifact = client
                .get(&["projects", &project, "artifacts", &artifact])
                .answer()
                .await?;
            let content = client.get(&["projects", &project, "artifacts", &found.id, "content"]);
            (content, found.name.clone(), json!(found))
        }
    };
    if destination == Path::new("-") {
        copy_body(content.send().await?, std::io::stdout()).await?;
        return Ok(ExitCode::SUCCESS);
    }
    let path = if destination.is_dir() {
        content.save(&destination, &name).await?
    } else {
        // Opened only once there is content, so that a wrong name empties nothing.
        let response = content.send().await?;
        let file = std::fs::File::create(&destination)
            .with_context(|| format!("cannot write {}", destination.display()))?;
        copy_body(response, file).await.map(|()| destination)?
    };
    out.report(&json!({ "artifact": about, "path": path }), |_| {
        path.display().to_string()
    })
}
