//! A git repository as the source, through a shallow copy that can be thrown away at any time.

mod program;
mod remote;

use std::{
    path::{self, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use secrecy::ExposeSecret;
use tokio::{fs, task::spawn_blocking};

pub use self::remote::GitOptions;
use self::{
    program::{Git, LONGEST_OUTPUT},
    remote::Remote,
};
use super::{Reading, Snapshot};
use crate::{
    config::{FileKind, Files, SecretRef, Trust},
    syntax::{Diagnostic, Size, mask_url_user},
};

/// How far back `wait --commit` can recognise a commit.
const DEPTH: &str = "100";
const FETCHED: &str = "refs/vornik/source";
const LARGEST_CHECKOUT: Size = Size::mib(256);
const MOST_FILES: usize = 50_000;
/// A remote that is silent for this long is given up until the next poll.
const SILENT_SECONDS: &str = "30";
const TOKEN_HELPER: &str = r#"!f() { test "$1" = get && printf 'password=%s\n' "$TOKEN"; }; f"#;
/// GitHub's apps need this name. Other services take any name beside a token.
const TOKEN_USER: &str = "x-access-token";

type Content = Result<Files, Vec<Diagnostic>>;

pub struct Repository {
    options: GitOptions,
    remote: Remote,
    pub(super) trust: Trust,
    /// The shallow copy, which is bare.
    copy: PathBuf,
    /// The last commit that was checked out, and what it held.
    last: Option<(String, Content)>,
}

impl Repository {
    pub fn new(options: GitOptions, copy: PathBuf) -> Result<Self> {
        let secrets_dir = options.secrets_dir.as_ref().map(path::absolute);
        let models_dir = options.models_dir.as_ref().map(path::absolute);
        Ok(Self {
            remote: Remote::new(&options)?,
            trust: Trust::Git {
                secrets_dir: secrets_dir.transpose()?,
                allow_host_commands: options.allow_host_commands,
                models_dir: models_dir.transpose()?,
            },
            options,
            copy,
            last: None,
        })
    }

    pub(super) fn location(&self) -> String {
        let mut location = self.remote.address.clone();
        if let Some(reference) = &self.options.git_ref {
            location += &format!(", ref {reference}");
        }
        if !self.remote.folder.is_empty() {
            location += &format!(", folder {}", self.remote.folder);
        }
        location
    }

    pub(super) fn interval(&self) -> Duration {
        self.options.git_interval.0
    }

    pub(super) async fn read(&mut self) -> Reading {
        let reading = self.fetch_and_read().await;
        if reading.is_err() {
            // A crash can leave a lock or half an object in it, on which every fetch would fail.
            let _ = fs::remove_dir_all(&self.copy).await;
        }
        reading
    }

    async fn fetch_and_read(&mut self) -> Reading {
        self.fetch().await?;
        let history = self.git(&["rev-list", "-n", DEPTH, FETCHED, "--"]);
        let history = history.output().await?;
        let mut commits = history.lines().map(String::from);
        let commit = commits.next().context("the ref is not a commit")?;
        let files = match (self.signature_fault(&commit).await?, &self.last) {
            (Some(fault), _) => Err(vec![fault]),
            (None, Some((last, files))) if *last == commit => files.clone(),
            (None, _) => {
                let files = self.check_out(&commit).await?;
                self.last.insert((commit.clone(), files)).1.clone()
            }
        };
        Ok(Snapshot {
            files,
            commit: Some(commit),
            ancestors: commits.collect(),
        })
    }

    fn git(&self, arguments: &[&str]) -> Git {
        Git::new(&self.copy, arguments)
    }

    async fn fetch(&self) -> Result<()> {
        if !self.copy.exists() {
            let init = self.git(&["init", "--quiet", "--bare", "--template="]);
            init.output().await?;
        }
        let wanted = format!("+{}:{FETCHED}", self.remote.reference);
        #[rustfmt::skip]
        let fetch = self.git(&[
            "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--depth", DEPTH,
            "--", &self.remote.address, &wanted,
        ]);
        let Some(origin) = &self.remote.origin else {
            return self.over_ssh(fetch).output().await.map(drop);
        };
        let fetched = self.over_http(fetch, origin)?.output().await;
        // git quotes the user's name, which may be a token.
        fetched
            .map(drop)
            .map_err(|error| anyhow!(mask_url_user(&format!("{error:#}"))))
    }

    /// The credentials are for `origin` alone, so that a redirect cannot take them elsewhere.
    fn over_http(&self, git: Git, origin: &str) -> Result<Git> {
        let user = self.remote.user.as_deref().unwrap_or(TOKEN_USER);
        let git = (git.set("http.lowSpeedLimit", "1"))
            .set("http.lowSpeedTime", SILENT_SECONDS)
            .set(&format!("credential.{origin}.username"), user);
        let Some(file) = &self.options.git_token_file else {
            return Ok(git);
        };
        let token = SecretRef::File(file.clone()).read()?;
        // The empty value drops the user's own helpers, which might store the token.
        Ok((git.set("credential.helper", ""))
            .set(&format!("credential.{origin}.helper"), TOKEN_HELPER)
            .env("TOKEN", token.expose_secret()))
    }

    /// A shell runs this command, so paths reach it as variables.
    fn over_ssh(&self, mut git: Git) -> Git {
        let mut ssh = format!(
            "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout={SILENT_SECONDS} \
             -o ServerAliveInterval={SILENT_SECONDS} -o ServerAliveCountMax=1"
        );
        if let Some(key) = &self.options.git_ssh_key {
            ssh += r#" -o IdentitiesOnly=yes -i "$SSH_KEY""#;
            git = git.env("SSH_KEY", key);
        }
        if let Some(hosts) = &self.options.git_known_hosts {
            ssh += r#" -o GlobalKnownHostsFile=/dev/null -o "UserKnownHostsFile=\"$KNOWN_HOSTS\"""#;
            git = git.env("KNOWN_HOSTS", hosts);
        }
        git.env("GIT_SSH_COMMAND", ssh)
    }

    /// Checked at every poll, since the file of signers may have changed.
    async fn signature_fault(&self, commit: &str) -> Result<Option<Diagnostic>> {
        let Some(signers) = &self.options.git_allowed_signers else {
            return Ok(None);
        };
        (fs::read(signers).await).with_context(|| format!("cannot read {}", signers.display()))?;
        // With gpg left on, any key in the user's keyring would do.
        let verify = (self.git(&["verify-commit", commit]))
            .set("gpg.ssh.allowedSignersFile", signers)
            .set("gpg.minTrustLevel", "fully")
            .set("gpg.openpgp.program", "false")
            .set("gpg.x509.program", "false");
        let ended = verify.run().await?;
        let message = match ended.complaint.as_str() {
            _ if ended.succeeded => return Ok(None),
            "" => "the commit has no SSH signature".into(),
            cause => format!("the commit is not signed by an allowed signer: {cause}"),
        };
        let hint = format!("push a commit signed with a key in {}", signers.display());
        let name = format!("commit {commit:.12}");
        Ok(Some(Diagnostic::about_file(
            "signature",
            name,
            message,
            hint,
        )))
    }

    async fn check_out(&self, commit: &str) -> Result<Content> {
        // Named inside the commit, so that no symlink on the way to the folder is followed.
        let tree = format!("{commit}:{}", self.remote.folder);
        let listing = self
            .git(&["ls-tree", "-r", "-l", "-z", &tree])
            .run()
            .await?;
        let shown = match self.remote.folder.as_str() {
            "" => ".",
            folder => folder,
        };
        let refusal = |(code, message, hint): (&str, String, &str)| {
            Ok(Err(vec![Diagnostic::about_file(
                code, shown, message, hint,
            )]))
        };
        if let Some(fault) = listing_fault(&listing.stdout) {
            return refusal(fault);
        }
        if !listing.succeeded {
            let message = "the commit has no such folder".into();
            return refusal(("tree-missing", message, "commit it, or correct --git-path"));
        }

        let root = self.copy.join("checkout");
        let _ = fs::remove_dir_all(&root).await;
        fs::create_dir(&root).await?;
        for arguments in [&["read-tree", &tree], &["checkout-index", "--all"]] {
            let git = self.git(arguments).env("GIT_WORK_TREE", &root);
            git.output().await?;
        }
        Ok(spawn_blocking(move || {
            let files = Files::read(&root, true);
            let _ = std::fs::remove_dir_all(&root);
            files
        })
        .await?)
    }
}

/// Why the files that `git ls-tree -r -l -z` lists cannot be checked out: code, message and hint.
fn listing_fault(listing: &[u8]) -> Option<(&'static str, String, &'static str)> {
    let too_large = |limit: String| {
        let message = format!("the folder is larger than the limit of {limit}");
        let hint = "keep the tree in a folder of its own, and name it with --git-path";
        Some(("too-large", message, hint))
    };
    let text = String::from_utf8_lossy(listing);
    let (mut files, mut bytes) = (0, 0);
    for (facts, path) in text.split('\0').filter_map(|entry| entry.split_once('\t')) {
        // Its folder would be empty, which would remove every project.
        if facts.contains(" commit ") && FileKind::of_folder(path).is_some() {
            let message = format!("`{path}` is a submodule, and those are not fetched");
            return Some(("submodule", message, "commit the files themselves"));
        }
        let size = facts.rsplit(' ').next().and_then(|size| size.parse().ok());
        (files, bytes) = (files + 1, bytes + size.unwrap_or(0_u64));
    }
    if files > MOST_FILES || listing.len() >= LONGEST_OUTPUT {
        return too_large(format!("{MOST_FILES} files"));
    }
    if bytes > LARGEST_CHECKOUT.0 {
        return too_large(LARGEST_CHECKOUT.to_string());
    }
    None
}
