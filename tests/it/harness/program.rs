//! Running a program to its end and looking at what it said.

use std::{
    env, fmt,
    io::Write,
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::NamedTempFile;

use super::within;

pub fn vornik() -> Command {
    isolated(env!("CARGO_BIN_EXE_vornik"))
}

pub fn vornikctl() -> Command {
    isolated(env!("CARGO_BIN_EXE_vornikctl"))
}

/// Keeps the developer's own appliance, bucket, proxy and service manager out of a test.
fn isolated(program: &str) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if ["VORNIK_", "AWS_", "PG"]
            .iter()
            .any(|ours| name.to_string_lossy().starts_with(ours))
        {
            command.env_remove(name);
        }
    }
    command
        .env_remove("NOTIFY_SOCKET")
        .env_remove("CREDENTIALS_DIRECTORY")
        .env("NO_PROXY", "127.0.0.1,localhost")
        .stdin(Stdio::null());
    command
}

/// Has `wrapper` run `command`, with its arguments and variables.
pub fn wrap(mut wrapper: Command, command: &Command) -> Command {
    wrapper.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapper.env(name, value),
            None => wrapper.env_remove(name),
        };
    }
    wrapper
}

pub async fn run(command: Command) -> Output {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = format!("{:?}", words.collect::<Vec<_>>());
    let mut command = tokio::process::Command::from(command);
    let output = within(&line, command.kill_on_drop(true).output())
        .await
        .unwrap_or_else(|error| panic!("cannot run {line}: {error}"));
    Output {
        line,
        status: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

#[derive(Debug)]
pub struct Output {
    line: String,
    /// `None` if a signal ended the program.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self}");
        self
    }

    /// Asserts that `text` is on standard output or standard error.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "{text:?} was not said by {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}, which ended with {:?}", self.line, self.status)?;
        write!(f, "-- stdout\n{}-- stderr\n{}", self.stdout, self.stderr)
    }
}

/// The text of a PDF as poppler reads it. A form feed ends each page.
pub async fn pdf_text(pdf: &[u8]) -> String {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(pdf).unwrap();
    let mut command = Command::new("pdftotext");
    command.args(["-enc", "UTF-8"]).arg(file.path()).arg("-");
    run(command).await.success().stdout
}
