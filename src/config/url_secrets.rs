//! Finds URLs that hold a secret, under any key of a YAML file.

use serde_json::Value;

use crate::syntax::{At, Report, Severity, child, is_url_with_secret};

const CODE: &str = "inline-secret";
const MESSAGE: &str = "this URL holds a secret in its user information or its query";
const HINT: &str = "remove it, and name the secret in the section's `…_env` or `…_file` key, \
    or in an MCP server's `secrets` or `query_secrets`";

/// Reports each such URL in `value`, which is at the JSON pointer `pointer`.
pub(super) fn check_urls(value: &Value, pointer: &str, severity: Severity, report: &Report) {
    match value {
        Value::String(text) if is_url_with_secret(text) => {
            let at = At::Value(pointer);
            match severity {
                Severity::Error => report.error(CODE, at, MESSAGE, HINT),
                Severity::Warning => {
                    let hint = format!("{HINT}; also rotate it, since stored generations hold it");
                    report.warning(CODE, at, MESSAGE, hint)
                }
            };
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                check_urls(item, &format!("{pointer}/{index}"), severity, report);
            }
        }
        Value::Object(entries) => {
            for (key, entry) in entries {
                check_urls(entry, &child(pointer, key), severity, report);
            }
        }
        _ => {}
    }
}
