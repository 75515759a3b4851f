//! `key` and `project`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::{
    client::Client,
    output::{Output, note},
};
use crate::{
    api::keys::{CreatedKey, NewKey},
    store::{ApiKey, Page, PageRequest},
};

#[derive(clap::Subcommand)]
pub(super) enum KeyCommand {
    /// Create a key and print it, this once
    Create(NewKey),
    /// List keys
    List(PageRequest),
    /// Make a key useless from the next request on
    Revoke {
        /// The key's id, as `key list` shows it
        id: String,
    },
}

#[derive(clap::Subcommand)]
pub(super) enum ProjectCommand {
    /// Delete for good all that is stored for a project that has left the tree
    Purge {
        /// The project's id
        project: String,
        /// Confirm the deletion
        #[arg(long, required = true)]
        yes: bool,
    },
}

pub(super) async fn key(command: KeyCommand, client: &Client, out: Output) -> Result<ExitCode> {
    match command {
        KeyCommand::Create(new) => {
            let created: CreatedKey = client.post(&["keys"]).json(&new).answer().await?;
            note(format_args!(
                "Created {}. The key cannot be shown again.",
                created.record.id
            ));
            out.report(&created, |created| created.key.clone())
        }
        KeyCommand::List(page) => {
            let keys: Page<ApiKey> = client.get(&["keys"]).query(&page).answer().await?;
            out.page(
                &keys,
                ["ID", "NAME", "ACCESS", "PROJECTS", "CREATED", "REVOKED"],
                key_row,
            )
        }
        KeyCommand::Revoke { id } => {
            let revoked: ApiKey = client.delete(&["keys", &id]).answer().await?;
            out.report(&revoked, |key| {
                format!("Revoked {} ({}).", key.id, key.name)
            })
        }
    }
}

pub(super) async fn project(
    command: ProjectCommand,
    client: &Client,
    out: Output,
) -> Result<ExitCode> {
    let ProjectCommand::Purge { project, .. } = command;
    client
        .delete(&["projects", &project, "data"])
        .send()
        .await?;
    out.report(&json!({ "purged": project }), |_| {
        format!("Deleted all that was stored for {project}.")
    })
}

fn key_row(key: &ApiKey) -> [String; 6] {
    let projects = if key.projects.is_empty() {
        "all".into()
    } else {
        key.projects.join(",")
    };
    let revoked = key
        .revoked_at
        .map(|time| time.to_string())
        .unwrap_or_default();
    [
        key.id.clone(),
        key.name.clone(),
        key.access.to_string(),
        projects,
        key.created_at.to_string(),
        revoked,
    ]
}
