//! Exim and Dovecot as processes of one test: unprivileged, on loopback, in a temporary folder.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use rustix::process::{Pid, Signal, getegid, geteuid, kill_process_group};
use tempfile::TempDir;

use super::PASSWORD;
use crate::harness::{eventually, run};

const NOBODY: u32 = 65534;

#[derive(Clone, Copy)]
pub struct Ports {
    pub starttls: u16,
    pub implicit: u16,
}

impl Ports {
    pub(super) fn free() -> Self {
        let held = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [starttls, implicit] = held
            .each_ref()
            .map(|held| held.local_addr().unwrap().port());
        Self { starttls, implicit }
    }
}

/// A server and its workers. Dropping it is a crash.
pub(super) struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

pub(super) struct Site {
    root: TempDir,
    user: u32,
    group: u32,
}

impl Site {
    /// With a certificate for `localhost` from an authority made for this test.
    pub(super) async fn new() -> Self {
        let root = TempDir::with_prefix_in("vornik-mail-", "/tmp").unwrap();
        // Neither server handles mail as root.
        let (user, group) = match geteuid().is_root() {
            true => (NOBODY, NOBODY),
            false => (geteuid().as_raw(), getegid().as_raw()),
        };
        chown(root.path(), Some(user), Some(group)).unwrap();
        let site = Self { root, user, group };
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        for subject in [
            "-subj /CN=authority -keyout ca.key -out ca.pem",
            "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE",
        ] {
            let arguments = format!("{request} {subject}");
            run(site.command("openssl", arguments.split_whitespace()))
                .await
                .success();
        }
        site
    }

    pub(super) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    fn command<'a>(&self, program: &str, arguments: impl IntoIterator<Item = &'a str>) -> Command {
        let mut command = Command::new(program);
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        command
            .args(arguments)
            .env("PATH", path)
            .current_dir(self.root.path());
        command.uid(self.user).gid(self.group);
        command
    }

    pub(super) async fn exim(&self, ports: Ports) -> Process {
        let config = self
            .configure("exim.conf", include_str!("exim.conf"), ports)
            .await;
        self.serve("exim", ["-bdf", "-C", &config], ports).await
    }

    pub(super) async fn dovecot(&self, ports: Ports, more_settings: &str) -> Process {
        // A killed server leaves this behind.
        let _ = fs::remove_file(self.path("run/master.pid"));
        let text = format!("{}{more_settings}\n", include_str!("dovecot.conf"));
        let config = self.configure("dovecot.conf", &text, ports).await;
        self.serve("dovecot", ["-F", "-c", &config], ports).await
    }

    async fn configure(&self, name: &str, template: &str, ports: Ports) -> String {
        let id = async |flag| run(self.command("id", [flag])).await.success().stdout;
        let mut text = template.to_owned();
        for (word, value) in [
            ("USER_NAME", id("-un").await),
            ("GROUP_NAME", id("-gn").await),
            ("USER_ID", self.user.to_string()),
            ("GROUP_ID", self.group.to_string()),
            ("STARTTLS_PORT", ports.starttls.to_string()),
            ("IMPLICIT_PORT", ports.implicit.to_string()),
            ("PASSWORD", PASSWORD.into()),
            ("ROOT", self.root.path().display().to_string()),
        ] {
            text = text.replace(word, value.trim());
        }
        fs::write(self.path(name), text).unwrap();
        self.path(name).display().to_string()
    }

    async fn serve(&self, program: &str, arguments: [&str; 3], ports: Ports) -> Process {
        let log = File::create(self.path(format!("{program}-output.log"))).unwrap();
        let mut command = self.command(program, arguments);
        command
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0);
        let started = command.spawn();
        let mut process = Process(started.unwrap_or_else(|error| {
            panic!("cannot start {program} ({error}); run checks/setup --tests")
        }));
        eventually(program, async || {
            assert!(matches!(process.0.try_wait(), Ok(None)), "{program} ended");
            TcpStream::connect(("127.0.0.1", ports.starttls)).is_ok()
        })
        .await;
        process
    }

    pub(super) fn logs(&self) -> String {
        let files = fs::read_dir(self.root.path())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        (files.filter(|path| path.extension().is_some_and(|extension| extension == "log")))
            .map(|path| fs::read_to_string(path).unwrap_or_default())
            .collect()
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("-- the mail servers' logs\n{}", self.logs());
        }
    }
}
