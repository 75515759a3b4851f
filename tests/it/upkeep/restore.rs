//! A restore does all of its work, or none.

use std::os::unix::fs::{MetadataExt, chown};

use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use super::*;

const TRAILER: usize = 2048;

fn header(kind: EntryType, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(0o600);
    header.set_size(size as u64);
    header.set_uid(0);
    header.set_gid(0);
    header
}

/// The backup with more entries, and a checksum that covers them. A link leads to `target`.
fn extended(backup: &[u8], entries: &[(&str, EntryType)], target: &Path) -> Vec<u8> {
    let mut tar = Builder::new(backup[..backup.len() - TRAILER].to_vec());
    for &(path, kind) in entries {
        let added = match kind {
            EntryType::Symlink | EntryType::Link => {
                tar.append_link(&mut header(kind, 0), path, target)
            }
            _ => tar.append_data(&mut header(kind, 0), path, std::io::empty()),
        };
        added.unwrap();
    }
    let sum = hex::encode(Sha256::digest(tar.get_ref())) + "\n";
    let mut last = header(EntryType::Regular, sum.len());
    (tar.append_data(&mut last, "vornik-backup.sha256", sum.as_bytes())).unwrap();
    tar.into_inner().unwrap()
}

fn with_text(backup: &[u8], old: &str, new: &str) -> Vec<u8> {
    let at = backup
        .windows(old.len())
        .position(|it| it == old.as_bytes());
    let mut changed = backup.to_vec();
    changed[at.unwrap()..][..old.len()].copy_from_slice(new.as_bytes());
    changed
}

#[tokio::test]
async fn a_restore_refuses_what_it_cannot_finish_and_leaves_nothing_behind() {
    use EntryType::{Directory, Link, Regular, Symlink};

    let model = obliging_model(&Gate::default());
    let mut source = local_appliance(&model);
    source.start().await;
    let task = submit(&source, "p", "precious", &[]).await;
    output_of(&source, &task).await;
    source.ctl(&["backup", "all.tar"]).await.success();
    (source.ctl(&["backup", "all.tar", "--force"]).await).success();
    (source.ctl(&["restore", "all.tar"]).await.exits(1)).says("already running");
    source.stop().await;
    (source.ctl(&["restore", "all.tar"]).await.exits(1)).says("not empty");
    let good = fs::read(source.work().join("all.tar")).unwrap();

    let mut fresh = local_appliance(&model);
    let outside = fresh.root().join("secrets");
    let restore = async |bytes: &[u8]| {
        fs::write(fresh.work().join("all.tar"), bytes).unwrap();
        fresh.ctl(&["restore", "all.tar"]).await
    };
    let release = concat!("\"release\":\"", env!("CARGO_PKG_VERSION"));
    let through_a_link = [
        ("agents", Directory),
        ("agents/p", Directory),
        ("agents/p/a", Directory),
        ("agents/p/a/artifacts", Directory),
        ("agents/p/a/artifacts/link", Symlink),
        ("agents/p/a/artifacts/link/file", Regular),
    ];
    for (bad, cause) in [
        (Vec::new(), "not a vornik backup"),
        (b"some words".repeat(200), "not a vornik backup"),
        (good[..good.len() / 2].to_vec(), "truncated"),
        (good[..good.len() - TRAILER].to_vec(), "truncated"),
        (with_text(&good, "precious", "preciouz"), "corrupt"),
        (with_text(&good, "\"format\":1", "\"format\":2"), "newer"),
        (with_text(&good, &release[..12], "\"release\":\"9"), "newer"),
        (with_text(&good, ",80", ",19"), "newer"),
        (
            extended(&good, &[("agents", Symlink)], &outside),
            "no backup has",
        ),
        (
            extended(&good, &[("blobs/x", Link)], &outside),
            "no backup has",
        ),
        (extended(&good, &through_a_link, &outside), "no backup has"),
    ] {
        restore(&bad).await.exits(1).says(cause);
        let mut left = names_in(&fresh.state());
        left.retain(|name| name != "vornik.lock");
        assert_eq!((left, names_in(&outside)), (vec![], vec![]), "{cause}");
    }

    // What a power cut in the middle leaves.
    fs::write(fresh.state().join("restore.unfinished"), "").unwrap();
    fs::write(fresh.state().join("vornik.db"), "half").unwrap();
    (run(fresh.daemon_command()).await.exits(1)).says("run `vornikctl restore` again");
    // Root restores for the folder's owner.
    let own = fs::metadata(fresh.state()).unwrap().uid();
    let owner = if own == 0 { 4321 } else { own };
    chown(fresh.state(), Some(owner), None).unwrap();
    restore(&good).await.success();
    let blob = format!("blobs/p/{}", names_in(&fresh.state().join("blobs/p"))[0]);
    for path in ["vornik.db", "vornik.lock", "blobs", &blob] {
        let found = fs::metadata(fresh.state().join(path)).unwrap();
        assert_eq!(found.uid(), owner, "{path}");
    }
    fresh.start().await;
    assert_eq!(output_of(&fresh, &task).await.1, "precious");
}
