//! Checks a parsed file against its type's schema, and words each failure for a person.

use std::{marker::PhantomData, net::SocketAddr};

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Kind};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use url::Url;

use super::{Age, At, Cron, Period, Report, Size, position::child, schema_of, time_zone};

type FormatCheck = fn(&str) -> Result<(), String>;

const FORMATS: [(&str, FormatCheck); 7] = [
    ("vornik-age", |text| {
        Age::try_from(text.to_owned()).map(drop)
    }),
    ("vornik-duration", |text| text.parse::<Period>().map(drop)),
    ("vornik-size", |text| text.parse::<Size>().map(drop)),
    ("cron", |text| Cron::parse(text).map(drop)),
    ("time-zone", |text| time_zone(text).map(drop)),
    ("socket-address", check_socket_address),
    ("uri", check_http_url),
];

fn check_socket_address(text: &str) -> Result<(), String> {
    match text.parse::<SocketAddr>() {
        Ok(_) => Ok(()),
        Err(_) => Err(format!(
            "`{text}` is not an IP address and port, such as 127.0.0.1:8080"
        )),
    }
}

fn check_http_url(text: &str) -> Result<(), String> {
    match Url::parse(text) {
        Ok(url) if url.password().is_some() || !url.username().is_empty() => {
            Err("the URL holds a user name or password, and a secret is never written here".into())
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(()),
        _ => Err("this is not a URL that starts with http:// or https://".into()),
    }
}

/// A compiled schema. Keep one for each type.
pub struct Shape<T> {
    schema: Value,
    validator: Validator,
    target: PhantomData<fn() -> T>,
}

impl<T: JsonSchema + DeserializeOwned> Shape<T> {
    pub fn compile() -> Self {
        let schema = schema_of::<T>();
        let mut options = jsonschema::options().should_validate_formats(true);
        for (name, check) in FORMATS {
            options = options.with_format(name, move |text: &str| check(text).is_ok());
        }
        Self {
            validator: options.build(&schema).expect("a generated schema"),
            schema,
            target: PhantomData,
        }
    }

    /// Reports every failure, and returns what is left without the keys at fault,
    /// so that later checks can report in the same run.
    pub fn read(&self, mut value: Value, report: &Report) -> Option<T> {
        tidy(&mut value, &self.schema);
        if !self.validator.is_valid(&value) {
            let faulty: Vec<String> = (self.validator.iter_errors(&value))
                .flat_map(|error| explain(&error, &self.schema, report))
                .collect();
            for pointer in faulty {
                remove(&mut value, &pointer);
            }
            self.remove_incomplete(&mut value);
        }
        serde_json::from_value(value)
            .inspect_err(|error| {
                if !report.has_errors() {
                    let hint = "`vornikctl config schema` lists what is accepted";
                    report.error("bad-value", At::Key(""), error.to_string(), hint);
                }
            })
            .ok()
    }

    /// Removes each section that now lacks a key which it needs, from the inside out.
    fn remove_incomplete(&self, value: &mut Value) {
        loop {
            let incomplete: Vec<String> = (self.validator.iter_errors(value))
                .map(|error| error.instance_path().as_str().to_owned())
                .filter(|pointer| !pointer.is_empty())
                .collect();
            if incomplete.is_empty() {
                return;
            }
            incomplete.iter().for_each(|pointer| remove(value, pointer));
        }
    }
}

fn has_type(schema: &Value, name: &str) -> bool {
    let types = &schema["type"];
    types == name
        || types
            .as_array()
            .is_some_and(|all| all.iter().any(|one| one == name))
}

/// Reads a key left empty as an empty list where a list belongs, and otherwise as absent.
/// An allow-list whose entries are all commented out must not come to mean "any".
fn tidy(value: &mut Value, schema: &Value) {
    match value {
        Value::Null if has_type(schema, "array") => *value = json!([]),
        Value::Null if has_type(schema, "object") => *value = json!({}),
        Value::Number(number) if number.is_f64() && has_type(schema, "integer") => {
            let whole = number
                .as_f64()
                .filter(|n| n.fract() == 0.0 && n.abs() < 1e15);
            if let Some(whole) = whole {
                *value = json!(whole as i64);
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| tidy(item, &schema["items"])),
        Value::Object(entries) => entries.retain(|key, entry| {
            match schema["properties"].get(key) {
                Some(known) if entry.is_null() && !has_type(known, "array") => return false,
                Some(known) => tidy(entry, known),
                None => tidy(entry, &schema["additionalProperties"]),
            }
            true
        }),
        _ => {}
    }
}

fn unescape(step: &str) -> String {
    step.replace("~1", "/").replace("~0", "~")
}

/// Removes a key. For a list's item the whole list goes, as the others' positions would shift.
fn remove(value: &mut Value, pointer: &str) {
    if let Some((parent, key)) = pointer.rsplit_once('/') {
        match value.pointer_mut(parent) {
            Some(Value::Object(entries)) => drop(entries.swap_remove(&unescape(key))),
            Some(Value::Array(_)) => remove(value, parent),
            _ => {}
        }
    }
}

fn schema_at<'s>(root: &'s Value, pointer: &str) -> &'s Value {
    pointer.split('/').skip(1).fold(root, |schema, step| {
        (schema["properties"].get(unescape(step)))
            .or(schema.get("items"))
            .unwrap_or(&schema["additionalProperties"])
    })
}

/// Reports one failure and returns the pointers at fault.
fn explain(error: &ValidationError, root: &Value, report: &Report) -> Vec<String> {
    let pointer = error.instance_path().as_str();
    let schema = schema_at(root, pointer);
    let value = error.instance().as_ref();
    let text = value.as_str().unwrap_or_default();
    let name = match pointer.strip_prefix('/') {
        Some(path) => format!("`{}`", unescape(&path.replace('/', "."))),
        None => "the file".into(),
    };
    let at = At::Value(pointer);
    let described = |schema: &Value| match schema["description"].as_str() {
        Some(description) => description.replace('\n', " "),
        None => "`vornikctl config schema` lists what is accepted".into(),
    };
    let bad_value = |message: String| {
        report.error("bad-value", at, message, described(schema));
    };
    match error.kind() {
        Kind::AdditionalProperties { unexpected } => {
            let explain = |key: &String| explain_unknown_key(pointer, key, schema, root, report);
            return unexpected.iter().map(explain).collect();
        }
        Kind::Required { property } => {
            let key = property.as_str().unwrap_or_default();
            report.error(
                "missing-key",
                At::Key(&child(pointer, key)),
                format!("{name} has no `{key}`"),
                format!("add `{key}`. {}", described(&schema["properties"][key])),
            );
            return Vec::new();
        }
        Kind::Type { .. } => {
            let (expected, hint) = expected_type(schema, value);
            let message = format!("{name} must be {expected}, not {}", found_type(value));
            report.error(
                "wrong-type",
                at,
                message,
                hint.map_or_else(|| described(schema), Into::into),
            );
        }
        Kind::Enum { options } => {
            let choices = options
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            report.unknown(
                "bad-value",
                at,
                format!("{name} cannot be {value}"),
                text,
                choices,
            );
        }
        Kind::Format { format } => {
            let check = FORMATS.iter().find(|(known, _)| known == format);
            let cause = check.and_then(|(_, check)| check(text).err());
            bad_value(cause.unwrap_or_else(|| format!("{name} is not a valid {format}")));
        }
        Kind::Minimum { limit } => bad_value(format!("{name} must be at least {limit}")),
        Kind::Maximum { limit } => bad_value(format!("{name} must be at most {limit}")),
        Kind::MinLength { .. } | Kind::MinItems { .. } => bad_value(format!("{name} is empty")),
        Kind::Pattern { pattern } => bad_value(format!("{name} must match {pattern}")),
        _ => bad_value(error.masked_with(name).to_string()),
    }
    vec![pointer.into()]
}

fn explain_unknown_key(
    parent: &str,
    key: &str,
    schema: &Value,
    root: &Value,
    report: &Report,
) -> String {
    let pointer = child(parent, key);
    let at = At::Key(&pointer);
    let known = || {
        schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
    };
    let secret = known().filter_map(|known| known.strip_suffix("_env"));
    let message = format!("unknown key `{}`", key.escape_default());
    if !key.is_ascii() {
        let hint = "retype it: it has a no-break space or another character that is not ASCII";
        report.error("unknown-key", at, message, hint);
    } else if let Some(secret) = super::nearest(key, secret)
        && key.len() <= secret.len()
    {
        report.error(
            "inline-secret",
            at,
            format!("`{key}` would put a secret in the tree"),
            format!(
                "name an environment variable with `{secret}_env`, or a file with `{secret}_file`"
            ),
        );
    } else if let Some(home) = home_of(key, root, 2)
        && super::nearest(key, known().map(String::as_str)).is_none()
    {
        let place = match home.as_slice() {
            [] => "at the top level, with no indentation".into(),
            path => format!("under `{}`", path.join(".")),
        };
        report.error(
            "unknown-key",
            at,
            message,
            format!("`{key}` belongs {place}"),
        );
    } else {
        report.unknown("unknown-key", at, message, key, known().map(String::as_str));
    }
    pointer
}

/// The section that has such a key, for one that is only indented wrongly.
fn home_of<'s>(key: &str, schema: &'s Value, depth: usize) -> Option<Vec<&'s str>> {
    let properties = schema["properties"].as_object()?;
    if properties.contains_key(key) {
        return Some(Vec::new());
    }
    properties.iter().find_map(|(name, section)| {
        let mut path = home_of(key, section, depth.checked_sub(1)?)?;
        path.insert(0, name);
        Some(path)
    })
}

fn expected_type(schema: &Value, found: &Value) -> (&'static str, Option<&'static str>) {
    let is_scalar = !found.is_array() && !found.is_object() && !found.is_null();
    let is_quoted_number = found
        .as_str()
        .is_some_and(|text| text.parse::<f64>().is_ok());
    let unquote = is_quoted_number.then_some("remove the quotes");
    if has_type(schema, "integer") && has_type(schema, "string") {
        return ("a whole number, or text with a unit", None);
    }
    match schema["type"].as_str() {
        Some("object") if found.as_str().is_some_and(|text| text.contains(":\u{a0}")) => (
            "a mapping",
            Some("replace the no-break space after the colon with a plain one"),
        ),
        Some("object") => (
            "a mapping",
            Some("write `key: value` lines, with a space after each colon"),
        ),
        Some("array") => (
            "a list",
            Some("write `[a, b]`, or one `- item` on each line"),
        ),
        Some("boolean") => (
            "true or false",
            Some("write `true` or `false`, without quotes"),
        ),
        Some("integer") => ("a whole number", unquote),
        Some("number") => ("a number", unquote),
        _ => ("text", is_scalar.then_some("put it in quotes")),
    }
}

fn found_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::Bool(_) => "true or false",
        Value::Number(number) if number.is_f64() => "a decimal number",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    }
}
