//! The database is sound, and its disk has room.

use std::path::Path;

use bytesize::ByteSize;

use super::{Check, Finding, Patient};
use crate::store::{self, Server, Store};

const TOO_LITTLE: ByteSize = ByteSize::mib(256);
const LITTLE: ByteSize = ByteSize::gib(2);
const TOO_FEW_INODES: u64 = 1000;

pub(super) const NO_STATE: &str = "no state folder is named; set VORNIK_STATE or pass --state";
pub(super) const MEND_DATABASE: &str =
    "run this as the daemon's user; if the database is damaged, restore it from a backup";

pub(super) const MEND_SERVER: &str = "check that PostgreSQL is running, and the database's URL";

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let database = match &patient.store {
        Ok(store) => Check::new("database", database(store)),
        Err(finding) => Check::known("database", finding.clone()),
    };
    let disk = match &patient.state {
        Some(state) => disk(state.root()),
        None => Finding::skipped(NO_STATE),
    };
    vec![database, Check::known("disk", disk)]
}

async fn database(store: &Store) -> Finding {
    let inspection = store.inspect().await;
    // A statement can detect corruption that the inspection does not cover.
    if let Some(corruption) = store::get_corruption() {
        return Finding::failed(
            format!("it is corrupt: {}", corruption.cause),
            corruption.remedy,
        );
    }
    match inspection {
        Ok(None) => Finding::ok("it passes its integrity check"),
        Ok(Some(server)) => postgres(&server),
        Err(error) if store.postgres().is_some() => Finding::failed(error, MEND_SERVER),
        Err(error) => Finding::failed(error, MEND_DATABASE),
    }
}

fn postgres(server: &Server) -> Finding {
    let (version, size) = (&server.version, ByteSize(server.bytes.cast_unsigned()));
    let message = format!("PostgreSQL {version} holds {size}");
    if server.is_read_only {
        Finding::failed(
            format!("{message}, and is read-only"),
            "name the primary in the database's URL",
        )
    } else if !server.commits_to_disk {
        Finding::warning(
            format!("{message}, and a crash of it may lose messages that were acknowledged"),
            "set synchronous_commit = on",
        )
    } else if server.is_exposed {
        Finding::warning(
            format!("{message}, and is reached over the network without TLS"),
            "turn on the server's ssl, and add sslmode=verify-full to the database's URL",
        )
    } else if !server.has_pgvector {
        Finding::warning(
            format!("{message}, without pgvector, so each node compares vectors in its own memory"),
            "install pgvector 0.7 or later, run CREATE EXTENSION vector as a superuser, \
             and restart a node",
        )
    } else {
        Finding::ok(format!("{message}, with pgvector"))
    }
}

fn disk(state: &Path) -> Finding {
    let shown = state.display();
    let disk = match rustix::fs::statvfs(state) {
        Ok(disk) => disk,
        Err(error) => return Finding::skipped(format!("cannot measure {shown}: {error}")),
    };
    let free = ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize));
    let message = format!("{free} is free for {shown}");
    let fix =
        "free some space: set `retention`, or use `vornikctl artifact delete` and `project purge`";
    match free {
        _ if free < TOO_LITTLE => Finding::failed(message, fix),
        // A file system with no fixed number of inodes reports none at all.
        _ if disk.f_files > 0 && disk.f_favail < TOO_FEW_INODES => {
            Finding::failed(format!("{message}, but only {} inodes", disk.f_favail), fix)
        }
        _ if free < LITTLE => Finding::warning(message, fix),
        _ => Finding::ok(message),
    }
}
