//! A file of the tree that is still being written never goes live.

use std::{fs::File, io::Write, time::Duration};

use crate::harness::*;

const OPEN_FILE_ERROR: &str = "projects/p.yaml was modified and is still open for writing";

async fn start_with_project(resync_interval: &str) -> Appliance {
    let mut appliance = Appliance::without_model();
    appliance.settings(format!("reconcile: {{resync_interval: {resync_interval}}}"));
    appliance.project("p", "displayName: Before");
    appliance.start().await;
    appliance
}

/// Opens the project's file as a shell's `>` does.
fn open_truncated(appliance: &Appliance) -> File {
    File::create(appliance.tree().join("projects/p.yaml")).unwrap()
}

#[tokio::test]
async fn a_redirection_with_pauses_becomes_one_generation_when_it_is_closed() {
    let appliance = start_with_project("1h").await;
    let mut file = open_truncated(&appliance);
    for part in ["displayName: Af", "ter\n", ""] {
        tokio::time::sleep(Duration::from_millis(300)).await;
        file.write_all(part.as_bytes()).unwrap();
    }
    drop(file);
    assert_eq!(appliance.until_named("p", "After").await["generation"], 2);
}

#[tokio::test]
async fn no_trigger_loads_a_file_whose_writer_never_closes_it() {
    let appliance = start_with_project("1s").await;
    let mut file = open_truncated(&appliance);
    file.write_all(b"displayName: Partial\n").unwrap();
    appliance.signal(Signal::HUP);
    let reload = appliance.ctl(&["config", "reload"]).await;
    reload.exits(1).says(OPEN_FILE_ERROR);
    assert_eq!(appliance.until_named("p", "Before").await["generation"], 1);

    appliance.write("projects/p.yaml", "displayName: Replaced");
    let status = appliance.until_named("p", "Replaced").await;
    assert!(status["source"]["error"].is_null(), "{status:#}");
}

#[tokio::test]
async fn a_start_during_a_write_runs_the_last_generation() {
    let mut appliance = start_with_project("1h").await;
    appliance.stop().await;
    let mut file = open_truncated(&appliance);
    appliance.start().await;
    assert_eq!(
        appliance.ctl(&["status", "--json"]).await.json()["generation"],
        1
    );

    file.write_all(b"displayName: After\n").unwrap();
    drop(file);
    assert_eq!(appliance.until_named("p", "After").await["generation"], 2);
}

#[tokio::test]
async fn an_empty_file_that_was_closed_goes_live() {
    let appliance = start_with_project("1h").await;
    drop(open_truncated(&appliance));
    assert_eq!(appliance.until_named("p", "").await["generation"], 2);
}
