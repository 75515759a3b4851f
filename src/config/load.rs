//! The one loader: from files to a tree in which every reference resolves.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use super::{
    BUNDLED_SWARM, FileKind, Files, Project, Settings, Tree, check,
    references::{BotOwners, References},
    swarm_file,
    url_secrets::check_urls,
};
use crate::{
    syntax::{At, Diagnostic, Report, Severity, Shape, parse_yaml},
    workflow::{self, Workflow},
};

/// How far the tree's author is trusted with the host.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trust {
    Local,
    /// May name secret files only under `secrets_dir`, models only under `models_dir`, and
    /// commands on the host only if allowed.
    Git {
        secrets_dir: Option<PathBuf>,
        allow_host_commands: bool,
        models_dir: Option<PathBuf>,
    },
}

#[derive(Debug, Clone)]
pub struct Loaded {
    pub tree: Tree,
    pub warnings: Vec<Diagnostic>,
}

/// A tree with any error is refused whole, with every finding in every file, errors first.
pub fn load(files: &Files, trust: &Trust) -> Result<Loaded, Vec<Diagnostic>> {
    load_with(Loader::new(trust), files)
}

/// Like [`load`], for a stored generation. A secret in a URL is only a warning: an earlier release
/// accepted it, and refusing it now would stop the daemon without removing it from the database.
pub fn load_stored(files: &Files, trust: &Trust) -> Result<Loaded, Vec<Diagnostic>> {
    let loader = Loader {
        url_secret_severity: Severity::Warning,
        ..Loader::new(trust)
    };
    load_with(loader, files)
}

fn load_with<'a>(mut loader: Loader<'a>, files: &'a Files) -> Result<Loaded, Vec<Diagnostic>> {
    let reports: Vec<(FileKind, &str, Report)> = (files.iter())
        .filter_map(|(path, text)| {
            let (kind, id) = FileKind::of_path(path)?;
            let report = Report::new(path, text);
            loader.read(kind, id, &report);
            Some((kind, id, report))
        })
        .collect();
    let Loader { tree, broken, .. } = loader;
    let references = References {
        tree: &tree,
        broken: &broken,
    };
    let mut bots = BotOwners::default();
    let mut findings = Vec::new();
    let mut checked = BTreeSet::new();
    for (kind, id, report) in reports {
        match (kind, tree.projects.get(id)) {
            _ if !checked.insert((kind, id)) => {}
            (FileKind::Settings, _) => references.check_settings(&report),
            (FileKind::Project, Some(project)) => {
                references.check_project(id, project, &report);
                bots.claim(id, project, &report);
            }
            _ => {}
        }
        findings.extend(report.finish());
    }
    if findings.iter().any(Diagnostic::is_error) {
        findings.sort_by_key(|finding| !finding.is_error());
        return Err(findings);
    }
    Ok(Loaded {
        tree,
        warnings: findings,
    })
}

/// The findings that a tree would give for these workflow files, whatever their paths.
pub fn validate_workflows(files: &Files) -> Vec<Diagnostic> {
    let mut loader = Loader::new(&Trust::Local);
    (files.iter())
        .flat_map(|(path, text)| {
            let report = Report::new(path, text);
            loader.read(FileKind::Workflow, path, &report);
            report.finish()
        })
        .collect()
}

struct Loader<'a> {
    trust: &'a Trust,
    url_secret_severity: Severity,
    tree: Tree,
    /// The file that declares each id.
    owners: BTreeMap<(FileKind, String), &'a str>,
    broken: BTreeSet<(FileKind, String)>,
}

impl<'a> Loader<'a> {
    fn new(trust: &'a Trust) -> Self {
        Self {
            trust,
            url_secret_severity: Severity::Error,
            tree: Tree {
                settings: Settings::default(),
                projects: BTreeMap::new(),
                swarms: BTreeMap::from([(BUNDLED_SWARM.into(), swarm_file::bundled())]),
                workflows: workflow::bundled().clone(),
            },
            owners: BTreeMap::new(),
            broken: BTreeSet::new(),
        }
    }

    fn read(&mut self, kind: FileKind, id: &str, report: &Report<'a>) {
        static SETTINGS: LazyLock<Shape<Settings>> = LazyLock::new(Shape::compile);
        static PROJECT: LazyLock<Shape<Project>> = LazyLock::new(Shape::compile);
        let severity = self.url_secret_severity;
        let yaml = || {
            parse_yaml(report.text(), &[], report)
                .inspect(|value| check_urls(value, "", severity, report))
        };
        match kind {
            FileKind::Settings => {
                if self.claim(kind, "vornik", report)
                    && let Some(settings) = yaml().and_then(|value| SETTINGS.read(value, report))
                {
                    check::settings(&settings, self.trust, report);
                    self.tree.settings = settings;
                }
            }
            FileKind::Project => {
                check::file_id(id, report);
                if self.claim(kind, id, report)
                    && let Some(project) = yaml().and_then(|value| PROJECT.read(value, report))
                {
                    check::project(id, &project, self.trust, report);
                    self.tree.projects.insert(id.into(), Arc::new(project));
                }
            }
            FileKind::Swarm => {
                check::file_id(id, report);
                if self.claim(kind, id, report) {
                    match swarm_file::read(id, report) {
                        Some(swarm) => self.tree.swarms.insert(id.into(), Arc::new(swarm)),
                        None => self.tree.swarms.remove(id),
                    };
                }
            }
            FileKind::Workflow => {
                if let Some(workflow) = workflow::read(report) {
                    self.add_workflow(workflow, report);
                }
            }
        }
        if report.has_errors() {
            self.broken.insert((kind, id.into()));
        }
    }

    fn add_workflow(&mut self, workflow: Workflow, report: &Report<'a>) {
        check::workflow(&workflow, report);
        if !workflow.name.is_empty() && self.claim(FileKind::Workflow, &workflow.name, report) {
            self.tree
                .workflows
                .insert(workflow.name.clone(), Arc::new(workflow));
        }
    }

    /// Whether this file is the first to declare the id.
    fn claim(&mut self, kind: FileKind, id: &str, report: &Report<'a>) -> bool {
        let owner = *self
            .owners
            .entry((kind, id.into()))
            .or_insert(report.file());
        if owner != report.file() {
            let message = format!("{owner} already declares the {kind} `{id}`");
            report.error(
                "duplicate-name",
                At::Value("/name"),
                message,
                "rename or remove one",
            );
        }
        owner == report.file()
    }
}
