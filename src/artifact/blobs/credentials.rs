//! An AWS credentials file. It is read for each request, so new keys need no restart.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use object_store::{CredentialProvider, aws::AwsCredential};

#[derive(Debug)]
pub(super) struct CredentialsFile {
    path: PathBuf,
    profile: String,
}

impl CredentialsFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = Self {
            path: path.into(),
            profile: std::env::var("AWS_PROFILE").unwrap_or_else(|_| "default".into()),
        };
        file.read().map(|_| file)
    }

    fn read(&self) -> Result<AwsCredential> {
        let read = || parse(&std::fs::read_to_string(&self.path)?, &self.profile);
        read().with_context(|| format!("cannot read credentials from {}", self.path.display()))
    }
}

impl CredentialProvider for CredentialsFile {
    type Credential = AwsCredential;

    fn get_credential<'a: 'b, 'b>(
        &'a self,
    ) -> BoxFuture<'b, object_store::Result<Arc<AwsCredential>>> {
        let read = self.read().map_err(|error| object_store::Error::Generic {
            store: "S3",
            source: format!("{error:#}").into(),
        });
        Box::pin(std::future::ready(read.map(Arc::new)))
    }
}

fn parse(text: &str, profile: &str) -> Result<AwsCredential> {
    let (mut section, mut values) = ("", HashMap::new());
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name.trim();
        } else if let Some((key, value)) = line.split_once('=').filter(|_| section == profile) {
            values.insert(key.trim().to_ascii_lowercase(), value.trim().to_owned());
        }
    }
    let mut take = |key: &str| {
        let value = values.remove(key).filter(|value| !value.is_empty());
        value.with_context(|| format!("it has no `{key}` under [{profile}]"))
    };
    Ok(AwsCredential {
        key_id: take("aws_access_key_id")?,
        secret_key: take("aws_secret_access_key")?,
        token: take("aws_session_token").ok(),
    })
}
