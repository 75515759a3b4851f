//! One vornik under test: its tree, its state folder and its daemon.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::ErrorKind,
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    Bucket, FakeBot, FakeModel, Output, eventually, run, storage::Storage, vornik, vornikctl,
};

pub const AGENT_IMAGE: &str = "localhost/vornik-agent:latest";
/// The default pin, which spares a test the containers that a daemon starts ahead.
pub const ABSENT_IMAGE: &str = "localhost/vornik-absent:none";

const STOP_GRACE: Duration = Duration::from_secs(30);

pub struct Appliance {
    root: TempDir,
    /// The daemon's arguments at its next start; `--config TREE --state STATE` by default.
    pub args: Vec<OsString>,
    pub(super) env: Vec<(OsString, OsString)>,
    daemon: Option<Child>,
    pub(super) storage: Storage,
    /// The one that the suite's switch gave it.
    pub(super) default_bucket: Option<Bucket>,
}

impl Appliance {
    /// A tree that names `model` and has no projects. The daemon is not yet started.
    pub fn new(model: &FakeModel) -> Self {
        let appliance = Self::without_model();
        appliance.settings(json!({"chat": {"endpoint": model.endpoint(), "model": "fake"}}));
        // A second opinion would be a request that the model's script does not expect.
        appliance.settings("intentjudge: {refine: false}");
        appliance
    }

    pub fn without_model() -> Self {
        // Not under TMPDIR, which may be too long for a socket's path.
        let root = TempDir::with_prefix_in("vornik-", "/tmp").unwrap();
        for folder in ["tree", "work", "secrets"] {
            fs::create_dir(root.path().join(folder)).unwrap();
        }
        let mut appliance = Self {
            root,
            args: Vec::new(),
            env: Vec::new(),
            daemon: None,
            storage: Storage::Undecided,
            default_bucket: None,
        };
        appliance.args = vec![
            "--config".into(),
            appliance.tree().into(),
            "--state".into(),
            appliance.state().into(),
        ];
        // Several may share a database, and all have the same host.
        let name = appliance.root().file_name().unwrap().to_owned();
        appliance.env("VORNIK_NODE_NAME", name);
        appliance.settings(json!({
            "server": {"address": "127.0.0.1:0"},
            "runtime": {"image": ABSENT_IMAGE},
        }));
        appliance
    }

    /// The temporary folder that holds all the others.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn tree(&self) -> PathBuf {
        self.root().join("tree")
    }

    pub fn state(&self) -> PathBuf {
        self.root().join("state")
    }

    pub fn socket(&self) -> PathBuf {
        self.state().join("vornik.sock")
    }

    /// The folder in which `vornikctl` runs.
    pub fn work(&self) -> PathBuf {
        self.root().join("work")
    }

    /// Saves a file of the tree.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.save(&self.tree().join(path), content.as_ref());
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.tree().join(path)).unwrap();
    }

    /// Saves a secret outside the tree, for a `…_file` key.
    pub fn secret(&self, name: &str, value: &str) -> PathBuf {
        let path = self.root().join("secrets").join(name);
        self.save(&path, value.as_bytes());
        path
    }

    /// Saves by renaming, so the daemon never reads half a file.
    fn save(&self, path: &Path, content: &[u8]) {
        let draft = self.root().join("draft");
        fs::write(&draft, content).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::rename(draft, path).unwrap();
    }

    /// Merges YAML text or a `json!` value into `vornik.yaml`. A null removes its key.
    pub fn settings(&self, patch: impl ToString) {
        self.patch("vornik.yaml", &patch.to_string());
    }

    /// Like [`Self::settings`] for a project's file, which it makes if need be.
    pub fn project(&self, id: &str, patch: impl ToString) {
        self.patch(&format!("projects/{id}.yaml"), &patch.to_string());
    }

    fn patch(&self, path: &str, patch: &str) {
        let mut document = match fs::read(self.tree().join(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => json!({}),
            text => serde_yaml::from_slice(&text.unwrap()).unwrap(),
        };
        merge(&mut document, serde_yaml::from_str(patch).unwrap());
        self.write(path, serde_yaml::to_string(&document).unwrap());
    }

    /// Gives a project a Telegram bot that admits `people`, however fast they write.
    pub fn connect(&self, project: &str, bot: &FakeBot, people: &[i64]) {
        let telegram = json!({
            "bot_token_file": self.secret(&format!("{project}-bot-token"), &bot.token),
            "api_url": bot.api_url,
            "sender_allowlist": people,
        });
        let chat = json!({"messages_per_minute": 0});
        self.project(project, json!({"telegram": telegram, "chat": chat}));
    }

    /// Pins the real agent image, for a test that needs containers.
    pub fn use_agent_image(&self) {
        self.settings(json!({"runtime": {"image": AGENT_IMAGE}}));
    }

    /// Sets a variable, such as `PATH`, for the daemon's next start.
    pub fn env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.push((name.into(), value.into()));
    }

    /// What [`Self::start`] runs. Pass it to [`run`] to watch a start that must fail.
    pub fn daemon_command(&self) -> Command {
        let mut command = vornik();
        command
            .args(&self.args)
            .envs(self.env.iter().cloned())
            .current_dir(self.root());
        command
    }

    /// Returns once the control socket accepts.
    pub async fn start(&mut self) {
        self.start_command(self.daemon_command()).await;
    }

    pub async fn start_command(&mut self, mut command: Command) {
        assert!(self.daemon.is_none(), "the daemon is already running");
        let known = self.env.len();
        self.choose_storage().await;
        command.envs(self.env[known..].iter().cloned());
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.log_path())
            .unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        self.daemon = Some(command.spawn().unwrap());
        eventually("the daemon's socket", async || {
            assert!(self.is_running(), "the daemon ended while starting");
            UnixStream::connect(self.socket()).is_ok()
        })
        .await;
    }

    pub fn is_running(&mut self) -> bool {
        self.daemon
            .as_mut()
            .is_some_and(|daemon| matches!(daemon.try_wait(), Ok(None)))
    }

    pub fn pid(&self) -> u32 {
        self.running().id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.running()), signal).unwrap();
    }

    fn running(&self) -> &Child {
        self.daemon.as_ref().expect("the daemon is not started")
    }

    /// SIGTERM, then waits for the end.
    pub async fn stop(&mut self) -> ExitStatus {
        self.end_with(Signal::TERM).await
    }

    /// `kill -9`, then waits for the end.
    pub async fn kill(&mut self) {
        self.end_with(Signal::KILL).await;
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.start().await;
    }

    async fn end_with(&mut self, signal: Signal) -> ExitStatus {
        assert!(self.is_running(), "the daemon had already ended");
        self.signal(signal);
        eventually("the daemon to end", async || !self.is_running()).await;
        self.daemon.take().unwrap().wait().unwrap()
    }

    /// All that the daemon has printed, over all its starts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_path()).unwrap_or_default()).into_owned()
    }

    fn log_path(&self) -> PathBuf {
        self.root().join("daemon.log")
    }

    /// What [`Self::ctl`] runs, for a test that needs its own stdin or environment.
    pub fn ctl_command(&self, args: &[&str]) -> Command {
        let mut command = vornikctl();
        command
            .args(args)
            .env("VORNIK_STATE", self.state())
            .current_dir(self.work());
        command
    }

    pub async fn ctl(&self, args: &[&str]) -> Output {
        run(self.ctl_command(args)).await
    }

    /// Adds `--json`, and expects success.
    pub async fn ctl_json(&self, args: &[&str]) -> Value {
        let args = [args, &["--json"]].concat();
        self.ctl(&args).await.success().json()
    }

    /// Returns once the tree as it stands is the live generation.
    pub async fn reload(&self) {
        self.ctl(&["config", "reload"]).await.success();
    }

    /// Returns once every resource is ready. This needs [`Self::use_agent_image`].
    pub async fn wait(&self) {
        self.ctl(&["wait"]).await.success();
    }
}

impl Drop for Appliance {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("-- the daemon's log\n{}", self.log());
        }
        if self.is_running() {
            // A graceful stop lets the daemon remove its containers.
            self.signal(Signal::TERM);
            let asked = Instant::now();
            while self.is_running() && asked.elapsed() < STOP_GRACE {
                thread::sleep(Duration::from_millis(5));
            }
        }
        if let Some(mut daemon) = self.daemon.take() {
            let _ = daemon.kill();
            let _ = daemon.wait();
        }
    }
}

/// JSON Merge Patch, RFC 7396.
fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else {
        *target = patch;
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in patch {
        if value.is_null() {
            target.as_object_mut().unwrap().shift_remove(&key);
        } else {
            merge(&mut target[key], value);
        }
    }
}
