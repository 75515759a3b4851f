//! The flags and variables that say where blobs are kept.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use object_store::{
    ClientConfigKey, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
    path::Path,
    prefix::PrefixStore,
};

use super::{Backend, Blobs, bucket::Bucket, credentials::CredentialsFile};
use crate::state_dir::StateDir;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct BlobOptions {
    /// Keep files in a bucket, s3://BUCKET or s3://BUCKET/PREFIX, and not in the state folder
    #[arg(long, env = "VORNIK_BLOBS", value_name = "URL")]
    pub blobs: Option<String>,
    /// An AWS credentials file for the bucket, used unless AWS_ACCESS_KEY_ID is set
    #[arg(long, env = "AWS_SHARED_CREDENTIALS_FILE", value_name = "FILE")]
    pub blobs_credentials_file: Option<PathBuf>,
    /// With no other credentials, ask the instance metadata service for the bucket's
    #[arg(long, env = "VORNIK_BLOBS_INSTANCE_ROLE")]
    pub blobs_instance_role: bool,
}

impl BlobOptions {
    /// Sends no request, so a bucket that is down does not hold up a start.
    pub fn open(&self, state: &StateDir) -> Result<Blobs> {
        let Some(url) = &self.blobs else {
            return Ok(Blobs::new(state.blobs()));
        };
        (self.open_bucket(url, AmazonS3Builder::from_env())).context("cannot use --blobs")
    }

    /// `settings` stands for the AWS variables.
    pub fn open_bucket(&self, url: &str, settings: AmazonS3Builder) -> Result<Blobs> {
        let (name, prefix) = parse(url)?;
        let builder = self.with_credentials(settings)?;
        let endpoint = (builder.get_config_value(&Key::S3Endpoint))
            .or_else(|| builder.get_config_value(&Key::Endpoint));
        let is_plain = endpoint.map_or(Ok(false), |endpoint| is_plain_http(&endpoint))?;
        let objects = builder
            .with_bucket_name(name)
            .with_allow_http(is_plain)
            // A large download takes as long as it takes; only silence ends it.
            .with_config(Key::Client(ClientConfigKey::Timeout), "7d")
            .with_config(Key::Client(ClientConfigKey::ReadTimeout), "60s")
            .with_config(
                Key::Client(ClientConfigKey::PoolMaxIdlePerHost),
                crate::http::MAX_IDLE_CONNECTIONS_PER_HOST.to_string(),
            )
            .with_retry(RetryConfig {
                max_retries: 4,
                retry_timeout: Duration::from_mins(2),
                ..RetryConfig::default()
            })
            .build()?;
        let bucket = Bucket {
            url: url.into(),
            objects: Arc::new(PrefixStore::new(objects, prefix)),
        };
        Ok(Blobs::on(Backend::Bucket(bucket)))
    }

    /// Left without any, the library would turn to the instance metadata service by itself.
    fn with_credentials(&self, builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
        let has = |key| builder.get_config_value(&key).is_some();
        if has(Key::AccessKeyId) || has(Key::SecretAccessKey) {
            return Ok(builder);
        }
        if let Some(path) = &self.blobs_credentials_file {
            return Ok(builder.with_credentials(Arc::new(CredentialsFile::open(path)?)));
        }
        ensure!(
            self.blobs_instance_role
                || (has(Key::WebIdentityTokenFile) && has(Key::RoleArn))
                || has(Key::ContainerCredentialsRelativeUri)
                || (has(Key::ContainerCredentialsFullUri)
                    && has(Key::ContainerAuthorizationTokenFile)),
            "there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, \
             or pass --blobs-credentials-file or --blobs-instance-role"
        );
        Ok(builder)
    }
}

/// The URL is not repeated in an error, since a mistaken one may hold a password.
fn parse(url: &str) -> Result<(&str, Path)> {
    let rest = url.strip_prefix("s3://").unwrap_or_default();
    let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    ensure!(
        !bucket.is_empty() && bucket.chars().all(is_plain) && !prefix.contains(['?', '@']),
        "it must be s3://BUCKET or s3://BUCKET/PREFIX; the server goes in AWS_ENDPOINT_URL"
    );
    Ok((bucket, Path::parse(prefix)?))
}

fn is_plain_http(endpoint: &str) -> Result<bool> {
    match url::Url::parse(endpoint) {
        Ok(url) if matches!(url.scheme(), "http" | "https") && url.password().is_none() => {
            Ok(url.scheme() == "http")
        }
        _ => bail!("AWS_ENDPOINT_URL must start with https:// or http://, and hold no password"),
    }
}
