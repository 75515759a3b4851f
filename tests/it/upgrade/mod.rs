//! Opens the data that each release stored with the current build, which migrates it.
//!
//! sqlx verifies the checksum of each applied migration, so these tests also fail if a released
//! migration is edited. `generate` writes the fixtures, and `verify` checks their content.

mod generate;
mod scenario;
mod verify;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use self::{scenario::Scenario, verify::verify_install};
use crate::harness::{Bucket, Database, run, server_program};

/// Holds one directory for each release.
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/upgrade/fixtures");
const STATE_ARCHIVE: &str = "state.tar.gz";
const BACKUP: &str = "backup.tar.gz";
const POSTGRES_DUMP: &str = "postgres.dump";
const BUCKET_ARCHIVE: &str = "bucket.tar.gz";

fn list_releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(FIXTURES).unwrap();
    let releases: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

/// Returns the API key that was created in the install on `storage`.
fn read_api_key(release: &Path, storage: &str) -> String {
    fs::read_to_string(release.join(format!("{storage}-api-key.txt"))).unwrap()
}

async fn extract_archive(archive: &Path, directory: &Path) {
    fs::create_dir_all(directory).unwrap();
    let mut tar = Command::new("tar");
    tar.args(["--extract", "--no-same-owner", "--file"]);
    tar.arg(archive).current_dir(directory);
    run(tar).await.success();
}

#[tokio::test]
async fn a_released_state_directory_opens_and_its_work_finishes() {
    for release in list_releases() {
        let scenario = Scenario::start_resumed();
        extract_archive(&release.join(STATE_ARCHIVE), &scenario.appliance.state()).await;
        verify_install(scenario, &read_api_key(&release, "sqlite")).await;
    }
}

#[tokio::test]
async fn a_released_state_directory_opens_twenty_years_later() {
    for release in list_releases() {
        let mut scenario = Scenario::start_resumed();
        extract_archive(&release.join(STATE_ARCHIVE), &scenario.appliance.state()).await;
        crate::mishaps::Clock::of_day(&mut scenario.appliance).set_ahead(20 * 366 * 24 * 3600);
        verify_install(scenario, &read_api_key(&release, "sqlite")).await;
    }
}

#[tokio::test]
async fn a_released_backup_restores_and_its_work_finishes() {
    for release in list_releases() {
        let scenario = Scenario::start_resumed();
        let appliance = &scenario.appliance;
        fs::copy(release.join(BACKUP), appliance.work().join(BACKUP)).unwrap();
        let mut gunzip = Command::new("gunzip");
        gunzip.arg(appliance.work().join(BACKUP));
        run(gunzip).await.success();
        appliance.ctl(&["restore", "backup.tar"]).await.success();
        verify_install(scenario, &read_api_key(&release, "sqlite")).await;
    }
}

#[tokio::test]
async fn a_released_postgresql_dump_restores_and_its_work_finishes() {
    for release in list_releases() {
        let (database, bucket) = (Database::blank(""), Bucket::start().await);
        let mut scenario = Scenario::start_resumed();
        let mut restore = Command::new(server_program("pg_restore"));
        restore.args(["--no-owner", "--dbname", &database.url()]);
        restore.arg(release.join(POSTGRES_DUMP));
        run(restore).await.success();
        let directory = scenario.appliance.work().join("bucket");
        extract_archive(&release.join(BUCKET_ARCHIVE), &directory).await;
        generate::copy_blobs(&vornik::artifact::Blobs::new(directory), &bucket.blobs()).await;
        scenario.appliance.use_database(&database);
        scenario.appliance.use_bucket(&bucket);
        verify_install(scenario, &read_api_key(&release, "postgres")).await;
    }
}
