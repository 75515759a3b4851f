//! The rules for a workflow's size, name, description, version, author and licence.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::syntax::{At, Report};

pub const NAME: &str = r"^[a-z0-9]+(-[a-z0-9]+)*$";
pub const VERSION: &str = r"^[0-9]+\.[0-9]+(\.[0-9]+)?(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$";
pub const MAX_NAME: usize = 64;
pub const MAX_DESCRIPTION: usize = 1024;
const FILE_LIMIT: usize = 100_000;
const LONG_FILE: usize = 15_000;

/// Whether the file is small enough to read on.
pub fn check_size(report: &Report) -> bool {
    let size = report.text().chars().count();
    let (at, hint) = (
        At::Position(1, 1),
        "shorten the prompts, or split the workflow",
    );
    if size >= FILE_LIMIT {
        let message = format!("the file has {size} characters; it must have under {FILE_LIMIT}");
        report.error("file-too-large", at, message, hint);
    } else if size > LONG_FILE {
        let message = format!("the file has {size} characters; over {LONG_FILE} is hard to review");
        report.warning("file-large", at, message, hint);
    }
    size < FILE_LIMIT
}

/// Runs before the schema, which holds the same rules, to give each its own code and fix.
pub fn check(front: &Value, report: &Report) {
    static VERSION_FORM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(VERSION).expect("a constant pattern"));
    if !front.is_object() && !front.is_null() {
        return;
    }
    let is_blank = |key: &str| match &front[key] {
        Value::String(text) => text.trim().is_empty(),
        other => other.is_null(),
    };
    let name_key = if is_blank("name") && !is_blank("workflowId") {
        "workflowId"
    } else {
        "name"
    };
    let stem = Path::new(report.file()).file_stem().unwrap_or_default();
    for (code, key, is_required, example) in [
        (
            "name-missing",
            name_key,
            true,
            slug(&stem.to_string_lossy()).as_str(),
        ),
        (
            "description-missing",
            "description",
            true,
            "What this workflow does.",
        ),
        ("version-missing", "version", true, "1.0.0"),
        ("author-missing", "author", false, "Your name"),
        ("license-missing", "license", false, "MIT"),
    ] {
        if is_blank(key) {
            let at = At::Key(&format!("/{key}"));
            let message = format!("the workflow has no `{key}`");
            let hint = format!("add `{key}` to the front matter");
            let finding = match is_required {
                true => report.error(code, at, message, hint),
                false => report.warning(code, at, message, hint),
            };
            finding.fix(format!("{key}: {example}"));
        }
    }
    if let Some(name) = front[name_key].as_str() {
        check_name(name_key, name, report);
    }
    if !is_blank("name") && !is_blank("workflowId") && front["name"] != front["workflowId"] {
        let (message, hint) = (
            "`workflowId` and `name` differ",
            "keep one; a title goes in `displayName`",
        );
        report.error("name-conflict", At::Value("/workflowId"), message, hint);
    }
    let length = front["description"]
        .as_str()
        .map_or(0, |text| text.chars().count());
    if length > MAX_DESCRIPTION {
        report.error(
            "description-too-long",
            At::Key("/description"),
            format!("the description has {length} characters; the limit is {MAX_DESCRIPTION}"),
            "move the details to the body, above `## Prompts`",
        );
    }
    if let Some(version) = front["version"].as_str()
        && !VERSION_FORM.is_match(version)
    {
        let message = format!("`{version}` is not a semantic version");
        let hint = "write two or three numbers, such as 1.0 or 1.2.3";
        let bare = version.trim_start_matches(['v', 'V']);
        let candidates = [bare.to_owned(), format!("{bare}.0.0")];
        let better = candidates.iter().find(|text| VERSION_FORM.is_match(text));
        (report.error("version-invalid", At::Value("/version"), message, hint)).fix(format!(
            "version: {}",
            better.map_or("1.0.0", String::as_str)
        ));
    }
}

fn check_name(key: &str, name: &str, report: &Report) {
    let length = name.chars().count();
    let (code, message, hint) = if length > MAX_NAME {
        let message = format!("the name has {length} characters; the limit is {MAX_NAME}");
        (
            "name-too-long",
            message,
            "shorten it; a title goes in `displayName`",
        )
    } else if name != slug(name) {
        let message = format!("the name `{name}` is not lower case with hyphens");
        (
            "name-invalid",
            message,
            "use a-z and 0-9, with single hyphens between words",
        )
    } else {
        return;
    };
    (report.error(code, At::Value(&format!("/{key}")), message, hint))
        .fix(format!("{key}: {}", slug(name)));
}

/// The valid name that is closest to `text`.
pub fn slug(text: &str) -> String {
    let words = text
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut slug = words.collect::<Vec<_>>().join("-").to_lowercase();
    slug.truncate(MAX_NAME);
    match slug.trim_end_matches('-') {
        "" => "my-workflow".into(),
        slug => slug.into(),
    }
}
