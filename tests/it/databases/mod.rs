//! SQLite and PostgreSQL. These tests choose their own database, whatever the suite runs on.

mod channel_binding;
mod connecting;
mod corruption;
mod missing;
mod outages;
mod pooler;
mod store;

use std::{net::TcpListener, path::Path, process::Command};

use serde_json::Value;

use crate::harness::{Appliance, Postgres, run};

/// What `doctor` says of the database.
async fn database_check(appliance: &Appliance, args: &[&str]) -> Value {
    let args = [&["doctor", "--json"], args].concat();
    let report = appliance.ctl(&args).await.json();
    let mut checks = report["checks"].as_array().unwrap().iter();
    checks.find(|it| it["name"] == "database").unwrap().clone()
}

/// Starts a server on a loopback port, which it also returns. Its self-signed certificate for
/// `localhost` is the file `certificate` in `directory`.
async fn start_tls_server(directory: &Path) -> (Postgres, u16) {
    let root = directory.display().to_string();
    let mut openssl = Command::new("openssl");
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost \
         -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -keyout key -out certificate";
    openssl.args(request.split_whitespace()).current_dir(&root);
    run(openssl).await.success();
    let port = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
    let port = port.unwrap().port();
    let settings = [
        "listen_addresses=127.0.0.1",
        "ssl=on",
        &format!("ssl_cert_file={root}/certificate"),
        &format!("ssl_key_file={root}/key"),
    ];
    (Postgres::start_with(port, &settings), port)
}
