//! ZeroClaw, the fastest comparable product, set up for the chat workload.

use std::{
    ffi::OsString,
    fs::{self, File},
    process::{Child, Command, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::{chat::Contender, harness::FakeBot};

pub struct Peer {
    program: OsString,
    endpoint: String,
    home: TempDir,
    daemon: Option<Child>,
}

impl Peer {
    /// None unless `checks/bench --peer` has named the `zeroclaw` program.
    pub fn installed(endpoint: String) -> Option<Self> {
        Some(Self {
            program: std::env::var_os("VORNIK_BENCH_PEER")?,
            endpoint,
            home: TempDir::new().unwrap(),
            daemon: None,
        })
    }
}

impl Contender for Peer {
    fn connect_to(&self, bot: &FakeBot, people: &[i64]) {
        let people: Vec<String> = people.iter().map(i64::to_string).collect();
        let config = format!(
            r#"schema_version = 3
[providers.models.custom.bench]
uri = "{endpoint}"
model = "fake"
api_key = "none"
[risk_profiles.default]
[agents.bench]
model_provider = "custom.bench"
risk_profile = "default"
channels = ["telegram.bench"]
[channels.telegram.bench]
enabled = true
bot_token = "{token}"
api_base_url = "{api}"
[peer_groups.bench]
channel = "telegram.bench"
external_peers = {people:?}
"#,
            endpoint = self.endpoint,
            token = bot.token,
            api = bot.api_url.trim_end_matches('/'),
        );
        let folder = self.home.path().join(".zeroclaw");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("config.toml"), config).unwrap();
    }

    async fn launch(&mut self) -> u32 {
        let log = File::create(self.home.path().join("log")).unwrap();
        let daemon = Command::new(&self.program)
            .arg("daemon")
            .env_clear()
            .env("HOME", self.home.path())
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        self.daemon.insert(daemon.unwrap()).id()
    }

    async fn shut_down(&mut self) {
        let mut daemon = self.daemon.take().unwrap();
        kill_process(Pid::from_child(&daemon), Signal::TERM).unwrap();
        daemon.wait().unwrap();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            let log = fs::read_to_string(self.home.path().join("log"));
            eprintln!("-- the peer's log\n{}", log.unwrap_or_default());
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }
}
