//! References to secrets. The tree only ever names one; it is read when it is used.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SecretRef {
    /// An environment variable, or else a systemd credential of that name.
    Env(String),
    File(PathBuf),
}

impl SecretRef {
    /// Joins a `…_env` key and its `…_file` twin. The loader refuses a tree that sets both.
    pub fn from_keys(env: &Option<String>, file: &Option<PathBuf>) -> Option<Self> {
        env.clone()
            .map(Self::Env)
            .or_else(|| file.clone().map(Self::File))
    }

    pub fn read(&self) -> Result<SecretString> {
        let text = match self {
            Self::Env(name) => env::var(name)
                .ok()
                .or_else(|| read_credential(name))
                .with_context(|| format!("{self} is not set"))?,
            Self::File(path) => read_file(path).with_context(|| format!("cannot read {self}"))?,
        };
        let secret = text.trim_start_matches('\u{feff}').trim();
        ensure!(!secret.is_empty(), "{self} is empty");
        Ok(secret.into())
    }
}

/// A pipe or a device might never end, and the reconciler would wait for it.
fn read_file(path: &Path) -> Result<String> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
    Ok(fs::read_to_string(path)?)
}

fn read_credential(name: &str) -> Option<String> {
    fs::read_to_string(Path::new(&env::var_os("CREDENTIALS_DIRECTORY")?).join(name)).ok()
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable {name}"),
            Self::File(path) => write!(f, "the secret file {}", path.display()),
        }
    }
}
