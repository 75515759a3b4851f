//! Every secret that the tree names can be read, and is not open to everyone.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use super::{Check, Finding, Patient};
use crate::config::SecretRef;

pub(super) fn checks(patient: &Patient) -> Vec<Check<'_>> {
    let secrets = patient.live.now().tree.secrets();
    let check = |secret: &SecretRef| {
        let name = match secret {
            SecretRef::Env(name) => format!("secret/{name}"),
            SecretRef::File(path) => format!("secret/{}", path.display()),
        };
        Check::known(name, read(secret, patient.status.is_some()))
    };
    secrets.iter().map(check).collect()
}

fn read(secret: &SecretRef, is_in_daemon: bool) -> Finding {
    match (secret, secret.read()) {
        (SecretRef::Env(_), Err(error)) if !is_in_daemon => Finding::skipped(format!(
            "{error} here, but the daemon's environment may differ"
        )),
        (SecretRef::Env(_), Err(error)) => Finding::failed(
            error,
            "set it, or load a systemd credential of that name, and restart the daemon",
        ),
        (SecretRef::File(_), Err(error)) => Finding::failed(
            error,
            "put the secret in that file, and let the daemon's user read it",
        ),
        (SecretRef::File(path), Ok(_)) if is_open_to_everyone(path) => Finding::warning(
            "every user of this machine can read it",
            format!("run `chmod o-r {}`", path.display()),
        ),
        (_, Ok(_)) => Finding::ok("it can be read"),
    }
}

fn is_open_to_everyone(file: &Path) -> bool {
    let has = |path: &Path, bit: u32| {
        fs::metadata(path).is_ok_and(|found| found.permissions().mode() & bit != 0)
    };
    fs::canonicalize(file).is_ok_and(|file| {
        has(&file, 0o004) && file.ancestors().skip(1).all(|folder| has(folder, 0o001))
    })
}
