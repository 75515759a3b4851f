//! `workflow list`, `show` and `validate`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::findings;
use crate::{
    config::{self, FileKind, Tree},
    ctl::output::{Output, table},
    syntax::nearest,
    workflow::Workflow,
};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List the workflows, bundled and declared
    List,
    /// Print one workflow in full
    Show {
        /// The workflow's name
        name: String,
        /// Print its steps as a Mermaid flowchart instead
        #[arg(long)]
        graph: bool,
    },
    /// Check a workflow file, or every one in a folder
    Validate {
        /// A file or a folder
        path: PathBuf,
        /// Also print suggested fixes; nothing is written
        #[arg(long)]
        fix: bool,
    },
}

/// `tree` is called only by the commands that need one.
pub fn run(command: Command, tree: impl FnOnce() -> Result<Tree>, out: Output) -> Result<ExitCode> {
    match command {
        Command::List => list(&tree()?, out),
        Command::Show { name, graph } => show(&tree()?, &name, graph, out),
        Command::Validate { path, fix } => validate(&path, fix, out),
    }
}

fn summary(workflow: &Workflow) -> Value {
    json!({
        "name": workflow.name,
        "displayName": workflow.display_name,
        "description": workflow.description,
        "version": workflow.version,
        "author": workflow.author,
        "license": workflow.license,
        "bundled": workflow.is_bundled(),
        "steps": Vec::from_iter(workflow.steps.keys()),
    })
}

fn list(tree: &Tree, out: Output) -> Result<ExitCode> {
    let workflows = || tree.workflows.values();
    let summaries: Value = workflows().map(|workflow| summary(workflow)).collect();
    out.report(&summaries, |_| {
        let rows = workflows().map(|workflow| row(workflow));
        table(["NAME", "VERSION", "FROM", "DESCRIPTION"], rows)
    })
}

fn row(workflow: &Workflow) -> [String; 4] {
    let from = match workflow.is_bundled() {
        true => "bundled",
        false => "tree",
    };
    [
        workflow.name.clone(),
        workflow.version.to_string(),
        from.into(),
        Vec::from_iter(workflow.description.split_whitespace()).join(" "),
    ]
}

fn show(tree: &Tree, name: &str, graph: bool, out: Output) -> Result<ExitCode> {
    let Some(workflow) = tree.workflows.get(name) else {
        match nearest(name, tree.workflows.keys().map(String::as_str)) {
            Some(near) => bail!("there is no workflow `{name}`; did you mean `{near}`?"),
            None => bail!("there is no workflow `{name}`; `vornikctl workflow list` names them"),
        }
    };
    let mut shown = summary(workflow);
    shown["source"] = workflow.source.as_str().into();
    shown["graph"] = workflow.mermaid().into();
    out.report(&shown, |_| match graph {
        true => workflow.mermaid(),
        false => workflow.source.clone(),
    })
}

fn validate(path: &Path, fix: bool, out: Output) -> Result<ExitCode> {
    let mut findings = Vec::new();
    let mut texts = Vec::new();
    for file in workflow_files(path)? {
        let name = file.display().to_string();
        match config::read_text(&file, &name) {
            Ok(text) => texts.push((name, text)),
            Err(error) => findings.push(*error),
        }
    }
    findings.extend(config::validate_workflows(&texts.into_iter().collect()));
    findings::report(&path.display().to_string(), &findings, fix, out)
}

fn workflow_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))? {
        let entry = entry?;
        if FileKind::Workflow
            .id_of(&entry.file_name().to_string_lossy())
            .is_some()
        {
            files.push(entry.path());
        }
    }
    ensure!(
        !files.is_empty(),
        "{} holds no workflow file (*.md)",
        path.display()
    );
    files.sort();
    Ok(files)
}
