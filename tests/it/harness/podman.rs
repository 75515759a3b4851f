//! Replaces the daemon's `podman` with a script.

use std::{env, fs, os::unix::fs::PermissionsExt};

use super::Appliance;

impl Appliance {
    /// Runs the bash `script` before each podman call of the daemon's next start. The script can
    /// exit, or change the arguments with `set --`.
    pub fn wrap_podman(&mut self, script: &str) {
        let (directory, path) = (self.root().join("bin"), env::var("PATH").unwrap());
        let wrapper = directory.join("podman");
        let script = format!("#!/usr/bin/env bash\n{script}\nPATH={path:?} exec podman \"$@\"\n");
        fs::create_dir_all(&directory).unwrap();
        fs::write(&wrapper, script).unwrap();
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
        self.env("PATH", format!("{}:{path}", directory.display()));
    }
}
