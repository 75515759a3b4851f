//! `retention`: how long finished work is kept.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Project, Settings, Tree};
use crate::syntax::Age;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionSettings {
    /// How long a task is kept after it ends, with its steps and artifacts. Such as `90d`.
    pub tasks: Option<Age>,
    /// How long a conversation is kept after its last message, with its history and files.
    pub conversations: Option<Age>,
    /// How long a tool call stays in the audit trail.
    pub audit: Option<Age>,
    /// How long a model call's tokens and cost are kept. Budgets need 32 days, which always stay.
    pub usage: Option<Age>,
    /// How long a generation is kept after another has replaced it.
    pub generations: Option<Age>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectRetention {
    /// In place of the daemon's `retention.tasks`. Such as `90d`, or `forever`.
    pub tasks: Option<Age>,
    /// In place of the daemon's `retention.conversations`.
    pub conversations: Option<Age>,
    /// In place of the daemon's `retention.audit`.
    pub audit: Option<Age>,
    /// In place of the daemon's `retention.usage`.
    pub usage: Option<Age>,
}

/// What a tree asks for, with each project's ages worked out. What is unset is kept.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionPolicy {
    pub generations: Option<Age>,
    /// Only those that delete something.
    pub projects: BTreeMap<String, ProjectRetention>,
}

impl RetentionPolicy {
    pub fn of(tree: &Tree) -> Self {
        let projects = (tree.projects.iter())
            .map(|(id, project)| (id.clone(), in_force(&tree.settings, project)))
            .filter(|(_, ages)| *ages != ProjectRetention::default());
        Self {
            generations: limited(tree.settings.retention.generations),
            projects: projects.collect(),
        }
    }

    pub fn is_off(&self) -> bool {
        *self == Self::default()
    }

    /// Each limit as its project, key and days. The project of `generations` is empty.
    pub fn list_limits(&self) -> impl Iterator<Item = (&str, &str, u64)> {
        (self.projects.iter())
            .flat_map(|(id, ages)| ages.ages().map(|(key, age)| (id.as_str(), key, age)))
            .chain([("", "generations", self.generations)])
            .filter_map(|(project, key, age)| match age? {
                Age::Days(days) => Some((project, key, days)),
                Age::Forever => None,
            })
    }

    /// The inverse of [`Self::list_limits`].
    pub fn from_limits<'a>(limits: impl IntoIterator<Item = (&'a str, &'a str, u64)>) -> Self {
        let mut policy = Self::default();
        for (project, key, days) in limits {
            let age = Some(Age::Days(days));
            if project.is_empty() {
                policy.generations = age;
                continue;
            }
            let ages = policy.projects.entry(project.into()).or_default();
            match key {
                "tasks" => ages.tasks = age,
                "conversations" => ages.conversations = age,
                "audit" => ages.audit = age,
                "usage" => ages.usage = age,
                _ => {}
            }
        }
        policy
    }
}

impl ProjectRetention {
    /// Each key with its age.
    pub fn ages(&self) -> [(&'static str, Option<Age>); 4] {
        [
            ("tasks", self.tasks),
            ("conversations", self.conversations),
            ("audit", self.audit),
            ("usage", self.usage),
        ]
    }
}

fn in_force(settings: &Settings, project: &Project) -> ProjectRetention {
    let (own, all) = (&project.retention, &settings.retention);
    ProjectRetention {
        tasks: limited(own.tasks.or(all.tasks)),
        conversations: limited(own.conversations.or(all.conversations)),
        audit: limited(own.audit.or(all.audit)),
        usage: limited(own.usage.or(all.usage)),
    }
}

fn limited(age: Option<Age>) -> Option<Age> {
    age.filter(|&age| age != Age::Forever)
}

/// The keys of a plan whose change has something deleted sooner. A new project may have data from
/// an earlier time in the tree, so its whole file is one if it deletes anything.
pub(super) fn shortened_keys(old: &Tree, new: &Tree) -> BTreeSet<String> {
    let is_shorter = |was: Option<Age>, is: Option<Age>| {
        is.unwrap_or(Age::Forever) < was.unwrap_or(Age::Forever)
    };
    let key = |file: &str, name: &str| format!("{file}: retention.{name}");
    let settings = super::FileKind::Settings.path("");
    let daemon_wide = |tree: &Tree| {
        let ages = in_force(&tree.settings, &Project::default()).ages();
        (ages.into_iter()).chain([("generations", tree.settings.retention.generations)])
    };
    let mut keys: BTreeSet<String> = (daemon_wide(old).zip(daemon_wide(new)))
        .filter(|((_, was), (_, is))| is_shorter(*was, *is))
        .map(|((name, _), _)| key(&settings, name))
        .collect();
    for (id, project) in &new.projects {
        let file = super::FileKind::Project.path(id);
        let before = (old.projects.get(id)).map(|project| in_force(&old.settings, project));
        let after = in_force(&new.settings, project);
        for ((name, was), (_, is)) in
            (before.unwrap_or_default().ages().into_iter()).zip(after.ages())
        {
            if is_shorter(was, is) {
                keys.extend([key(&file, name), file.clone()]);
            }
        }
    }
    keys
}
