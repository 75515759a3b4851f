//! Every tool, with the definition that a model is shown.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use futures_util::future::BoxFuture;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    Call, Place, artifacts, clock, discovery, files, memory, reminders, render, shell, tasks, web,
};
use crate::{
    config::{Agent, ToolName},
    model::ToolDefinition,
};

/// A tool is its arguments. Doc comments on the type and its fields are what the model reads.
pub(super) trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: ToolName;
    /// Whether running a call again, after a crash cut it off, does no harm.
    const REPEATABLE: bool;

    fn run(self, call: &Call<'_>) -> impl Future<Output = Result<String>> + Send;
}

pub(super) struct Entry {
    pub(super) name: ToolName,
    pub(super) definition: ToolDefinition,
    pub(super) repeatable: bool,
    pub(super) run: for<'a> fn(&'a str, &'a Call<'a>) -> BoxFuture<'a, Result<String>>,
}

pub(super) static CATALOGUE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    vec![
        Entry::of::<render::RenderDocument>(),
        Entry::of::<super::save::SaveArtifact>(),
        Entry::of::<files::FileRead>(),
        Entry::of::<files::FileWrite>(),
        Entry::of::<files::FileEdit>(),
        Entry::of::<files::FileList>(),
        Entry::of::<files::FileSearch>(),
        Entry::of::<shell::RunShell>(),
        Entry::of::<clock::CurrentTime>(),
        Entry::of::<discovery::ToolSearch>(),
        Entry::of::<memory::MemorySearch>(),
        Entry::of::<memory::MemorySave>(),
        Entry::of::<memory::MemoryForget>(),
        Entry::of::<memory::ReadDocument>(),
        Entry::of::<tasks::CreateTask>(),
        Entry::of::<tasks::GetTaskStatus>(),
        Entry::of::<tasks::ListTasks>(),
        Entry::of::<tasks::CancelTask>(),
        Entry::of::<tasks::Delegate>(),
        Entry::of::<reminders::SetReminder>(),
        Entry::of::<reminders::ListReminders>(),
        Entry::of::<reminders::CancelReminder>(),
        Entry::of::<web::WebFetch>(),
        Entry::of::<artifacts::ListArtifacts>(),
        Entry::of::<artifacts::ReadArtifact>(),
        Entry::of::<artifacts::SendArtifact>(),
        Entry::of::<super::email::SendEmail>(),
        Entry::of::<super::step_results::ReadStepResult>(),
    ]
});

/// The tools that an agent may call where it is.
pub(super) fn offered<'a>(
    agent: &'a Agent<'a>,
    place: &'a Place,
) -> impl Iterator<Item = &'static Entry> + 'a {
    CATALOGUE
        .iter()
        .filter(|entry| agent.may_call(entry.name) && entry.is_offered(place))
        .filter(move |entry| {
            entry.name != ToolName::ReadStepResult
                || matches!(
                    place,
                    Place::Step {
                        has_omitted_results: true,
                        ..
                    }
                )
        })
}

impl Entry {
    fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            definition: definition::<T>(),
            repeatable: T::REPEATABLE,
            run: |arguments, call| {
                Box::pin(async move {
                    let tool: T = parse(arguments).context("the arguments are not valid")?;
                    tool.run(call).await
                })
            },
        }
    }

    fn is_optional(&self, argument: &str) -> bool {
        let schema = &self.definition.parameters;
        let mut required = schema["required"].as_array().into_iter().flatten();
        schema["properties"].get(argument).is_some() && !required.any(|name| name == argument)
    }

    pub(super) fn is_offered(&self, place: &Place) -> bool {
        match place {
            Place::Chat { .. } => self.name.works_in_chat(),
            Place::Step { .. } => self.name.works_in_steps(),
        }
    }
}

/// Reads them as the judge does. Read straight into `T`, a list would pass for its fields, and so
/// would an object that the judge cannot parse.
fn parse<T: Tool>(arguments: &str) -> serde_json::Result<T> {
    let mut arguments: Map<String, Value> = serde_json::from_str(arguments)?;
    let entry = CATALOGUE.iter().find(|entry| entry.name == T::NAME);
    // Some models fill in every argument, with an empty text for those they do not mean.
    arguments.retain(|name, value| {
        let is_blank = value.as_str().is_some_and(|text| text.trim().is_empty());
        !is_blank || !entry.is_some_and(|entry| entry.is_optional(name))
    });
    serde_json::from_value(arguments.into())
}

/// Plain JSON Schema, with no references, formats or type lists, which some servers cannot read.
fn definition<T: Tool>() -> ToolDefinition {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let simplify = schemars::transform::RecursiveTransform(|schema: &mut schemars::Schema| {
        schema.remove("format");
        schema.remove("title");
        if let Some(kind) = schema.get_mut("type")
            && let Some(first) = kind.get(0)
        {
            *kind = first.clone();
        }
    });
    let mut schema = settings
        .with_transform(simplify)
        .into_generator()
        .into_root_schema_for::<T>();
    let description = schema
        .remove("description")
        .and_then(|text| Some(text.as_str()?.replace('\n', " ")));
    schema
        .ensure_object()
        .entry("properties")
        .or_insert_with(|| serde_json::json!({}));
    ToolDefinition {
        name: T::NAME.to_string(),
        description: description.unwrap_or_default(),
        parameters: schema.into(),
    }
}
