//! A real S3 server, SeaweedFS. The first test that asks starts it, and it ends with the tests.

use std::{
    collections::BTreeMap,
    net::TcpListener,
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use futures_util::TryStreamExt;
use object_store::{
    ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
};
use vornik::artifact::{BlobOptions, Blobs};

use super::{Appliance, eventually, http_client, server_program};

const NAME: &str = "vornik";

struct Server {
    /// S3's. The filer's is the next.
    port: u16,
    /// Its standard input closes when this process ends, however that happens.
    _script: Child,
}

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    // Below the range that the kernel hands out, so that no other test takes one meanwhile.
    let is_free = |port| TcpListener::bind(("127.0.0.1", port)).is_ok();
    let port = std::iter::repeat_with(|| fastrand::u16(12_000..30_000))
        .find(|first| (*first..first + 8).all(is_free))
        .unwrap();
    let script = Command::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/it/harness/seaweedfs.sh"
    ))
    .args([Bucket::KEY_ID, Bucket::SECRET, &port.to_string()])
    .env("WEED", server_program("weed"))
    .stdin(Stdio::piped())
    .stdout(Stdio::null())
    .spawn();
    Server {
        port,
        _script: script.unwrap(),
    }
});

/// A prefix of its own in the server's bucket.
pub struct Bucket {
    prefix: String,
    objects: AmazonS3,
}

impl Bucket {
    pub const KEY_ID: &str = "tests-key-id";
    pub const SECRET: &str = "tests-secret-key";

    pub async fn start() -> Self {
        let create = format!("http://127.0.0.1:{}/buckets/{NAME}/", SERVER.port + 1);
        let client = http_client();
        let objects = Self::settings()
            .with_allow_http(true)
            .with_bucket_name(NAME)
            .with_retry(RetryConfig {
                max_retries: 0,
                ..RetryConfig::default()
            })
            .build()
            .unwrap();
        eventually("SeaweedFS", async || {
            client.post(&create).send().await.is_ok()
                && objects.put(&"ready".into(), "ready".into()).await.is_ok()
        })
        .await;
        let prefix = format!("test/{:016x}", fastrand::u64(..));
        Self { prefix, objects }
    }

    fn settings() -> AmazonS3Builder {
        AmazonS3Builder::new()
            .with_endpoint(Self::endpoint())
            .with_access_key_id(Self::KEY_ID)
            .with_secret_access_key(Self::SECRET)
    }

    /// For a test that calls the library.
    pub fn blobs(&self) -> Blobs {
        (BlobOptions::default().open_bucket(&self.url(), Self::settings())).unwrap()
    }

    pub fn endpoint() -> String {
        format!("http://127.0.0.1:{}", SERVER.port)
    }

    pub fn url(&self) -> String {
        format!("s3://{NAME}/{}", self.prefix)
    }

    /// The variables with which a program keeps its files here.
    pub fn variables(&self) -> [(&'static str, String); 4] {
        [
            ("VORNIK_BLOBS", self.url()),
            ("AWS_ENDPOINT_URL", Self::endpoint()),
            ("AWS_ACCESS_KEY_ID", Self::KEY_ID.into()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET.into()),
        ]
    }

    /// Each object's size, by its full key.
    pub async fn sizes(&self) -> BTreeMap<String, u64> {
        let objects = self.objects.list(Some(&self.prefix.as_str().into()));
        let sizes = objects.map_ok(|object| (object.location.to_string(), object.size));
        sizes.try_collect().await.unwrap()
    }
}

impl Appliance {
    /// From its next start. Several appliances may share one.
    pub fn use_bucket(&mut self, bucket: &Bucket) {
        for (name, value) in bucket.variables() {
            self.env(name, value);
        }
    }
}
