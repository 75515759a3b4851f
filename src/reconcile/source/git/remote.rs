//! Where the repository is and how to get in, as the flags say.

use std::path::{Component, PathBuf};

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::syntax::Period;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Following git")]
#[group(conflicts_with = "config")]
pub struct GitOptions {
    /// The repository to follow: an HTTPS or SSH address, or a path
    #[arg(long, env = "VORNIK_GIT", hide_env_values = true, value_name = "URL")]
    pub git: Option<String>,
    /// The branch, tag or commit [default: the repository's default branch]
    #[arg(long, value_name = "REF")]
    pub git_ref: Option<String>,
    /// The tree's folder in the repository [default: its root]
    #[arg(long, value_name = "PATH")]
    pub git_path: Option<PathBuf>,
    /// How often to poll
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    pub git_interval: Period,
    /// Holds the access token for an HTTPS address
    #[arg(long, value_name = "FILE")]
    pub git_token_file: Option<PathBuf>,
    /// The private key for an SSH address
    #[arg(long, value_name = "FILE")]
    pub git_ssh_key: Option<PathBuf>,
    /// The only SSH host keys to trust [default: those that the daemon's user trusts]
    #[arg(long, value_name = "FILE")]
    pub git_known_hosts: Option<PathBuf>,
    /// Refuse a commit that is not signed by an SSH key in this file
    #[arg(long, value_name = "FILE")]
    pub git_allowed_signers: Option<PathBuf>,
    /// Holds the secret of the push webhook, which is off without it
    #[arg(long, value_name = "FILE")]
    pub git_webhook_secret_file: Option<PathBuf>,
    /// The folder under which the tree may name secret files
    #[arg(long, value_name = "DIR")]
    pub secrets_dir: Option<PathBuf>,
    /// Let the tree run MCP servers on the host, with the daemon's own rights
    #[arg(long)]
    pub allow_host_commands: bool,
    /// The folder under which the tree may name speech models
    #[arg(long, value_name = "DIR")]
    pub models_dir: Option<PathBuf>,
}

pub(super) struct Remote {
    /// Fit for arguments, logs and status.
    pub(super) address: String,
    /// For an HTTP address, such as `https://example.com`.
    pub(super) origin: Option<String>,
    /// Taken out of an HTTP address, since people put tokens there.
    pub(super) user: Option<String>,
    pub(super) reference: String,
    /// From the repository's root, or empty.
    pub(super) folder: String,
}

impl Remote {
    pub(super) fn new(options: &GitOptions) -> Result<Self> {
        let mut remote = Self {
            address: options.git.clone().context("--git is not given")?,
            origin: None,
            user: None,
            reference: options.git_ref.clone().unwrap_or("HEAD".into()),
            folder: folder(options.git_path.clone().unwrap_or_default())?,
        };
        if remote.address.contains("://") {
            let mut url = Url::parse(&remote.address).context("--git is not a valid URL")?;
            ensure!(
                url.password().is_none(),
                "--git may not hold a password, which every user could see; use --git-token-file"
            );
            if matches!(url.scheme(), "http" | "https") {
                let user = percent_decode_str(url.username()).decode_utf8_lossy();
                remote.user = (!user.is_empty()).then(|| user.into_owned());
                remote.origin = Some(url.origin().ascii_serialization());
                let _ = url.set_username("");
                remote.address = url.into();
            }
        }
        ensure!(
            options.git_token_file.is_none() || remote.origin.is_some(),
            "--git-token-file needs an https:// address; for SSH, use --git-ssh-key"
        );
        ensure!(
            remote.origin.is_none()
                || (options.git_ssh_key.is_none() && options.git_known_hosts.is_none()),
            "--git-ssh-key and --git-known-hosts need an SSH address"
        );
        ensure!(
            !remote.reference.is_empty() && !remote.reference.contains([':', '*', ' ']),
            "--git-ref must be one branch, tag or commit"
        );
        Ok(remote)
    }
}

fn folder(path: PathBuf) -> Result<String> {
    let mut names = Vec::new();
    for part in path.components() {
        ensure!(part != Component::ParentDir, "--git-path may not hold `..`");
        if let Component::Normal(name) = part {
            names.push(name.to_string_lossy());
        }
    }
    Ok(names.join("/"))
}
