//! `schema/` and `docs/configuration.md` are made from the types. `VORNIK_REGENERATE=1` rewrites them.

use std::{collections::HashSet, env, fmt::Write, fs, path::Path};

use serde_json::Value;
use vornik::config::{Applied, FileKind};

use super::ctl;

const FILES: [(FileKind, &str, &str); 4] = [
    (FileKind::Settings, "vornik", ""),
    (FileKind::Project, "project", "<id>"),
    (FileKind::Swarm, "swarm", "<id>"),
    (FileKind::Workflow, "workflow", "<name>"),
];

pub fn assert_current(path: &str, expected: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("VORNIK_REGENERATE").is_some() {
        fs::write(&file, expected).unwrap();
    }
    assert!(
        fs::read_to_string(file).is_ok_and(|text| text == expected),
        "{path} is stale: run `VORNIK_REGENERATE=1 cargo test --test it generated`"
    );
}

#[tokio::test]
async fn the_published_schemas_are_those_of_the_loader() {
    for (kind, name, _) in FILES {
        let printed = ctl(".", &["config", "schema", &kind.to_string()])
            .await
            .success();
        assert_current(&format!("schema/{name}.schema.json"), &printed.stdout);
    }
}

#[test]
fn the_published_openapi_document_is_that_of_the_routes() {
    let document = vornik::api::openapi::document();
    assert_current("schema/openapi.json", &format!("{document:#}\n"));
}

#[test]
fn the_reference_describes_every_key() {
    let mut page = include_str!("configuration-intro.md").to_owned();
    for (kind, name, id) in FILES {
        writeln!(page, "\n## `{}`\n", kind.path(id)).unwrap();
        writeln!(
            page,
            "Schema: [{name}.schema.json](../schema/{name}.schema.json)\n"
        )
        .unwrap();
        page += "| Key | Type | Default | On change | Meaning |\n|---|---|---|---|---|\n";
        let mut described = HashSet::new();
        for (key, schema) in kind.keys() {
            for (section, meaning) in sections_around(&key, &kind.schema()) {
                if described.insert(section.clone()) {
                    writeln!(page, "| **`{section}`** | | | | {meaning} |").unwrap();
                }
            }
            let meaning = schema["description"]
                .as_str()
                .expect(&key)
                .replace('\n', " ");
            let default = match &schema["default"] {
                Value::Null => String::new(),
                Value::String(text) => format!("`{text}`"),
                other => format!("`{other}`"),
            };
            let (shape, applied) = (type_of(&schema), Applied::of(kind, &key).expect(&key));
            writeln!(
                page,
                "| `{key}` | {shape} | {default} | {applied} | {meaning} |"
            )
            .unwrap();
        }
    }
    assert_current("docs/configuration.md", &page);
}

/// The sections that hold a key, outermost first, with their descriptions.
fn sections_around(key: &str, mut schema: &Value) -> Vec<(String, String)> {
    let mut sections = Vec::new();
    let mut start = 0;
    for (end, _) in key.match_indices('.') {
        let name = &key[start..end];
        start = end + 1;
        if name == "<id>" {
            schema = &schema["additionalProperties"];
            continue;
        }
        schema = &schema["properties"][name.trim_end_matches("[]")];
        let meaning = schema["description"].as_str().expect(key);
        sections.push((key[..end].to_owned(), meaning.replace('\n', " ")));
        schema = schema.get("items").unwrap_or(schema);
    }
    sections
}

fn type_of(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        let choices = choices
            .iter()
            .map(|choice| format!("`{}`", choice.as_str().unwrap()));
        return choices.collect::<Vec<_>>().join(", ");
    }
    let range = match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(least), Some(most)) if most < 1e9 => format!(", {least} to {most}"),
        (Some(least), _) if least > 0.0 => format!(", from {least}"),
        _ => String::new(),
    };
    match (schema["format"].as_str(), schema["type"].as_str()) {
        (Some("uri"), _) => "URL".into(),
        (Some(format), None | Some("string")) => {
            format.trim_start_matches("vornik-").replace('-', " ")
        }
        (_, Some("array")) => format!("list of {}", type_of(&schema["items"])),
        (_, Some("object")) => "mapping".into(),
        (_, None | Some("string")) => "text".into(),
        (_, Some(other)) => format!("{other}{range}"),
    }
}
