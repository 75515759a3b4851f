//! `ui`: the way into the console.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::{
    client::Client,
    output::{Output, note},
};
use crate::api::logins::LoginLink;

#[derive(clap::Args)]
pub(super) struct Args {
    /// End every session and unused link, and print none
    #[arg(long)]
    sign_out_all: bool,
}

pub(super) async fn run(args: Args, client: &Client, out: Output) -> Result<ExitCode> {
    if args.sign_out_all {
        client.delete(&["logins"]).send().await?;
        return out.report(&json!({ "signed_out": true }), |_| {
            "Everyone is signed out.".into()
        });
    }
    let link: LoginLink = client.post(&["logins"]).answer().await?;
    note(format_args!(
        "This link signs one browser in, until {}.",
        link.expires_at
    ));
    out.report(&link, |link| link.url.clone())
}
