//! Every shared resource has a bound, and one client or project cannot starve another.

mod connections;
mod large_documents;
mod open_files;
mod request_bodies;
mod sandbox_queues;

use std::process::Command;

use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::harness::*;

/// Starts the daemon under these limits on open files.
async fn start_with_file_limit(appliance: &mut Appliance, soft_limit: u32, hard_limit: u32) {
    // This process holds the other end of each of the daemon's connections.
    vornik::open_files::raise_soft_limit();
    let mut prlimit = Command::new("prlimit");
    prlimit.arg(format!("--nofile={soft_limit}:{hard_limit}"));
    let command = wrap(prlimit, &appliance.daemon_command());
    appliance.start_command(command).await;
}

async fn create_write_key(appliance: &Appliance, name: &str) -> String {
    let arguments = ["key", "create", name, "--access", "write"];
    appliance
        .ctl(&arguments)
        .await
        .success()
        .stdout
        .trim()
        .into()
}

/// Opens a connection to the test's own daemon at `url`, and sends `text`.
async fn connect_and_send(url: &str, text: &str) -> TcpStream {
    let address = url.trim_start_matches("http://");
    let mut stream = within("a connection", TcpStream::connect(address))
        .await
        .unwrap();
    within("the write", stream.write_all(text.as_bytes()))
        .await
        .unwrap();
    stream
}
