//! The rules between files: each name must lead somewhere.

use std::collections::{BTreeMap, BTreeSet};

use super::{Destination, FileKind, Project, SecretRef, Tree};
use crate::syntax::{At, Report};

pub struct References<'a> {
    pub tree: &'a Tree,
    /// Files that have errors of their own. Naming one is no further error.
    pub broken: &'a BTreeSet<(FileKind, String)>,
}

impl References<'_> {
    pub fn check_settings(&self, report: &Report) {
        let Some(notify) = &self.tree.settings.reconcile.notify else {
            return;
        };
        let id = &notify.project;
        if self.is_broken(FileKind::Project, id) {
            return;
        }
        match self.tree.projects.get(id) {
            Some(project) => check_destination(
                "/reconcile/notify/destination",
                &notify.destination,
                id,
                project,
                report,
            ),
            None => report.no_such(
                "unknown-project",
                At::Value("/reconcile/notify/project"),
                "project",
                id,
                self.tree.projects.keys().map(String::as_str),
            ),
        }
    }

    pub fn check_project(&self, id: &str, project: &Project, report: &Report) {
        // The settings sort first.
        if !matches!(self.broken.first(), Some((FileKind::Settings, _))) {
            super::model_rules::project(project, self.tree, report);
        }
        let swarm = project.swarm_id();
        if !self.tree.swarms.contains_key(swarm) && !self.is_broken(FileKind::Swarm, swarm) {
            let (at, known) = (
                At::Value("/swarmId"),
                self.tree.swarms.keys().map(String::as_str),
            );
            report.no_such("unknown-swarm", at, "swarm", swarm, known);
        }
        self.check_workflow(
            "/defaultWorkflowId",
            &project.default_workflow_id,
            swarm,
            report,
        );
        for (index, name) in project.adaptive_candidate_workflows.iter().enumerate() {
            self.check_workflow(
                &format!("/adaptiveCandidateWorkflows/{index}"),
                name,
                swarm,
                report,
            );
        }
        for (index, schedule) in project.schedules.iter().enumerate() {
            if let Some(name) = &schedule.workflow {
                self.check_workflow(&format!("/schedules/{index}/workflow"), name, swarm, report);
            }
            if let Some(destination) = &schedule.destination {
                check_destination(
                    &format!("/schedules/{index}/destination"),
                    destination,
                    id,
                    project,
                    report,
                );
            }
        }
    }

    fn check_workflow(&self, pointer: &str, name: &str, swarm_id: &str, report: &Report) {
        let at = At::Value(pointer);
        let Some(workflow) = self.tree.workflows.get(name) else {
            if !self.is_broken(FileKind::Workflow, name) {
                let known = self.tree.workflows.keys().map(String::as_str);
                report.no_such("unknown-workflow", at, "workflow", name, known);
            }
            return;
        };
        let Some(swarm) = self
            .tree
            .swarms
            .get(swarm_id)
            .filter(|_| !workflow.is_bundled())
        else {
            return;
        };
        let roles = workflow
            .steps
            .values()
            .filter_map(|step| step.role.as_deref());
        let missing: BTreeSet<&str> = roles.filter(|role| swarm.role(role).is_none()).collect();
        if !missing.is_empty() {
            let missing = Vec::from_iter(missing).join("`, `");
            let present = Vec::from_iter(swarm.role_names()).join(", ");
            let message = format!(
                "the workflow `{name}` needs a role that the swarm `{swarm_id}` lacks: `{missing}`"
            );
            let hint = format!(
                "add it to the project's swarm, or have the workflow use one of: {present}"
            );
            report.error("unknown-role", at, message, hint);
        }
    }

    fn is_broken(&self, kind: FileKind, id: &str) -> bool {
        self.broken.contains(&(kind, id.into()))
    }
}

fn check_destination(
    pointer: &str,
    destination: &Destination,
    id: &str,
    project: &Project,
    report: &Report,
) {
    let channels = [
        (
            "telegram",
            destination.telegram.is_some(),
            project.telegram.is_some(),
        ),
        (
            "slack",
            destination.slack.is_some(),
            project.slack.is_some(),
        ),
        (
            "email",
            destination.email.is_some(),
            project.email.iter().any(|email| email.is_on()),
        ),
    ];
    let named: Vec<_> = channels
        .into_iter()
        .filter(|(_, is_named, _)| *is_named)
        .collect();
    match named[..] {
        [(key, _, false)] if !report.has_errors_under(&format!("/{key}")) => {
            let message =
                format!("this destination is on {key}, which the project `{id}` does not use");
            let hint = format!("add the `{key}` block to the project, or remove the destination");
            report.error("unknown-channel", At::Key(pointer), message, hint);
        }
        [_] => {}
        _ if report.has_errors_under(pointer) => {}
        _ => {
            let hint = "give exactly one of `telegram`, `slack` and `email`";
            report.error(
                "bad-value",
                At::Key(pointer),
                "a destination is one place",
                hint,
            );
        }
    }
}

/// Which project has each bot. Telegram and Slack give a bot's messages to one reader only.
#[derive(Default)]
pub struct BotOwners<'a>(BTreeMap<SecretRef, &'a str>);

impl<'a> BotOwners<'a> {
    pub fn claim(&mut self, id: &'a str, project: &Project, report: &Report) {
        let bot = project.telegram.as_ref().and_then(|bot| bot.bot_token());
        let app = project.slack.as_ref().and_then(|app| app.app_token());
        for (token, stem, what, hint) in [
            (
                bot,
                "/telegram/bot_token",
                "bot",
                "a bot serves one project: make another with @BotFather",
            ),
            (
                app,
                "/slack/app_token",
                "app",
                "an app serves one project: make another from the manifest",
            ),
        ] {
            let Some(token) = token else { continue };
            let pointer = match token {
                SecretRef::Env(_) => format!("{stem}_env"),
                SecretRef::File(_) => format!("{stem}_file"),
            };
            let owner = *self.0.entry(token).or_insert(id);
            if owner != id {
                let message = format!("the project `{owner}` already uses this {what} token");
                report.error("shared-token", At::Value(&pointer), message, hint);
            }
        }
    }
}
