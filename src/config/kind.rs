//! The four kinds of file in a tree: where each lives, and its schema.

use serde_json::Value;

use super::{Project, Settings, Swarm};
use crate::{syntax::schema_of, workflow};

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum FileKind {
    Settings,
    Project,
    Workflow,
    Swarm,
}

impl FileKind {
    pub fn schema(self) -> Value {
        match self {
            Self::Settings => schema_of::<Settings>(),
            Self::Project => schema_of::<Project>(),
            Self::Workflow => workflow::schema(),
            Self::Swarm => schema_of::<Swarm>(),
        }
    }

    /// Each key that holds a value, written like `schedules[].cron`, with its schema.
    pub fn keys(self) -> Vec<(String, Value)> {
        let mut keys = Vec::new();
        collect_keys("", &self.schema(), &mut keys);
        keys
    }

    /// The usual path of the file with this id.
    pub fn path(self, id: &str) -> String {
        match self {
            Self::Settings => "vornik.yaml".into(),
            Self::Project => format!("projects/{id}.yaml"),
            Self::Workflow => format!("workflows/{id}.md"),
            Self::Swarm => format!("swarms/{id}.md"),
        }
    }

    /// The kind of the files in one of the root's folders.
    pub fn of_folder(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "projects" => Some(Self::Project),
            "workflows" => Some(Self::Workflow),
            "swarms" => Some(Self::Swarm),
            _ => None,
        }
    }

    /// The kind and id of a path in the tree, or `None` for a file that is no part of it.
    pub(super) fn of_path(path: &str) -> Option<(Self, &str)> {
        let (kind, name) = match path.split_once('/') {
            Some((folder, name)) => (Self::of_folder(folder)?, name),
            None => (Self::Settings, path),
        };
        Some((kind, kind.id_of(name)?))
    }

    /// A file name without its extension, unless it is a swap, backup, hidden or unrelated file.
    pub fn id_of(self, file_name: &str) -> Option<&str> {
        let (stem, extension) = file_name.rsplit_once('.')?;
        let is_any =
            |word: &str, all: &[&str]| all.iter().any(|one| word.eq_ignore_ascii_case(one));
        let belongs = match self {
            Self::Settings => is_any(stem, &["vornik"]) && is_any(extension, &["yaml", "yml"]),
            Self::Project => is_any(extension, &["yaml", "yml"]),
            Self::Workflow | Self::Swarm => {
                is_any(extension, &["md", "markdown"])
                    && !is_any(stem, &["readme", "license", "changelog"])
            }
        };
        (belongs && !file_name.starts_with(['.', '#', '~']) && !stem.contains('/')).then_some(stem)
    }
}

fn collect_keys(path: &str, schema: &Value, keys: &mut Vec<(String, Value)>) {
    if let Some(properties) = schema["properties"].as_object() {
        for (name, inner) in properties {
            collect_keys(
                format!("{path}.{name}").trim_start_matches('.'),
                inner,
                keys,
            );
        }
    } else if schema["items"]["properties"].is_object() {
        collect_keys(&format!("{path}[]"), &schema["items"], keys);
    } else if schema["additionalProperties"].is_object() {
        collect_keys(
            &format!("{path}.<id>"),
            &schema["additionalProperties"],
            keys,
        );
    } else {
        keys.push((path.into(), schema.clone()));
    }
}
