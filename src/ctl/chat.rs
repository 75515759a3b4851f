//! `chat`: one turn, or a conversation read line by line.

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::Result;
use serde::Serialize;

use super::{
    client::Client,
    output::{Output, exit, note, print, print_json},
};
use crate::{
    api::chat::Said,
    store::{Content, Delivery, new_id},
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The project
    #[arg(short, long)]
    project: String,
    /// Name the conversation, so that a later call can carry it on [default: a new one]
    #[arg(short, long, value_name = "NAME")]
    conversation: Option<String>,
    /// What to say. Without it, each line of standard input is one message
    text: Option<String>,
}

#[derive(Default, Serialize)]
struct Exchange {
    conversation: String,
    replies: Vec<String>,
    files: Vec<PathBuf>,
    /// The agent could not answer.
    failed: bool,
}

pub(super) async fn run(args: Args, client: &Client, out: Output) -> Result<ExitCode> {
    let name = args.conversation.unwrap_or_else(|| new_id("cli"));
    let chat = Chat {
        client,
        out,
        project: &args.project,
        name: &name,
    };
    if let Some(text) = args.text {
        return chat.exchange(text).await.map(exit);
    }
    let mut all_answered = true;
    loop {
        if io::stdin().is_terminal() {
            eprint!("> ");
        }
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            return Ok(exit(all_answered));
        }
        if !line.trim().is_empty() {
            all_answered &= chat.exchange(line.trim_end().into()).await?;
        }
    }
}

struct Chat<'a> {
    client: &'a Client,
    out: Output,
    project: &'a str,
    name: &'a str,
}

impl Chat<'_> {
    fn path<'a>(&'a self, rest: &[&'a str]) -> Vec<&'a str> {
        [&["projects", self.project, "chats", self.name], rest].concat()
    }

    async fn say(&self, text: String) -> Result<()> {
        let said = Said {
            text,
            attachments: Vec::new(),
        };
        let request = self.client.post(&self.path(&["messages"]));
        request.json(&said).send().await.map(drop)
    }

    /// Says something, then takes deliveries until the turn and the tasks it started are over.
    /// Returns whether the agent answered.
    async fn exchange(&self, text: String) -> Result<bool> {
        self.say(text).await?;
        let mut exchange = Exchange {
            conversation: self.name.into(),
            ..Exchange::default()
        };
        let (client, next) = (self.client, self.path(&["next"]));
        while let Some(Delivery { id, content, .. }) = client.get(&next).answer().await? {
            let id = id.to_string();
            let delivery = self.path(&["deliveries", &id]);
            exchange.failed |= matches!(content, Content::Apology { .. });
            let request = match &content {
                Content::Approval { id, .. } => Some(id.clone()),
                _ => None,
            };
            let line = match content {
                Content::File { name, .. } => {
                    let path = client.get(&delivery).save(Path::new("."), &name).await?;
                    format!("Saved {}", exchange.files.push_mut(path).display())
                }
                text => exchange
                    .replies
                    .push_mut(text.markdown().unwrap_or_default())
                    .clone(),
            };
            match (self.out.json, &request) {
                (false, _) => print(line)?,
                (true, Some(_)) => note(line),
                (true, None) => {}
            }
            client.delete(&delivery).send().await?;
            match request {
                Some(id) if io::stdin().is_terminal() => self.say(ask_person(&id)?).await?,
                Some(_) => {
                    note("There is no terminal to answer on: see `vornikctl approval list`.")
                }
                None => {}
            }
        }
        if self.out.json {
            print_json(&exchange)?;
        }
        Ok(!exchange.failed)
    }
}

/// The command that answers a request for approval as the person at the terminal does.
fn ask_person(id: &str) -> Result<String> {
    eprint!("Approve? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let said_yes = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    Ok(format!(
        "/{} {id}",
        if said_yes { "approve" } else { "reject" }
    ))
}
