//! The difference between two trees, key by key. Pure.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    Applied, FileKind, Project, Swarm, Tree,
    widening::{self, Place, Widening},
};
use crate::{syntax::clip, workflow::Workflow};

const MAX_SHOWN_CHARACTERS: usize = 120;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Removed,
    Changed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    /// Such as `projects/a.yaml: schedules[daily].cron`, or a path alone for a whole file.
    pub key: String,
    pub kind: ChangeKind,
    /// Of a whole file, the keys that are not at their defaults.
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub applied: Applied,
    /// Someone or something may do what it could not before.
    pub widens: bool,
    /// Stored data is deleted sooner than before.
    #[serde(default)]
    pub shortens_retention: bool,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.key)?;
        let values = [&self.before, &self.after].into_iter().flatten().map(shown);
        if self.key.contains(": ") {
            write!(f, ": {}", values.collect::<Vec<_>>().join(" -> "))?;
        }
        write!(f, " ({}", self.applied)?;
        if self.widens {
            f.write_str("; WIDENS PERMISSIONS")?;
        }
        if self.shortens_retention {
            f.write_str("; DELETES DATA SOONER")?;
        }
        f.write_str(")")
    }
}

fn shown(value: &Value) -> String {
    clip(value.to_string(), MAX_SHOWN_CHARACTERS)
}

type Values = IndexMap<Place, Value>;

/// A file's id, and what it held before and after. It may be absent from one of the trees.
type Versions<'t, T> = (&'t str, Option<&'t T>, Option<&'t T>);

pub fn changes(old: &Tree, new: &Tree) -> Vec<Change> {
    let trees = Widening { old, new };
    let mut changes = of_settings(&trees);
    changes.extend(differing(&old.projects, &new.projects).flat_map(|it| of_project(&trees, it)));
    changes.extend(differing(&old.swarms, &new.swarms).flat_map(|it| of_swarm(&trees, it)));
    changes.extend(differing(&old.workflows, &new.workflows).map(of_workflow));
    let shortened = super::retention::shortened_keys(old, new);
    for change in &mut changes {
        change.shortens_retention = shortened.contains(&change.key);
    }
    changes
}

fn of_settings(trees: &Widening) -> Vec<Change> {
    let (kind, old, new) = (FileKind::Settings, trees.old, trees.new);
    let [before, after] = [old, new].map(|tree| values(kind, json!(tree.settings)));
    let resizes = (new.projects.keys()).any(|id| resizes_a_server(old, new, id));
    let widens = |place: &Place| trees.settings_key(&place.key);
    edits(kind, "", &before, &after, resizes, widens)
}

fn of_project(trees: &Widening, (id, before, after): Versions<Project>) -> Vec<Change> {
    let kind = FileKind::Project;
    let flatten = |project: &Project| values(kind, json!(project));
    if let (Some(before), Some(after)) = (before, after) {
        let widens = |place: &Place| {
            trees.project_key(before, after, &place.key) || widening::mcp_key(before, after, place)
        };
        let resizes = resizes_a_server(trees.old, trees.new, id);
        return edits(kind, id, &flatten(before), &flatten(after), resizes, widens);
    }
    let defaults = flatten(&Project::default());
    let declared = |project| {
        let mut values = flatten(project);
        values.retain(|place, value| defaults.get(place) != Some(value));
        values
    };
    let widens = after.is_some_and(|project| trees.new_project(project));
    let (before, after) = (before.map(declared), after.map(declared));
    vec![whole_file(kind, id, before, after, widens)]
}

fn of_swarm(trees: &Widening, (id, before, after): Versions<Swarm>) -> Vec<Change> {
    let kind = FileKind::Swarm;
    if let (Some(before), Some(after)) = (before, after) {
        let widens = |place: &Place| trees.swarm_key(id, before, after, place);
        let (old, new) = (swarm_values(before), swarm_values(after));
        return edits(kind, id, &old, &new, false, widens);
    }
    // A new swarm grants nothing until a project names it, which is marked there.
    let (before, after) = (before.map(swarm_values), after.map(swarm_values));
    vec![whole_file(kind, id, before, after, false)]
}

fn of_workflow((name, before, after): Versions<Workflow>) -> Change {
    let widens =
        (before.zip(after)).is_some_and(|(old, new)| widening::drops_an_approval(old, new));
    let version = |workflow: &Workflow| json!({ "version": workflow.version });
    let (before, after) = (before.map(version), after.map(version));
    let path = FileKind::Workflow.path(name);
    change(path, before, after, Applied::AtNextUse, widens)
}

/// An MCP server's container takes its limits from the shells', and restarts to get new ones.
fn resizes_a_server(old: &Tree, new: &Tree, id: &str) -> bool {
    let limits = |tree: &Tree, name: &str| {
        let project = tree.projects.get(id)?;
        let server = (project.mcp.server(name)).filter(|server| server.image.is_some())?;
        Some(server.limits(project, &tree.settings))
    };
    (new.projects[id].mcp.servers.iter())
        .filter_map(|server| limits(old, &server.name).zip(limits(new, &server.name)))
        .any(|(before, after)| before != after)
}

fn differing<'t, T: PartialEq>(
    old: &'t BTreeMap<String, Arc<T>>,
    new: &'t BTreeMap<String, Arc<T>>,
) -> impl Iterator<Item = Versions<'t, T>> {
    let ids: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    (ids.into_iter())
        .map(|id| {
            (
                id.as_str(),
                old.get(id).map(Arc::as_ref),
                new.get(id).map(Arc::as_ref),
            )
        })
        .filter(|(_, before, after)| before != after)
}

fn change(
    key: String,
    before: Option<Value>,
    after: Option<Value>,
    applied: Applied,
    widens: bool,
) -> Change {
    let kind = match (&before, &after) {
        (None, _) => ChangeKind::Added,
        (_, None) => ChangeKind::Removed,
        _ => ChangeKind::Changed,
    };
    Change {
        key,
        kind,
        before,
        after,
        applied,
        widens,
        shortens_retention: false,
    }
}

fn edits(
    kind: FileKind,
    id: &str,
    old: &Values,
    new: &Values,
    resizes_a_server: bool,
    widens: impl Fn(&Place) -> bool,
) -> Vec<Change> {
    let added = new.keys().filter(|place| !old.contains_key(*place));
    (old.keys().chain(added))
        .filter(|&place| old.get(place) != new.get(place))
        .map(|place| {
            let key = format!("{}: {}", kind.path(id), place.label());
            let applied = match place.key.as_str() {
                "runtime.memory" | "runtime.cpus" | "runtime.pids" if resizes_a_server => {
                    Applied::RestartsServer
                }
                key => Applied::of(kind, key).unwrap_or(Applied::AtNextUse),
            };
            let sends_elsewhere =
                (new.get(place)).is_some_and(|value| widening::sends_elsewhere(&place.key, value));
            change(
                key,
                old.get(place).cloned(),
                new.get(place).cloned(),
                applied,
                sends_elsewhere || widens(place),
            )
        })
        .collect()
}

fn whole_file(
    kind: FileKind,
    id: &str,
    old: Option<Values>,
    new: Option<Values>,
    widens: bool,
) -> Change {
    let places = old.iter().chain(&new).flat_map(Values::keys);
    let applied = places
        .filter_map(|place| Applied::of(kind, &place.key))
        .max();
    let sends_elsewhere =
        (new.iter().flatten()).any(|(place, value)| widening::sends_elsewhere(&place.key, value));
    let [before, after] = [old, new].map(|values| {
        let labelled = values?
            .into_iter()
            .map(|(place, value)| (place.label(), value));
        Some(labelled.collect::<Map<_, _>>().into())
    });
    change(
        kind.path(id),
        before,
        after,
        applied.unwrap_or(Applied::AtNextUse),
        sends_elsewhere || widens,
    )
}

/// With the lead spelt out, since reordering the roles can change it.
fn swarm_values(swarm: &Swarm) -> Values {
    let mut file = json!(swarm);
    file["leadRole"] = json!(swarm.lead().name);
    values(FileKind::Swarm, file)
}

fn values(kind: FileKind, file: Value) -> Values {
    let mut values = Values::new();
    collect(kind, "", "", file, &mut values);
    values
}

/// A list of mappings is compared by its entries' names, not by their order.
fn collect(kind: FileKind, key: &str, entry: &str, value: Value, values: &mut Values) {
    let is_section = Applied::of(kind, key).is_none();
    match value {
        Value::Null => {}
        Value::Object(inner) if is_section => {
            for (name, value) in inner {
                collect(
                    kind,
                    format!("{key}.{name}").trim_start_matches('.'),
                    entry,
                    value,
                    values,
                );
            }
        }
        Value::Array(items) if is_section => {
            for item in items {
                let name = item["name"].as_str().unwrap_or_default().to_owned();
                collect(kind, &format!("{key}[]"), &name, item, values);
            }
        }
        value => {
            values.insert(
                Place {
                    key: key.into(),
                    entry: entry.into(),
                },
                value,
            );
        }
    }
}
