//! Which of the host's files a tree may name.

use std::path::{Component, Path};

use super::Trust;
use crate::syntax::{At, Report};

#[derive(Clone, Copy)]
pub(super) enum HostFile {
    Secret,
    Model,
}

impl HostFile {
    pub(super) fn check(self, pointer: &str, path: &Path, trust: &Trust, report: &Report) {
        let (code, what, flag, example) = match self {
            Self::Secret => (
                "secret-path",
                "secret file",
                "--secrets-dir",
                "/run/secrets/token",
            ),
            Self::Model => (
                "model-path",
                "model",
                "--models-dir",
                "/var/lib/models/ggml-base.bin",
            ),
        };
        let refuse = |message: String, hint: &str| {
            report.error(code, At::Value(pointer), message, hint);
        };
        if !path.is_absolute() {
            let hint = format!("write the whole path, such as {example}");
            return refuse(format!("a {what}'s path must be absolute"), &hint);
        }
        let (folder, otherwise) = match (trust, self) {
            (Trust::Local, _) => return,
            (Trust::Git { secrets_dir, .. }, Self::Secret) => {
                (secrets_dir, ", or use the `_env` key")
            }
            (Trust::Git { models_dir, .. }, Self::Model) => (models_dir, ""),
        };
        let rule = format!("a tree from git may name {what}s only under");
        let climbs = path.components().any(|part| part == Component::ParentDir);
        match folder {
            None => refuse(
                format!("{rule} {flag}, which is not set"),
                &format!("pass {flag}{otherwise}"),
            ),
            Some(folder) if climbs || !path.starts_with(folder) => refuse(
                format!("{rule} {}", folder.display()),
                "move the file there, and write its path without `..`",
            ),
            Some(_) => {}
        }
    }
}
